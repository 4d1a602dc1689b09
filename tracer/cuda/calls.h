/* The allow-list of runtime and driver calls. Recording all of them would slow every step. */
#ifndef COLDSPOT_CUDA_CALLS_H
#define COLDSPOT_CUDA_CALLS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "cuda/cupti_api.h"

enum call_role {
    ROLE_IGNORED,
    /* Recorded at every level. */
    ROLE_SETUP,
    ROLE_SYNC,
    ROLE_ALLOCATE,
    ROLE_LOAD,
    ROLE_CREATE_CONTEXT,
    ROLE_BEGIN_CAPTURE,
    ROLE_END_CAPTURE,
    /* Recorded in watch too, unless the program makes it all the time. */
    ROLE_QUERY,
    /* Recorded only in full. */
    ROLE_LAUNCH,
    ROLE_FREQUENT,
};

struct call {
    const char *name;
    enum call_role role;
    bool recorded;
    atomic_uint name_id, count;
};

/* Matches the list against the names that this CUPTI knows. */
void calls_learn(void);

/* NULL for a call that is not on the list. */
struct call *call_find(CUpti_CallbackDomain domain, CUpti_CallbackId id);

/* Switches records on and off for a level. Returns an error if no switch worked. */
CUptiResult calls_record_at(int level);

/* Whether a record came only because CUPTI before 12.5 cannot switch single calls off. */
bool call_is_surplus(struct call *call, int64_t start_ns);

/* Switches entry and exit callbacks for a role. */
void calls_enable_callbacks(enum call_role role, bool enable);

#endif

/* Device memory that grows with each step, and a run that died for want of memory. */
#ifndef COLDSPOT_FINDINGS_MEMORY_STORY_H
#define COLDSPOT_FINDINGS_MEMORY_STORY_H

#include "ledger/ledger.h"

/* Who keeps most of the growth. */
enum memory_holder {
    HELD_BY_NOBODY,
    HELD_BY_PROGRAM,
    HELD_BY_PLANS,
    HELD_BY_ALLOCATOR,
};

struct memory_story {
    int64_t bytes_per_step; /* 0: it does not grow, and the next four are unset */
    int64_t first_bytes, last_bytes;
    const char *site; /* where most of the growth was allocated, or "" */
    enum memory_holder holder;
    bool died;
    const char *error; /* the exception's type; NULL if the death is inferred */
};

struct memory_story memory_story_find(const struct ledger *ledger);

#endif

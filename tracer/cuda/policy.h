/* When `auto` records everything. It has no clock or state of its own, so it can be tested. */
#ifndef COLDSPOT_CUDA_POLICY_H
#define COLDSPOT_CUDA_POLICY_H

#include <stdbool.h>
#include <stdint.h>

#include "core/system.h"

#define POLICY_QUIET_TIME (500 * MILLISECOND)

enum cold_kind {
    COLD_ALLOCATION,
    COLD_NOVELTY, /* a load, a compile, a plan, a graph */
    COLD_KIND_COUNT
};

/* What the program has done since it last became quiet. */
struct detail_activity {
    uint64_t kernels, syncs, ranges;
};

struct policy {
    /* An unbroken run of cold events of one kind. One that lasts is the program's routine. */
    struct streak {
        int64_t first_ns, last_ns;
    } streaks[COLD_KIND_COUNT];
    int64_t quiet_since_ns;
    struct detail_activity activity;
};

/* Takes the time of the latest cold event of a kind, which may be one that it has had before. */
void policy_note_cold(struct policy *policy, enum cold_kind kind, int64_t time_ns);

/* Whether the run has been steady for long enough to be watched. */
bool policy_is_steady(struct policy *policy, int64_t now_ns);

#endif

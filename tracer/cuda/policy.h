/*
 * When `auto` records everything. It has no clock or state of its own, so it can be tested.
 * A stretch at full is a "look". It lasts until it has seen a few steps.
 * Later looks are kept rare: after one, CUPTI 13.0 slows every launch for the rest of the run.
 */
#ifndef COLDSPOT_CUDA_POLICY_H
#define COLDSPOT_CUDA_POLICY_H

#include <stdbool.h>
#include <stdint.h>

#include "core/system.h"

enum cold_kind {
    COLD_ALLOCATION,
    COLD_LOAD,     /* also a plan or a handle. Its own records explain it, at any level */
    COLD_NEW_WORK, /* a compile, a search, a graph or a new kind of step: other kernels will run */
    COLD_KIND_COUNT
};

struct detail_activity {
    uint64_t kernels, syncs, ranges;
    uint64_t steps;  /* as a framework marks them: an optimizer's step, a request */
    uint64_t passes; /* through a model, outside such steps */
};

struct policy {
    /* An unbroken run of cold events of one kind. One that lasts is the program's routine. */
    struct streak {
        int64_t first_ns, last_ns;
    } streaks[COLD_KIND_COUNT];
    int64_t look_ns;                 /* when the latest look began */
    struct detail_activity activity; /* since then */
    bool has_marks, is_watching;
};

enum policy_verdict {
    POLICY_LOOK,
    POLICY_LOOK_ENDS_SOON, /* time to prepare the drop */
    POLICY_WATCH
};

void policy_note_activity(struct policy *policy, struct detail_activity activity);

/* Takes the time of the latest cold event of a kind, which may be one that it has had before. */
void policy_note_cold(struct policy *policy, enum cold_kind kind, int64_t time_ns);

enum policy_verdict policy_decide(struct policy *policy, int64_t now_ns);

#endif

/* Finds the loop in a sequence of kernel names. It knows nothing of time. */
#ifndef COLDSPOT_CAUSES_STEPS_PERIOD_H
#define COLDSPOT_CAUSES_STEPS_PERIOD_H

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

/* A loop with fewer different kernels is an inner one, if syncs group its rounds. */
#define FEWEST_KERNELS_IN_A_STEP 4

struct token {
    uint32_t name;      /* a small id, from 1 */
    bool after_sync;    /* the host waited for the GPU between the token before and this one */
    bool after_silence; /* launches went unrecorded there */
};

struct sequence {
    struct token *items;
    size_t count, capacity;
    uint32_t names;
    bool ends_in_sync;
    bool cut_short; /* the last token need not be a step's last */
};

struct loop {
    VEC(size_t) edges; /* the token that begins each step, and the one after the last step */
    size_t period;     /* tokens in a usual step */
};

/* Leaves loop->edges empty if nothing repeats. */
void loop_find(const struct sequence *sequence, struct loop *loop);

#endif

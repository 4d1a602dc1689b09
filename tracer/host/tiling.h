/*
 * Joins a thread's states and stacks into samples that cover its time without gaps. States arrive
 * at each poll, but a running thread's stack only at the kernel's tick, so stretches wait here for
 * the stack that is nearest to them.
 */
#ifndef COLDSPOT_HOST_TILING_H
#define COLDSPOT_HOST_TILING_H

#include <stddef.h>

#include "schema/spool.h"
#include "schema/vocabulary.h"

struct sighting {
    int64_t time_ns;
    uint32_t frame;
};

struct tiling {
    int32_t tid;
    int64_t end_ns;   /* of the last stretch */
    int64_t reach_ns; /* how far from its time a stack still stands for the thread */
    struct sighting last_stack;
    struct spool_sample waiting[32];
    size_t waiting_count;
    struct spool_sample growing; /* not yet recorded, since the next stretch may be alike */
};

/* Adds the stretch from the last one's end until `end_ns`. `frame` is for blocked states. */
void tiling_extend(struct tiling *tiling, int64_t end_ns, enum thread_state state, uint32_t frame);

/* Notes where the running thread was seen. */
void tiling_add_stack(struct tiling *tiling, struct sighting stack);

/* Records all that is held back. */
void tiling_flush(struct tiling *tiling);

#endif

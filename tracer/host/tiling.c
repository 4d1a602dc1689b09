#include "host/tiling.h"

#include <stdlib.h>

#include "core/spool_writer.h"
#include "core/system.h"

static void record_growing(struct tiling *tiling)
{
    if (tiling->growing.end_ns > tiling->growing.start_ns)
        spool_append(&tiling->growing);
    tiling->growing.start_ns = tiling->growing.end_ns;
}

static void grow(struct tiling *tiling, const struct spool_sample *stretch)
{
    struct spool_sample *growing = &tiling->growing;
    if (growing->end_ns == stretch->start_ns && growing->state == stretch->state &&
        growing->frame == stretch->frame) {
        growing->end_ns = stretch->end_ns;
        return;
    }
    record_growing(tiling);
    *growing = *stretch;
}

static bool is_runnable(uint32_t state)
{
    return state == STATE_RUNNING || state == STATE_QUEUED;
}

/* Gives each waiting stretch the last stack or the next, whichever is nearer. */
static void settle(struct tiling *tiling, struct sighting next)
{
    for (size_t i = 0; i < tiling->waiting_count; i++) {
        struct spool_sample *stretch = &tiling->waiting[i];
        int64_t middle = stretch->start_ns + (stretch->end_ns - stretch->start_ns) / 2;
        struct sighting nearest = tiling->last_stack;
        if (llabs(next.time_ns - middle) < llabs(nearest.time_ns - middle))
            nearest = next;
        if (is_runnable(stretch->state) && llabs(nearest.time_ns - middle) <= tiling->reach_ns)
            stretch->frame = nearest.frame;
        grow(tiling, stretch);
    }
    tiling->waiting_count = 0;
}

void tiling_extend(struct tiling *tiling, int64_t end_ns, enum thread_state state, uint32_t frame)
{
    if (end_ns <= tiling->end_ns)
        return;
    tiling->waiting[tiling->waiting_count++] = (struct spool_sample){
        SPOOL_HEAD(SPOOL_SAMPLE, spool_sample), tiling->tid, tiling->end_ns, end_ns, state,
        is_runnable(state) ? 0 : frame};
    tiling->end_ns = end_ns;
    if (tiling->waiting_count == COUNT_OF(tiling->waiting))
        settle(tiling, tiling->last_stack);
}

void tiling_add_stack(struct tiling *tiling, struct sighting stack)
{
    settle(tiling, stack);
    tiling->last_stack = stack;
}

void tiling_flush(struct tiling *tiling)
{
    settle(tiling, tiling->last_stack);
    record_growing(tiling);
}

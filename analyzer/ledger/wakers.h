/* Finds a thread's waits, and who ended each. */
#ifndef COLDSPOT_LEDGER_WAKERS_H
#define COLDSPOT_LEDGER_WAKERS_H

#include "base/text.h"
#include "timeline/waits.h"

/* A wait's end is sampled, and the woken thread may first wait for a CPU. */
#define WAKE_BEFORE_END (30 * MILLISECONDS)
#define RESOLUTION (1 * MILLISECONDS)
/* Of threads that wait for each other. */
#define LONGEST_CHAIN 24

/* An unbroken wait for one thing. */
struct pause {
    int64_t start_ns, end_ns;
    enum thread_state state;
    const struct channel_use *channels; /* what it was on, as far as that is known */
    size_t channel_count;
    bool follows_work; /* since the last pause, the thread did more than check on something */
    bool follows_call; /* and that included calling CUDA */
    bool in_flurry;
};

NAMED_VEC(pauses, struct pause);

struct pauses pauses_find(const struct thread *thread);

static inline bool pause_is_on(const struct pause *pause, enum channel_kind kind)
{
    for (size_t i = 0; i < pause->channel_count; i++)
        if (pause->channels[i].kind == kind)
            return true;
    return false;
}

/* Both must have a channel. */
static inline bool pauses_share_channel(const struct pause *a, const struct pause *b)
{
    return a->channels->kind == b->channels->kind && a->channels->id == b->channels->id;
}

static inline bool pause_is_stall(const struct pause *pause)
{
    return pause->in_flurry || DURATION(pause) >= SHORTEST_STALL;
}

/* A plain sleep waits for nobody. */
static inline bool pause_is_timer(const struct pause *pause)
{
    return pause->state == STATE_SLEEP && !pause_is_on(pause, CHANNEL_RETRY);
}

static inline int64_t nap_of(const struct pause *pause)
{
    return pause_is_on(pause, CHANNEL_RETRY) ? max64(pause->channels->id, 0) : 0;
}

/* Who ended a wait, and when. */
struct waker {
    int64_t time_ns;
    const struct thread *thread; /* NULL: nobody that was traced */
    bool inferred;
    bool is_unnoticed; /* the wait goes on until the waiter next looks */
    bool is_past_work; /* the waiter did some work, and then waited on */
};

struct wake {
    int64_t time_ns;
    const struct thread *thread;
    const struct channel_use *channel; /* NULL: its process ended */
};

/* What may end a wait, in all processes, in order of time. */
struct wakers {
    const struct timeline *timeline;
    VEC(struct wake) wakes;
    VEC(struct wake) locks, listens, pipe_ends, starts; /* these count only for who asked */
};

struct wakers wakers_index(const struct timeline *timeline);
void wakers_free(struct wakers *wakers);

/* The waker that the records show. The wait is known to have been over by `latest_ns`. */
struct waker wakers_find(const struct wakers *wakers, const struct thread *waiter,
                         const struct pause *pause, int64_t latest_ns);

/* For a wait that no call ends, such as a spin: who began or stopped working just as it ended. */
struct waker wakers_infer(const struct wakers *wakers, const struct thread *waiter,
                          const struct pause *pause);

/* Who was recorded to start a thread nearest to this one's birth; may be NULL. */
const struct thread *wakers_find_starter(const struct wakers *wakers, const struct thread *thread);

/* Who ran then, and so started a thread or process. NULL if the process has no thread. */
const struct thread *thread_starting(const struct process *process, int64_t time_ns);

#endif

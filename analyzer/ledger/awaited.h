/* Whom each of a thread's pauses waited for, once its neighbours are taken into account. */
#ifndef COLDSPOT_LEDGER_AWAITED_H
#define COLDSPOT_LEDGER_AWAITED_H

#include "ledger/wakers.h"

/* Between two waits, a thread may do something small, such as showing progress. */
#define LONGEST_ASIDE (100 * MILLISECONDS)
/* A much shorter wait may be for a quick answer from a thread that is busy with other things. */
#define SHORTEST_NEXT_WAIT 0.1

struct thread_waits {
    bool is_known;
    struct pauses pauses;
    VEC(struct waker) wakers; /* one for each pause */
};

/* A thread's waits are worked out when they are first asked for. */
struct awaited {
    struct wakers wakers;
    struct thread_waits **by_process;
};

struct awaited awaited_open(const struct timeline *timeline);
void awaited_close(struct awaited *awaited);

const struct thread_waits *awaited_by(struct awaited *awaited, const struct thread *thread);

/* From when the thread, or whoever it was waiting for, went on without the waiter until the
 * window's end. The result lies within the window. */
int64_t awaited_since_ns(struct awaited *awaited, const struct thread *thread,
                         const struct thread *waiter, struct interval window);

/*
 * A thread that waits for several others in turn is held up by the last, if that one was at work
 * all along. Gives its waker, or else the pause's own. Wakes after `until_ns` do not count.
 */
struct waker awaited_last(struct awaited *awaited, const struct thread *thread,
                          const struct pause *pause, int64_t until_ns);

#endif

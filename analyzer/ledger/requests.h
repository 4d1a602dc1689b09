/* Waits that no wake ends, where the waiter's own request shows whom it waits for. */
#ifndef COLDSPOT_LEDGER_REQUESTS_H
#define COLDSPOT_LEDGER_REQUESTS_H

#include "ledger/wakers.h"

/* Who held a file's lock that the waiter had asked for, whether it blocked or kept trying. */
struct waker requests_find_lock_holder(const struct wakers *wakers, const struct thread *waiter,
                                       const struct pause *pause);

/* For a wait between two attempts to connect: who went on to listen on that port. */
struct waker requests_find_listener(const struct wakers *wakers, const struct thread *waiter,
                                    const struct pause *pause);

/* For a server that listens before it is ready: the thread that was at work while it waited. */
struct waker requests_find_preparer(const struct wakers *wakers, const struct thread *waiter,
                                    const struct pause *pause);

/* For a write to a full pipe: whose standard input it is, or else the child just started. */
struct waker requests_find_reader(const struct wakers *wakers, const struct thread *waiter,
                                  const struct pause *pause);

/* For a wait to read that no record ends, as when it times out: whose output the pipes are. */
struct waker requests_find_writer(const struct wakers *wakers, const struct thread *waiter,
                                  const struct pause *pause);

/* When the waiter last wrote to a pipe or socket before the pause, other than to print. No earlier
 * than `since_ns`. */
int64_t requests_last_sent_ns(const struct wakers *wakers, const struct thread *waiter,
                              const struct pause *pause, int64_t since_ns);

#endif

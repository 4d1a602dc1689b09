/*
 * A thread may hand work to another, do some of its own, and only then wait. The other's head start
 * is then on the critical path, and the thread's own work is not.
 */
#ifndef COLDSPOT_LEDGER_HEAD_STARTS_H
#define COLDSPOT_LEDGER_HEAD_STARTS_H

#include "ledger/awaited.h"
#include "ledger/ledger.h"

/* Finds the last head start in the window, or returns false. `segments` has the waiter's time so
 * far, with its waits followed. */
bool head_start_find(struct awaited *awaited, const struct thread *waiter, struct interval window,
                     const struct segments *segments, struct head_start *found,
                     struct waker *waker);

#endif

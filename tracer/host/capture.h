/*
 * Copies the stack of a running thread.
 *
 * A one-shot timer on the thread's CPU clock raises SIGURG, which programs rarely use and which is
 * ignored by default. Linux fires such a timer only as the thread returns to user code, so it
 * cannot interrupt a system call. A program that sets its own action for SIGURG gets the signal
 * back for good.
 */
#ifndef COLDSPOT_HOST_CAPTURE_H
#define COLDSPOT_HOST_CAPTURE_H

#include <signal.h>
#include <stdbool.h>
#include <time.h>

#include "host/unwind.h"

#define CAPTURE_SIGNAL SIGURG

struct capture;

/* Takes the signal if it is free. Returns whether stacks can be captured. */
bool capture_install(void);

/* Whether this kernel may fire a timer inside a system call, as gVisor does. */
bool capture_may_interrupt(void);

/* NULL if stacks cannot be captured, or too many threads are being captured already. */
struct capture *capture_open(int32_t tid, clockid_t cpu_clock);
void capture_close(struct capture *capture);

/* Asks for a stack after `cpu_ns` more of the thread's CPU time, unless one is on its way. */
void capture_request(struct capture *capture, int64_t cpu_ns);

/* The stack that was asked for, once; NULL until it is there. Valid until the next request. */
const struct stack_copy *capture_take(struct capture *capture);

/* For a signal that was waited for instead of handled. Returns whether it was ours. */
bool capture_reclaim(const siginfo_t *info);

/* Forgets the captures, whose timers a forked child does not inherit. */
void capture_reset(void);

#endif

/* Undoes an interruption, on kernels whose CPU timers can fire inside a system call. */
#ifndef COLDSPOT_HOST_RESTART_H
#define COLDSPOT_HOST_RESTART_H

#include <ucontext.h>

/*
 * From a signal handler: if the signal made a wait fail with EINTR, which SA_RESTART does not
 * prevent, has the thread make the call again. The wait had only just begun, because the timer
 * counts CPU time, so its timeout hardly grows.
 */
void restart_interrupted_call(ucontext_t *context);

#endif

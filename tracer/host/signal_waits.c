/*
 * A thread may block every signal just before its capture timer fires. Waiting for a signal must
 * not return that one: a server would take it for the order to stop.
 */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>

#include "core/system.h"
#include "host/capture.h"

static __typeof__(sigwait) *next_sigwait;
static __typeof__(sigtimedwait) *next_sigtimedwait;

/* Also on demand, because another library's constructor may run before ours. */
__attribute__((constructor)) static void bind_next(void)
{
    if (next_sigtimedwait)
        return;
    next_sigwait = (__typeof__(next_sigwait))dlsym(RTLD_NEXT, "sigwait");
    next_sigtimedwait = (__typeof__(next_sigtimedwait))dlsym(RTLD_NEXT, "sigtimedwait");
}

/* A CPU timer does not advance during the wait, so ours comes at once and `timeout` still holds. */
static int wait_for_programs_signal(const sigset_t *set, siginfo_t *info,
                                    const struct timespec *timeout)
{
    siginfo_t own;
    int number;
    bind_next();
    info = info ? info : &own;
    do
        number = next_sigtimedwait(set, info, timeout);
    while (number == CAPTURE_SIGNAL && capture_reclaim(info));
    return number;
}

EXPORT int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
    return wait_for_programs_signal(set, info, timeout);
}

EXPORT int sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
    return wait_for_programs_signal(set, info, NULL);
}

EXPORT int sigwait(const sigset_t *set, int *result)
{
    int number;
    bind_next();
    if (sigismember(set, CAPTURE_SIGNAL) != 1)
        return next_sigwait(set, result);
    do
        number = wait_for_programs_signal(set, NULL, NULL);
    while (number < 0 && errno == EINTR);
    if (number < 0)
        return errno;
    *result = number;
    return 0;
}

/* Native code for the sampler to watch. The tests call it through ctypes. */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

void compute(int milliseconds);
void sort_slowly(int milliseconds);
int run_plugin(const char *path, const char *function, int milliseconds);
void nap_often(int rounds);
void start_idlers(int count);
void exec_blas(int milliseconds);
int count_interrupted_waits(int rounds);
int count_stray_signals(int milliseconds);
int count_awaited_signals(int rounds);
int count_profile_signals(int milliseconds);

static volatile sig_atomic_t signal_counts[NSIG];

static int64_t cpu_microseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static void spin(int microseconds)
{
    for (int64_t end = cpu_microseconds() + microseconds; cpu_microseconds() < end;)
        for (volatile int i = 0; i < 5000; i++)
            continue;
}

void compute(int milliseconds)
{
    spin(milliseconds * 1000);
}

static int compare_slowly(const void *first, const void *second)
{
    (void)second;
    compute(*(const int *)first);
    return 0;
}

/* The stack passes from this library into libc and back. */
void sort_slowly(int milliseconds)
{
    int pair[] = {milliseconds, milliseconds};
    qsort(pair, 2, sizeof *pair, compare_slowly);
}

int run_plugin(const char *path, const char *function, int milliseconds)
{
    void *plugin = dlopen(path, RTLD_NOW);
    if (!plugin)
        return -1;
    void (*work)(void (*)(int), int) = (void (*)(void (*)(int), int))dlsym(plugin, function);
    work(compute, milliseconds);
    return dlclose(plugin);
}

/* Most of its waits are too short for a poll to see. */
void nap_often(int rounds)
{
    for (int i = 0; i < rounds; i++) {
        spin(500);
        usleep(300);
    }
}

static void *idle(void *unused)
{
    while (usleep(20000) == 0)
        continue;
    return unused;
}

/* Each wakes too often to count as idle, so all are polled. */
void start_idlers(int count)
{
    for (pthread_t thread; count > 0; count--)
        pthread_create(&thread, NULL, idle, NULL);
}

/* OpenBLAS's function of this name yields until its pool is done. */
void exec_blas(int milliseconds)
{
    for (int64_t end = cpu_microseconds() + milliseconds * INT64_C(1000); cpu_microseconds() < end;)
        sched_yield();
}

/* These calls fail with EINTR when a handler runs, in spite of SA_RESTART. */
int count_interrupted_waits(int rounds)
{
    int interrupted = 0, epoll = epoll_create1(0);
    struct epoll_event event;
    for (int i = 0; i < rounds; i++) {
        spin(i % 300);
        interrupted += nanosleep(&(struct timespec){0, 1000}, NULL) != 0;
        interrupted += ppoll(NULL, 0, &(struct timespec){0, 1000}, NULL) != 0;
        interrupted += epoll_wait(epoll, &event, 1, i % 50 == 0) != 0;
    }
    close(epoll);
    return interrupted;
}

static void count_signal(int number)
{
    signal_counts[number]++;
}

/* Handles every signal while it computes. Also counts handlers that it did not expect to find. */
int count_stray_signals(int milliseconds)
{
    struct sigaction action = {.sa_handler = count_signal}, previous = {0};
    compute(milliseconds);
    sigaction(SIGURG, NULL, &previous);
    int stray = previous.sa_handler != SIG_DFL;
    for (int number = 1; number < NSIG; number++)
        if (sigaction(number, &action, &previous) == 0 && number == SIGURG)
            stray += previous.sa_handler != SIG_DFL;
    compute(milliseconds);
    for (int number = 1; number < NSIG; number++)
        stray += signal_counts[number];
    raise(SIGURG);
    return stray + (signal_counts[SIGURG] != 1);
}

static int await_signal(const sigset_t *set, int way)
{
    int number = 0;
    if (way == 0)
        return sigtimedwait(set, NULL, &(struct timespec){0});
    if (way == 1)
        return sigwaitinfo(set, NULL);
    return sigwait(set, &number) == 0 ? number : -1;
}

/* Blocks every signal while it computes, then takes the one it raised. Counts any other. */
int count_awaited_signals(int rounds)
{
    int stray = 0;
    sigset_t all, before;
    sigfillset(&all);
    for (int i = 0; i < rounds; i++) {
        spin(2000);
        pthread_sigmask(SIG_BLOCK, &all, &before);
        spin(i % 20 * 100);
        raise(SIGWINCH); /* after SIGURG in the order of delivery */
        while (await_signal(&all, i % 3) != SIGWINCH)
            stray++;
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    return stray;
}

int count_profile_signals(int milliseconds)
{
    signal(SIGPROF, count_signal);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    compute(milliseconds);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    return signal_counts[SIGPROF];
}

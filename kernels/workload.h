/* What a workload gives main.c, and the helpers that all workloads use. */
#ifndef COLDSPOT_KERNELS_WORKLOAD_H
#define COLDSPOT_KERNELS_WORKLOAD_H

#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* A command-line option. With a `maximum` it takes a number from 1 to that; without, it sets 1. */
struct knob {
    const char *name;
    const char *help;
    long *value;
    long maximum;
};

struct workload {
    const char *name;
    const char *summary;
    const struct knob *knobs; /* ends with a NULL name */
    void (*prepare)(void);    /* all that comes before step 0 */
    void (*step)(long index); /* returns with the GPU idle */
    void (*verify)(void);     /* fails unless the last step's result is right */
};

extern const struct workload alloc_workload;
extern const struct workload conv_workload;
extern const struct workload curand_workload;
extern const struct workload jit_workload;
extern const struct workload launch_workload;

enum {
    EXIT_USAGE = 2
};

/* Prints a message and exits with `status`. */
_Noreturn void workload_exit(int status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Prints a message and exits with status 1. */
#define workload_fail(...) workload_exit(1, __VA_ARGS__)

/* Returns zeroed memory, or fails. */
void *workload_allocate(size_t count, size_t size);

/* Milliseconds on a monotonic clock. */
double workload_clock_ms(void);

/* Prints "init: T ms", for a driver and context start-up that began at `start_ms`. */
void workload_print_init(double start_ms);

#endif

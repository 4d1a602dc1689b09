#include "workload.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void workload_exit(int status, const char *format, ...)
{
    va_list arguments;

    fflush(stdout);
    fputs("coldspot-workload: ", stderr);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(status);
}

void *workload_allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);

    if (!memory)
        workload_fail("out of host memory");
    return memory;
}

double workload_clock_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

void workload_print_init(double start_ms)
{
    printf("init: %.3f ms\n", workload_clock_ms() - start_ms);
}

#ifndef COLDSPOT_BASE_CLOCK_H
#define COLDSPOT_BASE_CLOCK_H

#include "base/text.h"

#include <time.h>

static inline int64_t clock_read_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * SECONDS + now.tv_nsec;
}

static inline int64_t clock_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

#endif

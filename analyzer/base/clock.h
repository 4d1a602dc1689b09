#ifndef COLDSPOT_BASE_CLOCK_H
#define COLDSPOT_BASE_CLOCK_H

#include "base/text.h"

#include <time.h>

static inline int64_t clock_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECONDS + now.tv_nsec;
}

#endif

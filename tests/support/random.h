/* Random numbers that a seed repeats on any machine. */
#ifndef COLDSPOT_TESTS_SUPPORT_RANDOM_H
#define COLDSPOT_TESTS_SUPPORT_RANDOM_H

#include "base/intern.h"

static inline int64_t draw(uint64_t *state, int64_t below)
{
    *state = hash_combine(*state + 1, 0x1234567);
    return (int64_t)(hash_combine(*state, 1) % (uint64_t)below);
}

#endif

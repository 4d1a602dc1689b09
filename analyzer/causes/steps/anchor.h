/* An anchor is a kernel, or a pair of consecutive kernels, that runs once in each step. */
#ifndef COLDSPOT_CAUSES_STEPS_ANCHOR_H
#define COLDSPOT_CAUSES_STEPS_ANCHOR_H

#include "causes/steps/period.h"

struct anchor {
    VEC(size_t) at; /* its tokens; empty if there is no anchor */
    size_t period;
    size_t usual; /* an occurrence that a whole, usual period follows */
};

void anchor_find(const struct sequence *sequence, struct anchor *anchor);

/* How much two stretches share, in any order: from 0 to 1. */
double sequence_likeness(const struct sequence *sequence, size_t a, size_t a_end, size_t b,
                         size_t b_end);

#endif

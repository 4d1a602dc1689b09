/* Finds the loop in a sequence of kernel names. */
#ifndef COLDSPOT_CAUSES_STEPS_PERIOD_H
#define COLDSPOT_CAUSES_STEPS_PERIOD_H

#include "causes/steps/sequence.h"

/* Leaves loop->edges empty if nothing repeats. */
void loop_find(const struct sequence *sequence, struct loop *loop);

#endif

/* A round is what a program launches between two of its own cues. */
#ifndef COLDSPOT_CAUSES_STEPS_ROUNDS_H
#define COLDSPOT_CAUSES_STEPS_ROUNDS_H

#include "causes/steps/sequence.h"

/*
 * Divides the sequence where one loop gives way to another, as in a script that times several
 * models. Each slice has one loop and the set-up before it. Most programs give a single slice.
 */
void rounds_part_loops(const struct sequence *sequence, struct slices *parts);

/*
 * Replaces `loop` by rounds that run the same kernels, where their order alone does not show the
 * steps: a model of nothing but like layers, or one that runs more of them on a longer input.
 */
void rounds_find_steps(const struct sequence *sequence, struct loop *loop);

#endif

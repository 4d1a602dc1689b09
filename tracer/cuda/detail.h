/* How much of CUDA is recorded: the levels full, watch and auto. */
#ifndef COLDSPOT_CUDA_DETAIL_H
#define COLDSPOT_CUDA_DETAIL_H

#include "cuda/policy.h"

/* The notes are cheap, and may come from any thread. */

/* Something cold is happening, for which `auto` may return to full. */
void detail_note(enum cold_kind kind, int64_t time_ns);
void detail_note_activity(struct detail_activity activity);

/*
 * A mark that ends a step has closed, or a first request has begun. `place` tells apart the marks
 * that one step may have.
 */
void detail_note_step(uint32_t place, bool is_first_there);

/* A model is called at a place for the first time. */
void detail_note_new_model_call(void);

/* A pass through a model has ended. `in_step`: a step's mark is known to follow. */
void detail_note_pass(bool in_step);

/* Whether CUDA was given anything to do in the last moments. */
void detail_note_gpu_use(int64_t time_ns);
bool detail_gpu_is_in_use(int64_t now);

/* The level stays as it is while a stream is being captured. */
void detail_note_capture(bool begins);

/* CUPTI has ended itself, and may have lost what it recorded after `since_ns`: the level is off. */
void detail_note_failure(int64_t since_ns);

/* Activity before this time says nothing about the steady state. */
int64_t detail_quiet_since(void);

/* The rest is called by one thread at a time, and never from a CUPTI callback. */

/* Switches recording on at the level that the user chose. Returns CUPTI's error, or 0. */
int detail_start(void);

/* Changes level if it is time to. */
void detail_review(void);

void detail_stop(void);

#endif

/* Finds autotuning searches: those that a hook declared, and those that the CUDA calls betray. */
#ifndef COLDSPOT_CAUSES_SEARCHES_SEARCHES_H
#define COLDSPOT_CAUSES_SEARCHES_SEARCHES_H

#include "causes/scene.h"

/* Sets the explanation's searches, in order of time. */
void searches_find(const struct scene *scene);

/* Splits the search's duration by what its thread's segments show inside it. */
void search_measure_parts(struct search *search, const struct segments *segments);

/* "cuDNN" for "cudnn". */
const char *tuner_title(const char *tuner);

#endif

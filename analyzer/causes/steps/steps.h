/* Divides a run into start-up and steps. */
#ifndef COLDSPOT_CAUSES_STEPS_STEPS_H
#define COLDSPOT_CAUSES_STEPS_STEPS_H

#include "causes/scene.h"

/* Sets the explanation's startup and steps, with what the GPU did in each. `prefix` may be NULL. */
void steps_find(const struct scene *scene, const char *prefix);

/* Appends a step, clipped so that it follows the last one and lies within the process's life. */
void steps_add(struct explanation *explanation, int64_t start_ns, int64_t end_ns, const char *name);

void steps_from_ranges(const struct scene *scene, const char *prefix);
void steps_from_repetition(const struct scene *scene);

#endif

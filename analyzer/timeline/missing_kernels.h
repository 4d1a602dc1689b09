/* CUPTI can leave kernels out without a word. Their launches give that away. */
#ifndef COLDSPOT_TIMELINE_MISSING_KERNELS_H
#define COLDSPOT_TIMELINE_MISSING_KERNELS_H

#include "timeline/timeline.h"

/* Adds a notice if a linked process lacks more kernels than its notices account for. */
void missing_kernels_note(struct timeline *timeline, const struct process *process);

#endif

/* The driving thread's waiting is a stall, if neither the GPU nor any thread was at work. */
#ifndef COLDSPOT_CAUSES_STALLS_H
#define COLDSPOT_CAUSES_STALLS_H

#include "causes/scene.h"

/* Fills gaps in `path`. `busy` holds the threads' own time, unmerged, and is left changed. */
void stalls_add(const struct scene *scene, struct segments *path, struct intervals *busy);

#endif

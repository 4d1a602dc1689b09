/* Follows the driving thread, and charges its waiting to whatever it waited for. */
#ifndef COLDSPOT_CAUSES_CRITICAL_PATH_H
#define COLDSPOT_CAUSES_CRITICAL_PATH_H

#include "causes/scene.h"

#define LABEL_GC "garbage collection"
#define LABEL_DATA_WAIT "waiting for the data loader"

/* Sets the explanation's segments, with `work` where none is named, and its searches' parts. */
void critical_path_follow(const struct scene *scene);

#endif

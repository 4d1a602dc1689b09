/* The thread that watches the program's threads. All of this is thread-safe. */
#ifndef COLDSPOT_HOST_SAMPLER_H
#define COLDSPOT_HOST_SAMPLER_H

#include <stdbool.h>

/* Starts sampling, unless it is under way. */
void sampler_start(void);

/* Ends the sampler's thread until the next start, for a call that wants the process to itself. */
void sampler_pause(void);

/* Something cold is happening, so sampling returns to its finest period. Cheap. */
void host_note_cold(void);

/* A steady run is sampled less often. */
void host_set_steady(bool is_steady);

#endif

/*
 * The sampler knows how long a thread waited between two polls, but not just when. So a wait
 * between short steps may seem to spill into them, and their work to lie between them.
 */
#ifndef COLDSPOT_SCOPES_SPILLS_H
#define COLDSPOT_SCOPES_SPILLS_H

#include "timeline/waits.h"

/* The parts of `steps` that only seem to be waiting. */
struct intervals spills_find(const struct thread *thread, const struct intervals *steps);

/* Adds the short waits that were seen in a data loader, whose own records time them exactly. */
void spills_add_loader_waits(const struct thread *thread, struct intervals *spills);

/* The gaps between `steps` that only seem to be work, as their waiting spilled. */
struct intervals spills_find_sources(const struct thread *thread, const struct intervals *steps);

#endif

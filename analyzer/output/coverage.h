/* What a reader must know before trusting counts from a trace: what it lost and left out. */
#ifndef COLDSPOT_OUTPUT_COVERAGE_H
#define COLDSPOT_OUTPUT_COVERAGE_H

#include "timeline/timeline.h"

/* Each appends whole lines to a heap string, which stays NULL if there is nothing to say. */

/* That the trace is incomplete, and its notices. Blind spots only if `with_blind_spots`. */
void coverage_describe_losses(char **text, const struct timeline *timeline, bool with_blind_spots);

/* Which stretches of `within` had which detail, unless all of it was at full detail. */
void coverage_describe_detail(char **text, const struct process *process, struct interval within);

#endif

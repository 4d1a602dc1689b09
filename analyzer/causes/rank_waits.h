/* Finds where a rank waits for others, and charges that time to what it waited for. */
#ifndef COLDSPOT_CAUSES_RANK_WAITS_H
#define COLDSPOT_CAUSES_RANK_WAITS_H

#include "causes/ranks.h"

#define LABEL_RANK_WAIT "waiting for another rank"

/* The ranks' offsets must be set. Updates their segments, `waited_ns` and `delays`. */
void job_charge_waiting(struct job *job);

#endif

/* Counts what a warm program does not do, from the records of every thread. */
#ifndef COLDSPOT_PROOF_COLD_EVENTS_H
#define COLDSPOT_PROOF_COLD_EVENTS_H

#include "causes/analysis.h"

enum cold_kind {
    COLD_SEARCH,
    COLD_COMPILE,
    COLD_CACHED_COMPILE,
    COLD_LOAD,
    COLD_ALLOCATION,
    COLD_KIND_COUNT
};

struct cold_events {
    int64_t counts[COLD_KIND_COUNT];
    const char *site; /* the user's line for one of them, or "" */
};

/*
 * Returns an array, which the caller frees, with an entry for each step and a last one for the time
 * after them. An event between two steps counts for the later one. The run must have steps.
 */
struct cold_events *cold_events_by_step(const struct explanation *run);

/* Such as "1 compile, 3 loads (train.py:12)"; NULL if there are none. The caller frees it. */
char *cold_events_describe(const struct cold_events *events);

#endif

/*
 * Writes the queue's records to the spool's lanes. While there is no room, definitions wait, and
 * events wait or are dropped and counted. One thread uses it at a time.
 */
#ifndef COLDSPOT_CORE_SPOOL_LANES_H
#define COLDSPOT_CORE_SPOOL_LANES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct spool_round {
    const char *definitions, *events;
    size_t definition_bytes, event_bytes;
    uint64_t dropped; /* records that the queue had no room for */
    int64_t reach_ns; /* the process has handed over what it had at this time */
    bool is_last;
    bool may_wait; /* for storing to make room */
};

void spool_lanes_reset(void);

/*
 * Returns how many bytes of the definitions were written. The rest must be offered again, and so
 * must the events that it leaves in the round.
 */
size_t spool_lanes_write(struct spool_round *round);

/* Makes everybody define again what they use; see spool_generation(). */
void spool_lanes_renew_ids(void);

/* Why records were first lost, or NULL. Any thread may ask. */
const char *spool_lanes_failure(void);

#endif

/*
 * This process's spool. Records queue in memory, so that no thread of the program waits for the
 * disk. All of it is thread-safe and keeps errno. A signal handler may not append or intern.
 */
#ifndef COLDSPOT_CORE_SPOOL_WRITER_H
#define COLDSPOT_CORE_SPOOL_WRITER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "schema/spool.h"

/* Whether this process is being traced. If not, the calls below do nothing. */
bool spool_is_recording(void);

/* Queues one record, which begins with a filled-in spool_head. */
void spool_append(const void *record);

/*
 * Queues `count` records that lie end to end in `size` bytes. It may wait briefly for room, so it
 * is for background threads.
 */
void spool_append_batch(const void *records, size_t size, size_t count);

/* Queues a string, frame or place, which is never dropped. Returns false if it cannot. */
bool spool_append_definition(const void *record);

/*
 * The spool forgets old strings and frames, so that it stays small. Whoever keeps their ids must
 * get new ones within a second of a change in this number.
 */
unsigned spool_generation(void);

/* Whether it has changed since `*seen`, which it brings up to date. */
static inline bool spool_generation_passed(unsigned *seen)
{
    unsigned before = *seen;
    *seen = spool_generation();
    return *seen != before;
}

static inline uint32_t spool_id_after(uint32_t id)
{
    return id == UINT32_MAX ? 1 : id + 1;
}

/* The id of a text; 0 for NULL or "". Ids from before a fork mean nothing in the child. */
uint32_t spool_intern(const char *text);

/*
 * Starts the thread that writes the queue a few times a second, unless it runs already. Without
 * it, the queue is written when the process ends. A forked child has to call this again.
 */
void spool_start_writer(void);

/* Ends that thread, for a call that needs a single-threaded process. */
void spool_pause_writer(void);

/* Ends it for good, so that it cannot outlive the program's own threads. */
void spool_retire_writer(void);

#endif

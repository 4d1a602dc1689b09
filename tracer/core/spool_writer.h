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

/* Queues a string or a frame, for which room is set aside. Returns false if even that is full. */
bool spool_append_definition(const void *record);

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

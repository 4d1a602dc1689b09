/* The spool's beginning and end, for the code that follows the life of the process. */
#ifndef COLDSPOT_CORE_SPOOL_CONTROL_H
#define COLDSPOT_CORE_SPOOL_CONTROL_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Starts an empty queue and string table, in a new process or a forked child. The writer's thread
 * calls the function.
 */
bool spool_open(void (*after_each_write)(void));
bool spool_strings_open(void);

/* Stops recording, in a forked child whose queue and file are still its parent's. */
void spool_abandon(void);

/* From now on, FLUSHED records claim no more than this time. 0 lifts the limit. */
void spool_limit_reach(int64_t time_ns);

/* Prints a failure of the writer, which has no stderr of its own, once. */
void spool_say_failure(void);

/*
 * Writes the queue, within a deadline, and then holds back later records. A clean end is marked
 * with `value`, as SPOOL_END describes.
 */
void spool_seal(bool clean, int64_t value);

/* Goes on after a seal, as when an exec has failed. */
void spool_unseal(void);

#endif

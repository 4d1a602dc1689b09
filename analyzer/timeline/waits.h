/* Threads' waits, and how processes are related. */
#ifndef COLDSPOT_TIMELINE_WAITS_H
#define COLDSPOT_TIMELINE_WAITS_H

#include "timeline/threads.h"

/* The sampler's period with very many busy threads. */
#define LONGEST_POLL (100 * MILLISECONDS)
/* A shorter wait is not told apart from the work around it. */
#define SHORTEST_IDLE (1 * MILLISECONDS)
/* Handing work to another thread looks like a stall for about a sample's length. */
#define SHORTEST_STALL (3 * MILLISECONDS)
/* Between the rounds of a loop that waits with a time-out, a thread runs for less than this. */
#define LONGEST_CHECK (5 * MILLISECONDS)

/* Sorts the thread's waits and wakes, and sets `runs_model`. Its samples, which must be sorted,
 * become STATE_POLL where it only spun, and get `in_flurry`. */
void thread_link_waits(struct thread *thread);

/* When it was first seen. One that lived between two polls has only its wakes to show. */
int64_t thread_birth_ns(const struct thread *thread);

static inline bool state_is_runnable(enum thread_state state)
{
    return state == STATE_RUNNING || state == STATE_QUEUED;
}

/* For something other than the disk, the driver or a child. */
static inline bool state_is_idle(enum thread_state state)
{
    return state == STATE_SLEEP || state == STATE_POLL || state == STATE_LOCK ||
           state == STATE_BLOCKED;
}

/* How much of the window the thread was sampled in states that are not idle. */
int64_t thread_working_ns(const struct thread *thread, struct interval window);

/* The title that it gave itself, or else its name. */
const char *process_title(const struct process *process);

bool process_descends_from(const struct process *process, const struct process *ancestor);

/* The fork that led to the process, past each exec and each subshell. */
const struct process *process_first_image(const struct process *process);

/* Whether it is a rank's first process, perhaps after an exec. Its helpers inherit the number. */
bool process_leads_rank(const struct process *process);

#endif

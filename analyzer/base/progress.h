/* One line of progress on stderr, shown only on a terminal and only once work has taken a while. */
#ifndef COLDSPOT_BASE_PROGRESS_H
#define COLDSPOT_BASE_PROGRESS_H

#include <stdint.h>

/* Reads the clock, so call it every few thousand records. A total of 0 means unknown. */
void progress_update(const char *activity, int64_t done, int64_t total);

/* Erases the line. Call it before printing anything else. */
void progress_clear(void);

/* Makes both do nothing on this thread. Only one thread may show progress. */
void progress_mute_thread(void);

#endif

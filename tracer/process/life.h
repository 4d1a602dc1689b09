/* The life of a traced process: start, fork, exec and exit. */
#ifndef COLDSPOT_PROCESS_LIFE_H
#define COLDSPOT_PROCESS_LIFE_H

#include <stdbool.h>

/* Starts tracing unless that was tried before. Returns whether this process is being traced. */
bool life_begin(void);

void life_note_main(void);

/* For _exit, which skips the handlers that an orderly exit runs. */
void life_end_abruptly(int status);

/* For a process that is about to be killed, unless the signal is blocked or it is an init. */
void life_write_pending(void);

/* Returns whether life_resume must follow if the exec fails. */
bool life_end_for_exec(void);
void life_resume(void);

#endif

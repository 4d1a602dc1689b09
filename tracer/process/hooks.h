/* What the life of a traced process sets off in the sampler and the Python hooks. */
#ifndef COLDSPOT_PROCESS_HOOKS_H
#define COLDSPOT_PROCESS_HOOKS_H

/* Once, when the spool is open: before main() if the library was preloaded. */
void python_prepare(void);
void host_start(void);

/* In a forked child, also one that has no spool. No thread of the tracer has survived. */
void host_after_fork_in_child(void);

/*
 * Before exit, _exit and exec: hand over what is pending. It may run in a signal handler, so it
 * waits only with a deadline. It never runs in a vfork child. An exec may fail and the program go
 * on, so sampling should go on too, and this may run again.
 */
void host_stop(void);

/* CUDA or NVTX is starting in this process, so it is worth a closer look. May run twice. */
void host_note_cuda(void);

#endif

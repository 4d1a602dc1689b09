/* Runs a child under the tracer. */
#ifndef COLDSPOT_COMMANDS_TRACING_H
#define COLDSPOT_COMMANDS_TRACING_H

#include "commands/child.h"

#define TRACER_LIBRARY "libcoldspot.so"

/* Finds the tracer that was installed with this program. The caller frees the path. */
int tracing_find_library(char **path);

/* Whether an injection variable's value is another tool's library. NULL is not. */
bool tracing_is_other_tool(const char *injection);

struct tracing {
    const char *trace;
    int hold; /* keeps the spool in place while the child runs */
};

/*
 * Creates the spool of `trace`, neither of which may exist, and adds the tracer to the child's
 * environment. After a failure both are as they were. `detail` may be NULL.
 */
int tracing_prepare(struct tracing *tracing, const char *trace, const char *detail,
                    struct child *child);

/*
 * Runs the child to its end, storing its records meanwhile. Fails if it could not be started.
 * Afterwards input_store() finishes the trace.
 */
int tracing_run(struct tracing *tracing, struct child *child);

#endif

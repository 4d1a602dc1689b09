/* Builds the trace of an imaginary program, action by action, and explains it. */
#ifndef COLDSPOT_TESTS_SUPPORT_SCRIPTED_RUN_H
#define COLDSPOT_TESTS_SUPPORT_SCRIPTED_RUN_H

#include "base/text.h"
#include "explain/explain.h"
#include "store/writer.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define LAUNCH_NS (5 * MICROSECONDS)

struct run {
    sqlite3 *db;
    struct writer *writer;
    int64_t process, thread, stream; /* actions go to `thread` */
    int64_t now_ns, gpu_free_ns, correlation;
    int64_t graph;   /* counts from 0; run_graph() launches this one */
    int64_t counted; /* launches, while watching */
    bool watching;   /* launches go unrecorded */
    bool goes_on;    /* the program is still running when it is explained */
    struct timeline *timeline;
    struct analysis *analysis;
};

void run_begin(struct run *run);

/* Ends the process at now_ns. The result lives until run_free(). */
const struct explanation *run_explain(struct run *run);
void run_free(struct run *run);

/* Each of these takes its time on the current thread, from now_ns. */
void run_call(struct run *run, const char *name, int64_t ns);
void run_span(struct run *run, enum span_kind kind, const char *name, int64_t ns);
void run_sample(struct run *run, enum thread_state state, const char *library, int64_t ns);
void run_launch(struct run *run, const char *kernel, int64_t gpu_ns);
/* One call that launches a kernel of `gpu_ns` for each letter. They start when it returns. */
void run_graph(struct run *run, const char *kernels, int64_t call_ns, int64_t gpu_ns);
void run_upload(struct run *run, int64_t bytes, int64_t ns);
/* Waits until the GPU is done. */
void run_sync(struct run *run, const char *name);

/*
 * Launches a 10 us kernel for each letter. '.' is a device sync, ',' reads a value back, '^'
 * uploads a small input and '`' a scalar. '>' uploads a batch and '<' downloads one, without
 * waiting. '~' uploads a small input without waiting, and '#' launches "abcabcabc" as a graph.
 */
void run_letters(struct run *run, const char *letters);

/* Adds a span from start_ns until now. */
void run_enclose(struct run *run, int64_t start_ns, enum span_kind kind, const char *name);

void run_watch(struct run *run, bool watching);

#endif

/* What a CUDA runtime or driver call is for, by its name. What happened inside it may differ. */
#ifndef COLDSPOT_TIMELINE_CALL_KIND_H
#define COLDSPOT_TIMELINE_CALL_KIND_H

#include <stdbool.h>

enum call_kind {
    CALL_OTHER,
    CALL_LAUNCH,
    CALL_GRAPH_LAUNCH,
    CALL_COPY, /* returns only when the copy is done */
    CALL_COPY_ASYNC,
    CALL_MEMSET,
    CALL_DEVICE_SYNC,
    CALL_STREAM_SYNC,
    CALL_EVENT_SYNC,
    CALL_EVENT_CREATE,
    CALL_EVENT_RECORD,
    CALL_EVENT_DESTROY,
    CALL_ALLOCATE,
    CALL_ALLOCATE_ASYNC,
    CALL_ALLOCATE_PINNED,
    CALL_FREE,
    CALL_FREE_ASYNC,
    CALL_MEMORY_INFO,
    CALL_MODULE_LOAD,
    CALL_MODULE_UNLOAD,
    CALL_FUNCTION_QUERY, /* loads the function if it is not loaded yet */
    CALL_LINK,
    CALL_DRIVER_INIT,
    CALL_CONTEXT_CREATE,
    CALL_CONTEXT_SETUP, /* streams, device properties and limits */
    CALL_CAPTURE_BEGIN,
    CALL_CAPTURE_END,
    CALL_GRAPH_BUILD,
};

enum call_kind call_kind_of(const char *name);

static inline bool call_kind_is_sync(enum call_kind kind)
{
    return kind == CALL_DEVICE_SYNC || kind == CALL_STREAM_SYNC || kind == CALL_EVENT_SYNC;
}

/* Even an asynchronous copy waits, if it goes to pageable memory. */
static inline bool call_kind_may_wait(enum call_kind kind)
{
    return call_kind_is_sync(kind) || kind == CALL_COPY || kind == CALL_COPY_ASYNC;
}

static inline bool call_kind_is_launch(enum call_kind kind)
{
    return kind == CALL_LAUNCH || kind == CALL_GRAPH_LAUNCH;
}

/* Whether it hands the GPU something to do. */
static inline bool call_kind_submits(enum call_kind kind)
{
    return call_kind_is_launch(kind) || kind == CALL_COPY || kind == CALL_COPY_ASYNC ||
           kind == CALL_MEMSET;
}

static inline bool call_kind_allocates(enum call_kind kind)
{
    return kind == CALL_ALLOCATE || kind == CALL_ALLOCATE_ASYNC || kind == CALL_ALLOCATE_PINNED;
}

static inline bool call_kind_manages_memory(enum call_kind kind)
{
    return call_kind_allocates(kind) || kind == CALL_FREE || kind == CALL_FREE_ASYNC;
}

#endif

/* Questions that several stages ask of a process and its threads. */
#ifndef COLDSPOT_TIMELINE_LOOKUP_H
#define COLDSPOT_TIMELINE_LOOKUP_H

#include "timeline/timeline.h"

/* A kind of span or place, as a member of a set. */
#define KIND(kind) (UINT64_C(1) << (kind))

/* The first operation that the call launched, or NULL. */
const struct gpu_op *process_op_of(const struct process *process, const struct call *call);

/* When any thread was in a span of these kinds, which are a set of KIND()s. The caller frees it. */
struct intervals process_span_times(const struct process *process, uint64_t kinds);

/* The bytes of managed memory that moved in the window, other than by a prefetch. */
int64_t process_migrated_bytes(const struct process *process, struct interval window);

bool process_loads_eagerly(const struct process *process);

/* The innermost span of that kind around time_ns, or NULL. */
const struct span *thread_span_at(const struct thread *thread, enum span_kind kind,
                                  int64_t time_ns);

/* Whether a span, or a call, of this kind starts inside the window. */
bool thread_has_span(const struct thread *thread, enum span_kind kind, struct interval window);
bool thread_has_call(const struct thread *thread, enum call_kind kind, struct interval window);

/* How long it was on a CPU in the window. */
int64_t thread_running_ns(const struct thread *thread, struct interval window);

/* The user's line, or a compiled program's function, that took most of the window, or "". The
 * thread may be NULL. */
const char *thread_site(const struct thread *thread, struct interval window);

/* The same for one thread, but "" unless it took over least_ns. */
const char *thread_site_over(const struct thread *thread, struct interval window, int64_t least_ns);

/* The name of the cache whose hit or miss the span records, or NULL. */
const char *span_cache(const struct span *span);

bool span_builds_plan(const struct span *span);

/* No walk up a stack goes further. */
#define DEEPEST_STACK 256

/* Whether the frame, which may be NULL, or one of its callers is in libcuda. */
bool frame_is_in_driver(const struct frame *frame);

/* The innermost frame that is not in the C library or its like. `frame` may be NULL. */
const struct frame *frame_above_libc(const struct frame *frame);

#endif

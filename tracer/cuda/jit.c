/*
 * NVRTC and nvJitLink share the driver's cache, and CUPTI reports their lookups as loads whether
 * they hit or not. A lookup missed if its thread's next operation is a store.
 */
#include "cuda/jit.h"

#include "core/sync.h"
#include "core/system.h"
#include "schema/vocabulary.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct span lookups[256]; /* at most one for each thread; a free entry has no thread */

static void settle(struct span *lookup, const char *outcome)
{
    lookup->outcome = outcome;
    if (lookup->tid)
        record_span(lookup);
    lookup->tid = 0;
}

/* The thread's entry, or else a free one, or else the oldest. */
static struct span *find_lookup(int32_t tid)
{
    struct span *spare = lookups;
    for (struct span *lookup = lookups; lookup < lookups + COUNT_OF(lookups); lookup++) {
        if (lookup->tid == tid)
            return lookup;
        if (spare->tid && (!lookup->tid || lookup->end_ns < spare->end_ns))
            spare = lookup;
    }
    return spare;
}

void jit_record(enum jit_operation operation, struct span span)
{
    static const char *const names[] = {[JIT_LOOKUP] = JIT_NAME_LOOKUP,
                                        [JIT_STORE] = JIT_NAME_STORE,
                                        [JIT_COMPILE] = JIT_NAME_COMPILE};
    span.kind = SPAN_PTX_JIT;
    span.name = names[operation];
    span.outcome = operation == JIT_COMPILE ? "miss" : NULL;

    lock_acquire(&lock);
    struct span *lookup = find_lookup(span.tid);
    settle(lookup, operation == JIT_STORE && lookup->tid == span.tid ? "miss" : "hit");
    if (operation == JIT_LOOKUP)
        *lookup = span;
    else
        record_span(&span);
    lock_release(&lock);
}

void jit_settle_lookups(void)
{
    lock_acquire(&lock);
    for (size_t i = 0; i < COUNT_OF(lookups); i++)
        settle(&lookups[i], "hit");
    lock_release(&lock);
}

#include "proof/cold_events.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

/* One event can leave several records, so each witness is counted apart and the highest wins. */
enum witness {
    BY_SPAN,
    BY_CALL,
    BY_MEMORY_RECORD,
    BY_ANALYSIS,
    WITNESS_COUNT
};

struct tally {
    const struct explanation *run;
    struct cold_events *events;
    int64_t (*counts)[COLD_KIND_COUNT][WITNESS_COUNT];
};

static size_t step_at(const struct tally *tally, int64_t time_ns)
{
    return vec_first_reaching(&tally->run->steps, time_ns);
}

static void count(struct tally *tally, int64_t time_ns, enum cold_kind kind, enum witness witness,
                  const char *site)
{
    size_t step = step_at(tally, time_ns);
    struct cold_events *events = &tally->events[step];

    events->counts[kind] = max64(events->counts[kind], ++tally->counts[step][kind][witness]);
    if (!*events->site)
        events->site = site;
}

static void count_thread(struct tally *tally, const struct thread *thread)
{
    vec_for_each (span, &thread->spans) {
        if (span->kind == SPAN_MODULE_LOAD || span->kind == SPAN_FUNCTION_LOAD)
            count(tally, span->start_ns, COLD_LOAD, BY_SPAN, span->site);
        else if (span->kind == SPAN_COMPILE ||
                 (span->kind == SPAN_PTX_JIT && strcmp(span->name, JIT_NAME_STORE) != 0))
            count(tally, span->start_ns,
                  strcmp(span->outcome, "hit") == 0 ? COLD_CACHED_COMPILE : COLD_COMPILE, BY_SPAN,
                  span->site);
        else if (span->kind == SPAN_SEARCH)
            count(tally, span->start_ns, COLD_SEARCH, BY_SPAN, span->site);
    }

    int64_t outer_end_ns =
        INT64_MIN; /* a runtime call may enclose the driver call that serves it */
    vec_for_each (call, &thread->calls) {
        bool loads = call->kind == CALL_MODULE_LOAD;

        if ((!loads && call->kind != CALL_ALLOCATE) || call->start_ns < outer_end_ns)
            continue;
        outer_end_ns = call->end_ns;
        count(tally, call->start_ns, loads ? COLD_LOAD : COLD_ALLOCATION, BY_CALL, "");
    }
}

/* Taking memory from a pool is warm, unless the pool grows. A module's variables are its load. */
static void count_memory(struct tally *tally, const struct process *process)
{
    int64_t held_bytes = 0;

    vec_for_each (event, &process->memory) {
        if (event->bytes > 0 && event->device_total > held_bytes && event->memory != MEMORY_STATIC)
            count(tally, event->time_ns, COLD_ALLOCATION, BY_MEMORY_RECORD, "");
        held_bytes = event->device_total;
    }
}

/* Compiles that only samples reveal, such as NVRTC's inside cuDNN, count once in a step. */
static void count_analysis(struct tally *tally)
{
    vec_for_each (search, &tally->run->searches)
        count(tally, search->start_ns, COLD_SEARCH, BY_ANALYSIS, search->site ? search->site : "");
    vec_for_each (segment, &tally->run->segments)
        if (segment->part == CAUSE_JIT && !segment->inferred &&
            !tally->events[step_at(tally, segment->start_ns)].counts[COLD_CACHED_COMPILE] &&
            !tally->counts[step_at(tally, segment->start_ns)][COLD_COMPILE][BY_ANALYSIS])
            count(tally, segment->start_ns, COLD_COMPILE, BY_ANALYSIS, "");
}

struct cold_events *cold_events_by_step(const struct explanation *run)
{
    size_t slots = run->steps.count + 1;
    struct tally tally = {run, xcalloc(slots, sizeof(*tally.events)),
                          xcalloc(slots, sizeof(*tally.counts))};

    for (size_t i = 0; i < slots; i++)
        tally.events[i].site = "";
    vec_for_each (thread, &run->process->threads)
        count_thread(&tally, thread);
    count_memory(&tally, run->process);
    count_analysis(&tally);
    free(tally.counts);
    return tally.events;
}

char *cold_events_describe(const struct cold_events *events)
{
    static const char *const nouns[COLD_KIND_COUNT][2] = {
        {"search", "searches"},
        {"compile", "compiles"},
        {"compile from a cache", "compiles from a cache"},
        {"load", "loads"},
        {"device allocation", "device allocations"},
    };
    char *text = NULL;

    for (int kind = 0; kind < COLD_KIND_COUNT; kind++)
        if (events->counts[kind])
            text_append(&text, "%s%" PRId64 " %s", text ? ", " : "", events->counts[kind],
                        nouns[kind][events->counts[kind] != 1]);
    if (text && *events->site)
        text_append(&text, " (%s)", basename(events->site));
    return text;
}

/* What was seen in the time of a finding. */
#include "base/tally.h"
#include "frameworks/framework.h"
#include "frameworks/threads.h"
#include "output/finding_words.h"
#include "output/labels.h"
#include "timeline/frame_names.h"
#include "timeline/python.h"
#include "timeline/waits.h"

#define SLIGHT_FRACTION 20
#define LONGEST_NAME 60
#define NOTEWORTHY_CALL (1 * MILLISECONDS)

/* Appends "a 1.2 s, b 30 ms", leaving out what is slight beside the first, and frees the tally. */
static void append_tally(char **text, struct tally *tally, size_t most)
{
    tally_sort(tally);
    for (size_t i = 0; i < tally->count && i < most; i++) {
        const struct tally_entry *entry = &tally->items[i];
        if (entry->ns < tally->items[0].ns / SLIGHT_FRACTION)
            break;
        text_append(text, "%s%.*s%s %s", i ? ", " : "", LONGEST_NAME, entry->name,
                    strlen(entry->name) > LONGEST_NAME ? "..." : "", text_duration(entry->ns).text);
    }
    tally_free(tally);
}

/* Appends "3 plans" between two texts, unless there are none. */
static void append_count(char **text, const char *before, int64_t count, const char *noun,
                         const char *after)
{
    if (count)
        text_append(text, "%s%s%s", before, text_counted(count, noun).text, after);
}

static void append_labels(char **text, const struct evidence *evidence, size_t most)
{
    struct tally labels = {0};

    vec_for_each (segment, &evidence->segments)
        tally_add(&labels, label_segment(segment), DURATION(segment));
    append_tally(text, &labels, most);
}

static void append_loads(char **text, const struct evidence *evidence)
{
    int64_t calls = 0, modules = 0, kernels = 0;

    vec_for_each (call, &evidence->calls)
        calls += (*call)->kind == CALL_MODULE_LOAD;
    vec_for_each (span, &evidence->spans) {
        modules += (*span)->kind == SPAN_MODULE_LOAD;
        kernels += (*span)->kind == SPAN_FUNCTION_LOAD;
    }
    append_count(text, "", max64(calls, modules), "module", kernels ? ", " : ": ");
    append_count(text, "", kernels, "kernel", ": ");
    append_labels(text, evidence, 2);
}

static void append_allocations(char **text, const struct process *process,
                               const struct evidence *evidence)
{
    int64_t allocations = 0, failures = 0, bytes = 0;

    vec_for_each (each, &evidence->calls) {
        const struct call *call = *each;
        struct interval window = {call->start_ns, call->end_ns + 1};
        if (!call_kind_allocates(call->kind))
            continue;
        allocations++;
        failures += call->failed;
        vec_for_starting (event, &process->memory, &window)
            if (event->correlation == call->correlation && event->bytes > 0)
                add_capped(&bytes, event->bytes);
    }
    append_count(text, "", allocations, "allocation", bytes ? " of " : ": ");
    if (bytes)
        text_append(text, "%s: ", text_bytes(bytes).text);
    append_labels(text, evidence, 2);
    if (failures)
        text_append(text, "; %s ran out of memory", text_count(failures).text);
}

static void append_searches(char **text, const struct evidence *evidence)
{
    const struct search *search = evidence->search;
    bool alone = evidence->searches == 1;

    text_append(text, "%s timed %s in %s", search->owner ? search->owner->title : search->tuner,
                text_counted(evidence->candidates, "candidate").text,
                text_counted(evidence->searches, "search").text);
    if (*search->shape)
        text_append(text, "; %s%s", alone ? "" : "costliest: ", search->shape);
    if (*search->shape && !alone)
        text_append(text, " (%s)", text_duration(DURATION(search)).text);
    if (search->candidates.count < 2)
        return;
    text_append(text, "%s winner runs in %s, the slowest loser in %s",
                *search->shape ? ", whose"
                : alone        ? "; the"
                               : "; the costliest's",
                text_duration(search->candidates.items[search->winner].run_ns).text,
                text_duration(search->candidates.items[search->slowest].run_ns).text);
}

static void append_plans(char **text, const struct finding *finding)
{
    const struct evidence *evidence = &finding->evidence;
    const struct framework *owner = framework_of(evidence->plan->name);
    const char *problem = strstr(evidence->plan->detail, ": ");
    bool new_shape = finding->occasion == IN_LATE_SPIKE && finding->recurs == RECURS_PER_SHAPE;

    text_append(text, "%s", owner ? owner->title : evidence->plan->name);
    append_count(text, evidence->plans_compiled ? " compiled " : " built ", evidence->plans, "plan",
                 new_shape ? " for a new shape" : "");
    if (problem)
        text_append(text, "%s%s", evidence->plans > 1 ? "; costliest" : "", problem);
}

/* Appends "; fx_graph cache: 2 misses, 1 hit" for each cache that was asked. */
static void append_caches(char **text, const struct evidence *evidence)
{
    AUTO(tally_free) struct tally caches = {0}; /* ns counts the hits */

    vec_for_each (span, &evidence->spans)
        if (span_cache(*span))
            tally_add(&caches, span_cache(*span), text_is((*span)->outcome, "hit"));
    vec_for_each (cache, &caches) {
        int64_t hits = cache->ns, misses = cache->count - hits;
        text_append(text, "; %s cache:", cache->name);
        append_count(text, " ", misses, "miss", "");
        append_count(text, misses ? ", " : " ", hits, "hit", "");
    }
}

/* The native function that ran, or else the Python one that called it, or else its library. */
static const char *function_seen(const struct thread *thread, const struct frame *frame,
                                 int64_t time_ns)
{
    const struct python_frame *python = thread_python_at(thread, time_ns);
    const struct span *line = thread_span_at(thread, SPAN_PYTHON_LINE, time_ns);
    const char *library = frame && *frame->library ? frame->library : "generated code";

    while (python && python->is_plumbing && python->caller)
        python = python->caller;
    if (!frame || frame_is_interpreters(frame))
        return python ? python->name : line ? line->name : frame ? "Python code" : NULL;
    return *frame->name ? frame->name : python && !python->is_users ? python->name : library;
}

/* The native function that Python called says more of long computing than its innermost loop. */
static const struct frame *entry_from_python(const struct frame *innermost)
{
    const struct frame *entry = innermost;

    for (const struct frame *frame = innermost; frame; frame = frame->caller) {
        if (frame_is_interpreters(frame))
            return entry;
        entry = *frame->name ? frame : entry;
    }
    return innermost;
}

static void tally_sample(const struct thread *thread, const struct sample *sample,
                         const struct segment *segment, struct tally *tally)
{
    struct interval when = INTERSECTION(sample, segment);
    const struct frame *frame = frame_above_libc(sample->frame);
    const char *name = sample->state == STATE_QUEUED ? reasons[REASON_NO_CPU].words : NULL;

    if (sample->state == STATE_RUNNING)
        name = function_seen(thread, segment->reason ? entry_from_python(frame) : frame,
                             when.start_ns + DURATION(&when) / 2);
    if (name)
        tally_add(tally, name, DURATION(&when));
}

/* For time without a cause: where the threads were, or else their long calls. */
static void append_seen(char **text, const struct ledger *ledger, const struct finding *finding)
{
    struct tally seen = {0};

    vec_for_each (thread, &ledger->process->threads) {
        if (thread != finding->worst->thread && !thread->runs_model)
            continue;
        vec_for_each (sample, &thread->samples)
            vec_for_overlapping (segment, &finding->evidence.segments, sample)
                tally_sample(thread, sample, segment, &seen);
        vec_for_each (call, &thread->calls)
            if (!thread->samples.count && DURATION(call) >= NOTEWORTHY_CALL)
                vec_for_overlapping (segment, &finding->evidence.segments, call)
                    tally_add(&seen, call->name, OVERLAP(call, segment));
    }
    if (finding->reason)
        text_append(text, "%s of %s: ", text_duration(finding->ns).text,
                    reasons[finding->reason].words);
    else if (seen.count)
        text_append(text, "seen: ");
    else if (finding->cause == CAUSE_UNEXPLAINED)
        text_append(text, "the trace holds no record of this time");
    else if (finding->worst->thread && finding->worst->thread->samples.count)
        text_append(text, "too brief for a stack to be seen");
    else
        text_append(text, "the trace has no stacks to say what");
    append_tally(text, &seen, 3);
}

static void append_whereabouts(char **text, struct whereabouts where)
{
    if (where.call || where.within)
        text_append(text, "; in %.*s", LONGEST_NAME, where.call ? where.call : where.within);
    if (where.call && where.within)
        text_append(text, " > %.*s", LONGEST_NAME, where.within);
}

/* Appends "; 2,140 modules had no bytecode, and it was not written". */
static void append_bytecode(char **text, const struct finding *finding)
{
    AUTO(tally_free) struct tally outcomes = {0};
    int64_t modules = 0, ns = 0;

    vec_for_each (span, &finding->evidence.spans) {
        if ((*span)->kind != SPAN_BYTECODE)
            continue;
        tally_add(&outcomes, (*span)->outcome, DURATION(*span));
        modules++;
        ns += DURATION(*span);
    }
    if (modules && ns >= finding->ns / SLIGHT_FRACTION) {
        const char *outcome = tally_top(&outcomes);
        append_count(text, "; ", modules, "module", " had no bytecode");
        text_append(text, text_is(outcome, "written")     ? ", which this run wrote"
                          : text_is(outcome, "read-only") ? ", and its folder is read-only"
                                                          : ", and writing it is switched off");
    }
}

/* Appends "; compiling for want of bytecode 6.0 s, module code 2.1 s". */
static void append_import_split(char **text, const struct finding *finding)
{
    AUTO(tally_free) struct tally split = {0};

    vec_for_each (segment, &finding->evidence.segments)
        if (segment->reason != REASON_PROCESS_START && segment->reason != REASON_PYTHON_START)
            tally_add(&split,
                      segment->reason == REASON_PYTHON_IMPORT ? "module code"
                                                              : reasons[segment->reason].words,
                      DURATION(segment));
    if (split.count > 1) {
        text_append(text, "; ");
        append_tally(text, &split, 4);
    }
}

static void append_migrations(char **text, const struct process *process,
                              const struct evidence *evidence)
{
    int64_t bytes = 0;

    vec_for_each (segment, &evidence->segments)
        if (segment->reason == REASON_GPU_FAULT || segment->reason == REASON_HOST_FAULT)
            add_capped(&bytes, process_migrated_bytes(process, INTERVAL_OF(segment)));
    if (bytes)
        text_append(text, "; page faults moved at least %s", text_bytes(bytes).text);
}

static void append_graph_shapes(char **text, const struct evidence *evidence)
{
    vec_for_each (span, &evidence->spans) {
        if ((*span)->kind == SPAN_GRAPH_RECORDING && (*span)->value && *(*span)->detail) {
            text_append(text, "; each new input size gets a graph, first %.60s", (*span)->detail);
            return;
        }
    }
}

/* Names the other threads and processes whose time it is, if that is much of it. */
static void append_others(char **text, const struct ledger *ledger, const struct finding *finding)
{
    struct tally processes = {0}, threads = {0};
    int64_t processes_ns = 0, threads_ns = 0;

    vec_for_each (segment, &finding->evidence.segments) {
        const struct thread *thread = segment->thread;
        if (!thread ||
            (thread->process == ledger->process &&
             (thread == finding->worst->thread || thread->calls.count || !*thread->name)))
            continue;
        if (thread->process == ledger->process)
            tally_add(&threads, thread->name, DURATION(segment));
        else
            tally_add(&processes, process_title(thread->process), DURATION(segment));
        *(thread->process == ledger->process ? &threads_ns : &processes_ns) += DURATION(segment);
    }
    text_append(text, "%s", processes_ns > finding->ns / 4 ? "; in process " : "");
    append_tally(text, &processes, processes_ns > finding->ns / 4 ? 3 : 0);
    text_append(text, "%s", threads_ns > finding->ns / 4 ? "; in thread " : "");
    append_tally(text, &threads, threads_ns > finding->ns / 4 ? 3 : 0);
}

static void append_crowding(char **text, const struct ledger *ledger)
{
    struct crowding crowding = crowding_of(ledger->timeline, ledger->process);

    append_count(text, "; ", crowding.threads, "thread", " on ");
    append_count(text, crowding.by_quota ? "a quota of " : "", crowding.threads ? crowding.cpus : 0,
                 "CPU", "");
}

/* Every step waits a little for its loader, so that is named only where it is much of the cost. */
static void append_workers(char **text, const struct evidence *evidence)
{
    int64_t workers = -1, all_ns = 0, loader_ns = 0;

    vec_for_each (span, &evidence->spans)
        workers = (*span)->kind == SPAN_DATA_WAIT ? (*span)->value : workers;
    vec_for_each (segment, &evidence->segments) {
        all_ns += DURATION(segment);
        if (segment->reason == REASON_DATA_WAIT || segment->reason == REASON_LOADER_RESTART)
            loader_ns += DURATION(segment);
    }
    if (workers >= 0 && loader_ns > all_ns / 4)
        text_append(text, "; num_workers=%s", text_count(workers).text);
}

static void append_remarks(char **text, const struct ledger *ledger, const struct finding *finding)
{
    const struct evidence *evidence = &finding->evidence;
    const struct step *busier = evidence->step_with_extra_kernels;

    if (finding->cause == CAUSE_CONTEXT_INIT && process_loads_eagerly(ledger->process))
        text_append(text, "; under CUDA_MODULE_LOADING=EAGER that loads every kernel");
    if (finding->cause == CAUSE_IMPORT)
        append_import_split(text, finding);
    append_bytecode(text, finding);
    if (evidence->recompiled_at_break)
        text_append(text,
                    "; recompiled because a value that a graph break reads into Python changed");
    else if (evidence->recompiled_because)
        text_append(text, "; recompiled because %.120s", evidence->recompiled_because);
    if (finding->cause == CAUSE_JIT)
        append_caches(text, evidence);
    if (evidence->driver_cache)
        text_append(text, "; the driver's cache was %s", evidence->driver_cache);
    if (evidence->reading.read_bytes)
        text_append(text, "; %s read from disk, %s major faults",
                    text_bytes(evidence->reading.read_bytes).text,
                    text_count(evidence->reading.major_faults).text);
    append_count(text, "; ", evidence->full_collections, "full collection", "");
    append_workers(text, evidence);
    append_migrations(text, ledger->process, evidence);
    if (finding->reason == REASON_GRAPH_AGAIN && finding->recurs == RECURS_PER_SHAPE)
        append_graph_shapes(text, evidence);
    if (busier)
        text_append(text, "; %s kernels ran in step %s, and %s in a steady one",
                    text_count(busier->kernels).text, text_count(busier->index).text,
                    text_count(busier->steady->kernels).text);
}

char *finding_evidence(const struct ledger *ledger, const struct finding *finding)
{
    const struct evidence *evidence = &finding->evidence;
    char *text = xstrdup("");

    if (evidence->waited_ns)
        text_append(&text, "%s %s", text_duration(evidence->waited_ns).text,
                    reasons[REASON_RANK_WAIT].words);
    else if (evidence->search)
        append_searches(&text, evidence);
    else if (evidence->plan)
        append_plans(&text, finding);
    else if (finding->cause == CAUSE_LAZY_LOADING)
        append_loads(&text, evidence);
    else if (finding->cause == CAUSE_ALLOCATION)
        append_allocations(&text, ledger->process, evidence);
    else if (cause_is_named(finding->cause) || finding->reason == REASON_RANDOM_INIT ||
             finding->reason == REASON_DRAWING)
        append_labels(&text, evidence, 3);
    else
        append_seen(&text, ledger, finding);
    if (!evidence->waited_ns)
        append_others(&text, ledger, finding);
    append_whereabouts(&text, evidence->whereabouts);
    if (finding->reason == REASON_CROWDING)
        append_crowding(&text, ledger);
    if (!evidence->waited_ns)
        append_remarks(&text, ledger, finding);
    if (finding->recurs == RECURS_EVERY_STEP && (evidence->search || evidence->plan))
        text_append(&text, "; earlier steps made the same, and did not keep them");
    if (finding->recurs == RECURS_PER_THREAD)
        text_append(&text, "; on a new thread");
    return text;
}

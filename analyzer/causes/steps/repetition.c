/* Steps from the repetition in a program's launches and syncs. */
#include "base/text.h"
#include "causes/steps/edges.h"
#include "causes/steps/period.h"
#include "causes/steps/steps.h"

#include <string.h>

/* Without any launch on record, a step is taken to hold at most this many syncs. */
#define MOST_SYNCS_IN_A_STEP 8
#define LONGEST_BURST 1000
/* A watched step is faster than a fully traced one, but not by this much. */
#define SHORTEST_STEP_PERCENT 40
/* Counts are a millisecond apart, so a larger jump is damage. */
#define MOST_LAUNCHES_AT_ONCE 100000

struct run {
    struct landmarks landmarks;
    struct sequence sequence;
    VEC(uint32_t) launches; /* each token's, as an index into the scene's */
    struct loop loop;
    size_t waits_per_step, launches_per_step;
    int64_t shortest_step_ns; /* of those traced in full; 0 if there are none */
};

static const struct launch *launch_of(const struct run *run, size_t token)
{
    return &run->landmarks.scene->launches.items[run->launches.items[token]];
}

static int64_t launched_by(const struct launch *launch)
{
    return launch->op->launch ? launch->op->launch->end_ns : launch->time_ns;
}

/* From the launch before the token to the token's own. */
static struct interval gap_before(const struct run *run, size_t token)
{
    const struct process *process = run->landmarks.scene->process;

    return (struct interval){token ? launched_by(launch_of(run, token - 1)) : process->start_ns,
                             token < run->sequence.count ? launch_of(run, token)->time_ns
                                                         : process->end_ns};
}

static size_t waits_within(const struct run *run, int64_t after_ns, int64_t until_ns)
{
    size_t first = vec_first_from(&run->landmarks.waits, after_ns + 1),
           end = vec_first_from(&run->landmarks.waits, until_ns + 1);

    return end > first ? end - first : 0;
}

static void read_sequence(struct run *run)
{
    const struct scene *scene = run->landmarks.scene;
    const struct process *process = scene->process;
    struct intern names = {0};
    int64_t since_ns = process->start_ns;

    vec_for_each (launch, &scene->launches) {
        const struct gpu_shape *shape = launch->op->shape;
        if (!shape->is_kernel || intervals_contain(&run->landmarks.one_offs, launch->time_ns))
            continue;
        /* Without its launch, a kernel's place among the others is unknown. */
        if (!launch->op->launch && scene->explanation->driver &&
            scene->explanation->driver->calls.count)
            continue;
        vec_push(&run->sequence,
                 (struct token){intern_add(&names, &shape->name, sizeof(shape->name), NULL),
                                waits_within(run, since_ns, launch->time_ns) > 0,
                                process_detail(process, since_ns, launch->time_ns) != DETAIL_FULL});
        vec_push(&run->launches, (uint32_t)(launch - scene->launches.items));
        since_ns = launched_by(launch);
    }
    run->sequence.names = names.entries.count;
    run->sequence.ends_in_sync = waits_within(run, since_ns, process->end_ns) > 0;
    run->sequence.cut_short =
        !process->complete ||
        process_detail(process, since_ns, min64(since_ns + SECONDS, process->end_ns)) !=
            DETAIL_FULL ||
        strcmp(scene->explanation->timeline->source, "coldspot") != 0;
    intern_free(&names);
}

static int64_t launches_counted_by(const struct process *process, int64_t time_ns)
{
    size_t next = vec_first_from(&process->launch_counts, time_ns + 1);

    return next ? process->launch_counts.items[next - 1].launches
                : process->launch_counts.items[0].launches;
}

static size_t launch_calls_within(const struct process *process, struct interval window)
{
    size_t count = 0;

    vec_for_each (thread, &process->threads)
        vec_for_starting (call, &thread->calls, &window)
            count += call_kind_is_launch(call->kind);
    return count;
}

/* Places an edge wherever the count of launches passes a whole number of steps. */
static int64_t split_by_launch_count(struct run *run, struct interval window)
{
    struct explanation *explanation = run->landmarks.scene->explanation;
    const struct process *process = explanation->process;
    int64_t per_step = (int64_t)run->launches_per_step, edge = window.start_ns;
    struct launch_count before = {edge, 0};

    if (!process->launch_counts.count || !per_step)
        return edge;

    int64_t counted = launches_counted_by(process, edge), target = per_step;
    window.end_ns++;
    vec_for_starting (count, &process->launch_counts, &window) {
        /* A launch is either counted or recorded. */
        size_t recorded =
            launch_calls_within(process, (struct interval){before.time_ns, count->time_ns});
        struct launch_count now = {count->time_ns, before.launches + (int64_t)recorded +
                                                       max64(count->launches - counted, 0)};
        counted = count->launches;
        for (; target <= now.launches && now.launches - before.launches < MOST_LAUNCHES_AT_ONCE;
             target += per_step) {
            double share =
                (double)(target - before.launches) / (double)(now.launches - before.launches);
            int64_t next =
                before.time_ns + (int64_t)(share * (double)(now.time_ns - before.time_ns));
            steps_add(explanation, edge, next, "");
            edge = next;
        }
        before = now;
    }
    /* The step in which recording resumed. */
    window.start_ns = before.time_ns;
    if (before.launches + (int64_t)launch_calls_within(process, window) < target)
        return edge;
    steps_add(explanation, edge, window.end_ns - 1, "");
    return window.end_ns - 1;
}

/* Adds the whole steps in a stretch without launch records. Returns where the last one ended. */
static int64_t split_silence(struct run *run, struct interval window)
{
    struct interval after = {window.start_ns + 1, window.end_ns + 1};
    int64_t edge = window.start_ns;
    size_t waits = 0;

    if (!run->waits_per_step)
        return split_by_launch_count(run, window);
    vec_for_starting (wait, &run->landmarks.waits, &after) {
        /* An occasional extra sync, such as for logging, must not count as a step. */
        if (++waits >= run->waits_per_step &&
            (wait->end_ns - edge) * 100 >= run->shortest_step_ns * SHORTEST_STEP_PERCENT) {
            waits = 0;
            steps_add(run->landmarks.scene->explanation, edge, wait->end_ns, "");
            edge = wait->end_ns;
        }
    }
    return edge;
}

static int64_t recorded_waits_within(const struct run *run, int64_t after_ns, int64_t until_ns)
{
    struct interval window = {after_ns + 1, until_ns + 1};
    int64_t count = 0;

    vec_for_starting (wait, &run->landmarks.waits, &window)
        count += !wait->inferred;
    return count;
}

static void learn_usual_step(struct run *run, const int64_t *times)
{
    const struct process *process = run->landmarks.scene->process;
    VEC(int64_t) waits = {0};
    VEC(int64_t) launches = {0};

    for (size_t i = 1; i + 2 < run->loop.edges.count || i == 1; i++) {
        if (process_detail(process, times[i], times[i + 1]) != DETAIL_FULL)
            continue;
        if (!waits.count || times[i + 1] - times[i] < run->shortest_step_ns)
            run->shortest_step_ns = times[i + 1] - times[i];
        vec_push(&waits, recorded_waits_within(run, times[i], times[i + 1]));
        vec_push(&launches,
                 launch_calls_within(process, (struct interval){times[i], times[i + 1]}));
    }
    run->waits_per_step = median64(waits.items, waits.count);
    run->launches_per_step = median64(launches.items, launches.count);
    vec_free(&waits);
    vec_free(&launches);
}

static int64_t *edge_times(const struct run *run)
{
    const size_t *edges = run->loop.edges.items, count = run->loop.edges.count;
    int64_t *times = xcalloc(count, sizeof(*times));
    size_t synced = 0;

    for (size_t i = 1; i + 1 < count; i++)
        synced += edge_in_gap(&run->landmarks, gap_before(run, edges[i])) >
                  gap_before(run, edges[i]).start_ns;
    /* An occasional sync, such as the one after the loop, is not what ends a step. */
    bool ends_in_wait = synced * 2 > count - 2;
    for (size_t i = 1; i + 1 < count; i++)
        times[i] = edge_in_gap(&run->landmarks, gap_before(run, edges[i]));

    struct interval rest = gap_before(run, edges[count - 1]);
    times[count - 1] = ends_in_wait ? edge_after_loop(&run->landmarks, rest) : rest.start_ns;
    times[0] = edge_before_loop(&run->landmarks, launch_of(run, edges[0])->time_ns,
                                (struct interval){times[1], launch_of(run, edges[1])->time_ns});
    return times;
}

static void add_steps(struct run *run)
{
    struct explanation *explanation = run->landmarks.scene->explanation;
    const struct process *process = explanation->process;
    int64_t *times = edge_times(run);
    size_t last = run->loop.edges.count - 1;

    learn_usual_step(run, times);
    for (size_t i = 0; i < last; i++) {
        struct interval window = {times[i], times[i + 1]};
        if (process_detail(process, window.start_ns, window.end_ns) == DETAIL_FULL) {
            steps_add(explanation, window.start_ns, window.end_ns, "");
            continue;
        }
        /* What cannot be divided is left out, rather than shown as one slow step. */
        int64_t edge = split_silence(run, window);
        if (edge > window.start_ns && explanation->steps.count)
            vec_last(&explanation->steps)->end_ns = min64(window.end_ns, process->end_ns);
    }
    if (process_detail(process, times[last], process->end_ns) != DETAIL_FULL)
        split_silence(run, (struct interval){times[last], process->end_ns});
    free(times);
}

/* The median length of groups of `size` waits, if nearly all the later ones are about that long. */
static int64_t even_beat(const struct landmarks *landmarks, size_t size)
{
    const struct wait *waits = landmarks->waits.items;
    VEC(int64_t) lengths = {0};
    size_t even = 0;

    for (size_t i = landmarks->waits.count / 2; i + size < landmarks->waits.count; i++)
        vec_push(&lengths, waits[i + size].end_ns - waits[i].end_ns);

    int64_t beat = median64(lengths.items, lengths.count);
    vec_for_each (length, &lengths)
        even += *length * 3 >= beat * 2 && *length * 2 <= beat * 3;

    bool is_even = lengths.count >= 2 && even * 4 >= lengths.count * 3;
    vec_free(&lengths);
    return is_even ? beat : 0;
}

/* With `watch` throughout, the rhythm of the syncs is all there is. */
static void add_steps_from_syncs(struct run *run)
{
    const struct wait *waits = run->landmarks.waits.items;
    const struct process *process = run->landmarks.scene->process;

    for (size_t size = 1; size <= MOST_SYNCS_IN_A_STEP; size++) {
        int64_t beat = even_beat(&run->landmarks, size);
        if (!beat)
            continue;
        size_t first = run->landmarks.waits.count - 1;
        while (first >= size && waits[first].end_ns - waits[first - size].end_ns > beat / 2)
            first -= size;

        /* The first group is a step of its own if it follows no sync at all. */
        bool from_start = first < size && first + 1 == size;
        int64_t start_ns =
            from_start
                ? edge_before_loop(&run->landmarks, waits[0].end_ns - 1,
                                   (struct interval){waits[first].end_ns, waits[first].end_ns})
                : waits[first].end_ns;
        run->waits_per_step = size;
        split_silence(run, (struct interval){start_ns, process->end_ns});
        return;
    }
}

/* Thousands of launches in a row, microseconds apart, are one piece of work and not its steps. */
static bool is_mere_burst(const struct run *run)
{
    size_t steps = run->loop.edges.count - 1;
    struct interval loop = {launch_of(run, run->loop.edges.items[0])->time_ns,
                            gap_before(run, run->loop.edges.items[steps]).start_ns};

    return steps > LONGEST_BURST && run->loop.period < FEWEST_KERNELS_IN_A_STEP &&
           waits_within(run, loop.start_ns, loop.end_ns) < steps / 2;
}

void steps_from_repetition(const struct scene *scene)
{
    struct run run = {0};

    landmarks_init(&run.landmarks, scene);
    read_sequence(&run);
    loop_find(&run.sequence, &run.loop);
    if (run.loop.edges.count && !is_mere_burst(&run))
        add_steps(&run);
    else if (process_detail(scene->process, scene->process->start_ns, scene->process->end_ns) ==
             DETAIL_WATCH)
        add_steps_from_syncs(&run);
    vec_free(&run.loop.edges);
    vec_free(&run.sequence);
    vec_free(&run.launches);
    landmarks_free(&run.landmarks);
}

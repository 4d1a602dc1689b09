/* The text report: one screen, the answer first. */
#include "base/text.h"
#include "causes/scene.h"
#include "output/report.h"
#include "output/report_ranks.h"

#include <string.h>

#define PAGE_WIDTH 110
#define BAR_CELLS 12
#define EVIDENCE_COLUMN (33 + BAR_CELLS)
#define MOST_REMEDIES 4
#define MOST_STEPS_LISTED 6

static void print_styled(FILE *out, const char *style, const char *text)
{
    bool colour = text_wants_colour(out);

    if (colour)
        fprintf(out, "\033[%sm", style);
    text_print(out, text);
    if (colour)
        fputs("\033[0m", out);
}

/* Prints from `column` on, breaking at spaces, and ends the line. */
static void print_wrapped(FILE *out, int column, int indent, const char *text)
{
    char *copy = xstrdup(text), *rest = copy;
    bool first = true;

    for (char *word; (word = strsep(&rest, " ")); first = false) {
        int width = (int)strlen(word);
        if (!first && column + 1 + width > PAGE_WIDTH)
            column = fprintf(out, "\n%*s", indent, "") - 1;
        else if (!first)
            column += fputc(' ', out) != EOF;
        text_print(out, word);
        column += width;
    }
    fputc('\n', out);
    free(copy);
}

static void print_sentence(FILE *out, char *sentence)
{
    if (sentence)
        print_wrapped(out, 0, 2, sentence);
    free(sentence);
}

static void print_heading(FILE *out, char *sentence)
{
    print_styled(out, "1", sentence);
    fputs("\n\n", out);
    free(sentence);
}

/* A bar that ends its line is not `padded` to the full width. */
static void print_bar(FILE *out, double share, bool padded)
{
    static const char *const eighths[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    int64_t left = max64((int64_t)(share * BAR_CELLS * 8 + 0.5), 1);
    char *bar = NULL;

    for (int cell = 0; cell < BAR_CELLS && (padded || left > 0); cell++, left -= 8)
        text_append(&bar, "%s", eighths[min64(max64(left, 0), 8)]);
    print_styled(out, "36", bar);
    free(bar);
}

static const struct finding *finding_for(const struct explanation *explanation, enum cause cause,
                                         int64_t step)
{
    vec_for_each (finding,
                  step == STEP_STARTUP ? &explanation->startup_findings : &explanation->findings)
        vec_for_each (index, &finding->steps)
            if (finding->cause == cause && *index == step)
                return finding;
    return NULL;
}

static char *evidence_line(const struct finding *finding)
{
    char *text = xstrdup(finding->evidence);
    const char *slash = strrchr(finding->site, '/');

    if (finding->recurs == RECURS_EVERY_STEP)
        text_append(&text, "; in every step");
    if (finding->steps.count > 1)
        text_append(&text, " (totals of %s steps)", text_count((int64_t)finding->steps.count).text);
    if (finding->inferred)
        text_append(&text, " [inferred]");
    if (*finding->site)
        text_append(&text, " [%s]", slash ? slash + 1 : finding->site);
    return text;
}

/* Returns the largest and zeroes it, or -1 when none reaches `least_ns`. */
static int take_largest(int64_t ns[CAUSE_COUNT], int64_t least_ns, int64_t *taken_ns)
{
    int largest = 0;

    for (int cause = 1; cause < CAUSE_COUNT; cause++)
        if (ns[cause] > ns[largest])
            largest = cause;
    *taken_ns = ns[largest];
    ns[largest] = 0;
    return *taken_ns > 0 && *taken_ns >= least_ns ? largest : -1;
}

static void print_parts(FILE *out, const struct explanation *explanation, const struct step *step,
                        enum cause cause)
{
    int64_t parts[CAUSE_COUNT] = {0}, longest[CAUSE_COUNT] = {0}, ns;
    const char *labels[CAUSE_COUNT] = {0};

    vec_for_overlapping (segment, &explanation->segments, step) {
        if (segment->cause != cause)
            continue;
        parts[segment->part] += DURATION(segment);
        if (DURATION(segment) > longest[segment->part]) {
            longest[segment->part] = DURATION(segment);
            labels[segment->part] = segment->part_label;
        }
    }
    if (cause != CAUSE_AUTOTUNING)
        parts[cause] = 0;
    for (int part; (part = take_largest(parts, DURATION(step) / 33, &ns)) >= 0;) {
        bool own = part == (int)cause;
        const char *label = own ? "running the candidates" : labels[part] ? labels[part] : "";
        int column = fprintf(out, "    %-13s %8s%*s", own ? "timing" : cause_names[part],
                             text_duration(ns).text, *label ? EVIDENCE_COLUMN - 26 : 0, "");
        print_wrapped(out, column, EVIDENCE_COLUMN, label);
    }
}

static char *gpu_evidence(const struct explanation *explanation, const struct step *step,
                          int64_t gpu_ns)
{
    char *text = xasprintf("the GPU was busy for %s", text_duration(gpu_ns).text);
    struct intervals blocked = {0};

    process_span_times(explanation->process, SPAN_QUEUE_FULL, &blocked);
    intervals_merge(&blocked);

    int64_t blocked_ns = intervals_covered(&blocked, step->start_ns, step->end_ns);
    if (blocked_ns)
        text_append(&text, "; launches waited %s for room in a full command buffer",
                    text_duration(blocked_ns).text);
    vec_free(&blocked);
    return text;
}

static char *plain_evidence(const struct explanation *explanation, const struct step *step,
                            enum cause cause)
{
    int64_t gpu_ns =
        intervals_covered(&explanation->process->gpu_busy, step->start_ns, step->end_ns);

    if (cause == CAUSE_TRACER)
        return xstrdup("the profiler's own cost");
    if (cause == CAUSE_UNEXPLAINED)
        return explanation_unexplained_evidence(explanation, step);
    if (cause == CAUSE_WORK && step->causes[cause] > 2 * explanation->steady.wall_ns &&
        gpu_ns * 2 > step->causes[cause])
        return gpu_evidence(explanation, step, gpu_ns);
    return xstrdup("");
}

static void print_ledger(FILE *out, const struct explanation *explanation, const struct step *step)
{
    int64_t causes[CAUSE_COUNT], ns;

    memcpy(causes, step->causes, sizeof(causes));
    for (int cause; (cause = take_largest(causes, DURATION(step) / 200, &ns)) >= 0;) {
        const struct finding *finding = finding_for(explanation, cause, step->index);
        double share = (double)ns / (double)DURATION(step);
        char *evidence = finding && cause != CAUSE_TRACER
                             ? evidence_line(finding)
                             : plain_evidence(explanation, step, cause);
        fprintf(out, "  %-15s %8s %3.0f%% ", cause_names[cause], text_duration(ns).text,
                100 * share);
        print_bar(out, share, *evidence != '\0');
        fputs(*evidence ? " " : "", out);
        print_wrapped(out, EVIDENCE_COLUMN, EVIDENCE_COLUMN, evidence);
        free(evidence);
        if (cause_is_named(cause))
            print_parts(out, explanation, step, cause);
    }
    fputc('\n', out);
}

/* "(import 3.6 s, driver_init 0.2 s)" */
static void append_causes(char **text, const struct step *step, int most)
{
    /* Seconds of imports must not hide the driver and the context. */
    int64_t causes[CAUSE_COUNT], ns, least_ns = min64(DURATION(step) / 100, 10 * MILLISECONDS);
    int shown = 0;

    memcpy(causes, step->causes, sizeof(causes));
    for (int cause; shown < most && (cause = take_largest(causes, least_ns, &ns)) >= 0; shown++)
        text_append(text, "%s%s %s", shown ? ", " : " (", cause_names[cause],
                    text_duration(ns).text);
    text_append(text, "%s", shown ? ")" : "");
}

/* The worst step of the other kind: a spike if the focus is warm-up, and the reverse. */
static const struct step *second_focus(const struct explanation *explanation)
{
    const struct step *worst[2] = {NULL, NULL}; /* in warm-up, and later */
    bool late = false, focus_is_late = false;

    vec_for_each (step, &explanation->steps) {
        late |= !step->slow && step->index > 0;
        late |= step->index > 0 && !step[-1].slow;
        focus_is_late |= step == explanation->focus && late;
        if (step->slow && (!worst[late] || DURATION(step) > DURATION(worst[late])))
            worst[late] = step;
    }

    const struct step *other = worst[!focus_is_late];
    bool worth_a_table =
        other &&
        other->causes[CAUSE_UNEXPLAINED] * 2 < DURATION(other) - explanation->steady.wall_ns &&
        DURATION(other) * 50 > DURATION(explanation->focus);
    return worth_a_table ? other : NULL;
}

static char *other_slow_steps(const struct explanation *explanation, const struct step *second)
{
    char *text = NULL;
    int64_t count = 0;

    vec_for_each (step, &explanation->steps) {
        if (!step->slow || step == explanation->focus || step == second ||
            count++ >= MOST_STEPS_LISTED)
            continue;
        text_append(&text, "%sstep %s, %s",
                    text ? "; " : "Also slow: ", text_count(step->index).text,
                    text_duration(DURATION(step)).text);
        struct step excess = *step;
        for (int cause = 0; cause < CAUSE_COUNT; cause++)
            excess.causes[cause] -= explanation->steady.causes[cause];
        append_causes(&text, &excess, 1);
    }
    if (count > MOST_STEPS_LISTED)
        text_append(&text, "; and %s more", text_count(count - MOST_STEPS_LISTED).text);
    return text;
}

/* The step that best shows a cost that all of them pay, or NULL if there is none. */
static const struct step *paying_step(const struct explanation *explanation)
{
    const struct step *best = NULL;
    int64_t wall_ns = explanation->steady.wall_ns;

    vec_for_each (finding, &explanation->findings)
        if (finding->recurs == RECURS_EVERY_STEP)
            vec_for_each (index, &finding->steps)
                if (!best || llabs(DURATION(&explanation->steps.items[*index]) - wall_ns) <
                                 llabs(DURATION(best) - wall_ns))
                    best = &explanation->steps.items[*index];
    return best;
}

static void print_steps(FILE *out, const struct explanation *explanation)
{
    const struct step *second = explanation->focus ? second_focus(explanation) : NULL;
    const struct step *paying = paying_step(explanation);

    print_heading(out, report_headline(explanation));
    if (!explanation->steps.items)
        print_ledger(out, explanation, &explanation->startup);
    else if (!explanation->steady.step_count)
        print_ledger(out, explanation, explanation->steps.items);
    else if (explanation->focus)
        print_ledger(out, explanation, explanation->focus);
    if (second) {
        print_heading(out, report_step_sentence(explanation, second));
        print_ledger(out, explanation, second);
    }
    if (paying && explanation->focus)
        print_heading(out, xasprintf("Steady steps have a cost of their own. Step %s took %s.",
                                     text_count(paying->index).text,
                                     text_duration(DURATION(paying)).text));
    if (paying)
        print_ledger(out, explanation, paying);

    char *others = other_slow_steps(explanation, second);
    if (others) {
        print_sentence(out, others);
        fputc('\n', out);
    }
}

static void print_remedies(FILE *out, const struct explanation *explanation)
{
    if (!explanation->remedies.count)
        return;
    print_styled(out, "1", "What to change");
    fputc('\n', out);
    for (size_t i = 0; i < explanation->remedies.count && i < MOST_REMEDIES; i++) {
        const struct remedy *remedy = &explanation->remedies.items[i];
        char *effect = report_remedy_effect(remedy);
        print_wrapped(out, fprintf(out, "  %zu. ", i + 1), 5, remedy->action);
        print_wrapped(out, fprintf(out, "       "), 7, effect);
        free(effect);
    }
    fputc('\n', out);
}

void report_text_process(FILE *out, const struct explanation *explanation)
{
    print_steps(out, explanation);
    print_remedies(out, explanation);
    if (explanation->steps.count && DURATION(&explanation->startup) > 0) {
        char *text =
            xasprintf("Before step 0: %s", text_duration(DURATION(&explanation->startup)).text);
        append_causes(&text, &explanation->startup, 6);
        print_sentence(out, text);
    }
    print_sentence(out, report_steady_sentence(explanation));
    vec_for_each (advice, &explanation->advice)
        print_wrapped(out, fprintf(out, "- "), 2, advice->text);
    print_sentence(out, report_detail_sentence(explanation));
}

static void print_notices(FILE *out, const struct job *job)
{
    struct intern said = {0};
    int64_t incomplete = 0;

    vec_for_each (timeline, &job->timelines) {
        if (!timeline_is_complete(*timeline) && !incomplete++)
            print_sentence(out, report_incompleteness(*timeline));
        vec_for_each (notice, &(*timeline)->notices) {
            bool is_new;
            intern_add(&said, notice->message, strlen(notice->message), &is_new);
            if (is_new)
                print_wrapped(out, fprintf(out, "Note: "), 2, notice->message);
        }
    }
    if (incomplete && job->timelines.count > 1)
        fprintf(out, "Incomplete: %s of the %zu traces.\n", text_count(incomplete).text,
                job->timelines.count);
    intern_free(&said);
}

void report_text(FILE *out, const struct job *job)
{
    if (job->ranks.count > 1)
        report_ranks_text(out, job);
    if (job->slowest)
        report_text_process(out, job->slowest->run);
    else
        fputs("The trace holds no process.\n", out);
    print_notices(out, job);
}

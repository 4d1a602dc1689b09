/* The rows and details that show causes with their evidence. */
#include "base/tally.h"
#include "output/finding_words.h"
#include "output/labels.h"
#include "output/screen.h"

#define MOST_ROWS 4
#define LONGEST_IN_ROW 110
#define ROW_PERCENT 3     /* of the steps shown */
#define PART_PERCENT 10   /* of its cause */
#define DETAIL_PERCENT 10 /* of the wait */

/* Appends what else went on inside the cause's time, as in "; includes NVRTC 13.6 s". */
static void append_parts(char **text, const struct finding *finding)
{
    AUTO(tally_free) struct tally parts = {0};

    vec_for_each (segment, &finding->evidence.segments)
        if (segment->part != finding->cause && segment->reason != REASON_IMPORT_DISK &&
            segment->reason != REASON_IMPORT_GC)
            tally_add(&parts, label_reason(segment->part, segment->part_reason), DURATION(segment));
        else if (finding->cause == CAUSE_AUTOTUNING && !finding->evidence.waited_ns)
            tally_add(&parts, "running the candidates", DURATION(segment));
    tally_sort(&parts);
    vec_for_each (part, &parts)
        if (part->ns >= finding->ns / 100 * PART_PERCENT)
            text_append(text, "%s%s %s", part == parts.items ? "; includes " : ", ", part->name,
                        text_duration(part->ns).text);
}

static char *describe(const struct ledger *ledger, const struct finding *finding)
{
    char *text = finding_evidence(ledger, finding);

    if (cause_is_named(finding->cause))
        append_parts(&text, finding);
    if (finding->inferred)
        text_append(&text, " [inferred]");
    return text;
}

static char *work_evidence(const struct ledger *ledger, const struct step *const *steps,
                           size_t count)
{
    int64_t all_ns = 0, inherited_ns = 0, kernels = 0, usual = 0;

    for (size_t i = 0; i < count; i++) {
        int64_t ns;
        all_ns += step_gpu_work(ledger, steps[i], &ns);
        inherited_ns += ns;
        if (steps[i]->detail == DETAIL_FULL && !step_is_phase(steps[i])) {
            kernels += steps[i]->kernels;
            usual += steps[i]->steady->kernels;
        }
    }
    if (!all_ns && usual && kernels > usual / 2 * 3)
        return xasprintf("%.1f times a steady step's kernels", (double)kernels / (double)usual);

    char *text =
        all_ns ? xasprintf("the GPU was busy for %s", text_duration(all_ns).text) : xstrdup("");
    if (inherited_ns)
        text_append(&text, ", %s of it with work that earlier steps left queued",
                    text_duration(inherited_ns).text);
    return text;
}

/* The cause as only these steps show it. It has no steps if it is no finding in any of them. */
static struct finding finding_over(const struct explanation *explanation, enum cause cause,
                                   const struct step *const *steps, size_t count)
{
    struct finding finding = {cause, IN_STEPS};
    bool is_found = cause == CAUSE_UNEXPLAINED;
    const char *usual_site = NULL;
    int64_t most_ns = 0;

    for (size_t i = 0; i < count; i++) {
        const struct finding *whole = findings_at(&explanation->findings, cause, steps[i]);
        if (whole && steps[i]->causes[cause] > most_ns) {
            finding = (struct finding){cause, whole->occasion, whole->recurs};
            usual_site = whole->occasion == IN_EVERY_STEP ? whole->site : NULL;
            most_ns = steps[i]->causes[cause];
            is_found = true;
        }
    }
    for (size_t i = 0; i < count && is_found; i++)
        if (steps[i]->causes[cause] &&
            (cause != CAUSE_WORK || steps[i]->scope->kind != SCOPE_STEP || steps[i]->computing_ns))
            finding_add_step(&finding, steps[i]);
    if (finding.steps.count)
        finding_examine(&finding, &explanation->ledger);
    /* All steps together have far more samples than one. */
    finding.site = usual_site && count == 1 && !steps[0]->slow ? usual_site : finding.site;
    return finding;
}

/* The row holds all the work, so the computing and its line lead only if that grew most. */
static void add_other_work(struct screen_row *row, const struct ledger *ledger,
                           int64_t computing_ns, const struct step *const *steps, size_t count)
{
    AUTO_FREE char *other = work_evidence(ledger, steps, count);
    int64_t extra_ns = 0;

    if (!*other)
        return;
    for (size_t i = 0; i < count; i++)
        extra_ns += steps[i]->causes[CAUSE_WORK] - steps[i]->steady->causes[CAUSE_WORK];
    if (computing_ns * 2 >= extra_ns) {
        text_append(&row->words, "; %s", other);
        return;
    }

    AUTO_FREE char *computing = row->words;
    row->words = xasprintf("%s; also %s", other, computing);
    if (*row->site)
        text_append(&row->words, " [%s]", row->site);
    row->site = "";
}

static struct screen_row row_for(const struct explanation *explanation, enum cause cause,
                                 const struct step *const *steps, size_t count)
{
    struct finding finding = finding_over(explanation, cause, steps, count);
    struct screen_row row = {.label = xstrdup(label_cause(cause)), .site = ""};

    if (cause == CAUSE_TRACER) {
        row.words = xstrdup("the profiler's own cost");
    } else if (finding.steps.count) {
        row.site = basename(finding.site);
        row.words = describe(&explanation->ledger, &finding);
        if (finding.reason == REASON_COMPUTING)
            add_other_work(&row, &explanation->ledger, finding.ns, steps, count);
    } else {
        row.words =
            cause == CAUSE_WORK ? work_evidence(&explanation->ledger, steps, count) : xstrdup("");
    }
    finding_free(&finding);
    return row;
}

/* Long evidence would wrap in a narrow column, so a row keeps its first clause. The rest goes below
 * the rows, unless the row is a minor one. */
static void move_details(struct screen_table *table, struct screen_row *row)
{
    char *rest = strstr(row->words, "; ");

    if (!rest || strlen(row->words) <= LONGEST_IN_ROW)
        return;
    *rest = '\0';
    if (row->ns >= table->whole_ns / 4)
        sentences_add(&table->details, xasprintf("%s: %s", row->label, rest + 2));
}

/* What a steady step does too is no part of a loss. */
static void drop_plain_work(struct screen_table *table)
{
    size_t kept = 0;

    vec_for_each (row, &table->rows) {
        if (*row->words || table->rows.count == 1 ||
            !text_is(row->label, label_cause(CAUSE_WORK))) {
            table->rows.items[kept++] = *row;
            continue;
        }
        free(row->label);
        free(row->words);
    }
    table->rows.count = kept;
}

void screen_add_causes(struct screen_table *table, const struct explanation *explanation,
                       const struct step *const *steps, size_t count)
{
    int64_t causes[CAUSE_COUNT] = {0};

    for (size_t i = 0; i < count; i++) {
        table->whole_ns += DURATION(steps[i]);
        for (int cause = 0; cause < CAUSE_COUNT; cause++)
            causes[cause] += steps[i]->causes[cause];
    }
    while (table->rows.count < MOST_ROWS) {
        enum cause cause = cause_largest(causes);
        if (causes[cause] <= table->whole_ns / 100 * ROW_PERCENT)
            break;
        vec_push(&table->rows, row_for(explanation, cause, steps, count));
        vec_last(&table->rows)->ns = causes[cause];
        move_details(table, vec_last(&table->rows));
        causes[cause] = 0;
    }
    drop_plain_work(table);
}

static int largest_first(const void *a, const void *b)
{
    const struct finding *left = a, *right = b;

    return left->ns != right->ns ? COMPARE(right->ns, left->ns)
                                 : COMPARE(left->cause, right->cause);
}

/* The rows already name each import, and the call that plain work went on in. */
static bool adds_to_rows(const struct ledger *ledger, const struct finding *finding)
{
    const struct thread *thread = finding->worst->thread;

    if (finding->cause == CAUSE_DRIVER_INIT || finding->cause == CAUSE_CONTEXT_INIT)
        return finding->inferred || process_loads_eagerly(ledger->process);
    if (finding->cause == CAUSE_WORK)
        return !thread || !thread->python.count;
    if (finding->cause != CAUSE_IMPORT)
        return finding->cause != CAUSE_TRACER;

    int64_t other_ns = 0;
    vec_for_each (segment, &finding->evidence.segments)
        if (segment->reason != REASON_PYTHON_IMPORT && segment->reason != REASON_IMPORT_GC &&
            segment->reason != REASON_PROCESS_START && segment->reason != REASON_PYTHON_START)
            other_ns += DURATION(segment);
    return other_ns * 3 > finding->ns;
}

static char *detail_of(const struct ledger *ledger, const struct finding *finding)
{
    AUTO_FREE char *words = describe(ledger, finding);
    char *text = xasprintf("%s, %s", label_cause(finding->cause), text_duration(finding->ns).text);

    if (ledger->steps.count)
        text_append(&text, finding->worst == &ledger->startup ? " in start-up" : " in step 0");
    if (*finding->site)
        text_append(&text, " [%s]", basename(finding->site));
    text_append(&text, ": %s", words);
    return text;
}

/* If nothing else is shown, a slow step 0's largest cause is, however small beside the wait. */
void screen_add_wait_details(struct screen_table *table, const struct explanation *explanation,
                             size_t most)
{
    const struct ledger *ledger = &explanation->ledger;
    const struct step *parts[] = {&ledger->startup, ledger_step_numbered(ledger, 0)};
    AUTO_FREE struct finding_list details = {0};

    for (size_t i = 0; i < ARRAY_LENGTH(parts) && parts[i]; i++) {
        for (int cause = 0; cause < CAUSE_COUNT; cause++) {
            if (parts[i]->causes[cause] < table->whole_ns / 100 * DETAIL_PERCENT &&
                !(parts[i]->slow && cause == (int)cause_largest(parts[i]->causes)))
                continue;
            struct finding finding = finding_over(explanation, cause, &parts[i], 1);
            if (finding.steps.count && adds_to_rows(ledger, &finding))
                vec_push(&details, finding);
            else
                finding_free(&finding);
        }
    }
    vec_sort(&details, largest_first);
    vec_for_each (finding, &details) {
        if (!table->details.count ||
            (table->details.count < most && finding->ns >= table->whole_ns / 100 * DETAIL_PERCENT))
            sentences_add(&table->details, detail_of(ledger, finding));
        finding_free(finding);
    }
}

#include "base/text.h"
#include "output/labels.h"
#include "output/report.h"
#include "output/screen.h"
#include "recorder/whole_run.h"

#include <string.h>

/* Only the first sentence about a run has to say it. */
static void append_steady(char **text, const struct explanation *explanation,
                          const struct loss *loss)
{
    const struct steady *steady = &explanation->ledger.steady;

    if (steady->step_count && loss == explanation->findings.losses.items)
        text_append(text, "; a steady step takes %s", text_duration(steady->wall_ns).text);
}

static char *wait_sentence(const struct explanation *explanation, const struct loss *loss)
{
    const struct startup_node *root = explanation->findings.startup_tree;
    struct figure wait = text_duration(root->wall_ns);
    int percent =
        (int)(100.0 * (double)(root->wall_ns - root->unnamed_ns) / (double)max64(root->wall_ns, 1));
    bool shows_a_cost = false;

    vec_for_each (finding, &explanation->findings.in_startup)
        shows_a_cost |= cause_is_cost(finding->cause);
    if (explanation->scopes.source &&
        (explanation->scopes.startup.is_cut || !ledger_step_numbered(&explanation->ledger, 0)))
        return xasprintf("This is %s of the wait for the first result. %d%% of it is explained.",
                         wait.text, percent);
    if (!explanation->ledger.steps.count && !shows_a_cost)
        return xasprintf(
            "No repeating steps were found, and no start-up cost shows in the %s recorded.",
            wait.text);
    if (!explanation->ledger.steps.count)
        return xasprintf(
            "No repeating steps were found in the %s recorded. %d%% of it is explained.", wait.text,
            percent);

    char *text = text_is(explanation->timeline->source, "coldspot")
                     ? xasprintf("The first result came after %s", wait.text)
                     : xasprintf("The first result came %s into the recording", wait.text);
    append_steady(&text, explanation, loss);
    text_append(&text, ". %d%% of the wait is explained.", percent);
    return text;
}

static char *step_sentence(const struct explanation *explanation, const struct step *step)
{
    struct excess excess = step_excess(step);

    return xasprintf(
        "%s %s took %s; a steady step%s takes %s%s. %d%% of the difference is explained.",
        excess.less_waiting ? "Apart from waiting, step" : "Step", label_step(step->scope).text,
        text_duration(excess.own_ns).text,
        explanation->ledger.loops.count > 1 ? " of its loop" : "",
        text_duration(excess.usual_ns).text,
        !excess.has_own_norm ? ""
        : step->updates_more ? " with as many updates"
                             : " when traced as fully",
        excess.explained_percent);
}

static int64_t time_in(const struct loss *loss)
{
    int64_t ns = 0;

    vec_for_each (step, &loss->steps)
        ns += DURATION(*step);
    return ns;
}

static char *steps_sentence(const struct loss *loss)
{
    return xasprintf(
        "%s later steps were slow: %s in all, with %s in step %s. A steady step takes %s.",
        text_count((int64_t)loss->steps.count).text, text_duration(time_in(loss)).text,
        text_duration(DURATION(loss->example)).text, label_step(loss->example->scope).text,
        text_duration(loss->example->steady->wall_ns).text);
}

static char *phases_sentence(const struct explanation *explanation, const struct loss *loss)
{
    static const char *const nouns[SCOPE_KIND_COUNT] = {[SCOPE_EVALUATION] = "evaluation",
                                                        [SCOPE_CHECKPOINT] = "checkpoint",
                                                        [SCOPE_OTHER] = "pause"};
    const struct ledger *ledger = &explanation->ledger;
    const struct step *worst = loss->example;
    int64_t count = (int64_t)loss->steps.count;
    size_t next = vec_first_from(&ledger->steps, worst->start_ns);
    struct label previous = label_step(ledger->steps.items[next ? next - 1 : 0].scope);
    char *text = xasprintf("%s %s%s", count == 1 ? "One" : text_count(count).text,
                           nouns[worst->scope->kind], text_plural(count));

    if (*worst->scope->site)
        text_append(&text, " [%s]", basename(worst->scope->site));
    text_append(&text, " took %s", text_duration(time_in(loss)).text);
    append_steady(&text, explanation, loss);
    if (count == 1)
        text_append(&text, ". It came after step %s.", previous.text);
    else
        text_append(&text, ". The worst came after step %s and took %s.", previous.text,
                    text_duration(DURATION(worst)).text);
    return text;
}

char *report_loss_sentence(const struct explanation *explanation, const struct loss *loss)
{
    if (loss->is_summed)
        return screen_summed_heading(explanation, loss);
    switch (loss->kind) {
    case LOSS_WAIT:
        return wait_sentence(explanation, loss);
    case LOSS_SLOW_STEPS:
        return loss->example_tells_all ? step_sentence(explanation, loss->example)
                                       : steps_sentence(loss);
    case LOSS_PHASES:
        return phases_sentence(explanation, loss);
    case LOSS_EVERY_STEP:
        break;
    }

    int64_t count = max64((int64_t)loss->steps.count,
                          explanation->whole ? whole_run_sum(explanation, loss)->count : 0);
    return xasprintf("Every step pays a cost: %s in %s. A typical one, step %s, took %s.",
                     text_duration(loss->ns).text, text_counted(count, "later step").text,
                     label_step(loss->example->scope).text,
                     text_duration(DURATION(loss->example)).text);
}

char *report_basis_sentence(const struct explanation *explanation)
{
    const struct scopes *scopes = &explanation->scopes;
    const struct place *basis = scopes->basis;
    int64_t count = whole_run_steps(explanation), elsewhere = 0;

    if (!scopes->steps.count)
        return NULL; /* the headline says so */
    if (scopes->source == STEPS_REPETITION)
        return xstrdup("Steps are inferred from repetition in the launches; an NVTX range named "
                       "\"step\" would settle them.");
    if (scopes->source == STEPS_NVTX)
        return xasprintf("Steps are the %s like \"%.60s\".", text_counted(count, "NVTX range").text,
                         vec_last(&scopes->steps)->name);
    if (basis->kind == PLACE_OPTIMIZER)
        return xasprintf("Steps are the %s of a library's loop.",
                         text_counted(count, "optimizer step").text);

    bool is_round = basis->kind == PLACE_ROUND;
    vec_for_each (step, &scopes->steps)
        elsewhere += step->site != basis->site;
    /* Summaries do not say where their steps were. */
    if (elsewhere && explanation->whole)
        return xasprintf("Steps are the %s in several places.",
                         text_counted(count, is_round ? "round" : "call").text);
    char *text = xasprintf("Steps are the %s of %s",
                           text_counted(count - elsewhere, is_round ? "round" : "call").text,
                           is_round ? "the loop" : basis->name);
    if (*basis->site)
        text_append(&text, " at %s", basename(basis->site));
    if (elsewhere)
        text_append(&text, ", and %s more elsewhere", text_count(elsewhere).text);
    text_append(&text, "%s.", scopes->has_clients ? ", without the waits for requests" : "");
    return text;
}

char *report_phases_sentence(const struct explanation *explanation)
{
    const struct ledger *ledger = &explanation->ledger;
    int64_t ns[SCOPE_KIND_COUNT] = {0};
    int64_t least_ns = max64(DURATION(&ledger->scopes->run) / 5, MILLISECONDS);
    char *text = NULL;

    vec_for_each (phase, &ledger->phases)
        ns[phase->scope->kind] += DURATION(phase);
    for (int kind = SCOPE_LAUNCH; kind < SCOPE_KIND_COUNT && explanation->whole; kind++)
        ns[kind] = explanation->whole->sums.all[kind].wall_ns;
    for (int kind = 0; kind < SCOPE_KIND_COUNT; kind++)
        if (kind != SCOPE_LAUNCH && ns[kind] >= least_ns)
            text_append(&text, "%s%s %s",
                        text ? ", " : "The rest of the run: ", scope_kind_names[kind],
                        text_duration(ns[kind]).text);
    if (text)
        text_append(&text, ".");
    return text;
}

char *report_headline(const struct explanation *explanation)
{
    const struct ledger *ledger = &explanation->ledger;
    struct figure count = text_count(whole_run_steps(explanation));

    if (explanation->findings.losses.count)
        return report_loss_sentence(explanation, explanation->findings.losses.items);
    if (!ledger->steps.count)
        return xstrdup("No whole step lies in this window.");
    if (ledger->loops.count > 1)
        return xasprintf("No step stands out among %s steps in %zu loops.", count.text,
                         ledger->loops.count);
    return xasprintf("No step stands out: %s steps of about %s.", count.text,
                     text_duration(ledger->steady.wall_ns).text);
}

char *report_steady_sentence(const struct explanation *explanation)
{
    static const char *const verdicts[] = {[BOUND_CPU] = "CPU-bound",
                                           [BOUND_GPU] = "GPU-bound",
                                           [BOUND_MIXED] = "bound by both CPU and GPU"};
    const struct steady *steady = &explanation->ledger.steady;

    if (!steady->step_count || steady->bound == BOUND_UNKNOWN)
        return NULL;
    if (is_gpu_shared(steady))
        return xasprintf("Steady steps are %s, and this process gets %.0f%% of the GPU's time.",
                         verdicts[steady->bound], 100 * steady->gpu_busy);
    return xasprintf("Steady steps are %s: the GPU is busy %.0f%% of the time.",
                     verdicts[steady->bound], 100 * steady->gpu_busy);
}

char *report_incompleteness(const struct timeline *timeline)
{
    int64_t lost = timeline_lost_records(timeline);
    char *text = NULL;

    if (timeline_is_complete(timeline))
        return NULL;
    text_append(&text, "The trace is incomplete.");
    vec_for_each (process, &timeline->processes) {
        if (process_is_cut_short(process) && strcmp(timeline->source, "coldspot") == 0) {
            text_append(&text,
                        " Process %lld has no clean end (it was killed, still runs, or recording "
                        "stopped); its "
                        "records reach %s into its life.",
                        (long long)process->pid, text_duration(DURATION(process)).text);
            break;
        }
    }
    if (lost)
        text_append(&text, " %s record%s lost.", text_count(lost).text,
                    lost == 1 ? " was" : "s were");
    return text;
}

char *report_detail_sentence(const struct explanation *explanation)
{
    const struct interval *window = &explanation->timeline->window;
    int64_t ns[DETAIL_LEVEL_COUNT] = {0};
    char *text = NULL;

    vec_for_each (stretch, &explanation->process->stretches)
        ns[stretch->level] += DURATION(window) ? OVERLAP(stretch, window) : DURATION(stretch);
    for (int level = 0; level < DETAIL_LEVEL_COUNT; level++)
        if (level != DETAIL_FULL && ns[level] > 0)
            text_append(&text, "%s%s for %s", text ? " and " : "Detail was ",
                        detail_level_names[level], text_duration(ns[level]).text);
    if (text)
        text_append(&text, ", so not every kernel is in the trace.");
    return text;
}

/* Graph breaks, where torch.compile splits a function. ledger/pieces.c finds what they cost. */
#include "base/tally.h"
#include "frameworks/framework.h"
#include "schema/recompile.h"
#include "timeline/python.h"

#include <limits.h>

/* Dynamo's copy of a function may show its first line for all that comes before the break. */
static const char *next_break_site(const struct process *process, const char *site)
{
    const char *colon = strrchr(site, ':'), *next = "";
    long least = LONG_MAX;

    if (!colon)
        return next;

    size_t file_length = (size_t)(colon + 1 - site);
    vec_for_each (each, &process->graph_breaks) {
        if (strncmp(each->site, site, file_length) != 0)
            continue;
        long lines = strtol(each->site + file_length, NULL, 10) - strtol(colon + 1, NULL, 10);
        if (lines >= 0 && lines < least) {
            least = lines;
            next = each->site;
        }
    }
    return next;
}

const char *busiest_break_site(const struct process *process, struct interval steps)
{
    AUTO(tally_free) struct tally sites = {0};

    vec_for_each (thread, &process->threads) {
        vec_for_starting (sample, &thread->python, &steps) {
            const struct python_frame *own = python_user_frame(sample->frame);
            const char *site = next_break_site(process, python_user_site(own));
            if (*site && python_frame_find(own, DYNAMO_WRAPPERS, "*") &&
                !thread_span_at(thread, SPAN_COMPILE, sample->start_ns))
                tally_add(&sites, site, DURATION(sample));
        }
    }
    return sites.count ? tally_top(&sites) : process->graph_breaks.items->site;
}

/* Dynamo names what is on Python's stack at a break ___stack0 and so on. */
bool recompile_is_for_value_read(const struct process *process, const struct span *note)
{
    if (note && note->value == RECOMPILE_VALUE && strstr(note->detail, "___stack"))
        vec_for_each (each, &process->graph_breaks)
            if (text_is(each->site, note->site) && strstr(each->detail, "read into Python"))
                return true;
    return false;
}

static double breaks_and_their_recompiles(const struct symptom *symptom)
{
    const struct process *process = symptom->process;

    return symptom->segment->reason == REASON_GRAPH_BREAK ||
           (process->graph_breaks.count &&
            recompile_is_for_value_read(process, recompile_note(process, symptom->segment)));
}

static char *say_where(const struct symptom *symptom)
{
    const char *site = busiest_break_site(symptom->process, later_steps(symptom));

    return *site ? xasprintf("Remove the graph break at %s, and any others that "
                             "torch.compile(..., fullgraph=True) then shows",
                             basename(site))
                 : NULL;
}

static const struct remedy_rule remedies[] = {
    {"remove_graph_breaks", IN_STEPS,
     "Remove the graph breaks that torch.compile(..., fullgraph=True) shows",
     "often more, as kernels then fuse", breaks_and_their_recompiles, .word = say_where}};

const struct framework graph_breaks_framework = {.remedies = LIST(remedies)};

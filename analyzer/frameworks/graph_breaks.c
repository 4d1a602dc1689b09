/* Graph breaks, where torch.compile splits a function. ledger/pieces.c finds what they cost. */
#include "base/tally.h"
#include "frameworks/framework.h"
#include "timeline/python.h"

#include <limits.h>

/* A library that asks for a break, as optimizers do, leaves the user nothing to change. */
bool span_is_avoidable_break(const struct span *span)
{
    return span->kind == SPAN_COMPILE_NOTE && text_is(span->name, "graph_break") &&
           !(*span->outcome && text_is(span->detail, "a request for one"));
}

NAMED_VEC(breaks, const struct span *);

static struct breaks find_breaks(const struct process *process)
{
    struct breaks breaks = {0};

    if (process->has_span[SPAN_COMPILE_NOTE])
        vec_for_each (thread, &process->threads)
            vec_for_each (span, &thread->spans)
                if (span_is_avoidable_break(span))
                    vec_push(&breaks, span);
    return breaks;
}

const struct span *first_graph_break(const struct process *process)
{
    AUTO_FREE struct breaks breaks = find_breaks(process);
    const struct span *first = NULL;

    vec_for_each (each, &breaks)
        if (!first || (*each)->start_ns < first->start_ns)
            first = *each;
    return first;
}

/* Dynamo's copy of a function may show its first line for all that comes before the break. */
static const char *next_break_site(const struct breaks *breaks, const char *site)
{
    const char *colon = strrchr(site, ':'), *next = "";
    long least = LONG_MAX;

    if (!colon)
        return next;

    size_t file_length = (size_t)(colon + 1 - site);
    vec_for_each (each, breaks) {
        if (strncmp((*each)->site, site, file_length))
            continue;
        long lines = strtol((*each)->site + file_length, NULL, 10) - strtol(colon + 1, NULL, 10);
        if (lines >= 0 && lines < least) {
            least = lines;
            next = (*each)->site;
        }
    }
    return next;
}

const char *busiest_break_site(const struct process *process, struct interval steps)
{
    AUTO_FREE struct breaks breaks = find_breaks(process);
    AUTO(tally_free) struct tally sites = {0};

    vec_for_each (thread, &process->threads) {
        vec_for_starting (sample, &thread->python, &steps) {
            const struct python_frame *own = python_user_frame(sample->frame);
            const char *site = next_break_site(&breaks, python_user_site(own));
            if (*site && python_frame_find(own, DYNAMO_WRAPPERS, "*") &&
                !thread_span_at(thread, SPAN_COMPILE, sample->start_ns))
                tally_add(&sites, site, DURATION(sample));
        }
    }
    return sites.count ? tally_top(&sites) : first_graph_break(process)->site;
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
     "often more, as kernels fuse and autograd has less to do", .reason = REASON_GRAPH_BREAK,
     .word = say_where}};

const struct framework graph_breaks_framework = {.remedies = LIST(remedies)};

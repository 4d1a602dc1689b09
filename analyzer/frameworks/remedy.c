#include "frameworks/remedy.h"

#include "timeline/python.h"

#include <string.h>

const struct span *span_around(const struct segment *segment, enum span_kind kind, const char *name)
{
    const struct span *span =
        segment->thread ? thread_span_at(segment->thread, kind, segment->start_ns) : NULL;

    while (span &&
           !(span->kind == kind && span->end_ns > segment->start_ns && text_is(span->name, name)))
        span = span->outer;
    return span;
}

const struct python_frame *python_amid(const struct segment *segment)
{
    return segment->thread ? thread_python_amid(segment->thread, INTERVAL_OF(segment)) : NULL;
}

const struct span *missed_compile(const struct segment *segment, const char *compiler)
{
    if (segment->part != CAUSE_JIT && segment->cause != CAUSE_JIT)
        return NULL;

    const struct span *compile = span_around(segment, SPAN_COMPILE, compiler);
    return compile && !text_is(compile->outcome, "hit") && segment->part != CAUSE_IMPORT ? compile
                                                                                         : NULL;
}

bool only_compiles(const struct segment *segment)
{
    return segment->part != CAUSE_LAZY_LOADING && segment->part != CAUSE_ALLOCATION &&
           segment->part != CAUSE_LIBRARY_SETUP;
}

/* Whether no earlier search was for the same operation, such as "conv forward". */
static bool opens_its_operation(const struct symptom *symptom, const struct search *search)
{
    size_t length = strcspn(search->shape, "0123456789");

    for (const struct search *each = symptom->searches->items; each < search; each++)
        if (strncmp(each->shape, search->shape, length) == 0)
            return false;
    return true;
}

/* An untuned run still loads the libraries, and builds and loads one candidate of each search. */
double search_beyond_winner(const struct symptom *symptom, const struct framework *owner)
{
    const struct segment *segment = symptom->segment;
    const struct search *search = vec_last_before(symptom->searches, segment->start_ns + 1);

    if (segment->cause != CAUSE_AUTOTUNING || segment->owner != owner ||
        segment->part == CAUSE_IMPORT || !search)
        return 0;

    size_t candidates = search->candidates.count;
    if (segment->part == CAUSE_AUTOTUNING || segment->part == CAUSE_ALLOCATION ||
        segment_is_driver_compile(segment))
        return 1;
    /* An operation's first search also pays for the library's first use of it. */
    if (segment->part != CAUSE_JIT && !search->inferred && opens_its_operation(symptom, search))
        return 0;
    return candidates ? 1 - 1.0 / (double)candidates : 0;
}

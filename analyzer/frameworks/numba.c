/* Numba, for the CPU and for CUDA. Its compiles are known from Python's stacks. */
#include "frameworks/framework.h"
#include "timeline/python.h"

#define DISPATCHER "*/numba/c*/dispatcher.py" /* in core/ or cuda/ */

/* A hit in its cache skips all of this but the imports. */
static double numba_compiles(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;

    if (!segment->thread || (segment->cause != CAUSE_JIT && segment->reason != REASON_GC))
        return 0;

    int64_t ns = 0;
    vec_for_overlapping (sample, &segment->thread->python, segment)
        if (python_frame_find(sample->frame, DISPATCHER, "*compile") &&
            !python_frame_find(sample->frame, "*/numba/*", "*load_overload"))
            ns += OVERLAP(sample, segment);
    return (double)ns / (double)DURATION(segment);
}

static const struct python_rule python_rules[] = {
    {DISPATCHER, "*compile", REASON_COMPILE, .name = "numba"}};

static const struct remedy_rule remedies[] = {
    {"keep_numba_cache", ANYWHERE,
     "Give Numba's decorators cache=True, and keep __pycache__ or NUMBA_CACHE_DIR",
     FROM_THE_SECOND_RUN, numba_compiles}};

const struct framework numba_framework = {"numba", "Numba", .python_rules = LIST(python_rules),
                                          .remedies = LIST(remedies)};

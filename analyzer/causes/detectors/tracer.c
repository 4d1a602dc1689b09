/* The profiler's own cost. */
#include "causes/detectors/detector.h"

static void claim(const struct scene *scene, const struct thread *thread, struct claims *claims)
{
    (void)scene;
    claim_spans(thread, SPAN_TRACER, NULL, CAUSE_TRACER, RANK_TRACER, claims);
}

const struct detector tracer_detector = {claim, describe_by_labels};

/* cuInit. */
#include "causes/detectors/detector.h"

static void claim(const struct scene *scene, const struct thread *thread, struct claims *claims)
{
    (void)scene;
    vec_for_each (span, &thread->spans)
        if (span->kind == SPAN_DRIVER_INIT)
            claims_add(claims, CLAIM(span, *span->name ? span->name : "cuInit", CAUSE_DRIVER_INIT,
                                     RANK_INIT));
    vec_for_each (call, &thread->calls)
        if (call->kind == CALL_DRIVER_INIT)
            claims_add(claims, CLAIM(call, "cuInit", CAUSE_DRIVER_INIT, RANK_CALL));
}

const struct detector driver_init_detector = {claim, describe_by_labels};

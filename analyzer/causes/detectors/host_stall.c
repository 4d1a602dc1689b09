/* Garbage collection and waiting for data. stalls.c adds sleeps and locks. */
#include "causes/detectors/detector.h"

#include "causes/critical_path.h"

static void claim(const struct scene *scene, const struct thread *thread, struct claims *claims)
{
    (void)scene;
    claim_spans(thread, SPAN_GC, LABEL_GC, CAUSE_HOST_STALL, RANK_RECORDED, claims);
    claim_spans(thread, SPAN_DATA_WAIT, LABEL_DATA_WAIT, CAUSE_HOST_STALL, RANK_RECORDED, claims);
}

static void describe(struct evidence *evidence, struct finding *finding)
{
    int64_t full_collections = 0, workers = -1;

    describe_by_labels(evidence, finding);
    vec_for_each (span, &evidence->spans) {
        full_collections +=
            (*span)->kind == SPAN_GC && (*span)->value == 2 && DURATION(*span) > finding->ns / 100;
        if ((*span)->kind == SPAN_DATA_WAIT)
            workers = (*span)->value;
    }
    if (full_collections)
        text_append(&finding->evidence, "; %s full collection%s", text_count(full_collections).text,
                    text_plural(full_collections));
    if (workers >= 0)
        text_append(&finding->evidence, "; num_workers=%s", text_count(workers).text);
    if (finding->recurs != RECURS_EVERY_STEP)
        finding->recurs = RECURS_UNKNOWN;
}

const struct detector host_stall_detector = {claim, describe};

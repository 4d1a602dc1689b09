/* Process start and Python imports. stacks.c adds the dynamic loader's later work. */
#include "causes/detectors/detector.h"

#include <string.h>

static void claim(const struct scene *scene, const struct thread *thread, struct claims *claims)
{
    (void)scene;
    claim_spans(thread, SPAN_PROCESS_START, "process start", CAUSE_IMPORT, RANK_RECORDED, claims);
    vec_for_each (span, &thread->spans) {
        if (span->kind != SPAN_IMPORT)
            continue;
        const char *label = strcmp(span->name, "<python>") == 0 ? "Python's start" : span->name;
        claims_add(claims, CLAIM(span, label, CAUSE_IMPORT, RANK_RECORDED));
    }
}

const struct detector import_detector = {claim, describe_by_labels};

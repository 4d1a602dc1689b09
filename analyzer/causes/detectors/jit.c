/* Compiling at run time: PTX, NVRTC and the frameworks' compilers. */
#include "causes/detectors/detector.h"
#include "causes/stacks.h"

#include <string.h>

/* A source that cannot see NVRTC may still hold the program's own range around it. */
static bool names_nvrtc(const struct span *span)
{
    return span->kind == SPAN_NVTX && strcasestr(span->name, "nvrtc");
}

static void claim(const struct scene *scene, const struct thread *thread, struct claims *claims)
{
    claim_spans(thread, SPAN_COMPILE, NULL, CAUSE_JIT, RANK_RECORDED, claims);
    vec_for_each (span, &thread->spans) {
        if (span->kind == SPAN_PTX_JIT) {
            const char *label = strcmp(span->outcome, "hit") == 0 ? LABEL_PTX_HIT : LABEL_PTX_JIT;
            claims_add(claims, CLAIM(span, label, CAUSE_JIT, RANK_RECORDED));
        } else if (!thread->samples.count && names_nvrtc(span) &&
                   !intervals_covered(&scene->kernels_busy, span->start_ns, span->end_ns)) {
            claims_add(claims, INFERRED_CLAIM(span, span->name, CAUSE_JIT, RANK_LIBRARY));
        }
    }
    vec_for_each (call, &thread->calls)
        if (call->kind == CALL_LINK)
            claims_add(claims, CLAIM(call, call->name, CAUSE_JIT, RANK_CALL));
}

static const char *cache_of(const struct span *span)
{
    if (!*span->outcome)
        return NULL;
    return span->kind == SPAN_PTX_JIT        ? "driver"
           : span->kind == SPAN_COMPILE_NOTE ? span->name
                                             : NULL;
}

/* Appends "; fx_graph cache: 1 hit, 2 misses" for each cache that was asked. */
static bool describe_caches(const struct evidence *evidence, char **text)
{
    struct tally caches = {0}; /* ns counts the hits */
    bool missed = false;

    vec_for_each (span, &evidence->spans)
        if (cache_of(*span))
            tally_add(&caches, cache_of(*span), strcmp((*span)->outcome, "hit") == 0);
    vec_for_each (cache, &caches) {
        int64_t hits = cache->ns, misses = cache->count - hits;
        text_append(text, "; %s cache:", cache->name);
        if (misses)
            text_append(text, " %s miss%s%s", text_count(misses).text, misses == 1 ? "" : "es",
                        hits ? "," : "");
        if (hits)
            text_append(text, " %s hit%s", text_count(hits).text, text_plural(hits));
        missed |= misses > 0;
    }
    tally_free(&caches);
    return missed;
}

static void describe(struct evidence *evidence, struct finding *finding)
{
    const char *reason = NULL;
    bool again = false;
    int64_t missed_ns = evidence_driver_cache_would_save(evidence);

    describe_by_labels(evidence, finding);
    vec_for_each (each, &evidence->spans) {
        const struct span *span = *each;
        again |= span->kind == SPAN_COMPILE && span->value == 1;
        if (span->kind == SPAN_COMPILE && strcmp(span->outcome, "miss") == 0)
            missed_ns += DURATION(span);
        if (!reason && span->kind == SPAN_COMPILE_NOTE && strcmp(span->name, "recompile") == 0)
            reason = span->detail;
    }
    if (reason)
        text_append(&finding->evidence, "; recompiled because %.120s", reason);

    bool missed = describe_caches(evidence, &finding->evidence);
    if (!evidence_count_spans(evidence, SPAN_COMPILE))
        describe_driver_cache(evidence, finding);
    if (reason || (again && finding->late))
        finding->recurs = RECURS_PER_SHAPE;
    else if (missed && missed_ns > finding->ns / 2 && finding->recurs == RECURS_PER_PROCESS)
        finding->recurs = RECURS_PER_MACHINE;
}

const struct detector jit_detector = {claim, describe};

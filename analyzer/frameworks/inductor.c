/* Inductor, the compiler behind torch.compile. */
#include "frameworks/framework.h"

#define DISABLING "TORCHINDUCTOR_FORCE_DISABLE_CACHES"

/* Other backends, such as aot_eager, go through the same stages and never ask the cache. */
static bool asks_cache(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;
    const struct span *compile = span_around(segment, SPAN_COMPILE, "torch.compile");

    if (!compile || variable_is_on(symptom->process, DISABLING))
        return true;
    vec_for_starting (note, &segment->thread->spans, compile)
        if (note->kind == SPAN_COMPILE_NOTE &&
            (text_is(note->name, "fx_graph") || text_is(note->name, "aot_autograd")))
            return true;
    return false;
}

/* After a hit Dynamo still imports and traces. What it skips has spans of its own. */
static double inductor_compiles(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;

    if (segment->cause == CAUSE_AUTOTUNING && segment->owner == &inductor_framework)
        return 1;
    return segment->cause == CAUSE_JIT && span_around(segment, SPAN_COMPILE, "inductor") &&
           segment->part != CAUSE_IMPORT && asks_cache(symptom);
}

static const struct cache caches[] = {{"inductor", "TORCHINDUCTOR_CACHE_DIR", CACHE_FOLDER}};

/* Its entries point into Triton's cache, which it normally keeps inside its own. */
static const struct remedy_rule remedies[] = {
    {"keep_inductor_cache", ANYWHERE,
     "Keep TORCHINDUCTOR_CACHE_DIR and TRITON_CACHE_DIR on a persistent volume",
     FROM_THE_SECOND_RUN "; Dynamo still traces in every process", inductor_compiles,
     .experiment = {COMPILING, {"inductor", "triton"}, .unless = {DISABLING}}}};

const struct framework inductor_framework = {"inductor", "Inductor", .caches = LIST(caches),
                                             .remedies = LIST(remedies)};

/* A search among candidates. searches/ finds them. */
#include "causes/detectors/detector.h"
#include "causes/searches/searches.h"

static void claim(const struct scene *scene, const struct thread *thread, struct claims *claims)
{
    vec_for_each (search, &scene->explanation->searches) {
        if (search->thread != thread)
            continue;
        claims_add(claims, (struct claim){search->start_ns, search->end_ns, search->tuner,
                                          CAUSE_AUTOTUNING, RANK_RECORDED, search->inferred});
        if (search->inferred) {
            struct interval building = {search->start_ns, search->timing_from_ns};
            claims_add_outside(
                claims,
                INFERRED_CLAIM(&building, "plan building", CAUSE_LIBRARY_SETUP, RANK_LIBRARY),
                &thread->in_calls);
        }
    }
}

static void describe_costliest(const struct search *search, bool alone, char **text)
{
    if (*search->shape)
        text_append(text, "; %s%s", alone ? "" : "costliest: ", search->shape);
    if (*search->shape && !alone)
        text_append(text, " (%s)", text_duration(DURATION(search)).text);
    if (search->candidates.count < 2)
        return;
    text_append(text, "%s winner runs in %s, the slowest loser in %s",
                *search->shape ? ", whose"
                : alone        ? "; the"
                               : "; the costliest's",
                text_duration(search->candidates.items[search->winner].run_ns).text,
                text_duration(search->candidates.items[search->slowest].run_ns).text);
}

static void describe(struct evidence *evidence, struct finding *finding)
{
    const struct search *costliest = NULL;
    int64_t searches = 0, candidates = 0;

    vec_for_each (search, &evidence->explanation->searches) {
        size_t first = vec_first_reaching(&evidence->segments, search->start_ns);
        if (first == evidence->segments.count ||
            evidence->segments.items[first].start_ns >= search->end_ns)
            continue;
        searches++;
        candidates += search->candidates.count;
        if (!costliest || DURATION(search) > DURATION(costliest))
            costliest = search;
    }
    if (!costliest) {
        describe_by_labels(evidence, finding);
        return;
    }
    text_append(&finding->evidence, "%s timed %s candidate%s in %s search%s",
                tuner_title(costliest->tuner), text_count(candidates).text, text_plural(candidates),
                text_count(searches).text, searches == 1 ? "" : "es");
    describe_costliest(costliest, searches == 1, &finding->evidence);
    describe_driver_cache(evidence, finding);
    /* Tuners remember their results, so a search in a later step is for a new problem. */
    if (finding->recurs != RECURS_PER_THREAD && (finding->late || finding->steps.count > 1))
        finding->recurs = RECURS_PER_SHAPE;
}

const struct detector autotuning_detector = {claim, describe};

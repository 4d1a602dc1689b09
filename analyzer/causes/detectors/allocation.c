/* Device, pinned and pool allocation and freeing. */
#include "causes/detectors/detector.h"

/* A pool that keeps its memory adds nothing to a sync; the GPU's own wake-up takes less. */
#define SHORTEST_TRIM (50 * MICROSECONDS)

/* A pool without a release threshold gives its memory back inside the next sync. */
static void claim_trim(const struct scene *scene, const struct call *sync, struct claims *claims)
{
    const struct intervals *busy = &scene->process->gpu_busy;
    size_t after = vec_first_from(busy, sync->end_ns);
    struct interval tail = {after ? max64(busy->items[after - 1].end_ns, sync->start_ns)
                                  : sync->start_ns,
                            sync->end_ns};

    if (DURATION(&tail) >= SHORTEST_TRIM &&
        process_detail(scene->process, sync->start_ns, sync->end_ns) == DETAIL_FULL)
        claims_add(claims, INFERRED_CLAIM(&tail, "the pool shrinking at a sync", CAUSE_ALLOCATION,
                                          RANK_CALL));
}

static void claim(const struct scene *scene, const struct thread *thread, struct claims *claims)
{
    bool freed_to_pool = false;

    vec_for_each (call, &thread->calls) {
        struct claim whole = CLAIM(call, call->name, CAUSE_ALLOCATION, RANK_CALL);
        if (call->kind == CALL_FREE) /* it first waits for the GPU */
            claims_add_outside(claims, whole, &scene->process->gpu_busy);
        else if (call_kind_manages_memory(call->kind) || call->kind == CALL_MEMORY_INFO)
            claims_add(claims, whole);

        if (call->kind == CALL_FREE_ASYNC) {
            freed_to_pool = true;
        } else if (freed_to_pool && call_kind_is_sync(call->kind)) {
            claim_trim(scene, call, claims);
            freed_to_pool = false;
        }
    }
}

static void describe(struct evidence *evidence, struct finding *finding)
{
    int64_t allocations = 0, failures = 0, bytes = 0;

    vec_for_each (each, &evidence->calls) {
        const struct call *call = *each;
        struct interval window = {call->start_ns, call->end_ns + 1};
        if (call->kind < CALL_ALLOCATE || call->kind > CALL_ALLOCATE_PINNED)
            continue;
        allocations++;
        failures += call->failed;
        vec_for_starting (event, &evidence->explanation->process->memory, &window)
            if (event->correlation == call->correlation && event->bytes > 0)
                bytes = min64(bytes + event->bytes, TIMELINE_LIMIT);
    }
    if (allocations)
        text_append(&finding->evidence, "%s allocation%s%s%s: ", text_count(allocations).text,
                    text_plural(allocations), bytes ? " of " : "",
                    bytes ? text_bytes(bytes).text : "");
    tally_describe(&evidence->labels, 2, &finding->evidence);
    if (failures)
        text_append(&finding->evidence, "; %s ran out of memory", text_count(failures).text);
}

const struct detector allocation_detector = {claim, describe};

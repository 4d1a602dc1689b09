/* Managed memory on the move. */
#include "ledger/detectors/detector.h"
#include "ledger/parts.h"

/* Faults take 1.5 to 2 times as long while CUPTI counts the bytes that they move. */
#define COUNTING_PERCENT 40

/*
 * CUPTI loses records in a long burst of faults. A kernel that faulted was held up for as long as
 * it outlasted the same kernel's slowest run without faults.
 */
static void add_held_kernels(const struct process *process, struct intervals *faults)
{
    AUTO(intern_free) struct intern unhindered = {0};
    AUTO_FREE VEC(const struct gpu_op *) held = {0};

    vec_for_each (op, &process->gpu_ops) {
        int64_t *ns = &intern_put(&unhindered, &op->shape, sizeof(op->shape))->number;
        if (COVERED(faults, op))
            vec_push(&held, op);
        else
            *ns = max64(*ns, DURATION(op));
    }
    vec_for_each (op, &held) {
        int64_t ns = intern_get(&unhindered, &(*op)->shape, sizeof((*op)->shape)).number;
        if (ns)
            intervals_add(faults, (*op)->start_ns, (*op)->end_ns - ns);
    }
    intervals_merge(faults);
}

static void claim_wait(const struct call *call, const struct intervals *set, enum reason reason,
                       struct claims *claims)
{
    vec_for_overlapping (move, set, call) {
        struct interval shared = INTERSECTION(move, call);
        claims_add(claims, CLAIM(&shared, reason, PRIORITY_RECORDED));
    }
}

static void claim_outside_calls(const struct thread *thread, const struct intervals *set,
                                enum reason reason, struct claims *claims)
{
    struct interval life = thread->samples.count
                               ? HULL(thread->samples.items, vec_last(&thread->samples))
                               : INTERVAL_OF(thread->process);

    vec_for_overlapping (move, set, &life)
        claims_add_outside(claims, CLAIM(move, reason, PRIORITY_CALL), &thread->in_calls);
}

/* Moves the counters' share from the end of each burst of faults to `counting`. */
static void set_counting_apart(struct intervals *faults, struct intervals *counting)
{
    vec_for_each (burst, faults) {
        int64_t end_ns = burst->end_ns;
        burst->end_ns -= DURATION(burst) / 100 * COUNTING_PERCENT;
        intervals_add(counting, burst->end_ns, end_ns);
    }
}

struct migrations migrations_find(const struct process *process)
{
    struct migrations found = {0};

    if (!process->has_span[SPAN_MIGRATION])
        return found;
    vec_for_each (holder, &process->threads) {
        vec_for_each (span, &holder->spans) {
            if (span->kind != SPAN_MIGRATION)
                continue;
            bool by_host = text_is(span->name, MIGRATION_NAME_TO_HOST) && !*span->outcome;
            struct intervals *faults = by_host ? &found.host_faults : &found.gpu_faults;
            intervals_add(text_is(span->outcome, "asked") ? &found.prefetches : faults,
                          span->start_ns, span->end_ns);
        }
    }
    intervals_merge(&found.gpu_faults);
    add_held_kernels(process, &found.gpu_faults);
    intervals_merge(&found.host_faults);
    intervals_merge(&found.prefetches);
    set_counting_apart(&found.gpu_faults, &found.gpu_counting);
    set_counting_apart(&found.host_faults, &found.host_counting);
    return found;
}

/* The GPU's faults hold up whoever waits for it, and the host's hold up the thread that ran. */
void detect_migration(const struct ledger *ledger, const struct thread *thread,
                      struct claims *claims)
{
    const struct migrations *moved = &ledger->migrations;

    if (!ledger->process->has_span[SPAN_MIGRATION] || !thread->calls.count)
        return;
    vec_for_each (call, &thread->calls) {
        if (call_kind_may_wait(call->kind) || call->kind == CALL_FREE ||
            strstr(call->name, "Prefetch")) {
            claim_wait(call, &moved->gpu_faults, REASON_GPU_FAULT, claims);
            claim_wait(call, &moved->gpu_counting, REASON_PROFILER, claims);
            claim_wait(call, &moved->prefetches, REASON_PREFETCH, claims);
        }
    }
    claim_outside_calls(thread, &moved->host_faults, REASON_HOST_FAULT, claims);
    claim_outside_calls(thread, &moved->host_counting, REASON_PROFILER, claims);
}

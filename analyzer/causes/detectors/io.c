/* Waiting for the disk, and uploads that are not part of every step. */
#include "causes/detectors/detector.h"

#define SMALLEST_UPLOAD (INT64_C(1) << 20)

static int64_t uploaded_bytes(const struct scene *scene, const struct step *step)
{
    int64_t bytes = 0;

    vec_for_starting (launch, &scene->launches, step)
        if (gpu_op_is_upload(launch->op) && launch->op->launch)
            bytes = min64(bytes + max64(launch->op->shape->bytes, 0), TIMELINE_LIMIT);
    return bytes;
}

static void claim_uploads(const struct scene *scene, const struct thread *thread,
                          const struct step *step, struct claims *claims)
{
    vec_for_starting (launch, &scene->launches, step) {
        const struct gpu_op *op = launch->op;
        if (!gpu_op_is_upload(op) || !op->launch ||
            &scene->process->threads.items[op->thread] != thread)
            continue;
        /* The sync that follows belongs to the copy; waiting behind kernels does not. */
        struct claim upload = CLAIM(op->launch, "uploads to the GPU", CAUSE_IO, RANK_LIBRARY);
        const struct call *next = op->launch + 1;
        if (next <= vec_last(&thread->calls) && call_kind_is_sync(next->kind) &&
            next->start_ns < op->end_ns)
            upload.end_ns = max64(upload.end_ns, min64(next->end_ns, op->end_ns));
        claims_add_outside(claims, upload, &scene->kernels_busy);
    }
}

static void claim_first_uploads(const struct scene *scene, const struct thread *thread,
                                struct claims *claims)
{
    const struct explanation *explanation = scene->explanation;
    VEC(int64_t) later = {0};

    vec_for_each (step, &explanation->steps)
        if (step->index > 0 && step->detail == DETAIL_FULL)
            vec_push(&later, uploaded_bytes(scene, step));

    int64_t unusual = 2 * median64(later.items, later.count) + SMALLEST_UPLOAD;
    if (uploaded_bytes(scene, &explanation->startup) > unusual)
        claim_uploads(scene, thread, &explanation->startup, claims);
    if (later.count)
        vec_for_each (step, &explanation->steps)
            if (uploaded_bytes(scene, step) > unusual)
                claim_uploads(scene, thread, step, claims);
    vec_free(&later);
}

static void claim(const struct scene *scene, const struct thread *thread, struct claims *claims)
{
    /* The driver's own uninterruptible waits look like the disk's, so calls are left out. */
    vec_for_each (sample, &thread->samples)
        if (sample->state == STATE_DISK)
            claims_add_outside(claims,
                               CLAIM(sample, "waiting for the disk", CAUSE_IO, RANK_SAMPLED),
                               &thread->in_calls);
    if (thread->calls.count)
        claim_first_uploads(scene, thread, claims);
}

/* How far the thread's totals moved across the window. */
static struct usage usage_during(const struct thread *thread, struct interval window)
{
    size_t first = vec_first_from(&thread->usage, window.start_ns);
    size_t last = vec_first_from(&thread->usage, window.end_ns);

    if (!thread->usage.count)
        return (struct usage){0};
    struct usage before = first ? thread->usage.items[first - 1] : (struct usage){0};
    struct usage after = thread->usage.items[last < thread->usage.count ? last : last - 1];
    return (struct usage){.major_faults = after.major_faults - before.major_faults,
                          .read_bytes = after.read_bytes - before.read_bytes};
}

static void describe(struct evidence *evidence, struct finding *finding)
{
    const struct segment *first = evidence->segments.items;

    describe_by_labels(evidence, finding);
    if (!first || !first->thread)
        return;

    struct interval window = {first->start_ns, vec_last(&evidence->segments)->end_ns};
    struct usage usage = usage_during(first->thread, window);
    if (usage.read_bytes >= SMALLEST_UPLOAD)
        text_append(&finding->evidence, "; %s read from disk, %s major faults",
                    text_bytes(usage.read_bytes).text, text_count(usage.major_faults).text);
}

const struct detector io_detector = {claim, describe};

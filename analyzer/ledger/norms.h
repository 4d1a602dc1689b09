/* A loop's steady steps, and what they make of its other steps. */
#ifndef COLDSPOT_LEDGER_NORMS_H
#define COLDSPOT_LEDGER_NORMS_H

#include "ledger/step.h"

NAMED_VEC(step_list, const struct step *);

/* What a step is measured against. Without steady steps its times are 0. */
struct norm {
    struct step_list steps;
    int64_t wall_ns, spread_ns, work_ns, gpu_busy_ns, gpu_awaited_ns;
    int64_t active_ns, one_off_ns, kernels, passes;
};

/* Tracing each launch slows a step, so each detail has its own. */
struct norms {
    struct norm full, watched;
    size_t step_count; /* also those that were at both */
};

/* Sets `updates_more`, as for the steps in which a GAN also trains its generator. */
void norms_mark_updating_steps(struct step_loop *loop);

/* Of the marked steps, or the rest. Their causes must be summed, with nothing unexplained yet. */
struct norms norms_find(const struct step_loop *loop, bool updates_more);
void norms_free(struct norms *norms);

const struct norm *norm_for(const struct norms *norms, const struct step *step);

/* Sets the step's usual times, and whether it is cold or slow. */
void norm_judge(const struct norm *norm, struct step *step);

struct steady norms_describe(const struct norms *norms);

#endif

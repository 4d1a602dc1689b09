/* The costs of steps, and of the steady state that they are measured against. */
#ifndef COLDSPOT_LEDGER_STEP_H
#define COLDSPOT_LEDGER_STEP_H

#include "reasons/segment.h"
#include "scopes/scopes.h"

/* What a step cost; or start-up, or a phase. */
struct step {
    int64_t start_ns, end_ns;
    int64_t index;
    const struct scope *scope;
    const struct thread *thread;  /* whose time is followed; NULL if the process has none */
    struct segments segments;     /* they tile it */
    const struct step *outlaster; /* of the steps up to this one, the last to end */
    int64_t causes[CAUSE_COUNT];  /* they sum to its duration */
    enum detail_level detail;     /* the GPU figures below hold only at DETAIL_FULL */
    int64_t gpu_busy_ns, kernels, syncs;
    int64_t passes, updates; /* calls of a model, and of an optimizer */
    int64_t gpu_withheld_ns; /* its work was launched, but the GPU ran nothing of this process */
    int64_t gpu_wait_ns;     /* in syncs and copy calls, while the GPU was busy */
    int64_t gpu_awaited_ns;  /* waiting for GPU work that is not recorded */
    int64_t queued_ns;       /* how long its GPU work went on after it ended */
    int64_t peak_device_bytes;
    int64_t computing_ns;        /* of its work, what has that reason */
    int64_t usual_ns;            /* the wall time of a steady step traced at the same detail */
    int64_t usual_active_ns;     /* the same, less its stalls */
    const struct steady *steady; /* its loop's */
    bool updates_more;           /* than the median step; it is compared with others that do */
    bool cold;                   /* one-off causes made it slower */
    bool slow;                   /* clearly slower than a steady step */
};

static inline int64_t step_active_ns(const struct step *step)
{
    return DURATION(step) - step->causes[CAUSE_HOST_STALL];
}

/* An inferred step includes a server's wait for the next request, which is then left out. */
static inline bool step_is_judged_active(const struct step *step)
{
    return step->cold && !step->scope->thread &&
           (step->usual_active_ns * 2 < step->usual_ns || DURATION(step) <= step->usual_ns);
}

/* A step is there to work, so of that cause only its extra computing is a cost. */
static inline int64_t step_cost_of(const struct step *step, enum cause cause)
{
    return cause == CAUSE_WORK && step->computing_ns ? step->computing_ns : step->causes[cause];
}

static inline bool step_is_phase(const struct step *step)
{
    return step->scope->kind != SCOPE_STEP && step->scope->kind != SCOPE_STARTUP;
}

enum bound {
    BOUND_CPU,
    BOUND_GPU,
    BOUND_MIXED,
    BOUND_UNKNOWN
};
extern const char *const bound_names[BOUND_UNKNOWN + 1];

/* Of the GPU's busy share. */
#define GPU_BOUND_FROM 0.8
#define CPU_BOUND_BELOW 0.6

/* Medians over the steady steps. */
struct steady {
    size_t step_count; /* 0: there is no steady state, and the rest is unset */
    int64_t wall_ns;
    int64_t spread_ns; /* the median absolute deviation of their wall times */
    int64_t causes[CAUSE_COUNT];
    int64_t gpu_busy_ns, gpu_withheld_ns, gpu_wait_ns;
    int64_t kernels, syncs, queued_ns, peak_device_bytes;
    double gpu_busy;     /* a share of wall_ns */
    bool traced_in_full; /* so wall_ns includes the cost of tracing each launch */
    enum bound bound;
};

static inline bool is_gpu_shared(const struct steady *steady)
{
    return steady->gpu_withheld_ns > steady->wall_ns / 10 && steady->gpu_busy < 0.95;
}

/* Consecutive steps that do the same work. Most programs have one such loop. */
struct step_loop {
    struct step *items;
    size_t count;
    struct steady steady;
};

#endif

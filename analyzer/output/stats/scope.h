/* The part of a trace that statistics are taken over. */
#ifndef COLDSPOT_OUTPUT_STATS_SCOPE_H
#define COLDSPOT_OUTPUT_STATS_SCOPE_H

#include "causes/analysis.h"

/* Beside a step's index and STEP_STARTUP. */
#define SCOPE_WHOLE_TRACE (-2)
#define SCOPE_EVERY_STEP (-3)

struct scope_part {
    const struct process *process;
    const struct explanation *explanation; /* NULL without an analysis, or if it has none */
    struct intervals times;
};

struct scope {
    VEC(struct scope_part) parts;
};

/*
 * `analysis` may be NULL for SCOPE_WHOLE_TRACE. Fails if no process has the step. Call
 * scope_free() either way.
 */
int scope_select(struct scope *scope, const struct timeline *timeline,
                 const struct analysis *analysis, int64_t step);
void scope_free(struct scope *scope);

/* A record belongs where it begins. */
static inline bool scope_holds(const struct scope_part *part, int64_t start_ns)
{
    return intervals_contain(&part->times, start_ns);
}

/* Nsight Systems can record a graph's run without its kernels. Its reports leave those out. */
static inline bool gpu_op_is_whole_graph(const struct gpu_op *op)
{
    return op->graph && op->shape->grid[0] == 0;
}

/* GPU work belongs where it was launched, though it may run later. */
static inline bool scope_holds_gpu_op(const struct scope_part *part, const struct gpu_op *op)
{
    return !gpu_op_is_whole_graph(op) &&
           scope_holds(part, op->launch ? op->launch->start_ns : op->start_ns);
}

#endif

/* One process, with the indexes that finding its searches, steps and causes needs. */
#ifndef COLDSPOT_CAUSES_SCENE_H
#define COLDSPOT_CAUSES_SCENE_H

#include "causes/analysis.h"

/* A GPU operation, at the time the host asked for it. */
struct launch {
    int64_t time_ns;
    const struct gpu_op *op;
};

struct scene {
    struct explanation *explanation; /* its searches, then its steps, are there once found */
    const struct process *process;
    VEC(struct launch) launches;
    struct intervals kernels_busy;
    bool has_span[SPAN_KIND_COUNT];
};

void scene_init(struct scene *scene, struct explanation *explanation);
void scene_free(struct scene *scene);

/* The first operation that the call launched, or NULL. */
const struct gpu_op *scene_op_of(const struct scene *scene, const struct call *call);

/* Adds the stretches of every thread's spans of one kind. Merge the set afterwards. */
void process_span_times(const struct process *process, enum span_kind kind, struct intervals *set);

/* The innermost span of that kind around time_ns, or NULL. */
const struct span *thread_span_at(const struct thread *thread, enum span_kind kind,
                                  int64_t time_ns);

/* The user's line that took most of the window, or "". */
const char *explanation_site(const struct explanation *explanation, const struct thread *thread,
                             struct interval window);

#endif

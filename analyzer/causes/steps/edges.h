/* Where, in time, one step ends and the next begins. */
#ifndef COLDSPOT_CAUSES_STEPS_EDGES_H
#define COLDSPOT_CAUSES_STEPS_EDGES_H

#include "causes/scene.h"

/* The host waited for the GPU, outside any search or compile. */
struct wait {
    int64_t end_ns;
    bool for_upload; /* which opens a step rather than closing one */
    bool inferred;   /* from GPU records, so stretches at `watch` have none like it */
};

struct landmarks {
    const struct scene *scene;
    struct intervals
        one_offs; /* searches and compiles, whose launches and syncs are no step's own */
    VEC(struct wait) waits;
};

void landmarks_init(struct landmarks *landmarks, const struct scene *scene);
void landmarks_free(struct landmarks *landmarks);

/* The end of the last wait that closes a step between two launches, or else the gap's start. */
int64_t edge_in_gap(const struct landmarks *landmarks, struct interval gap);

/* Likewise after the last step's last launch, where later waits are no longer its own. */
int64_t edge_after_loop(const struct landmarks *landmarks, struct interval rest);

/* Where set-up ended and step 0 began, given its first launch and the second step's opening. */
int64_t edge_before_loop(const struct landmarks *landmarks, int64_t first_launch_ns,
                         struct interval usual_opening);

#endif

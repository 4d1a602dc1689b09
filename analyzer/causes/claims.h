/* Detectors claim stretches of a thread's time. Settling the claims leaves one cause for each. */
#ifndef COLDSPOT_CAUSES_CLAIMS_H
#define COLDSPOT_CAUSES_CLAIMS_H

#include "causes/analysis.h"

/* Where claims overlap, the first rank here wins, and within a rank the outermost. */
enum claim_rank {
    RANK_TRACER,   /* never the program's own cost, whatever it interrupts */
    RANK_INIT,     /* happens once, in whichever call comes first */
    RANK_RECORDED, /* a record says what happened */
    RANK_CALL,     /* a call that is usually for this, unless something else happened inside it */
    RANK_LIBRARY,  /* likewise a library's call, which holds CUDA calls */
    RANK_SAMPLED,
};

struct claim {
    int64_t start_ns, end_ns;
    const char *label;
    enum cause cause;
    enum claim_rank rank;
    bool inferred;
};

struct claims {
    struct claim *items;
    size_t count, capacity;
};

/* Empty claims are ignored. */
void claims_add(struct claims *claims, struct claim claim);

/* Adds what the set leaves of the claim. */
void claims_add_outside(struct claims *claims, struct claim claim, const struct intervals *set);

/* `when` points to anything with a start_ns and an end_ns. */
#define CLAIM(when, label, cause, rank) \
    ((struct claim){(when)->start_ns, (when)->end_ns, label, cause, rank, false})
#define INFERRED_CLAIM(when, label, cause, rank) \
    ((struct claim){(when)->start_ns, (when)->end_ns, label, cause, rank, true})

/* Appends sorted, disjoint segments. The innermost claim of another cause becomes the part. */
void claims_settle(struct claims *claims, const struct thread *thread, struct segments *segments);

/* Appends a stretch of `segment`, joining it to the last if they are alike. */
void segments_append(struct segments *segments, const struct segment *segment, int64_t start_ns,
                     int64_t end_ns);

/* Fills the gaps in `segments` from `more`, but not where `except`, which may be NULL, lies. */
void segments_fill(struct segments *segments, const struct segments *more,
                   const struct intervals *except);

/* Appends to `rest` the parts of the window that the set does not cover. */
void intervals_subtract(struct interval window, const struct intervals *set,
                        struct intervals *rest);

#endif

/* One cause's cost: in start-up, warm-up, later spikes, every step, or one kind of phase. */
#ifndef COLDSPOT_FINDINGS_FINDING_H
#define COLDSPOT_FINDINGS_FINDING_H

#include "findings/whereabouts.h"
#include "frameworks/remedy.h"
#include "ledger/ledger.h"
#include "schema/recompile.h"

#define RECURRENCES(X)                   \
    X(RECURS_UNKNOWN, "unknown")         \
    X(RECURS_PER_MACHINE, "per_machine") \
    X(RECURS_PER_PROCESS, "per_process") \
    X(RECURS_PER_THREAD, "per_thread")   \
    X(RECURS_PER_SHAPE, "per_shape")     \
    X(RECURS_EVERY_STEP, "every_step")

// clang-format off
enum recurrence { RECURRENCES(VOCABULARY_ENUMERATOR) RECURRENCE_COUNT };
// clang-format on

extern const char *const recurrence_names[RECURRENCE_COUNT];

/* The records that lie in a finding's time, and what stands out among them. */
struct evidence {
    struct segments segments;
    VEC(const struct span *) spans;
    VEC(const struct call *) calls;

    /* Each of these is 0 or NULL unless it bears on the finding. */
    int64_t waited_ns; /* for other ranks */
    int64_t searches, candidates, plans, full_collections;
    const struct search *search; /* the costliest */
    const struct span *plan;     /* likewise */
    bool plans_compiled;
    struct whereabouts whereabouts;
    const char *recompiled_because;
    enum recompile_change recompiled_for;
    bool recompiled_at_break; /* for a value that a graph break read */
    const char *driver_cache; /* its state, where a filled one would have helped */
    struct usage reading;     /* from the disk */
    const struct step *step_with_extra_kernels;
};

struct finding {
    enum cause cause;
    enum occasion occasion;
    enum recurrence recurs;
    enum reason reason;             /* the one with most of its time */
    int64_t ns;                     /* in all; time that steps share counts once */
    const struct step *worst;       /* where it cost most */
    VEC(const struct step *) steps; /* or phases */
    int64_t parts[CAUSE_COUNT];
    struct evidence evidence;
    const char *site; /* the user's own file and line, or "" */
    bool inferred;
    double hidden_share;         /* behind the GPU's work: see hiding.h */
    int64_t saving_ns;           /* of this finding, by its remedy */
    const struct remedy *remedy; /* the best one; may be NULL */
};

void finding_add_step(struct finding *finding, const struct step *step);

/* Once it has its steps: sets its time, evidence, reason, parts and site, and corrects `recurs`. */
void finding_examine(struct finding *finding, const struct ledger *ledger);

void finding_free(struct finding *finding);

#endif

/* Charges each nanosecond of a process's scopes to one cause, and says which steps were slow. */
#ifndef COLDSPOT_LEDGER_LEDGER_H
#define COLDSPOT_LEDGER_LEDGER_H

#include "ledger/step.h"
#include "reasons/repeats.h"
#include "reasons/segment.h"
#include "searches/searches.h"

/* What a process's thread pools did, if they had too few CPUs. */
struct crowded_pools {
    bool are_crowded;
    struct intervals active;
    struct intervals queued; /* one of their threads had no CPU, crowded or not */
    double needed_ns; /* for their work on all the CPUs, without spinning or waking each other */
};

/* When managed memory moved. */
struct migrations {
    struct intervals gpu_faults, host_faults, prefetches;
    struct intervals gpu_counting, host_counting; /* what CUPTI's counters added to the faults */
};

/* From when a thread handed work to another, until its wait for that one ended. */
struct head_start {
    int64_t start_ns, end_ns;
    int64_t wait_start_ns;
    int64_t slack_ns;       /* by how much the waiter's own work was the shorter */
    struct segments hidden; /* that work, as far as it has a reason */
};

NAMED_VEC(head_starts, struct head_start);

struct ledger {
    const struct timeline *timeline;
    const struct process *process;
    const struct scopes *scopes;
    /* They tile the run but its holes. Time that steps share is in them once, with a one-off cause
     * if any has. */
    struct segments segments;
    struct head_starts head_starts;
    struct searches searches;
    struct intervals driver_cache_misses; /* compiling that the driver's cache could skip */
    struct intervals unused_imports;
    struct crowded_pools pools;
    struct migrations migrations;
    struct repeats repeats;
    struct step startup;
    VEC(struct step) steps, phases;
    VEC(struct step *) parts; /* start-up, steps and phases, in order of start */
    /* Each kernel's first launch, and the uploads that are not part of every step. */
    VEC(struct launch) first_launches, rare_uploads;
    VEC(struct step_loop) loops;
    struct steady steady;     /* of the loop with most steps */
    const struct step *focus; /* the slowest slow step; NULL if none is slow */
};

/* The ledger, the scopes and their timeline must stay in place for as long as it is used. */
void ledger_build(struct ledger *ledger, const struct scopes *scopes);
void ledger_free(struct ledger *ledger);

/* Frees all but the sums of start-up and the steps, which need no records. */
void ledger_keep_sums(struct ledger *ledger);

/* Lays other segments over the ledger's, and judges the steps anew. */
void ledger_revise(struct ledger *ledger, const struct segments *over);

/* Start-up or a step that holds this time; NULL in a phase. */
const struct step *ledger_step_at(const struct ledger *ledger, int64_t time_ns);

/* NULL if it is not loaded. */
const struct step *ledger_step_numbered(const struct ledger *ledger, int64_t number);

/* What ends with the first result: step 0, or start-up in a run without one. */
static inline const struct step *ledger_first_result(const struct ledger *ledger)
{
    return ledger_step_numbered(ledger, 0) ?: &ledger->startup;
}

#endif

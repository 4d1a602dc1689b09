/* What a stretch of one process's life amounted to. Summaries of neighbouring stretches merge. */
#ifndef COLDSPOT_RECORDER_SUMMARY_H
#define COLDSPOT_RECORDER_SUMMARY_H

#include "findings/latency.h"
#include "ledger/cold_counts.h"
#include "recorder/incident.h"

/* Steps overlap, so their sum can pass any timeline's length. */
#define LARGEST_SUM (INT64_C(1) << 61)

/* Some scopes, added up. */
struct scope_sum {
    int64_t count, wall_ns;
    int64_t lost_ns; /* as in findings/losses.h */
    int64_t causes[CAUSE_COUNT];
};

/* Only int64_t, and each adds up. A new member needs a row in summary_store.c. */
struct sums {
    struct scope_sum all[SCOPE_KIND_COUNT];
    struct scope_sum lossy[SCOPE_KIND_COUNT]; /* slow steps after step 0, and phases in a loss */
    struct scope_sum every_step;              /* the steps that pay a recurring cost */
    int64_t excess_ns[CAUSE_COUNT];           /* of slow steps after step 0, over a steady one */
    int64_t doing_ns[CAUSE_COUNT];            /* also as a part of another cause; not while idle */
    int64_t incidents[CAUSE_COUNT], incident_ns[CAUSE_COUNT]; /* even those whose rows are gone */
    int64_t kernels, calls;
    int64_t full_steps, gpu_busy_ns; /* the steps traced in full, and their GPU time */
    int64_t cold_scopes;             /* steps and phases with cold events; not the shutdown */
    int64_t unseen_plans;            /* built at `watch`, which cannot show a search among them */
    int64_t
        hidden_ns; /* unexplained in steps that outlasted their records: it may have any cause */
    int64_t unrecorded_ns; /* at detail `off` */
};

/* Only int64_t. */
struct cold_scope {
    int64_t step; /* for a phase, the step that follows it */
    int64_t kind; /* enum scope_kind */
    int64_t wall_ns, events[COLD_KIND_COUNT];
};

/* What a remedy would have saved in a stretch if the GPU's work hid none of it. Only steps at
 * `full` show how much it hides, so the report takes that off. */
struct saving {
    char *remedy;
    int64_t ns;
};

struct summary {
    int64_t start_ns, end_ns;
    int64_t id, process_id;
    int64_t first_step; /* or the next one's number, if it has none */
    int64_t thinned_ns; /* how much of its time has lost its records */
    struct sums sums;
    struct cold_scope last_cold; /* if sums.cold_scopes */
    struct latency latency;      /* of every step but step 0 */
    VEC(struct saving) savings;
};

NAMED_VEC(summaries, struct summary);

static inline int64_t summary_steps(const struct summary *summary)
{
    return summary->sums.all[SCOPE_STEP].count;
}

/* Sums a chapter, and appends its incidents. */
struct summary summary_of(const struct chapter *chapter, struct incidents *incidents);

/* `into` may be zeroed. */
void summary_merge(struct summary *into, const struct summary *later);

/* Counts all its time but the launch's as start-up. */
void summary_make_startup(struct summary *summary);
void summary_add_saving(struct summary *summary, const char *remedy, int64_t ns);
void summary_free(struct summary *summary);
void summaries_free(struct summaries *summaries);

#endif

/* The explanation of a trace: its steps, each one's ledger of causes, and what to change. */
#ifndef COLDSPOT_CAUSES_ANALYSIS_H
#define COLDSPOT_CAUSES_ANALYSIS_H

#include "causes/cause.h"
#include "timeline/timeline.h"

#define STEP_STARTUP (-1)

/* A stretch of the critical path with one cause. */
struct segment {
    int64_t start_ns, end_ns;
    const char *label;           /* the evidence: a call, a span or a library; may be "" */
    const char *part_label;      /* the same for the part */
    const struct thread *thread; /* where it happened; may be another process's, or NULL */
    enum cause cause;
    enum cause part; /* what it was doing inside that cause; the cause itself if nothing else */
    bool inferred;   /* from its surroundings, not from a record */
};

struct segments {
    struct segment *items;
    size_t count, capacity;
};

/* A step, or start-up. */
struct step {
    int64_t start_ns, end_ns;
    int64_t index;
    const char *name;            /* its NVTX range, or "" */
    int64_t causes[CAUSE_COUNT]; /* they sum to its duration */
    enum detail_level detail;    /* the GPU figures below hold only at DETAIL_FULL */
    int64_t gpu_busy_ns, kernels, syncs;
    int64_t gpu_withheld_ns; /* its work was launched, but the GPU ran nothing of this process */
    int64_t gpu_wait_ns;     /* in syncs and copy calls, while the GPU was busy */
    int64_t unrecorded_ns;   /* how far its range reaches beyond the recording */
    int64_t queued_ns;       /* how long its GPU work went on after it ended */
    int64_t peak_device_bytes;
    int64_t usual_ns;            /* the wall time of a steady step traced at the same detail */
    int64_t usual_active_ns;     /* the same, less its stalls */
    const struct steady *steady; /* its loop's */
    bool opens_loop; /* it is step 0, or the first of a later loop that does other work */
    bool cold;       /* one-off causes made it slower */
    bool slow;       /* clearly slower than a steady step */
};

static inline int64_t step_active_ns(const struct step *step)
{
    return DURATION(step) - step->causes[CAUSE_HOST_STALL];
}

/* Whether it is compared with steady steps apart from stalls, which are most of those and vary. */
static inline bool step_is_judged_active(const struct step *step)
{
    return step->cold &&
           (step->usual_active_ns * 2 < step->usual_ns || DURATION(step) <= step->usual_ns);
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
    return steady->gpu_withheld_ns > steady->wall_ns / 10;
}

/* Consecutive steps that do the same work. Most programs have one such loop. */
struct step_loop {
    struct step *items;
    size_t count;
    struct steady steady;
};

struct candidate {
    const char *name; /* its configuration, or its longest kernel */
    int64_t run_ns;   /* one run, as measured */
    int64_t spent_ns; /* all that trying it cost */
};

struct search {
    int64_t start_ns, end_ns;
    const struct thread *thread;
    int64_t timing_from_ns; /* before this it only built its candidates */
    const char *tuner;      /* cudnn, triton, inductor or xla */
    const char *shape, *site;
    VEC(struct candidate) candidates;
    size_t winner, slowest;                           /* indices; unset without candidates */
    int64_t build_ns, compile_ns, load_ns, timing_ns; /* parts of its duration */
    int64_t peak_device_bytes;
    bool inferred;
};

struct findings {
    struct finding *items;
    size_t count, capacity;
};

enum remedy_effect {
    REMEDY_REMOVES,
    REMEDY_MOVES
};

struct remedy {
    const char *id; /* stable, such as "keep_cuda_cache" */
    char *action;   /* what to change, spelled as the framework does */
    char *caveat;   /* may be NULL */
    enum cause cause;
    enum remedy_effect effect;
    int64_t saving_ns; /* over the whole run, net of cost that only moves */
    int64_t moved_ns;  /* what leaves the slow step but is paid elsewhere */
    bool overlaps;     /* an earlier remedy saves some of the same time */
};

/* One cause's cost: in start-up, in the slow steps, or in every step. */
struct finding {
    enum cause cause;
    enum recurrence recurs;
    int64_t ns;   /* the sum over its steps */
    int64_t step; /* where it cost most */
    VEC(int64_t) steps;
    int64_t parts[CAUSE_COUNT];
    char *evidence;
    const char *site; /* the user's own file and line, or "" */
    bool inferred;
    bool every_step;             /* steady steps pay it too, even if `recurs` knows why */
    bool late;                   /* it struck after the run had been steady */
    int64_t saving_ns;           /* of this finding, by its remedy */
    const struct remedy *remedy; /* the best one; may be NULL */
};

/* Something worth knowing that is not a cause, such as pageable copies or unsynchronised timing. */
struct advice {
    const char *id;
    char *text;
};

struct explanation {
    const struct timeline *timeline;
    const struct process *process;
    const struct thread *driver; /* the thread whose time is followed; NULL if it has none */
    struct step startup;
    VEC(struct step) steps;
    const char *steps_from;   /* nvtx, repetition, or "" without steps */
    const struct step *focus; /* the slowest slow step; NULL if none is slow */
    VEC(struct step_loop) loops;
    struct steady steady;     /* of the loop with most steps */
    struct segments segments; /* sorted and disjoint; they tile start-up and every step */
    struct segments strays;   /* one-off causes between steps, and after the last */
    VEC(struct search) searches;
    struct intervals driver_cache_misses; /* compiling that the driver's cache could skip */
    struct findings findings;             /* in steps, largest first; start-up's if no steps */
    struct findings startup_findings;     /* largest first */
    VEC(struct remedy) remedies;          /* best first */
    VEC(struct advice) advice;
};

/* `index` may be STEP_STARTUP. */
static inline const struct step *explanation_step(const struct explanation *explanation,
                                                  int64_t index)
{
    return index == STEP_STARTUP ? &explanation->startup : &explanation->steps.items[index];
}

bool explanation_loads_eagerly(const struct explanation *explanation);

struct analysis {
    const struct timeline *timeline;
    /* One for each process that used a GPU, or else for each rank, or for the main process. */
    VEC(struct explanation) processes;
    const struct explanation *slowest; /* NULL only if the trace has no process */
    struct job *job;                   /* the processes side by side: see ranks.h */
};

struct analysis_options {
    const char *step_prefix; /* NVTX ranges that begin so are the steps; NULL to find them */
    bool one_of_many; /* the caller will make a job of several traces, so `job` is left empty */
};

/* The timeline must outlive the analysis. Fails only if step_prefix matches no range. */
int analysis_run(const struct timeline *timeline, const struct analysis_options *options,
                 struct analysis **analysis);
void analysis_free(struct analysis *analysis);

/* The finding as that step alone shows it, or the step's unexplained time if `whole` is NULL.
 * The caller frees its evidence. */
struct finding finding_in_step(const struct explanation *explanation, const struct finding *whole,
                               const struct step *step);

#endif

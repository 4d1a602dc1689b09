/* The rule for one remedy. findings/ works out what it would save in a run. */
#ifndef COLDSPOT_FRAMEWORKS_REMEDY_H
#define COLDSPOT_FRAMEWORKS_REMEDY_H

#include "base/text.h"
#include "reasons/repeats.h"
#include "reasons/search.h"
#include "reasons/segment.h"
#include "timeline/lookup.h"

#define FROM_THE_SECOND_RUN "from the second run on"

#define OLDEST_GENERATION 2 /* of Python's collector */

#define CAUSE_BIT(cause) (1U << (cause))
#define COMPILING \
    (CAUSE_BIT(CAUSE_JIT) | CAUSE_BIT(CAUSE_AUTOTUNING) | CAUSE_BIT(CAUSE_LIBRARY_SETUP))

/* Where in the run a cost is paid. */
enum occasion {
    IN_STARTUP = 1,
    IN_WARM_UP = 2,
    IN_LATE_SPIKE = 4,
    IN_EVERY_STEP = 8,
    IN_PHASES = 16,
    AFTER_WARM_UP = IN_LATE_SPIKE | IN_EVERY_STEP,
    IN_STEPS = IN_WARM_UP | AFTER_WARM_UP,
    ANYWHERE = IN_STARTUP | IN_STEPS | IN_PHASES,
};

/* What a rule may know of a run. */
struct symptom {
    const struct timeline *timeline;
    const struct process *process;
    const struct searches *searches;
    const struct intervals *driver_cache_misses, *unused_imports;
    const struct repeats *repeats;
    unsigned per_shape, per_thread; /* the causes that come back for each, after warm-up */
    bool step_opens_library;
    int64_t first_step_ns, last_step_ns; /* when they start */
    bool memory_grows;                   /* by what the program itself keeps */
    bool outgrows_blocks;                /* it grows in an allocator's cache instead */
    bool captures_each_step, captures_often;
    bool first_use_beside_kernels; /* a lazy load would have waited for them */
    int64_t first_result_ns;       /* when it came */
    int64_t lasting_heap_ns; /* what a full collection takes for the objects that set-up made */
    double hidden_reading;   /* the share of the disk waits until then that could overlap work */
    const struct segment *segment; /* only for reach() */
    struct interval earlier_steps; /* likewise: those before the finding's first */
};

/* From the first result until the last step begins. It is never empty. */
static inline struct interval later_steps(const struct symptom *symptom)
{
    return (struct interval){symptom->first_result_ns,
                             max64(symptom->first_result_ns + 1, symptom->last_step_ns)};
}

/* torch.cuda.graph empties the allocators before each capture, so every step allocates anew. */
static inline bool empties_allocators(const struct symptom *symptom)
{
    return symptom->captures_each_step && symptom->process->has_span[SPAN_GRAPH_RECORDING];
}

struct release {
    const char *library; /* as in a trace's `version` properties; NULL for any */
    int major, minor;
};

/* How `coldspot try` carries a remedy out through the environment. Its lists end with NULL. */
struct experiment {
    unsigned causes;              /* those that it can reduce; 0 if there is no experiment */
    const char *caches[3];        /* the caches that it keeps, by name */
    const char *variable, *value; /* what it sets; may be NULL */
    const char *unless[3];        /* the user's settings that it would override */
    struct release since;         /* the first that reads the variable */
    bool uses_bundle;             /* it starts the program from one */
};

struct remedy_rule {
    const char *id; /* public */
    unsigned occasions;
    const char *action, *caveat;
    /* The share of the segment that it removes, from 0 to 1. NULL: all that has `reason`. */
    double (*reach)(const struct symptom *symptom);
    bool (*fits)(const struct symptom *symptom);        /* NULL: any program and settings */
    int64_t (*limit_ns)(const struct symptom *symptom); /* the most it can save; may be NULL */
    enum reason reason; /* beside `reach` and `moves`: what it saves outright all the same */
    bool moves;         /* start-up pays what the steps no longer do */
    bool stops_growth;  /* of device memory, whatever time it saves */
    bool counts_steps;  /* the action follows "Run 2 steps", or however many it takes */
    bool is_fallback;   /* it comes after others that save as much */
    /* Whether it does all that another remedy does. `reach` is then what it adds. May be NULL. */
    bool (*includes)(const struct symptom *symptom, const struct remedy_rule *other);
    const char *bundle_part; /* what does the same in a bundle, if not its experiment's cache */
    /* Words the action for this run and the costliest segment, or gives NULL. The caller frees. */
    char *(*word)(const struct symptom *symptom);
    struct experiment experiment;
};

/* False if the library's version is not on record. */
bool process_predates(const struct process *process, struct release release);
bool nvrtc_lacks_cache(const struct process *process);
bool variable_is_on(const struct process *process, const char *name);

/* Whether the run already kept the cache that the remedy would have it keep. */
bool remedy_is_in_force(const struct remedy_rule *rule, const struct symptom *symptom);

/* The variable with which the run switched off the remedy's cache, or NULL. */
const char *remedy_obstacle(const struct remedy_rule *rule, const struct process *process);

static inline double segment_share(const struct segment *segment, const struct intervals *set)
{
    return (double)COVERED(set, segment) / (double)DURATION(segment);
}

/* The innermost span of that kind and name in which the segment begins, or NULL. */
const struct span *span_around(const struct segment *segment, enum span_kind kind,
                               const char *name);

/* The innermost Python frame of its thread in the middle of the segment, or NULL. */
const struct python_frame *python_amid(const struct segment *segment);

/* The compile that the segment is part of, unless that hit its cache; or NULL. */
const struct span *missed_compile(const struct segment *segment, const char *compiler);

/* What a compile loads, allocates and sets up is paid after a hit too, by the first run. */
bool only_compiles(const struct segment *segment);

/* The share of the segment that a run without that framework's search would skip. */
double search_beyond_winner(const struct symptom *symptom, const struct framework *owner);

/* The stretches of compiling that the driver's cache could skip. The caller frees them. */
struct intervals driver_cache_misses(const struct process *process);

/* When its main thread imported what nothing needed by until_ns. The caller frees them. */
struct intervals unused_imports(const struct timeline *timeline, const struct process *process,
                                int64_t until_ns);

/* How much of the segment a second run with the same cache would skip. */
int64_t driver_cache_would_save(const struct intervals *misses, const struct segment *segment);

#endif

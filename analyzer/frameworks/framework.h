/* What coldspot knows of each framework and library. docs/architecture.md says how to add one. */
#ifndef COLDSPOT_FRAMEWORKS_FRAMEWORK_H
#define COLDSPOT_FRAMEWORKS_FRAMEWORK_H

#include "frameworks/remedy.h"

/* Where rules compete, the earlier framework's wins. Each is defined in the file of its name. */
// clang-format off
#define FRAMEWORKS(X) \
    X(platform) \
    X(python) \
    X(imports) \
    X(cuda) \
    X(cudnn) \
    X(cufft) \
    X(math_libraries) \
    X(inductor) \
    X(graph_breaks) \
    X(triton) \
    X(jax) \
    X(cupy) \
    X(numba) \
    X(torch) \
    X(data_loader) \
    X(recompiles) \
    X(weights) \
    X(saves) \
    X(extensions) \
    X(engines) \
    X(kernel_libraries) \
    X(bundle) \
    X(host_memory) \
    X(network) \
    X(threads) \
    X(general)
// clang-format on

/* "If set": without its variable the cache is off, or lies inside another one. */
enum cache_kind {
    CACHE_FOLDER,
    CACHE_FOLDER_IF_SET,
    CACHE_FILE_IF_SET,
    CACHE_FOLDER_IF_TRIED, /* only a remedy's experiment sets it */
};

/* A cache on disk that makes a second run faster than a first. */
struct cache {
    const char *name;     /* as in a trace's `cache` properties, where it has one */
    const char *variable; /* names its place */
    enum cache_kind kind;
    const char *inside[2]; /* other variables that place it, if its own is unset */
    const char *keep_all;  /* NAME=VALUE without which it leaves things out */
};

/* Gives a reason to CPU samples that have a frame like this one. */
struct stack_rule {
    const char *library, *symbol; /* patterns for fnmatch() */
    const char *name;             /* for the segments; may be NULL */
    enum reason reason;           /* REASON_NONE keeps later rules from the sample */
    bool also_steady;             /* it also runs briefly around every launch */
    bool innermost;               /* what it calls is not on its behalf */
};

/* Gives a reason to the time that a Python thread spends in a function. Only a host_stall
 * and an extension's build include its waits. The innermost frame with a rule decides. */
struct python_rule {
    const char *file, *function; /* patterns for fnmatch() */
    enum reason reason;          /* REASON_NONE keeps its callers' rules from it */
    bool innermost;              /* the Python functions that it calls are not on its behalf */
    const char *name;
};

/* What a series of timed runs on one thread shows. */
struct series_signs {
    size_t timings;
    size_t rehearsed_once, changes; /* timings after one untimed run; with other kernels */
    size_t plans, reloads; /* those of a new plan for one problem; of a kernel loaded anew */
    bool after_memory_query;
};

/* How to find its searches where no hook declared them. Any member may be unset. */
struct tuner {
    bool (*made)(const struct series_signs *signs);
    bool (*helps)(const char *kernel); /* whether the kernel only ever runs in its searches */
    const char *builder; /* in the names of the calls that build all candidates beforehand */
    bool repeats_runs;   /* one timing holds many runs of a candidate */
};

/* Its way to say the code in a general remedy or piece of advice, by that one's id. */
struct spelling {
    const char *id, *text;
};

#define LIST_OF(type)      \
    struct {               \
        const type *items; \
        size_t count;      \
    }
#define LIST(array)                \
    {                              \
        array, ARRAY_LENGTH(array) \
    }

struct framework {
    const char *name;  /* begins the names of its compiles, searches and calls in a trace */
    const char *title; /* for people */
    bool (*is_used)(const struct timeline *timeline, const struct process *process);
    bool makes_ptx;     /* so its user has no kernels to build */
    bool caches_cubins; /* so the driver's cache saves its compiles nothing */
    struct tuner tuner;
    LIST_OF(struct cache) caches;
    LIST_OF(struct stack_rule) stack_rules;
    LIST_OF(struct python_rule) python_rules;
    LIST_OF(struct remedy_rule) remedies;
    LIST_OF(struct spelling) spellings; /* they need is_used */
};

#define FRAMEWORK_DECLARATION(file) extern const struct framework file##_framework;
FRAMEWORKS(FRAMEWORK_DECLARATION)

/* Ends with NULL. */
extern const struct framework *const frameworks[];

/* Visits one list, such as `caches`, of every framework. `break` leaves only one framework's. */
#define frameworks_for_each(item, list)                                                           \
    for (const struct framework *const *item##_owner = frameworks; *item##_owner; item##_owner++) \
        vec_for_each (item, &(*item##_owner)->list)

/* The owner of a compile, a search or a library's call with that name, or NULL. */
const struct framework *framework_of(const char *name);

/* The first rule that matches this frame itself, or NULL. */
const struct python_rule *python_rule_of(const struct python_frame *frame);

/* How a framework that the process uses spells `id`, or NULL. */
const char *frameworks_spell(const struct timeline *timeline, const struct process *process,
                             const char *id);

/* From bundle.c: what a part of the bundle gave the process; NULL without `run --warm`. */
const char *bundle_state(const struct process *process, const char *part);

/* From recompiles.c: why the segment's compile was made again, or NULL. */
const struct span *recompile_note(const struct process *process, const struct segment *segment);
bool recompile_can_be_marked(const struct symptom *symptom); /* so mark_dynamic avoids it */
bool recompile_is_for_value(const struct symptom *symptom);  /* that changed */

#define EVAL_FRAME "_dynamo/eval_frame.py" /* in PyTorch's folder */
#define DYNAMO_WRAPPERS "*/torch/" EVAL_FRAME

/* From graph_breaks.c: of the process's breaks, the one that the steps' stacks are most often near.
 */
const char *busiest_break_site(const struct process *process, struct interval steps);
/* Whether a recompile, which may be NULL, was for the value that a break such as .item() read. */
bool recompile_is_for_value_read(const struct process *process, const struct span *note);

/* From python.c: whether a thread with this innermost frame waits in asyncio's event loop. */
bool python_awaits_events(const struct python_frame *frame);

/* From torch.c: whether a thread with this innermost frame waits for a backward pass. */
bool python_awaits_autograd(const struct python_frame *frame);

/* From data_loader.c: whether `child` was seen to load batches for the process. */
bool process_is_loader_worker(const struct process *child, const struct process *process);
/* The loader's start, if the segment is in it or waits for its workers' first batch; or NULL. */
const struct span *epoch_opened_by(const struct segment *segment);
/* Whether the segment is what a loader's worker did while the process waited for it. */
bool is_done_for_loader(const struct symptom *symptom);

/* From network.c: what a wait with this Python stack is for, or REASON_NONE. It may be NULL. */
enum reason network_reason(const struct python_frame *frame, enum thread_state state);
bool is_in_web_client(const struct python_frame *frame);

/* From collectives.c: whether a library's, a function's or a kernel's name is of a collective. */
bool names_communication(const char *text);
bool span_communicates(const struct span *library_call);
bool python_communicates(const struct python_frame *frame);
bool kernel_is_collective(const char *name);

#endif

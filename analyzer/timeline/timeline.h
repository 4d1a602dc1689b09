/*
 * A trace in memory, sorted by time. Text is never NULL: "" means none. Equal text has the same
 * address. Everything that has a start_ns or time_ns has it as its first member.
 */
#ifndef COLDSPOT_TIMELINE_TIMELINE_H
#define COLDSPOT_TIMELINE_TIMELINE_H

#include "base/intern.h"
#include "base/names.h"
#include "base/text.h"
#include "base/vec.h"
#include "store/memory_levels.h"
#include "store/scan.h"
#include "timeline/call_kind.h"
#include "timeline/interval.h"

#include <sqlite3.h>

#define ALL_TIME ((struct interval){-TIMELINE_LIMIT, TIMELINE_LIMIT})

static inline void add_capped(int64_t *sum, int64_t value)
{
    *sum = min64(*sum + value, TIMELINE_LIMIT);
}

struct call {
    int64_t start_ns, end_ns;
    const char *name;
    uint32_t correlation;
    uint8_t kind; /* enum call_kind */
    bool failed;
    uint16_t result; /* CUDA's error code */
};

struct span {
    int64_t start_ns, end_ns, value;
    const char *name, *detail, *site, *outcome;
    enum span_kind kind;
    const struct span *outer; /* the last one before it on the thread that outlasts its start */
};

struct frame {
    const struct frame *caller;
    const char *library; /* the file's name, without its folder */
    const char *symbol;
    const char *name;     /* the symbol without types and arguments; "" if it is not readable */
    bool is_users;        /* a compiled program's own function */
    bool in_cuda;         /* it or a caller is CUDA's, or a CUDA library's */
    bool in_pool;         /* it or a caller runs an OpenMP or BLAS pool */
    bool in_pythons_exit; /* it or a caller shuts the interpreter down */
};

struct sample {
    int64_t start_ns, end_ns;
    const struct frame *frame; /* innermost; may be NULL */
    enum thread_state state;
    bool lacks_cpu;          /* it spins, and waits for a CPU to do so */
    bool in_flurry;          /* one of many waits in quick succession */
    const struct frame *own; /* the innermost of a compiled program's functions; may be NULL */
};

/* A line of a Python function, as reached from its caller. Equal stacks have the same address. */
struct python_frame {
    const struct python_frame *caller;
    const char *function, *file;
    const char *site; /* "file:line" if it is the user's, else "" */
    int line;
    bool is_users;
    bool is_plumbing; /* a library's function that only passes a call on */
    int depth;        /* how many callers it has */
    const char *name; /* "Trainer.train", "torch.load" */
};

struct python_sample {
    int64_t start_ns, end_ns;
    const struct python_frame *frame; /* innermost */
};

/* A function, loop or mark, as reached from its parent. A round's parent is always its loop. */
struct place {
    const struct place *parent;
    enum place_kind kind;
    unsigned flags; /* of enum place_flag */
    const char *name, *detail, *site;
    size_t index; /* in the process's places */
    int64_t id;
};

/* One closed stay in a place. */
struct visit {
    int64_t start_ns, end_ns;
    int64_t number; /* a round's number, or a loop's count of rounds */
    const struct place *place;
};

struct usage {
    int64_t time_ns, run_ns, queued_ns, major_faults, read_bytes;
};

/* A wait on a channel, or a wake through one, which has no duration. */
struct channel_use {
    int64_t start_ns, end_ns, id;
    enum channel_kind kind;
    uint16_t port, peer_port; /* of a socket; 0 where it has none, or it is unknown */
};

struct thread {
    int64_t id, tid;
    const char *name;
    VEC(struct call) calls; /* an outer call, span or visit precedes those inside it */
    VEC(struct span) spans;
    VEC(struct visit) visits;
    VEC(struct sample) samples;
    VEC(struct python_sample) python;
    VEC(struct usage) usage;
    VEC(struct channel_use) waits, wakes; /* a wait on several channels has one for each */
    const struct process *process;
    bool runs_model;           /* or is seen in CUDA; at `watch` it may still have no calls */
    struct intervals in_calls; /* the union of calls */
};

/* What a GPU operation is, apart from when and where it ran. Operations share these. */
struct gpu_shape {
    const char *name; /* a kernel's, or the transfer kind's */
    bool is_kernel;
    int64_t grid[3], block[3], static_shared_bytes, dynamic_shared_bytes, registers;
    enum transfer_kind transfer;
    enum memory_kind source, destination;
    int64_t bytes;
};

struct stream {
    int64_t id, device, context, stream;
};

/* A kernel, copy or memset. */
struct gpu_op {
    int64_t start_ns, end_ns;
    const struct gpu_shape *shape;
    const struct call *launch; /* NULL if it has no record */
    uint32_t correlation;
    uint32_t thread; /* the launch's, as an index into the process's threads */
    uint32_t stream; /* an index into the process's streams */
    uint32_t graph;  /* 0 outside a CUDA graph */
};

static inline bool gpu_op_is_upload(const struct gpu_op *op)
{
    return !op->shape->is_kernel && op->shape->transfer == TRANSFER_HOST_TO_DEVICE;
}

/* A GPU operation, at the time the host asked for it. */
struct launch {
    int64_t time_ns;
    const struct gpu_op *op;
};

struct memory_event {
    int64_t time_ns, bytes, address, pool_bytes, device; /* as in memory_records; no pool: -1 */
    int64_t device_total; /* device memory that the process holds after this event */
    uint32_t correlation;
    enum memory_kind memory;
};

struct property {
    enum property_kind kind;
    const char *name, *value;
};

struct device {
    int64_t device, memory_bytes, compute_capability;
    const char *name;
};

struct stretch {
    int64_t start_ns, end_ns;
    enum detail_level level;
};

struct launch_count {
    int64_t time_ns, launches;
};

struct notice {
    int64_t time_ns, lost_records;
    int64_t process_id; /* 0: the whole trace */
    enum notice_code code;
    const char *message;
};

/* When a thread was seen. */
struct life {
    int64_t start_ns, end_ns;
    const struct thread *thread;
    const struct life *outliver; /* the last one before it that ends later; may be NULL */
};

struct process {
    int64_t start_ns, end_ns;
    int64_t id, pid;
    const struct process *parent; /* that forked it, or the image that it replaced; may be NULL */
    int64_t rank, exit_status;    /* -1: none */
    const char *name, *host;
    bool complete;
    bool is_root; /* the traced command itself, perhaps after an exec */
    VEC(struct thread) threads;
    VEC(struct life) lives; /* this and `tids` are the indexes of threads.h */
    struct intern tids;
    VEC(struct place) places;         /* parents first; some were never closed, and have no visit */
    const struct thread *main_thread; /* or the one that it leaves CUDA to; NULL without threads */
    bool has_span[SPAN_KIND_COUNT];
    VEC(struct span) graph_breaks; /* those that the user could remove, also from before a window */
    struct intervals collections, compiles; /* the unions of those spans, over all threads */
    VEC(struct stream) streams;
    VEC(struct gpu_op) gpu_ops;
    VEC(struct launch) launches;   /* one for each of gpu_ops */
    struct intervals kernels_busy; /* the union of the kernels */
    struct intervals gpu_busy;     /* the union of gpu_ops */
    struct intervals gpu_awaited;  /* where those are not recorded, when a thread waited for them */
    VEC(struct interval) launches_without_kernels; /* successful ones, in no order */
    VEC(struct memory_event) memory;
    VEC(struct property) properties;
    VEC(struct device) devices;
    VEC(struct stretch) stretches; /* they cover the process's life */
    VEC(struct launch_count) launch_counts;
    /* Where its records were not asked for, or are thinned. One that reaches out is kept whole. */
    struct intervals holes;
    struct memory_levels memory_levels; /* at the end of each hole */
    bool has_calls, has_gpu_ops;        /* in its holes too */
};

struct timeline {
    const char *source; /* coldspot, nsys or kineto */
    int64_t epoch_ns;   /* Unix time of the origin; 0 if unknown */
    int64_t kernel_count, call_count;
    int64_t command_start_ns, command_end_ns; /* under `run`; the end is 0 if unknown */
    bool has_command;
    struct intervals holes; /* the time that was not asked for */
    struct interval window; /* what the user chose to see, within the run; empty if all of it */
    VEC(struct process) processes;
    VEC(struct notice) notices;
    struct intern strings, shapes;
    VEC(void *) frames; /* native and Python */
};

int timeline_load(sqlite3 *db, struct timeline **timeline);

/*
 * Loads what happened in the windows, which are sorted and disjoint, and the GPU work launched in
 * them. With a process_id other than 0 the other processes are listed, but have no records.
 * One who goes through a trace in order keeps `ahead` between loads. Others give NULL.
 */
int timeline_load_windows(sqlite3 *db, const struct intervals *windows, int64_t process_id,
                          struct rows_ahead *ahead, struct timeline **timeline);
void timeline_free(struct timeline *timeline);

/* Frees all but the notices, the totals, and who its processes are. */
void timeline_drop_records(struct timeline *timeline);

/* Returns the timeline's own copy. */
const char *timeline_keep_text(struct timeline *timeline, const char *text);

/* Whether such a notice means that a part of the run was never recorded. */
bool notice_hides_the_rest(enum notice_code code);

/* Whether no process was cut short and no record was lost. */
bool timeline_is_complete(const struct timeline *timeline);
int64_t timeline_lost_records(const struct timeline *timeline);

/* When the first hole begins, or INT64_MAX. What is first seen later may have happened before. */
int64_t process_first_hole_ns(const struct process *process);

bool process_uses_gpu(const struct process *process);

/* Whether it matters that the process has no clean end: it is the first one, or it used a GPU. */
bool process_is_cut_short(const struct process *process);

/* The most device memory that it held in [start_ns, end_ns). */
int64_t process_peak_memory(const struct process *process, int64_t start_ns, int64_t end_ns);

/* Returns NULL if the process has no such property. */
const char *process_property(const struct process *process, enum property_kind kind,
                             const char *name);

/* The poorest detail level anywhere in [start_ns, end_ns). */
enum detail_level process_detail(const struct process *process, int64_t start_ns, int64_t end_ns);
#define DETAIL_IN(process, a) process_detail(process, (a)->start_ns, (a)->end_ns)

#endif

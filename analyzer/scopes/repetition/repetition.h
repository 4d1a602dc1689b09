/* What the files that infer steps from launches share. loop.c has the rule. */
#ifndef COLDSPOT_SCOPES_REPETITION_REPETITION_H
#define COLDSPOT_SCOPES_REPETITION_REPETITION_H

#include "timeline/timeline.h"

#define NONE SIZE_MAX

/* What the host did between two launches. */
enum cue {
    CUE_SYNC = 1,     /* waited only so that the GPU be done, as before reading a clock */
    CUE_READBACK = 2, /* waited for a value, as layers also may */
    CUE_INPUT = 4,    /* waited for an upload or a data loader */
    CUE_UPLOAD = 8,   /* began a large upload, without waiting */
    CUE_SILENCE = 16, /* launches went unrecorded */
    CUE_CALLS = ~31,  /* the other bits say which kinds of call waited for results */
    CUE_RESULTS = CUE_SYNC | CUE_READBACK,
};
#define CUE_OF_CALL(kind) (32U << (kind))
#define CUE_BITS (6 + CALL_EVENT_SYNC)

struct wait {
    int64_t end_ns;
    enum cue cue;
    enum call_kind call; /* CALL_OTHER if no CUDA call waited */
};

struct kernel {
    int64_t start_ns, end_ns; /* of the call that launched it */
    uint32_t thread, name;    /* indices */
};

struct burst {
    size_t from, to;     /* the kernels from one cue to the next */
    struct interval gap; /* from its last launch to the next, or to the end of what is loaded */
    unsigned after;      /* the cues in that gap */
};

struct bursts {
    struct burst *items;
    size_t count, capacity;
    const struct process *process;
    const struct intervals *one_offs; /* searches and compiles: what they launch is left out */
    struct interval loaded;           /* a stretch between holes */
    VEC(const char *) names;
    VEC(struct kernel) kernels;
    VEC(size_t) last_launches; /* by name, as indices of kernels */
    VEC(struct wait) waits;
};

struct round {
    size_t from, to; /* bursts */
};
#define BURST(index) ((struct round){index, (index) + 1})

/* The kernels of some bursts, in no order. */
struct mix {
    size_t launches, different, divisor; /* the greatest of every name's launches */
    size_t reach;                        /* no round that begins after this kernel runs the mix */
    size_t mask;
    struct share {
        uint32_t name, launches, unmet; /* the last is scratch for comparisons */
    } * shares;                         /* open-addressed by name; a free one has no launches */
};

struct loop {
    size_t rounds; /* how many it was learned from; 0 if there is no loop */
    size_t first;  /* the burst that it begins with */
    size_t head;   /* the kernel that each round must begin with, or NONE */
    struct round usual;
    struct mix opening, closing;        /* a usual round's first burst and its last */
    unsigned cues;                      /* those that follow most rounds */
    bool is_even;                       /* most rounds have as many bursts */
    size_t length, waits, launch_calls; /* a usual round's bursts, and what shows it at `watch` */
};

/* Visits the waits that end after the window's start, up to and including its end. */
#define for_waits_within(wait, bursts, window) \
    vec_for_starting (wait, &(bursts)->waits,  \
                      &((struct interval){(window).start_ns + 1, (window).end_ns + 1}))
#define first_kernel(bursts, burst) (&(bursts)->kernels.items[(bursts)->items[burst].from])

/* Whether the same call launched the kernel before it, as in a graph. No step ends between them. */
static inline bool shares_its_launch(const struct bursts *bursts, size_t kernel)
{
    const struct kernel *own = &bursts->kernels.items[kernel];

    return kernel && own[-1].start_ns == own->start_ns && own[-1].thread == own->thread;
}

/* A burst also begins at each launch of the kernel named `beat`, which may be NONE. */
struct bursts bursts_read(const struct process *process, const struct intervals *one_offs,
                          struct interval loaded, size_t beat);
void bursts_free(struct bursts *bursts);

struct share *mix_share(const struct mix *mix, uint32_t name);
/* Whether the round runs the kernels that make up half of the mix: a new shape may change the rest.
 * A far shorter round, such as a forward pass alone, must run all of them. */
bool mix_is_run_by(const struct mix *mix, const struct bursts *bursts, struct round round);
/* Unless this is the `last_chance`, it finds none where later bursts may show a better one. */
struct loop loop_find(const struct bursts *bursts, struct round all, bool last_chance);
/* For a loop without cues: a kernel that comes at even distances before `to`, or NONE. */
size_t loop_find_beat(const struct bursts *bursts, size_t to);
bool loop_opens_with(const struct loop *loop, const struct bursts *bursts, size_t burst);
void loop_free(struct loop *loop);

/* A kernel's name as a number that holds in any timeline. NONE is 0, and the other way round. */
size_t pattern_name_code(const struct bursts *bursts, size_t name);
size_t pattern_find_name(const struct bursts *bursts, size_t code);
/* Appends the loop to a text. The one that is read back has no `usual` round. */
void pattern_write(const struct loop *loop, const struct bursts *bursts, char **text);
struct loop pattern_read(const struct bursts *bursts, const char *text);

/* Where a step that ends with this burst ends. `loop` is NULL unless the step is its last. */
int64_t edge_after(const struct bursts *bursts, size_t burst, const struct loop *loop);
/* Where set-up ended and the first step began. */
int64_t edge_before(const struct bursts *bursts, const struct loop *loop);

#endif

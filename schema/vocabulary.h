/* The words that tracer, trace and analyzer share. A spool holds the numbers, a trace the text. */
#ifndef COLDSPOT_SCHEMA_VOCABULARY_H
#define COLDSPOT_SCHEMA_VOCABULARY_H

#define JIT_NAME_LOOKUP "cache load"
#define JIT_NAME_STORE "cache store"
#define JIT_NAME_COMPILE "compile"

/* How many CPUs the process may run on, and its cgroup's quota in thousandths of one: "1500m". */
#define SETTING_CPU_AFFINITY "cpu.affinity"
#define SETTING_CPU_QUOTA "cpu.quota"

/* Above a socket's inode lie 16 bits of its own port, and then 16 of its peer's. For a local
 * socket, a hash of its name stands in for the port. A socket pair's ends are unnamed, except as
 * they open: there each has a hash of its inode. */
#define PORTS_SHIFT 32
#define PORT_UNNAMED 1

#define MIGRATION_NAME_FAULT "gpu_fault"
#define MIGRATION_NAME_TO_DEVICE "to_device"
#define MIGRATION_NAME_TO_HOST "to_host"
#define MIGRATION_NAME_TO_PEER "to_peer"

/*
 * What a span's name, detail, outcome and value hold, by kind. Any span may have a site: the
 * user's own "file:line".
 *
 * nvtx           name: the range's text. detail: its domain. A mark has no duration.
 *                value: 0 for push and pop, 1 for start and end, 2 if it ended on another thread.
 * process_start  From exec until main(): the dynamic loader and constructors.
 * driver_init    cuInit.
 * context_init   Creating a context. value: the device.
 * module_load    CUPTI's record of loading a module. value: its bytes, if known.
 * function_load  CUPTI's record of lazily loading one kernel. name: the kernel, if known.
 * ptx_jit        The driver compiling PTX, or it or NVRTC using its cache. name: a JIT_NAME_ above.
 *                outcome: hit or miss, except for a store. value: bytes.
 * queue_full     A launch waiting for room in the command buffer.
 * tracer         The profiler's own cost on this thread. name: what it was doing.
 * library_setup  A call of a CUDA library, such as cuDNN, that only prepares. name: the function.
 *                detail: what it prepares ("heuristics", "plan", ...), then ": " and the problem
 *                where known ("plan: conv forward 5x3x64x64 * 64x3x7x7"). value: a plan's identity.
 * library_run    Such a library's call that launches work, if it was a plan's first or was slow.
 *                detail: the problem. outcome: "first" for a first use. value: a plan's identity.
 * import         A Python import. name: the module. The interpreter's own start is "<python>",
 *                and an import that raised is "<failed>".
 * import_use     An import is needed; no duration. name: the module, or a member of it.
 *                outcome: its code first "ran", the user's line first "read" its name, or the
 *                package in detail, which began to load now, "held" on to it.
 * bytecode       An import compiling one module's source. name: its top package. detail: the
 *                folder that holds that. outcome: the bytecode was "written", "not written" by
 *                choice, or its place is "read-only". value: Python's -O level.
 * unpickle       name: torch.load, pickle.load or pickle.loads. outcome: torch.load "read" or
 *                "mapped" the file.
 * pickle         name: pickle.dump.
 * overwritten    Making parameters that load_state_dict later replaced. name: the model's class.
 * fork           Python's os.fork, in the parent.
 * gc             A garbage collection. value: the generation.
 * compile        name: torch.compile, triton, xla or cupy; or inductor, for the stages of a
 *                torch.compile that its cache can skip. detail: what was compiled.
 *                outcome: hit or miss. value: 1 if this compiles the same function again.
 * compile_note   A fact about the compile around it; no duration. name: a cache ("fx_graph",
 *                "aot_autograd", "triton", "jax", "cupy") with outcome hit or miss, or "recompile"
 *                with the reason in detail and an enum recompile_change as value; or
 *                "graph_break" with its kind in detail, and outcome "in a library" or none.
 * search         A declared autotuning search. name: cudnn, triton or inductor.
 *                detail: the problem. outcome: "hit" if cached results answered it.
 * candidate      One candidate in a search. name: its configuration. value: its measured time, ns.
 * data_wait      Waiting for a data loader. value: its number of workers, or -1 if unknown.
 *                name: "next", or "start" with workers that are "new", "restarted" or "kept".
 * page_faults    The time between two of the first batches of restarted workers. value: the
 *                process's minor page faults in it.
 * python_line    Where a Python thread was. name: the innermost function. site: the user's line,
 *                if the stack has one. value: the innermost frame.
 * migration      Managed memory moving, or the GPU waiting for it; filed under the main thread.
 *                name: a MIGRATION_NAME_ above. outcome: "asked" for a prefetch, "evicted", or none
 *                if an access caused it. value: bytes.
 * graph_recording  PyTorch making a CUDA graph. name: under torch.compile, "warm-up", "record" and
 *                the "call" around them, else "capture". detail: input shapes. value: 1 if it did
 *                so before for this code.
 * resume         The user's coroutine went on after a long await at `site`; no duration.
 *                value: how long it had waited, ns.
 * operator       A framework operator, from an imported trace. detail: its shapes.
 * wait           What a sampled thread waited for. name: a kind of channel, below. value: its id.
 *                A wait on several channels has a span for each.
 * wake           The thread signalled a channel; no duration. name and value: as for a wait, but a
 *                connected socket also has its ports there: see PORTS_SHIFT.
 */
#define SPAN_KINDS(X)                          \
    X(SPAN_NVTX, "nvtx")                       \
    X(SPAN_PROCESS_START, "process_start")     \
    X(SPAN_DRIVER_INIT, "driver_init")         \
    X(SPAN_CONTEXT_INIT, "context_init")       \
    X(SPAN_MODULE_LOAD, "module_load")         \
    X(SPAN_FUNCTION_LOAD, "function_load")     \
    X(SPAN_PTX_JIT, "ptx_jit")                 \
    X(SPAN_QUEUE_FULL, "queue_full")           \
    X(SPAN_TRACER, "tracer")                   \
    X(SPAN_LIBRARY_SETUP, "library_setup")     \
    X(SPAN_LIBRARY_RUN, "library_run")         \
    X(SPAN_IMPORT, "import")                   \
    X(SPAN_GC, "gc")                           \
    X(SPAN_COMPILE, "compile")                 \
    X(SPAN_COMPILE_NOTE, "compile_note")       \
    X(SPAN_SEARCH, "search")                   \
    X(SPAN_CANDIDATE, "candidate")             \
    X(SPAN_DATA_WAIT, "data_wait")             \
    X(SPAN_PYTHON_LINE, "python_line")         \
    X(SPAN_OPERATOR, "operator")               \
    X(SPAN_WAIT, "wait")                       \
    X(SPAN_WAKE, "wake")                       \
    X(SPAN_MIGRATION, "migration")             \
    X(SPAN_GRAPH_RECORDING, "graph_recording") \
    X(SPAN_BYTECODE, "bytecode")               \
    X(SPAN_UNPICKLE, "unpickle")               \
    X(SPAN_OVERWRITTEN, "overwritten")         \
    X(SPAN_PAGE_FAULTS, "page_faults")         \
    X(SPAN_FORK, "fork")                       \
    X(SPAN_PICKLE, "pickle")                   \
    X(SPAN_ALLOCATION, "allocation")           \
    X(SPAN_RESUME, "resume")                   \
    X(SPAN_IMPORT_USE, "import_use")

/* Where a Python thread can be: in the user's own code, or within a framework's mark. */
#define PLACE_KINDS(X)                                                                         \
    X(PLACE_CALL, "call")   /* of the user's function */                                       \
    X(PLACE_TASK, "task")   /* of the user's coroutine or generator, which may be suspended */ \
    X(PLACE_LOOP, "loop")   /* one whole run of a loop */                                      \
    X(PLACE_ROUND, "round") /* one round; its parent is the loop */                            \
    X(PLACE_MODEL, "model") /* an outermost module call */                                     \
    X(PLACE_BACKWARD, "backward")                                                              \
    X(PLACE_OPTIMIZER, "optimizer")                                                            \
    X(PLACE_BATCH, "batch")     /* fetching from a loader */                                   \
    X(PLACE_STEP, "step")       /* a library's step ends when this does */                     \
    X(PLACE_REQUEST, "request") /* generate, a pipeline, an engine */                          \
    X(PLACE_EVALUATION, "evaluation")                                                          \
    X(PLACE_CHECKPOINT, "checkpoint")

/* A trace holds these numbers too. */
enum place_flag {
    PLACE_FROM_LIBRARY = 1, /* library code called it */
    PLACE_OPEN_ENDED = 2,   /* a while loop */
    PLACE_COUNTED = 4,      /* a round's number is the program's own counter */
};

/* What a sampled thread was doing. All but the first two are off the CPU, by the blocking call. */
#define THREAD_STATES(X)                                            \
    X(STATE_RUNNING, "running")                                     \
    X(STATE_QUEUED, "queued") /* runnable, but no CPU was free */   \
    X(STATE_DISK, "disk")     /* a file read or a major fault */    \
    X(STATE_SLEEP, "sleep")   /* nanosleep, or a poll on nothing */ \
    X(STATE_LOCK, "lock")     /* futex, flock */                    \
    X(STATE_CHILD, "child")   /* wait4, waitid, vfork */            \
    X(STATE_POLL, "poll")     /* a pipe or a socket */              \
    X(STATE_DRIVER, "driver") /* ioctl */                           \
    X(STATE_BLOCKED, "blocked")

/* What a thread can wait on, and what its id is. */
#define CHANNEL_KINDS(X)                                                                          \
    X(CHANNEL_NONE, "")                                                                           \
    X(CHANNEL_GIL, "gil")             /* the thread that holds it */                              \
    X(CHANNEL_LOCK, "lock")           /* its address */                                           \
    X(CHANNEL_SEMAPHORE, "semaphore") /* shared between processes; a hash of its name, or 0 */    \
    X(CHANNEL_THREAD, "thread")       /* the one being joined */                                  \
    X(CHANNEL_CHILD, "child")         /* its pid, or 0 for any */                                 \
    X(CHANNEL_PIPE, "pipe")           /* its inode, which both ends share */                      \
    X(CHANNEL_SOCKET, "socket")       /* a local one: this end's inode */                         \
    X(CHANNEL_NETWORK, "network")     /* an IP socket: this end's inode */                        \
    X(CHANNEL_EVENT, "event")         /* an eventfd or the like; no id */                         \
    X(CHANNEL_FLOCK, "flock")         /* a wake that asks for a file's lock; its inode */         \
    X(CHANNEL_LOCKED, "locked")       /* a wake that says it was granted; likewise */             \
    X(CHANNEL_UNLOCK, "unlock")       /* a wake that releases it; likewise */                     \
    X(CHANNEL_CONNECT, "connect")     /* a wake that tries to reach a server; its IP port */      \
    X(CHANNEL_LISTEN, "listen")       /* a wake that makes one reachable; likewise */             \
    X(CHANNEL_OPEN, "open")           /* a socket that connects or listens; inode and ports */    \
    X(CHANNEL_START, "start")         /* a wake that starts a thread; no id */                    \
    X(CHANNEL_INPUT, "input")         /* a wake at the start: the inode of a pipe on stdin */     \
    X(CHANNEL_OUTPUT, "output")       /* likewise on stdout or stderr */                          \
    X(CHANNEL_RETRY, "retry")         /* one sleep after another; about how many ns each takes */ \
    X(CHANNEL_SPIN, "spin")           /* a loop around sched_yield; no id */

#define TRANSFER_KINDS(X)                            \
    X(TRANSFER_OTHER, "other")                       \
    X(TRANSFER_HOST_TO_DEVICE, "host_to_device")     \
    X(TRANSFER_DEVICE_TO_HOST, "device_to_host")     \
    X(TRANSFER_DEVICE_TO_DEVICE, "device_to_device") \
    X(TRANSFER_HOST_TO_HOST, "host_to_host")         \
    X(TRANSFER_PEER_TO_PEER, "peer_to_peer")         \
    X(TRANSFER_MEMSET, "memset")

#define MEMORY_KINDS(X)            \
    X(MEMORY_UNKNOWN, "unknown")   \
    X(MEMORY_PAGEABLE, "pageable") \
    X(MEMORY_PINNED, "pinned")     \
    X(MEMORY_DEVICE, "device")     \
    X(MEMORY_ARRAY, "array")       \
    X(MEMORY_MANAGED, "managed")   \
    X(MEMORY_STATIC, "static") /* a module's own variables */

/* `off`: CUDA went unrecorded, as when another profiler holds CUPTI. */
#define DETAIL_LEVELS(X)     \
    X(DETAIL_FULL, "full")   \
    X(DETAIL_WATCH, "watch") \
    X(DETAIL_OFF, "off")

/*
 * env      An allow-listed environment variable.
 * version  Of a library: driver, cupti, nvrtc, cudnn, cufft, python, torch, jax and others.
 * setting  A framework's setting as its source spells it: torch.backends.cudnn.benchmark.
 * cache    A cache folder when the process began (cuda, inductor, triton, jax, cupy):
 *          "empty", "filled" or "disabled".
 * sensor   A source of evidence that was working (cupti, libraries, samples, waits, python): how.
 * ending   out_of_memory: the type of the uncaught exception that said so.
 * warm     What a bundle gave to a run under `run --warm`, or why it missed: see docs/warm.md.
 */
#define PROPERTY_KINDS(X)          \
    X(PROPERTY_ENV, "env")         \
    X(PROPERTY_VERSION, "version") \
    X(PROPERTY_SETTING, "setting") \
    X(PROPERTY_CACHE, "cache")     \
    X(PROPERTY_SENSOR, "sensor")   \
    X(PROPERTY_WARM, "warm")       \
    X(PROPERTY_ENDING, "ending")

#define NOTICE_CODES(X)                                                                        \
    X(NOTICE_OTHER, "other")                                                                   \
    X(NOTICE_DROPPED, "dropped")                                                               \
    X(NOTICE_ZERO_TIMESTAMPS, "zero_timestamps")                                               \
    X(NOTICE_WRITE_FAILED, "write_failed")                                                     \
    X(NOTICE_SIZE_CAP, "size_cap")                                                             \
    X(NOTICE_NO_CUPTI, "no_cupti")                                                             \
    X(NOTICE_NO_GPU, "no_gpu")                                                                 \
    X(NOTICE_OTHER_PROFILER, "other_profiler")                                                 \
    X(NOTICE_DAMAGED, "damaged")                                                               \
    X(NOTICE_BLIND_SPOT, "blind_spot")     /* what this source cannot see; nothing was lost */ \
    X(NOTICE_UNTRACED, "untraced")         /* a whole process or thread is missing */          \
    X(NOTICE_CUPTI_FAILED, "cupti_failed") /* CUPTI ended itself after a fatal error */        \
    X(NOTICE_MISSING_HOOK, "missing_hook") /* a Python hook did not load or fit */

#define VOCABULARY_ENUMERATOR(enumerator, text) enumerator,
#define VOCABULARY_TEXT(enumerator, text) text,

// clang-format off
enum span_kind { SPAN_KINDS(VOCABULARY_ENUMERATOR) SPAN_KIND_COUNT };
enum place_kind { PLACE_KINDS(VOCABULARY_ENUMERATOR) PLACE_KIND_COUNT };
enum thread_state { THREAD_STATES(VOCABULARY_ENUMERATOR) THREAD_STATE_COUNT };
enum channel_kind { CHANNEL_KINDS(VOCABULARY_ENUMERATOR) CHANNEL_KIND_COUNT };
enum transfer_kind { TRANSFER_KINDS(VOCABULARY_ENUMERATOR) TRANSFER_KIND_COUNT };
enum memory_kind { MEMORY_KINDS(VOCABULARY_ENUMERATOR) MEMORY_KIND_COUNT };
enum detail_level { DETAIL_LEVELS(VOCABULARY_ENUMERATOR) DETAIL_LEVEL_COUNT };
enum property_kind { PROPERTY_KINDS(VOCABULARY_ENUMERATOR) PROPERTY_KIND_COUNT };
enum notice_code { NOTICE_CODES(VOCABULARY_ENUMERATOR) NOTICE_CODE_COUNT };
// clang-format on

static inline int channel_is_socket(enum channel_kind kind)
{
    return kind == CHANNEL_SOCKET || kind == CHANNEL_NETWORK;
}

/* Something could not be seen, but no record was lost. */
static inline int notice_is_blind_spot(enum notice_code code)
{
    return code == NOTICE_BLIND_SPOT || code == NOTICE_MISSING_HOOK;
}

#endif

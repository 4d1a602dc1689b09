/* A reason says what a stretch of time went to, more finely than its cause. */
#ifndef COLDSPOT_REASONS_REASON_H
#define COLDSPOT_REASONS_REASON_H

#include "reasons/cause.h"

/* Each has a public id, a cause, and words that output shows where no record gives a name. */
// clang-format off
#define REASONS(X) \
    X(REASON_NONE, "", CAUSE_WORK, "") \
    X(REASON_RANDOM_INIT, "random_init", CAUSE_WORK, "random weights that are then overwritten") \
    X(REASON_DRAWING, "random_weights", CAUSE_WORK, "drawing random weights") \
    X(REASON_COMPUTING, "computing", CAUSE_WORK, "extra computing on the host") \
    X(REASON_DRIVER_START, "driver_start", CAUSE_DRIVER_INIT, "cuInit") \
    X(REASON_CONTEXT, "context", CAUSE_CONTEXT_INIT, "creating the context") \
    X(REASON_RUNTIME_START, "runtime_start", CAUSE_CONTEXT_INIT, "the CUDA runtime's start") \
    X(REASON_FIRST_CALL, "first_call", CAUSE_CONTEXT_INIT, "driver and context, inside the first CUDA call") \
    X(REASON_CONTEXT_GAP, "context_gap", CAUSE_CONTEXT_INIT, "the gap before the context appeared") \
    X(REASON_MODULE_LOAD, "module_load", CAUSE_LAZY_LOADING, "module loads") \
    X(REASON_KERNEL_LOAD, "kernel_load", CAUSE_LAZY_LOADING, "kernel loads") \
    X(REASON_FIRST_LAUNCH, "first_launch", CAUSE_LAZY_LOADING, "first launches") \
    X(REASON_LIBRARY_START, "library_start", CAUSE_LAZY_LOADING, "a library's start in cudaFree") \
    X(REASON_LOAD_WAIT, "load_wait", CAUSE_LAZY_LOADING, "a load waiting for another stream's kernels") \
    X(REASON_PINNED, "pinned", CAUSE_ALLOCATION, "pinning host memory") \
    X(REASON_MEMORY, "memory", CAUSE_ALLOCATION, "allocating and freeing") \
    X(REASON_POOL, "pool", CAUSE_ALLOCATION, "the pool shrinking at a sync") \
    X(REASON_SEARCH, "search", CAUSE_AUTOTUNING, "a search") \
    X(REASON_HANDLE, "handle", CAUSE_LIBRARY_SETUP, "creating a handle") \
    X(REASON_PLAN, "plan", CAUSE_LIBRARY_SETUP, "plan building") \
    X(REASON_COMMUNICATOR, "communicator", CAUSE_LIBRARY_SETUP, "creating a communicator") \
    X(REASON_COLLECTIVE, "first_collective", CAUSE_LIBRARY_SETUP, "a first collective") \
    X(REASON_FIRST_USE, "first_use", CAUSE_LIBRARY_SETUP, "a library's first use") \
    X(REASON_PREPARATION, "preparation", CAUSE_LIBRARY_SETUP, "a library's preparations") \
    X(REASON_COMPILE, "compile", CAUSE_JIT, "compiling") \
    X(REASON_PTX, "ptx", CAUSE_JIT, "PTX JIT") \
    X(REASON_PTX_HIT, "ptx_cache_hit", CAUSE_JIT, "PTX cache hits") \
    X(REASON_NVRTC, "nvrtc", CAUSE_JIT, "NVRTC") \
    X(REASON_LINK, "link", CAUSE_JIT, "linking") \
    X(REASON_COMPILER_PROCESS, "compiler_process", CAUSE_JIT, "a compiler") \
    X(REASON_EXTENSION, "extension", CAUSE_JIT, "building an extension") \
    X(REASON_CAPTURE, "capture", CAUSE_GRAPH_CAPTURE, "stream capture") \
    X(REASON_GRAPH_RECORDING, "graph_recording", CAUSE_GRAPH_CAPTURE, "recording a CUDA graph") \
    X(REASON_GRAPH_AGAIN, "graph_rerecording", CAUSE_GRAPH_CAPTURE, "recording a CUDA graph again") \
    X(REASON_GRAPH_WARM_UP, "graph_warm_up", CAUSE_GRAPH_CAPTURE, "warming up for a capture") \
    X(REASON_GRAPH_BUILD, "graph_build", CAUSE_GRAPH_CAPTURE, "building a graph") \
    X(REASON_PROCESS_START, "process_start", CAUSE_IMPORT, "process start") \
    X(REASON_PYTHON_START, "python_start", CAUSE_IMPORT, "Python's start") \
    X(REASON_PYTHON_IMPORT, "python_import", CAUSE_IMPORT, "an import") \
    X(REASON_DYNAMIC_LOADER, "dynamic_loader", CAUSE_IMPORT, "loading native libraries") \
    X(REASON_BYTECODE, "bytecode", CAUSE_IMPORT, "compiling for want of bytecode") \
    X(REASON_IMPORT_DISK, "import_disk", CAUSE_IMPORT, "reading modules from disk") \
    X(REASON_IMPORT_GC, "import_gc", CAUSE_IMPORT, "garbage collection") \
    X(REASON_DISK, "disk", CAUSE_IO, "waiting for the disk") \
    X(REASON_GPU_FAULT, "managed_gpu_faults", CAUSE_IO, "managed memory migrating to the GPU") \
    X(REASON_HOST_FAULT, "managed_host_faults", CAUSE_IO, "managed memory migrating to the host") \
    X(REASON_PREFETCH, "managed_prefetch", CAUSE_IO, "prefetching managed memory") \
    X(REASON_UPLOAD, "upload", CAUSE_IO, "uploads to the GPU") \
    X(REASON_WEIGHTS, "weights", CAUSE_IO, "loading weights") \
    X(REASON_CAST, "cast", CAUSE_IO, "moving and converting weights") \
    X(REASON_UNPICKLE, "unpickle", CAUSE_IO, "unpickling") \
    X(REASON_DECOMPRESSION, "decompression", CAUSE_IO, "decompressing a file") \
    X(REASON_CHECKPOINT, "checkpoint", CAUSE_IO, "writing a checkpoint") \
    X(REASON_SAVE, "save", CAUSE_IO, "saving arrays or a pickle") \
    X(REASON_GC, "gc", CAUSE_HOST_STALL, "garbage collection") \
    X(REASON_DATA_WAIT, "data_wait", CAUSE_HOST_STALL, "waiting for the data loader") \
    X(REASON_LOADER_RESTART, "loader_restart", CAUSE_HOST_STALL, "restarting the loader's workers") \
    X(REASON_SLEEP, "sleep", CAUSE_HOST_STALL, "sleeping") \
    X(REASON_LOCK, "lock", CAUSE_HOST_STALL, "waiting for a lock") \
    X(REASON_CHILD, "child", CAUSE_HOST_STALL, "waiting for a child process") \
    X(REASON_FORK, "fork", CAUSE_HOST_STALL, "forking a process") \
    X(REASON_POLL, "poll", CAUSE_HOST_STALL, "waiting for a pipe or socket") \
    X(REASON_SPIN, "spin", CAUSE_HOST_STALL, "spinning on shared memory") \
    X(REASON_GIL, "gil", CAUSE_HOST_STALL, "another thread holding the GIL") \
    X(REASON_THREAD, "thread", CAUSE_HOST_STALL, "waiting for another thread") \
    X(REASON_PROCESS, "process", CAUSE_HOST_STALL, "waiting for another process") \
    X(REASON_NETWORK, "network", CAUSE_HOST_STALL, "waiting for the network") \
    X(REASON_HUB, "hub", CAUSE_HOST_STALL, "waiting for Hugging Face's hub") \
    X(REASON_CROWDING, "too_many_threads", CAUSE_HOST_STALL, "more threads than CPUs") \
    X(REASON_NO_CPU, "no_cpu", CAUSE_HOST_STALL, "waiting for a CPU") \
    X(REASON_GRAPH_BREAK, "graph_break", CAUSE_HOST_STALL, "graph breaks in torch.compile") \
    X(REASON_SYSTEM_CALL, "system_call", CAUSE_HOST_STALL, "waiting in a system call") \
    X(REASON_IDLE, "idle", CAUSE_HOST_STALL, "nothing to do") \
    X(REASON_RANK_WAIT, "rank_wait", CAUSE_HOST_STALL, "waiting for another rank") \
    X(REASON_PROFILER, "profiler", CAUSE_TRACER, "the profiler")

#define REASON_ENUMERATOR(enumerator, id, cause, words) enumerator,
enum reason { REASONS(REASON_ENUMERATOR) REASON_COUNT };
// clang-format on

extern const struct reason_facts {
    const char *id;
    enum cause cause;
    const char *words;
} reasons[REASON_COUNT];

#endif

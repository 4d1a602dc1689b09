/* PyTorch. */
#include "frameworks/framework.h"
#include "frameworks/threads.h"
#include "timeline/python.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

#define LARGE_PINNING (100 * MILLISECONDS)
/* A smaller block takes that long only if the driver is busy with something else. */
#define LARGE_BLOCK (INT64_C(16) << 20)
#define REGISTERING "pinned_use_cuda_host_register:True,pinned_num_register_threads:8"
#define REGISTERING_THREADS 8
/* Of plain pinning's time, registering takes the first share, and its threads divide the second. */
#define REGISTERING_SERIAL 0.15
#define REGISTERING_PARALLEL 1.15

static bool is_used(const struct timeline *timeline, const struct process *process)
{
    if (process_property(process, PROPERTY_VERSION, "torch") || text_is(timeline->source, "kineto"))
        return true;
    for (uint32_t id = 1; id <= timeline->shapes.entries.count; id++) {
        const struct gpu_shape *shape = intern_key(&timeline->shapes, id);
        if (strstr(shape->name, "at::native::"))
            return true;
    }
    return false;
}

static bool uses_torch(const struct symptom *symptom)
{
    return is_used(symptom->timeline, symptom->process);
}

static double cudnn_attention_plans(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;
    const struct span *plan = segment->cause == CAUSE_LIBRARY_SETUP
                                  ? span_around(segment, SPAN_LIBRARY_SETUP, segment->name)
                                  : NULL;

    /* cuDNN's own operation, or else its parts: a matmul for each head, fused with the rest. */
    return plan && (strstr(plan->detail, ": attention ") ||
                    fnmatch("*: matmul *x*x*x* \\* * fused ops)", plan->detail, 0) == 0);
}

static char *on_attention_switches(const struct symptom *symptom)
{
    return process_predates(symptom->process, (struct release){"torch", 2, 10}) ||
                   variable_is_on(symptom->process, "TORCH_CUDNN_SDPA_DEPRIORITIZED")
               ? xstrdup("torch.backends.cuda.enable_cudnn_sdp(False)")
               : NULL;
}

static double graphs_for_new_sizes(const struct symptom *symptom)
{
    return symptom->segment->reason == REASON_GRAPH_AGAIN &&
           (symptom->per_shape & CAUSE_BIT(CAUSE_GRAPH_CAPTURE));
}

static bool allocator_has(const struct symptom *symptom, const char *option)
{
    const char *names[] = {"PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"};

    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (strstr(process_property(symptom->process, PROPERTY_ENV, names[i]) ?: "", option))
            return true;
    return false;
}

static bool pins_only_small_blocks(const struct segment *segment)
{
    struct interval near = {segment->start_ns - MILLISECONDS, segment->end_ns + MILLISECONDS};
    int64_t largest = 0;

    if (segment->thread)
        vec_for_starting (event, &segment->thread->process->memory, &near)
            largest = max64(largest, event->memory == MEMORY_PINNED ? event->bytes : 0);
    return largest && largest < LARGE_BLOCK;
}

static double large_pinning(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;

    if (segment->reason != REASON_PINNED || DURATION(segment) < LARGE_PINNING ||
        pins_only_small_blocks(segment))
        return 0;

    int64_t cpus = process_cpus(symptom->process) ?: REGISTERING_THREADS;
    double threads = (double)min64(cpus, REGISTERING_THREADS);
    return fmax(0, 1 - REGISTERING_SERIAL - REGISTERING_PARALLEL / threads);
}

static bool pins_on_one_thread(const struct symptom *symptom)
{
    return !allocator_has(symptom, "pinned_use_cuda_host_register:True") && uses_torch(symptom);
}

static bool has_fragments(const struct symptom *symptom)
{
    bool retried = false;

    if (allocator_has(symptom, "expandable_segments:True") ||
        allocator_has(symptom, "cudaMallocAsync"))
        return false;
    vec_for_each (thread, &symptom->process->threads)
        vec_for_each (call, &thread->calls)
            retried |= call->kind == CALL_ALLOCATE && call->failed;
    return (retried || symptom->outgrows_blocks) && !symptom->memory_grows && uses_torch(symptom);
}

bool python_awaits_autograd(const struct python_frame *frame)
{
    return python_frame_matches(frame, "*/torch/autograd/graph.py", "_engine_run_backward");
}

static const struct cache caches[] = {
    {"torch_kernels", "PYTORCH_KERNEL_CACHE_PATH", CACHE_FOLDER, {"XDG_CACHE_HOME"}},
    {"torch_extensions", "TORCH_EXTENSIONS_DIR", CACHE_FOLDER, {"XDG_CACHE_HOME"}},
};

static const struct remedy_rule remedies[] = {
    {"avoid_cudnn_attention", ANYWHERE,
     "torch.backends.cuda.enable_cudnn_sdp(False), or TORCH_CUDNN_SDPA_DEPRIORITIZED=1",
     "the other attention kernels need no plan, but may run slower", cudnn_attention_plans,
     uses_torch,
     .experiment = {COMPILING | CAUSE_BIT(CAUSE_LAZY_LOADING),
                    {NULL},
                    "TORCH_CUDNN_SDPA_DEPRIORITIZED",
                    "1",
                    .since = {"torch", 2, 10}},
     .word = on_attention_switches},
    {"register_pinned", ANYWHERE, "PYTORCH_CUDA_ALLOC_CONF=" REGISTERING,
     "it depends on the host: `coldspot try` measures it", large_pinning, pins_on_one_thread,
     .experiment = {CAUSE_BIT(CAUSE_ALLOCATION),
                    {NULL},
                    "PYTORCH_CUDA_ALLOC_CONF",
                    REGISTERING,
                    {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"}}},
    {"skip_dynamic_graphs", AFTER_WARM_UP,
     "torch._inductor.config.triton.cudagraph_skip_dynamic_graphs = True",
     "steps with varying sizes then run without a graph", graphs_for_new_sizes,
     .is_fallback = true},
    {"expandable_segments", AFTER_WARM_UP, "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
     "if fragmentation is why it allocates", .fits = has_fragments, .reason = REASON_MEMORY,
     .is_fallback = true,
     .experiment = {CAUSE_BIT(CAUSE_ALLOCATION) | CAUSE_BIT(CAUSE_AUTOTUNING),
                    {NULL},
                    "PYTORCH_CUDA_ALLOC_CONF",
                    "expandable_segments:True",
                    {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"}}},
};

static const struct spelling spellings[] = {
    {"disable_cudnn_search", "torch.backends.cudnn.benchmark = False"},
    {"reuse_allocations", "Let PyTorch keep its memory: no torch.cuda.empty_cache() in the loop"},
    {"release_memory",
     "Keep no GPU tensor from one step to the next: store .item() or .detach().cpu() instead"},
    {"cpu_bound", "torch.compile, CUDA graphs"},
    {"pageable_copies", "pin_memory=True, non_blocking=True"},
    {"frequent_syncs", ".item(), .cpu() and printing a tensor"},
};

const struct framework torch_framework = {.name = "torch",
                                          .title = "PyTorch",
                                          .is_used = is_used,
                                          .caches = LIST(caches),
                                          .remedies = LIST(remedies),
                                          .spellings = LIST(spellings)};

/* Making and loading weights, in PyTorch, Transformers, safetensors and Flax. */
#include "frameworks/framework.h"
#include "timeline/python.h"

#define MODULE "*/torch/nn/modules/module.py"
#define MODELING "*/transformers/modeling_utils.py"
#define SERIALIZATION "*/torch/serialization.py"
/* Touching a mapped file's pages takes this share of the time that reading them does. */
#define MAPPING 0.05

static double archive_reads(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;
    const struct span *load = span_around(segment, SPAN_UNPICKLE, "torch.load");
    int64_t reading_ns = 0;

    if (segment->part_reason != REASON_WEIGHTS || !load || !text_is(load->outcome, "read"))
        return 0;
    vec_for_overlapping (sample, &segment->thread->python, segment)
        if (python_frame_matches(sample->frame, SERIALIZATION, "*load_tensor"))
            reading_ns += OVERLAP(sample, segment);
    return (1 - MAPPING) * (double)reading_ns / (double)DURATION(segment);
}

/* What torch.load spends on each object in the file, and not on its bytes. */
static double archive_entries(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;
    int64_t ns = 0;

    if (!span_around(segment, SPAN_UNPICKLE, "torch.load") ||
        (segment->part_reason != REASON_WEIGHTS && segment->part_reason != REASON_GC))
        return 0;
    vec_for_overlapping (sample, &segment->thread->python, segment)
        if (python_frame_find(sample->frame, "*/torch/_weights_only_unpickler.py", "*") &&
            !python_frame_find(sample->frame, SERIALIZATION, "*load_tensor"))
            ns += OVERLAP(sample, segment);
    return (double)ns / (double)DURATION(segment);
}

/* NumPy walks nested lists with recursive functions to make an array of them. */
static bool walks_lists(const struct frame *frame)
{
    while (frame &&
           !(text_starts_with(frame->symbol, "PyArray_") && strstr(frame->symbol, "_Recursive")))
        frame = frame->caller;
    return frame;
}

static bool follows_unpickling(const struct thread *thread, int64_t time_ns)
{
    struct interval earlier = {-TIMELINE_LIMIT, time_ns};

    vec_for_starting (span, &thread->spans, &earlier)
        if (span->kind == SPAN_UNPICKLE && time_ns < span->end_ns + 2 * DURATION(span))
            return true;
    return false;
}

/* A pickle's lists are also collected, and then turned into arrays. */
static double unpickling(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;
    int64_t ns = 0;

    if (segment->reason == REASON_UNPICKLE)
        return 1;
    if (segment->reason == REASON_GC)
        return span_around(segment, SPAN_UNPICKLE, "pickle.load") ||
               span_around(segment, SPAN_UNPICKLE, "pickle.loads");
    if (segment->cause == CAUSE_WORK && segment->thread)
        vec_for_overlapping (sample, &segment->thread->samples, segment)
            if (walks_lists(sample->frame) && follows_unpickling(segment->thread, sample->start_ns))
                ns += OVERLAP(sample, segment);
    return (double)ns / (double)DURATION(segment);
}

/*
 * from_pretrained only maps a file that has the wanted dtype. If it is slow and a cast follows, the
 * weights were converted twice. A single conversion has to be made somewhere.
 */
static bool converts_twice(const struct symptom *symptom)
{
    int64_t loading_ns = 0, casting_ns = 0;

    vec_for_each (thread, &symptom->process->threads) {
        vec_for_each (sample, &thread->python) {
            int64_t ns = DURATION(sample) - COVERED(&thread->in_calls, sample);
            if (python_frame_matches(sample->frame, MODULE, "*convert") ||
                python_frame_matches(sample->frame, MODULE, "*<lambda>"))
                casting_ns += loading_ns ? ns : 0;
            else if (python_frame_find(sample->frame, MODELING, "*_load_pretrained_model"))
                loading_ns += ns;
        }
    }
    return loading_ns * 3 > casting_ns && casting_ns * 4 > loading_ns;
}

static double conversions(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;

    return segment->part_reason == REASON_CAST || (segment->part_reason == REASON_WEIGHTS &&
                                                   text_is(segment->part_name, "from_pretrained"));
}

static double wasted_draws(const struct symptom *symptom)
{
    return symptom->segment->part_reason == REASON_RANDOM_INIT;
}

/* When the thread last had a module's `to` or `cuda` upload its weights; 0 if it never did. */
static int64_t last_move_to_gpu_ns(const struct thread *thread, int64_t until_ns)
{
    for (size_t i = vec_first_from(&thread->calls, until_ns); i-- > 0;) {
        const struct call *call = &thread->calls.items[i];
        if ((call->kind == CALL_COPY || call->kind == CALL_COPY_ASYNC) &&
            python_frame_find(thread_python_amid(thread, INTERVAL_OF(call)), MODULE, "*_apply"))
            return call->start_ns;
    }
    return 0;
}

/* Drawing weights that may be kept, on the host, before they are moved to the GPU. */
static double draws_on_host(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;
    const struct thread *thread = segment->thread;

    if (segment->reason != REASON_DRAWING ||
        last_move_to_gpu_ns(thread, symptom->first_result_ns) < segment->start_ns)
        return 0;
    return 1 - (double)COVERED(&thread->in_calls, segment) / (double)DURATION(segment);
}

static const struct python_rule python_rules[] = {
    {"*/torch/nn/init.py", "*", REASON_DRAWING},
    {"*", "*reset_parameters", REASON_DRAWING},
    {"*", "*init_weights*", REASON_DRAWING},
    {"*/timm/layers/weight_init.py", "*", REASON_DRAWING},
    {MODULE, "*convert", REASON_CAST, .innermost = true},
    {MODULE, "*_apply", REASON_CAST, .innermost = true},
    {MODULE, "Module.half.*", REASON_CAST, .innermost = true},
    {MODULE, "Module.bfloat16.*", REASON_CAST, .innermost = true},
    {MODULE, "Module.float.*", REASON_CAST, .innermost = true},
    {MODULE, "*load_state_dict*", REASON_WEIGHTS, .name = "load_state_dict"},
    {SERIALIZATION, "_legacy_load", REASON_WEIGHTS, .name = "torch.load"},
    {"*/safetensors/*.py", "load*", REASON_WEIGHTS, .name = "safetensors"},
    {"*/transformers/core_model_loading.py", "*", REASON_WEIGHTS, .name = "from_pretrained"},
    {MODELING, "*_load_pretrained_model", REASON_WEIGHTS, .name = "from_pretrained"},
    {MODELING, "load_shard_file", REASON_WEIGHTS, .name = "from_pretrained"},
    {"*/diffusers/models/model_loading_utils.py", "*load_*", REASON_WEIGHTS,
     .name = "from_pretrained"},
    {"*/model_loader/*.py", "*load_weights", REASON_WEIGHTS, .name = "load_weights"},
    {"*/_compression.py", "*read", REASON_DECOMPRESSION, .innermost = true},
    {"*/compression/_common/_streams.py", "*read", REASON_DECOMPRESSION, .innermost = true},
    {"*/gzip.py", "_GzipReader.*", REASON_DECOMPRESSION, .innermost = true},
    {"*/gzip.py", "decompress", REASON_DECOMPRESSION, .innermost = true},
    {"*/bz2.py", "decompress", REASON_DECOMPRESSION, .innermost = true},
    {"*/lzma.py", "decompress", REASON_DECOMPRESSION, .innermost = true},
    {"*/tarfile.py", "_Stream._read", REASON_DECOMPRESSION, .innermost = true},
    {"*/zipfile*.py", "*_read1", REASON_DECOMPRESSION, .innermost = true},
    {"*/flax/serialization.py", "from_bytes", REASON_WEIGHTS, .name = "flax"},
};

static const struct remedy_rule remedies[] = {
    {"skip_random_init", ANYWHERE,
     "Build the model under `with torch.device(\"meta\")`, then load_state_dict(..., assign=True)",
     "make buffers that the file lacks outside it, and tie weights afterwards", wasted_draws},
    {"build_on_gpu", IN_STARTUP,
     "Build the model under `with torch.device(\"cuda\")`, which draws its weights there",
     "it must fit there as built, and a seed then gives other weights", draws_on_host},
    {"map_weights", ANYWHERE, "Map the file instead of reading it: torch.load(..., mmap=True)",
     NULL, archive_reads},
    {"fewer_tensors", ANYWHERE,
     "Save a few large tensors in place of many small ones, or use safetensors: torch.load "
     "unpickles each one in Python",
     NULL, archive_entries},
    {"store_uncompressed", ANYWHERE, "Keep that file uncompressed",
     "at most: there is then more to read", .reason = REASON_DECOMPRESSION},
    {"load_in_final_form", ANYWHERE,
     "Give from_pretrained the final dtype, instead of converting afterwards", NULL, conversions,
     converts_twice},
    {"avoid_pickle", ANYWHERE,
     "Keep large arrays out of the pickle, in files that can be mapped: safetensors or .npy",
     "at most, if arrays are what it holds", unpickling},
};

const struct framework weights_framework = {.python_rules = LIST(python_rules),
                                            .remedies = LIST(remedies)};

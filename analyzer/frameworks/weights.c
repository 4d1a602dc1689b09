/* Making, loading and saving weights, in PyTorch, Transformers, safetensors, Flax and Orbax. */
#include "frameworks/framework.h"
#include "timeline/python.h"

#define MODULE "*/torch/nn/modules/module.py"
#define MODELING "*/transformers/modeling_utils.py"
#define SERIALIZATION "*/torch/serialization.py"
/* Touching a mapped file's pages takes this share of the time that reading them does. */
#define MAPPING 0.05
/* A copy to pinned memory takes this share of the time that one to pageable memory does. */
#define PINNED_COPY 0.2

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

static bool is_within(const struct python_frame *frame, enum reason reason)
{
    for (; frame; frame = frame->caller) {
        const struct python_rule *rule = python_rule_of(frame);
        if (rule && rule->reason == reason)
            return true;
    }
    return false;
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

/* A wait for the disk with nothing but a save before it, as in fsync or a rename. */
static bool completes_save(const struct segment *segment)
{
    const struct visit *last = segment->reason == REASON_DISK && segment->thread
                                   ? vec_last_before(&segment->thread->visits, segment->start_ns)
                                   : NULL;

    return last && last->place->kind == PLACE_CHECKPOINT;
}

/* The program has to wait for its last save, however that is made. */
static bool holds_up_steps(const struct symptom *symptom)
{
    return (symptom->segment->reason == REASON_CHECKPOINT || completes_save(symptom->segment)) &&
           symptom->segment->start_ns < symptom->last_step_ns;
}

/* Orbax's CheckpointManager writes in the background unless it is told not to. */
static bool is_in_background(const char *saver)
{
    return saver && (text_starts_with(saver, "Async") || text_starts_with(saver, "CheckpointMan"));
}

static double blocking_saves(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;

    if (!holds_up_steps(symptom) || !segment->thread || is_in_background(segment->name))
        return 0;

    int64_t copying_ns = COVERED(&segment->thread->in_calls, segment);
    return 1 - PINNED_COPY * (double)copying_ns / (double)DURATION(segment);
}

static bool is_saving(const struct segment *segment)
{
    return is_within(thread_python_at(segment->thread, segment->start_ns), REASON_SAVE) ||
           span_around(segment, SPAN_PICKLE, "pickle.dump");
}

/* The time that such a save waits for the disk has a reason of its own. */
static double other_saves(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;

    return segment->start_ns < symptom->last_step_ns &&
           (segment->reason == REASON_SAVE ||
            (segment->reason == REASON_DISK && segment->thread && is_saving(segment)));
}

static double every_other_save(const struct symptom *symptom)
{
    return holds_up_steps(symptom) ? 0.5 : 0;
}

static char *say_background(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;
    const struct python_frame *frame = python_amid(segment);
    const char *saver = segment->name;

    if (text_is(saver, "Trainer.save_checkpoint"))
        return xstrdup("Write checkpoints in the background: Trainer(plugins=AsyncCheckpointIO())");
    if (text_is(saver, "Checkpointer.save") || text_is(saver, "flax"))
        return xstrdup("Write checkpoints in the background, with Orbax's AsyncCheckpointer");
    if (python_frame_find(frame, "*/safetensors/*.py", "save*") &&
        process_predates(symptom->process, (struct release){"safetensors", 0, 8}))
        return xstrdup("Write checkpoints in the background: copy to pinned memory, and save that "
                       "on a thread, with safetensors 0.8 or later: this version holds the GIL");
    if (python_frame_find(frame, SERIALIZATION, "*save"))
        return xstrdup("Write checkpoints in the background: copy to pinned memory, and torch.save "
                       "that on a thread, to an open file: with a path it holds the GIL");
    return NULL;
}

static char *say_fewer(const struct symptom *symptom)
{
    return text_is(symptom->segment->name, "Trainer._save_checkpoint")
               ? xstrdup("Save checkpoints half as often: double save_steps")
               : NULL;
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
    {"*/flax/serialization.py", "to_bytes", REASON_CHECKPOINT, .name = "flax"},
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
     "at most, if arrays are what it holds", .reason = REASON_UNPICKLE},
    {"background_checkpoints", IN_STEPS | IN_PHASES,
     "Write checkpoints in the background: copy to pinned memory, and save that on a thread", NULL,
     blocking_saves, .word = say_background},
    {"fewer_checkpoints", IN_STEPS | IN_PHASES, "Save checkpoints half as often",
     "a crash then loses more", every_other_save, .word = say_fewer},
    {"background_saves", IN_STEPS | IN_PHASES,
     "Write that file in the background, from a copy: arrays on a thread, other objects in a "
     "process",
     "at most: it needs a spare CPU, and pickling holds the GIL", other_saves},
};

const struct framework weights_framework = {.python_rules = LIST(python_rules),
                                            .remedies = LIST(remedies)};

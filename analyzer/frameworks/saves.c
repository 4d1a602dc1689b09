/* Writing checkpoints and other files while steps wait. */
#include "frameworks/framework.h"
#include "timeline/python.h"

/* A copy to pinned memory takes this share of the time that one to pageable memory does. */
#define PINNED_COPY 0.2

static bool is_within(const struct python_frame *frame, enum reason reason)
{
    for (; frame; frame = frame->caller) {
        const struct python_rule *rule = python_rule_of(frame);
        if (rule && rule->reason == reason)
            return true;
    }
    return false;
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
    if (python_frame_find(frame, "*/torch/serialization.py", "*save"))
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
    {"*/flax/serialization.py", "to_bytes", REASON_CHECKPOINT, .name = "flax"},
};

static const struct remedy_rule remedies[] = {
    {"background_checkpoints", IN_STEPS | IN_PHASES,
     "Write checkpoints in the background: copy to pinned memory, and save that on a thread",
     "if each write ends before the next is due", blocking_saves, .word = say_background},
    {"fewer_checkpoints", IN_STEPS | IN_PHASES, "Save checkpoints half as often",
     "a crash then loses more", every_other_save, .word = say_fewer},
    {"background_saves", IN_STEPS | IN_PHASES,
     "Write that file in the background, from a copy: arrays on a thread, other objects in a "
     "process",
     "at most: it needs a spare CPU, and pickling holds the GIL", other_saves},
};

const struct framework saves_framework = {.python_rules = LIST(python_rules),
                                          .remedies = LIST(remedies)};

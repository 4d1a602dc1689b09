/* The Python interpreter and its imports. */
#include "timeline/python.h"
#include "base/tally.h"
#include "frameworks/framework.h"
#include "timeline/frame_names.h"

#define IMPORTLIB "<frozen importlib._bootstrap_external>"
#define MOST_FOLDERS 4
#define SLIGHT_FRACTION 50
#define COMPUTING_FRACTION 3 /* of the wait for the first result */
/* Loading a module's bytecode takes this share of the time that compiling it does. */
#define UNMARSHALLING 0.05

/* What became of the bytecode of the modules that took longest to compile. */
static const char *main_outcome(const struct process *process)
{
    AUTO(tally_free) struct tally outcomes = {0};

    vec_for_each (thread, &process->threads)
        vec_for_each (span, &thread->spans)
            if (span->kind == SPAN_BYTECODE)
                tally_add(&outcomes, span->outcome, DURATION(span));
    return tally_top(&outcomes);
}

static bool bytecode_was_written(const struct symptom *symptom)
{
    return text_is(main_outcome(symptom->process), "written");
}

static bool bytecode_was_lost(const struct symptom *symptom)
{
    return !bytecode_was_written(symptom);
}

static double source_compiles(const struct symptom *symptom)
{
    return symptom->segment->part_reason == REASON_BYTECODE ? 1 - UNMARSHALLING : 0;
}

static void append_word(char **text, const char *before, const char *word)
{
    text_append(text, " %s", before);
    text_append_quoted(text, word);
}

/* Bytecode serves only the same version, -O level and prefix, so the command repeats them. */
static char *compile_command(const struct process *process, const char *opening)
{
    const char *python = process_property(process, PROPERTY_SETTING, "sys.executable");
    const char *prefix = process_property(process, PROPERTY_ENV, "PYTHONPYCACHEPREFIX");
    AUTO(tally_free) struct tally folders = {0};
    char *text = xstrdup(opening);
    int64_t level = 0;

    vec_for_each (thread, &process->threads)
        vec_for_each (span, &thread->spans)
            if (span->kind == SPAN_BYTECODE && !text_is(span->outcome, "read-only")) {
                tally_add(&folders, span->detail, DURATION(span));
                level = span->value;
            }
    tally_sort(&folders);
    if (prefix && *prefix)
        append_word(&text, "PYTHONPYCACHEPREFIX=", prefix);
    append_word(&text, "", python && *python ? python : "python3");
    text_append(&text, "%s -m compileall -qq -j0", level > 1 ? " -OO" : level ? " -O" : "");
    for (size_t i = 0; i < folders.count && i < MOST_FOLDERS; i++)
        if (folders.items[i].ns >= folders.items[0].ns / SLIGHT_FRACTION)
            append_word(&text, "", folders.items[i].name);
    return text;
}

static char *say_ship(const struct symptom *symptom)
{
    return compile_command(symptom->process, "Ship bytecode with the image or installation:");
}

static char *say_keep(const struct symptom *symptom)
{
    const char *off = process_property(symptom->process, PROPERTY_ENV, "PYTHONDONTWRITEBYTECODE");

    if (!text_is(main_outcome(symptom->process), "read-only"))
        return compile_command(symptom->process, "Compile the bytecode once:");
    return xasprintf("Set PYTHONPYCACHEPREFIX to a writable folder that lasts%s",
                     off && *off ? ", and unset PYTHONDONTWRITEBYTECODE" : "");
}

/* A process that a step starts has to import for itself. */
static double own_imports(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;

    return (segment->reason == REASON_PYTHON_IMPORT || segment->reason == REASON_IMPORT_GC) &&
           segment->thread && segment->thread->process == symptom->process;
}

/* How long the interpreter itself ran the user's lines, in no library. */
static int64_t own_code_ns(const struct thread *thread, struct interval window)
{
    int64_t ns = 0;

    vec_for_overlapping (line, &thread->python, &window) {
        struct interval stay = INTERSECTION(line, &window);
        if (!line->frame || !line->frame->is_users)
            continue;
        vec_for_overlapping (sample, &thread->samples, &stay) {
            const struct frame *frame = frame_above_libc(sample->frame);
            if (sample->state == STATE_RUNNING && frame && frame_is_interpreters(frame))
                ns += OVERLAP(sample, &stay);
        }
    }
    return ns;
}

static double own_code(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;

    if (!segment->thread || segment->cause != CAUSE_WORK ||
        (segment->reason && segment->reason != REASON_COMPUTING))
        return 0;
    return (double)own_code_ns(segment->thread, INTERVAL_OF(segment)) / (double)DURATION(segment);
}

/* Every program builds some objects, which would take as long to load. */
static bool computes_at_length(const struct symptom *symptom)
{
    struct interval wait = {symptom->process->start_ns, symptom->first_result_ns};
    int64_t ns = 0;

    vec_for_each (thread, &symptom->process->threads)
        ns += own_code_ns(thread, wait);
    return ns >= DURATION(&wait) / COMPUTING_FRACTION;
}

bool python_awaits_events(const struct python_frame *frame)
{
    /* uvloop has no frames of its own. */
    if (python_frame_matches(frame, "*/asyncio/runners.py", "*run"))
        return true;
    return frame && python_frame_matches(frame->caller, "*/asyncio/base_events.py", "*_run_once") &&
           python_frame_matches(frame, "*/selectors.py", "*select");
}

/* `run --cold` leaves it alone: a machine without its GPU caches still has its packages. */
static const struct cache caches[] = {{"bytecode", "PYTHONPYCACHEPREFIX", CACHE_FOLDER_IF_TRIED}};

static const struct python_rule python_rules[] = {
    /* What a function imports is not that function's own work. */
    {"*", "<module>", REASON_NONE},
    {"<frozen importlib._bootstrap>", "_find_and_load*", REASON_NONE},
    {IMPORTLIB, "_code_to_*_pyc", REASON_BYTECODE},
    {IMPORTLIB, "*_cache_bytecode", REASON_BYTECODE},
    {IMPORTLIB, "*create_module", REASON_DYNAMIC_LOADER},
    {IMPORTLIB, "ExtensionFileLoader.exec_module", REASON_DYNAMIC_LOADER},
    {"*/joblib/numpy_pickle.py", "load", REASON_UNPICKLE, .name = "joblib.load"},
    {"*/joblib/numpy_pickle.py", "dump", REASON_SAVE, .name = "joblib.dump"},
    {"*/numpy/lib/*npyio*.py", "save", REASON_SAVE, .name = "numpy.save"},
    {"*/numpy/lib/*npyio*.py", "_savez", REASON_SAVE, .name = "numpy.savez"},
    {"*/pyximport/pyxbuild.py", "pyx_to_dll", REASON_EXTENSION, .name = "pyximport"},
};

static const struct remedy_rule remedies[] = {
    {"ship_bytecode", ANYWHERE, "Ship bytecode: python -m compileall",
     "on each new machine; this run has left it on this one", source_compiles, bytecode_was_written,
     .word = say_ship, .bundle_part = "bytecode"},
    {"keep_bytecode", ANYWHERE, "Keep bytecode", FROM_THE_SECOND_RUN, source_compiles,
     bytecode_was_lost, .word = say_keep,
     .experiment = {CAUSE_BIT(CAUSE_IMPORT), {"bytecode"}, "PYTHONDONTWRITEBYTECODE", ""}},
    {"local_packages", ANYWHERE, "Keep Python's packages on a faster, local disk",
     "at most; a second run on this machine finds them in memory", .reason = REASON_IMPORT_DISK},
    {"keep_result", IN_STARTUP | IN_WARM_UP,
     "Keep what your own Python code computes before the first result in a file, or vectorize it",
     "at most, and only if it does not change from run to run", own_code, computes_at_length},
    {"import_ahead", IN_LATE_SPIKE, "Import that module before the loop", NULL, own_imports,
     .moves = true},
};

const struct framework python_framework = {
    .caches = LIST(caches), .python_rules = LIST(python_rules), .remedies = LIST(remedies)};

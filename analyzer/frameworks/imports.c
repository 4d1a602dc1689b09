/* Packages that a program imports and does not use. */
#include "base/tally.h"
#include "frameworks/framework.h"
#include "timeline/python.h"

#define SHORTEST_IMPORT (50 * MILLISECONDS)
/* A package that is largely native code may register itself, and then run unseen. */
#define NATIVE_FRACTION 3

NAMED_VEC(files, const char *);
NAMED_VEC(statements, const struct span *);
NAMED_VEC(use_marks, const struct span *);

/* What shows that a module was needed before `until_ns`. */
struct uses {
    const struct thread *thread; /* it imports, and has the tracer's marks */
    int64_t until_ns;
    struct use_marks used;   /* in any process: a module's code ran, or its name was read */
    struct files sampled;    /* a forked worker does not note what ran, so stacks count too */
    struct statements spare; /* those that are not needed, of the later ones */
    struct intervals unused; /* what only they load */
};

static bool is_importing(const struct python_frame *frame)
{
    return python_frame_matches(frame, "<frozen importlib._bootstrap*", "*");
}

/* What runs only to import a library does not count. */
static void add_running_files(struct intern *seen, struct files *files,
                              const struct python_frame *innermost)
{
    const struct python_frame *start = innermost;

    for (const struct python_frame *each = innermost; each && !each->is_users; each = each->caller)
        start = is_importing(each) ? each : start;
    for (const struct python_frame *each = start; each; each = each->caller)
        if (intern_is_new(seen, &each->file, sizeof(each->file)))
            vec_push(files, each->file);
}

static struct files find_sampled_files(const struct timeline *timeline, int64_t until_ns)
{
    AUTO(intern_free) struct intern frames = {0}, seen = {0};
    struct interval run = {-TIMELINE_LIMIT, until_ns};
    struct files files = {0};

    vec_for_each (process, &timeline->processes)
        vec_for_each (thread, &process->threads)
            vec_for_overlapping (sample, &thread->python, &run)
                if (intern_is_new(&frames, &sample->frame, sizeof(sample->frame)))
                    add_running_files(&seen, &files, sample->frame);
    return files;
}

static struct use_marks find_use_marks(const struct timeline *timeline, int64_t until_ns)
{
    struct interval run = {-TIMELINE_LIMIT, until_ns};
    struct use_marks marks = {0};

    vec_for_each (process, &timeline->processes)
        vec_for_each (thread, &process->threads)
            vec_for_starting (span, &thread->spans, &run)
                if (span->kind == SPAN_IMPORT_USE && !text_is(span->outcome, "held"))
                    vec_push(&marks, span);
    return marks;
}

static bool was_used_since(const struct use_marks *marks, const char *module, int64_t since_ns)
{
    AUTO_FREE char *inside = xasprintf("%s.", module);

    vec_for_each (mark, marks)
        if ((*mark)->start_ns >= since_ns &&
            (text_is((*mark)->name, module) || text_starts_with((*mark)->name, inside)))
            return true;
    return false;
}

static char *package_of(const struct span *import)
{
    return xasprintf("%.*s", (int)strcspn(import->name, "."), import->name);
}

static bool was_sampled(const struct files *files, const char *module)
{
    AUTO_FREE char *path = xasprintf("/%s", module);

    for (char *dot = path; (dot = strchr(dot, '.'));)
        *dot = '/';

    AUTO_FREE char *folder = xasprintf("%s/", path), *single = xasprintf("%s.py", path);
    vec_for_each (file, files)
        if (strstr(*file, folder) || strstr(*file, single) || text_starts_with(*file, folder + 1))
            return true;
    return false;
}

/* A holder that is itself imported for nothing would not be there either. */
static bool is_spare_holder(const struct uses *uses, const struct span *mark)
{
    vec_for_each (statement, &uses->spare) {
        AUTO_FREE char *package = package_of(*statement);
        if (text_is(mark->detail, package))
            return true;
    }
    return intervals_contain(&uses->unused, mark->start_ns);
}

/* It is used, or without the statement a later package would import it instead. */
static bool is_needed(const struct uses *uses, const struct span *import,
                      const struct span *statement)
{
    AUTO_FREE char *package = package_of(import), *importer = package_of(statement);
    struct interval later = {statement->end_ns, uses->until_ns};

    if (was_used_since(&uses->used, import->name, -TIMELINE_LIMIT) ||
        (import == statement && was_used_since(&uses->used, package, statement->start_ns)))
        return true;
    vec_for_starting (mark, &uses->thread->spans, &later)
        if (mark->kind == SPAN_IMPORT_USE && text_is(mark->outcome, "held") &&
            text_is(mark->name, package) && !text_is(mark->detail, importer) &&
            !is_spare_holder(uses, mark))
            return true;
    return was_sampled(&uses->sampled, import == statement ? package : import->name);
}

/* Whether the user's own line imports a library here, and does not call one that imports. */
static bool is_statement(const struct thread *thread, const struct span *span)
{
    if (span->kind != SPAN_IMPORT || DURATION(span) < SHORTEST_IMPORT || !*span->site)
        return false;

    const struct python_frame *frame = thread_python_amid(thread, INTERVAL_OF(span));
    return text_is(python_user_site(frame), span->site) && is_importing(python_users_callee(frame));
}

static struct statements find_statements(const struct thread *thread)
{
    struct statements found = {0};

    vec_for_each (span, &thread->spans)
        if ((!found.count || span->start_ns >= (*vec_last(&found))->end_ns) &&
            is_statement(thread, span))
            vec_push(&found, span);
    return found;
}

static bool is_largely_native(const struct thread *thread, const struct span *statement)
{
    int64_t ns = 0;

    vec_for_overlapping (sample, &thread->python, statement) {
        const struct python_frame *loader = sample->frame ? sample->frame->caller : NULL;
        const struct python_rule *rule = loader ? python_rule_of(loader) : NULL;
        ns += rule && rule->reason == REASON_DYNAMIC_LOADER ? OVERLAP(sample, statement) : 0;
    }
    return ns > DURATION(statement) / NATIVE_FRACTION;
}

static void judge_statement(struct uses *uses, const struct span *statement)
{
    AUTO_FREE struct intervals needed = {0};

    if (is_largely_native(uses->thread, statement) || is_needed(uses, statement, statement))
        return;
    vec_for_starting (import, &uses->thread->spans, statement)
        if (import->kind == SPAN_IMPORT && !intervals_contain(&needed, import->start_ns) &&
            is_needed(uses, import, statement))
            intervals_add(&needed, import->start_ns, import->end_ns);
    intervals_subtract(INTERVAL_OF(statement), &needed, &uses->unused);
    intervals_merge(&uses->unused);
    vec_push(&uses->spare, statement);
}

struct intervals unused_imports(const struct timeline *timeline, const struct process *process,
                                int64_t until_ns)
{
    const struct thread *thread = process->main_thread;

    if (!thread || process->holes.count ||
        !process_property(process, PROPERTY_SENSOR, "import_use"))
        return (struct intervals){0};

    struct uses uses = {thread, until_ns, find_use_marks(timeline, until_ns),
                        find_sampled_files(timeline, until_ns)};
    AUTO_FREE struct statements statements = find_statements(thread);
    for (size_t i = statements.count; i-- > 0;)
        judge_statement(&uses, statements.items[i]);
    vec_free(&uses.used);
    vec_free(&uses.sampled);
    vec_free(&uses.spare);
    return uses.unused;
}

static double needless_importing(const struct symptom *symptom)
{
    const struct segment *segment = symptom->segment;

    return segment->thread == symptom->process->main_thread
               ? segment_share(segment, symptom->unused_imports)
               : 0;
}

/* All are named, since any one may import the others. */
static char *say_which(const struct symptom *symptom)
{
    const struct thread *thread = symptom->process->main_thread;
    AUTO(tally_free) struct tally packages = {0};
    char *text = xstrdup("Import ");
    AUTO_FREE struct statements statements = find_statements(thread);

    vec_for_each (each, &statements)
        if (COVERED(symptom->unused_imports, *each))
            tally_add(&packages, (*each)->name, COVERED(symptom->unused_imports, *each));
    tally_sort(&packages);
    for (size_t i = 0; i < packages.count; i++)
        text_append(&text, "%s%s", i ? ", " : "", packages.items[i].name);
    text_append(&text, " only in the functions that use %s", packages.count > 1 ? "them" : "it");
    return text;
}

static const struct remedy_rule remedies[] = {
    {"defer_imports", IN_STARTUP, "Import packages only in the functions that use them",
     "no use was seen by the last step; any later use pays instead", needless_importing,
     .word = say_which},
};

const struct framework imports_framework = {.remedies = LIST(remedies)};

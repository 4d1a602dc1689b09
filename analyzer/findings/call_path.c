#include "findings/call_path.h"

#include "base/text.h"
#include "timeline/frame_names.h"
#include "timeline/lookup.h"
#include "timeline/python.h"

#define MOST_LIBRARY_CALLS 12

struct walk {
    struct call_path *path;
    const struct process *process;
    const char *site;       /* of the user's line that the next element is called from */
    size_t library_from;    /* the library calls since the last line or import begin here */
    bool in_library_import; /* no line of the user's has followed the last import */
    VEC(const struct span *) imports; /* those under way and not yet added; the outermost last */
};

static void add(struct walk *walk, enum node_kind kind, const char *name, bool is_library)
{
    vec_push(walk->path, (struct path_element){kind, name, walk->site, walk->process, is_library});
    walk->site = "";
    if (!is_library)
        walk->library_from = walk->path->count;
}

static bool is_same_package(const char *module, const char *other)
{
    size_t length = strcspn(module, ".");

    return length == strcspn(other, ".") && !strncmp(module, other, length);
}

/* A package's own modules count as one, whatever a library called in between. */
static void add_import(struct walk *walk)
{
    const struct span *import = walk->imports.items[--walk->imports.count];
    struct call_path *path = walk->path;

    if (walk->in_library_import)
        path->count = walk->library_from;
    else if (path->count == walk->library_from) /* the span knows its line better than a sample */
        walk->site = import->site;
    if (!path->count || vec_last(path)->kind != NODE_IMPORT ||
        !is_same_package(vec_last(path)->name, import->name))
        add(walk, NODE_IMPORT, import->name, false);
    walk->site = "";
    walk->in_library_import = true;
}

static void add_library_call(struct walk *walk, const char *name, size_t most)
{
    for (size_t i = walk->library_from; i < walk->path->count; i++) {
        if (walk->path->items[i].name == name) { /* recursion */
            walk->path->count = i + 1;
            return;
        }
    }
    if (walk->path->count - walk->library_from < most)
        add(walk, NODE_CALL, name, true);
}

static bool begins_import(const struct python_frame *frame)
{
    return *frame->file == '<' && text_is(frame->function, "_find_and_load");
}

/* The frame at which a path begins: the user's last one that the trunk led to, else their first. */
static const struct python_frame *first_shown(const struct python_frame *frame,
                                              const struct python_frame *trunk)
{
    const struct python_frame *first = NULL;

    for (frame = python_user_frame(frame); frame; frame = python_user_frame(frame->caller)) {
        first = frame;
        while (trunk && frame->caller && trunk->depth > frame->caller->depth)
            trunk = trunk->caller;
        if (trunk && trunk == frame->caller)
            break;
    }
    return first;
}

static void add_python(struct walk *walk, const struct python_frame *innermost,
                       const struct python_frame *trunk)
{
    const struct python_frame *first = first_shown(innermost, trunk);
    AUTO_FREE VEC(const struct python_frame *) frames = {0};
    bool is_shown = !first;

    for (const struct python_frame *frame = innermost; frame; frame = frame->caller)
        vec_push(&frames, frame);
    while (frames.count) {
        const struct python_frame *frame = frames.items[--frames.count];
        is_shown = is_shown || frame == first;
        if (!is_shown) {
            walk->imports.count -= begins_import(frame) && walk->imports.count;
        } else if (begins_import(frame)) {
            if (!walk->imports.count) /* too brief for a span */
                break;
            add_import(walk);
        } else if (frame->is_users) {
            bool was_imported = text_is(frame->function, "<module>") && frame->caller &&
                                *frame->caller->file == '<';
            if (frame != first && !was_imported && *frame->name != '<')
                add(walk, NODE_CALL, frame->name, false);
            walk->site = frame->site;
            walk->in_library_import = false;
        } else if (!frame->is_plumbing) {
            add_library_call(walk, frame->name, walk->in_library_import ? 1 : MOST_LIBRARY_CALLS);
        }
    }
}

/* A compiled program's own functions beneath main(), and the one that the last of them called. */
static void add_native(struct walk *walk, const struct sample *sample)
{
    AUTO_FREE VEC(const struct frame *) frames = {0};
    const struct frame *last = sample->own, *called = NULL;

    if (sample->frame && sample->frame->in_pythons_exit)
        add(walk, NODE_CALL, "Python's exit", false);
    for (const struct frame *frame = sample->frame; last && frame && frame != last;
         frame = frame->caller)
        if (*frame->name && !text_starts_with(frame->library, "libcoldspot"))
            called = frame;
    for (const struct frame *frame = last; frame; frame = frame_of_program(frame->caller))
        vec_push(&frames, frame);
    while (frames.count) {
        const struct frame *frame = frames.items[--frames.count];
        if (!text_is(frame->name, "main") || (frame == last && !called))
            add(walk, NODE_CALL, frame->name, false);
        walk->site = frame->name;
    }
    if (called)
        add(walk, NODE_CALL, called->name, true);
    walk->site = "";
}

/* Also ends the moment where an import does, or where another begins. */
static void find_imports(struct walk *walk, const struct thread *thread, struct interval *moment)
{
    struct interval later = {moment->start_ns + 1, moment->end_ns};

    for (const struct span *span = thread_span_at(thread, SPAN_IMPORT, moment->start_ns); span;
         span = span->outer) {
        if (span->kind != SPAN_IMPORT || span->end_ns <= moment->start_ns ||
            text_is(span->name, "<python>"))
            continue;
        vec_push(&walk->imports, span);
        later.end_ns = min64(later.end_ns, span->end_ns);
    }
    vec_for_starting (span, &thread->spans, &later)
        if (span->kind == SPAN_IMPORT || span->kind == SPAN_PYTHON_LINE)
            later.end_ns = span->start_ns;
    moment->end_ns = later.end_ns;
}

/* Whether the stretch is under way as the moment begins. The moment ends where that changes. */
static bool holds(struct interval stretch, struct interval *moment)
{
    bool has_begun = stretch.start_ns <= moment->start_ns;

    moment->end_ns = min64(moment->end_ns, has_begun ? stretch.end_ns : stretch.start_ns);
    return has_begun;
}

void call_path_extend(struct call_path *path, const struct process *process,
                      const struct thread *thread, const struct python_frame *trunk,
                      bool is_compiling, struct interval *moment)
{
    struct walk walk = {path, process, "", path->count};
    const struct python_frame *python = NULL;

    find_imports(&walk, thread, moment);
    vec_for_overlapping (sample, &thread->python, moment)
        if (holds(INTERVAL_OF(sample), moment))
            python = sample->frame;

    const struct span *line = thread_span_at(thread, SPAN_PYTHON_LINE, moment->start_ns);
    if (python)
        add_python(&walk, python, trunk);
    else if (line && holds(INTERVAL_OF(line), moment)) /* format 1 has lines, but no stacks */
        walk.site = line->site;
    else if (!walk.imports.count)
        vec_for_overlapping (sample, &thread->samples, moment)
            if (holds(INTERVAL_OF(sample), moment))
                add_native(&walk, sample);
    while (walk.imports.count)
        add_import(&walk);
    if (is_compiling && path->count > walk.library_from)
        path->count = walk.library_from + 1;
    if (*walk.site)
        add(&walk, NODE_LINE, "", false);
    vec_free(&walk.imports);
}

#include "timeline/frame_names.h"

#include "base/text.h"

#define MATCHES(text, ...) TEXT_ANY(text_matches, text, __VA_ARGS__)

/* Leaves out the return type that a template has, and all arguments. */
static void shorten_symbol(const char *symbol, char *name, size_t size)
{
    static const char anonymous[] = "(anonymous namespace)::";
    size_t length = 0;
    int depth = 0;

    for (const char *at = symbol; *at && length + 1 < size; at++) {
        if (depth) {
            depth += (*at == '<') - (*at == '>');
        } else if (text_starts_with(at, anonymous)) {
            at += strlen(anonymous) - 1;
        } else if (text_starts_with(at, "operator")) {
            int kept = text_starts_with(at, "operator()") ? 10 : (int)strcspn(at, "(");
            snprintf(name + length, size - length, "%.*s", kept, at);
            return;
        } else if (*at == '(') {
            break;
        } else if (*at == '<') {
            depth = 1;
        } else if (*at == ' ') {
            length = 0;
        } else {
            name[length++] = *at;
        }
    }
    name[length] = '\0';
    if (!length)
        snprintf(name, size, "%s", symbol);
}

bool frame_is_interpreters(const struct frame *frame)
{
    return TEXT_ANY(text_starts_with, frame->library, "python", "libpython");
}

/* An executable also holds the CUDA runtime, launch stubs and templates, and all that they call. */
static bool is_linked_in(const char *name)
{
    return MATCHES(name, "_*", "cu[A-Z]*", "cuda[A-Z]*", "cublas[A-Z]*", "cudnn[A-Z]*",
                   "cufft[A-Z]*", "curand[A-Z]*", "nccl[A-Z]*", "nvrtc[A-Z]*", "nvtx[A-Z]*",
                   "*cudart*", "std::*", "thrust::*", "cub::*");
}

bool frame_runs_pool(const struct frame *frame)
{
    /* OpenBLAS's inner_thread spins between the kernels that it calls. */
    return frame && (TEXT_ANY(text_starts_with, frame->library, "libgomp", "libomp", "libiomp") ||
                     TEXT_ANY(text_starts_with, frame->symbol, "blas_thread_server", "exec_blas") ||
                     (text_is(frame->symbol, "inner_thread") && strstr(frame->library, "blas")));
}

void frame_describe(struct timeline *timeline, struct frame *frame)
{
    char name[160] = "";

    if (!MATCHES(frame->symbol, "_Z*", "_R[A-Z]*", "__pyx_*")) /* mangled by C++, Rust or Cython */
        shorten_symbol(frame->symbol, name, sizeof(name));
    frame->name = timeline_keep_text(timeline, name);
    frame->in_cuda = (frame->caller && frame->caller->in_cuda) ||
                     (text_starts_with(name, "cu") && is_linked_in(name));
    frame->in_pool = (frame->caller && frame->caller->in_pool) || frame_runs_pool(frame);
    /* Compilers rename the function, as to _Py_Finalize.constprop.0. */
    frame->in_pythons_exit =
        (frame->caller && frame->caller->in_pythons_exit) || strstr(name, "Py_Finalize");
    frame->is_users = *name && !frame->in_cuda && !strstr(frame->library, ".so") &&
                      *frame->library != '[' && !frame_is_interpreters(frame) &&
                      !is_linked_in(name);
}

const struct frame *frame_of_program(const struct frame *frame)
{
    while (frame && !frame->is_users)
        frame = frame->caller;
    return frame;
}

static const struct frame *common_caller(const struct frame *one, const struct frame *other)
{
    for (; one; one = frame_of_program(one->caller))
        for (const struct frame *each = other; each; each = each->caller)
            if (each == one)
                return one;
    return NULL;
}

void thread_find_own_frames(struct thread *thread)
{
    struct sample *known = NULL;

    vec_for_each (sample, &thread->samples) {
        sample->own = frame_of_program(sample->frame);
        if (!sample->own)
            continue;

        const struct frame *between =
            known && known + 1 < sample ? common_caller(known->own, sample->own) : NULL;
        while (between && ++known < sample)
            known->own = between;
        known = sample;
    }
}

/* Where in its path a library's package, or the standard library's module, is named. */
static const char *package_in(const char *file)
{
    const char *installed = strstr(file, "-packages/"), *standard = strstr(file, "/lib/python3");

    if (installed || (standard && strchr(standard + strlen("/lib/"), '/')))
        return strchr(installed ? installed : standard + strlen("/lib/"), '/') + 1;
    return *file == '/' ? strrchr(file, '/') + 1 : file;
}

/* It only passes a call on: the import system, a decorator's closure, an object's call operator. */
static bool is_plumbing(const struct python_frame *frame)
{
    const char *dot = strrchr(frame->function, '.'), *own = dot ? dot + 1 : frame->function;

    return *frame->file == '<' || strchr(frame->function, '<') ||
           MATCHES(package_in(frame->file), "importlib/__init__.py", "runpy.py", "contextlib.py",
                   "functools.py") ||
           strstr(frame->file, "_coldspot/") ||
           MATCHES(own, "__call__", "__get*__", "__torch_*__", "*call_impl", "*wrapper*",
                   "*wrapped*", "decorat*", "inner");
}

/* An object that looks its attributes up lazily has helpers for that. */
static bool serves_lookup(const struct python_frame *frame)
{
    const struct python_frame *caller = frame->caller;

    return caller && caller->file == frame->file && MATCHES(caller->function, "*__getattr__");
}

static const char *without_enclosure(const char *function)
{
    static const char mark[] = "<locals>.";

    for (const char *at; (at = strstr(function, mark));)
        function = at + strlen(mark);
    return function;
}

void python_frame_describe(struct timeline *timeline, struct python_frame *frame)
{
    const char *package = package_in(frame->file);
    AUTO_FREE char *site =
        frame->is_users ? xasprintf("%s:%d", frame->file, frame->line) : xstrdup("");
    AUTO_FREE char *name = NULL;

    if (text_is(frame->function, "<module>"))
        name = xstrdup(frame->is_users ? basename(frame->file) : package);
    else if (frame->is_users || strchr(frame->function, '.') || *package == '<')
        name = xstrdup(without_enclosure(frame->function));
    else
        name = xasprintf("%.*s.%s", (int)strcspn(package, "/."), package, frame->function);
    frame->depth = frame->caller ? frame->caller->depth + 1 : 0;
    frame->site = timeline_keep_text(timeline, site);
    frame->name = timeline_keep_text(timeline, name);
    frame->is_plumbing = !frame->is_users && (is_plumbing(frame) || serves_lookup(frame));
}

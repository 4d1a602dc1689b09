/* Steps from the program's NVTX ranges: the family of like-named ranges that holds its GPU work. */
#include "base/text.h"
#include "scopes/sources.h"

#include <ctype.h>
#include <string.h>

#define LONGEST_PATTERN 200
#define FEWEST_UNNAMED_STEPS 3
/* A family is judged by its first few ranges, so that the choice holds as the trace grows. */
#define RANGES_TO_GO_BY 8
/* A choice is one of these, a space and the family's pattern. */
#define NAMED '!'
#define UNNAMED '?'

struct range {
    int64_t start_ns, end_ns;
    const struct span *span;
    const struct thread *thread;
};

struct family {
    VEC(struct range) ranges;
    bool named;            /* it calls itself a step */
    struct interval start; /* from its first range to the last that it is judged by */
    double share;          /* of the launches in that time, those inside its ranges */
};

/* Most libraries have a domain of their own. PyTorch's ranges may have none. */
static bool is_a_librarys(const struct span *span)
{
    static const char *const domains[] = {"TSL",   "XLA",      "NCCL",     "cuDNN",    "cuBLAS",
                                          "cuFFT", "cuSOLVER", "cuSPARSE", "cuTENSOR", "CCCL",
                                          "CUB",   "NVSHMEM",  "PyTorch",  NULL};
    static const char *const prefixes[] = {
        "aten::",
        "autograd::",
        "torch::",
        "c10d::",
        "FSDP::",
        "nccl:",
        "Optimizer.",
        "enumerate(DataLoader)#",
        "DistributedDataParallel.",
        "Torch-Compiled Region",
        "## Call ",
        NULL,
    };

    return text_any(text_is_in_any_case, span->detail, domains) ||
           text_any(text_starts_with, span->name, prefixes) ||
           strstr(span->name, ", seq = "); /* autograd numbers its operators */
}

/* Drops numbers and the words that tell passes apart, so "warmup" and "step 3" are one family. */
static size_t pattern_of(const char *name, char *pattern, bool *named)
{
    size_t used = 0;
    bool is_method = strchr(name, '.') || strstr(name, "::"); /* such as Optimizer.step */

    *named = false;
    while (*name && used < LONGEST_PATTERN) {
        size_t length = 0;
        while (isalpha((unsigned char)name[length]) || (name[length] & 0x80))
            length++;
        if (word_is_among(name, length, "step iter iteration batch profilerstep")) {
            bool numbered = strpbrk(name + length, "0123456789") &&
                            !isalpha((unsigned char)name[length + (name[length] != 0)]);
            *named |= !is_method && (numbered || !name[length]);
        } else if (length &&
                   !word_is_among(name, length, "warmup warm up measure measured timed")) {
            size_t kept = length < LONGEST_PATTERN - used ? length : LONGEST_PATTERN - used;
            memcpy(pattern + used, name, kept);
            used += kept;
        }
        name += length ? length : 1;
    }
    return used;
}

/* Of ranges nested on one thread, keeps the outermost or the innermost. */
static void add_range(struct family *family, struct range range, bool keep_inner)
{
    struct range *last = family->ranges.count ? vec_last(&family->ranges) : NULL;

    if (!last || last->thread != range.thread || !ENCLOSES(last, &range))
        vec_push(&family->ranges, range);
    else if (keep_inner)
        *last = range;
}

static double launches_within(const struct process *process, struct interval window)
{
    return (double)vec_count_starting(&process->launches, &window);
}

static void measure_start(const struct process *process, struct family *family)
{
    const struct range *ranges = family->ranges.items;
    struct interval *start = &family->start;
    double inside = 0;

    *start = (struct interval){ranges->start_ns, ranges->start_ns};
    for (size_t i = 0; i < family->ranges.count && i < RANGES_TO_GO_BY; i++) {
        /* Ranges of several threads may overlap. */
        struct interval added = {max64(start->end_ns, ranges[i].start_ns),
                                 max64(start->end_ns, ranges[i].end_ns)};
        inside += launches_within(process, added);
        start->end_ns = added.end_ns;
    }
    if (family->ranges.count == 1) /* it is held against all that follows it */
        start->end_ns = max64(start->end_ns, process->end_ns);
    family->share = inside ? inside / launches_within(process, *start) : 0;
}

static bool is_plausible(const struct process *process, const struct family *family)
{
    const struct range *first = family->ranges.items;
    bool two_passes = family->ranges.count == 2 && strcasestr(first->span->name, "warm");

    if (!process->kernels_busy.count || DETAIL_IN(process, &family->start) != DETAIL_FULL)
        if (family->named || two_passes)
            return true;
    /* Whatever follows the marked steps, such as a long evaluation, does not unmake them. */
    if (family->named)
        return family->share > 0.2;

    /* Other ranges may be around a part of the set-up, or the last few launches. */
    struct interval all = {first->start_ns, vec_last(&family->ranges)->end_ns};
    return (family->ranges.count >= FEWEST_UNNAMED_STEPS || two_passes) && family->share > 0.9 &&
           launches_within(process, all) * 4 > (double)process->launches.count;
}

static bool is_better(const struct family *family, const struct family *best)
{
    if (family->named != best->named)
        return family->named;
    if (!OVERLAP(&family->start, &best->start))
        return family->start.start_ns < best->start.start_ns;
    if (family->share > best->share * 1.1 || best->share > family->share * 1.1)
        return family->share > best->share;

    /* Steps come round more often than the epochs that hold them. */
    size_t ours = vec_first_from(&family->ranges, min64(family->start.end_ns, best->start.end_ns));
    size_t theirs = vec_first_from(&best->ranges, min64(family->start.end_ns, best->start.end_ns));
    return ours != theirs ? ours > theirs
                          : DURATION(family->ranges.items) > DURATION(best->ranges.items);
}

void steps_from_nvtx(struct scopes *scopes, const struct request *request)
{
    const char *prefix = request->step, *known = request->known;
    const struct process *process = scopes->process;
    AUTO_FREE VEC(struct family) families = {0};
    AUTO(intern_free) struct intern patterns = {0};
    const struct family *best = NULL;

    vec_for_each (thread, &process->threads) {
        vec_for_each (span, &thread->spans) {
            char pattern[LONGEST_PATTERN + 1];
            bool named = true;
            if (span->kind != SPAN_NVTX || !DURATION(span) ||
                (prefix ? !text_starts_with(span->name, prefix) : is_a_librarys(span)))
                continue;
            size_t length = prefix ? 0 : pattern_of(span->name, pattern, &named);
            /* Any other domain, and any other of PyTorch's records, may be a library's too. */
            if (!named && (*span->detail || strstr(span->name, ", op_id = ")))
                continue;
            size_t index = intern_index(&patterns, pattern, length);
            if (index >= families.count)
                vec_push(&families, (struct family){0});
            families.items[index].named |= named;
            add_range(&families.items[index],
                      (struct range){span->start_ns, span->end_ns, span, thread}, !prefix);
        }
    }
    vec_for_each (family, &families) {
        const char *pattern = intern_key(&patterns, family - families.items + 1);
        vec_order(&family->ranges, interval_compare);
        measure_start(process, family);
        bool is_known = known && strlen(known) >= 2 && text_is(pattern, known + 2);
        /* A few seconds say too little to overturn a choice, unless the program names its steps. */
        bool may_overturn =
            family->named && !request->guide->is_final && !(known && *known == NAMED);
        if (request->guide->choice && !is_known && !may_overturn)
            continue;
        family->named |= is_known && *known == NAMED;
        if ((prefix || is_known || is_plausible(process, family)) &&
            (!best || is_better(family, best))) {
            best = family;
            scopes->starts_over = known && !is_known;
        }
    }
    if (best)
        text_append(&scopes->choice, "%c %s", best->named ? NAMED : UNNAMED,
                    (const char *)intern_key(&patterns, best - families.items + 1));
    else if (known)
        text_append(&scopes->choice, "%s", known);
    if (best)
        vec_for_each (range, &best->ranges)
            scopes_add_step(scopes,
                            (struct scope){range->start_ns, range->end_ns,
                                           .name = range->span->name, .thread = range->thread});
    vec_for_each (family, &families)
        vec_free(&family->ranges);
}

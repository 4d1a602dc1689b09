#include "frames/lines.h"

#include <pthread.h>
#include <stdatomic.h>

#include "core/peek.h"
#include "core/record.h"
#include "core/spool_writer.h"
#include "core/system.h"
#include "frames/code.h"

#define SEARCH_NS (20 * MILLISECOND)
/* Each read delays the program's mmap calls, so a costlier stack is walked less often. */
#define TRUST_NS_PER_COST (200 * MICROSECOND)

enum {
    MAX_THREADS = 32768, /* a torn read may make the list a loop */
    EAGER_SEARCHES = 32,
    MAX_WALKS = 4,
    MOST_TORN_POLLS = 16,
    FIRST_WITH_SYSTEM_IDS = 11,
    PTHREAD_BYTES = 1024,
    REST_AFTER_OWN_READ = 50, /* times as long as it took */
};

static const struct python_layout *_Atomic layout;
static void *(*own_state)(void);
static uintptr_t main_state, last_found, code_type;
static int32_t main_tid;
static size_t tid_in_pthread; /* an offset; 0 if unknown */

/* The C library does not say where a pthread_t leads to the system's id, so we look for our own. */
static size_t find_tid_in_pthread(void)
{
    uint8_t bytes[PTHREAD_BYTES];
    size_t size = peek((uintptr_t)pthread_self(), bytes, sizeof bytes);
    for (size_t offset = 0; offset + sizeof main_tid <= size; offset += sizeof(uintptr_t))
        if (integer_in(bytes, offset) == main_tid)
            return offset;
    return 0;
}

static bool state_belongs_to(uintptr_t state, int32_t tid)
{
    uintptr_t id = state ? peek_pointer(state + layout->thread_id) : 0;
    if (id && layout->minor_version < FIRST_WITH_SYSTEM_IDS)
        id = tid_in_pthread ? (uint32_t)peek_pointer(id + tid_in_pthread) : 0;
    return id == (uintptr_t)tid;
}

static uintptr_t search_newer(uintptr_t state, int32_t tid)
{
    for (int i = 0; state && i < MAX_THREADS; i++) {
        state = peek_pointer(state + THREAD_NEWER);
        if (state_belongs_to(state, tid))
            return state;
    }
    return 0;
}

static uintptr_t find_thread_state(struct python_lines *lines, int32_t tid, int64_t now)
{
    if (tid == main_tid)
        return main_state;
    if (state_belongs_to(lines->thread_state, tid))
        return lines->thread_state;
    /* A new thread takes a moment to put its id there, and may then block for long. */
    if (lines->searches >= EAGER_SEARCHES && now - lines->searched_ns < SEARCH_NS)
        return 0;
    lines->searches++;
    lines->searched_ns = now;
    /* Threads mostly turn up in the order of the list, which may be thousands long. */
    uintptr_t state = search_newer(last_found, tid);
    if (!state)
        state = search_newer(main_state, tid);
    if (state)
        last_found = state;
    return state;
}

/*
 * Returning or yielding during the walk breaks the chain of frames. So a new outermost function
 * counts only if every walk ends at the same frame.
 */
static struct stack_reading read_whole(const struct python_lines *lines)
{
    struct stack_reading reading = stack_read(lines->thread_state);
    bool all_agree = true;
    for (int walks = 1;; walks++) {
        bool has_new_root = lines->position.root && reading.position.root != lines->position.root;
        if (!has_new_root && !reading.lacks_callers)
            return reading;
        if (walks == MAX_WALKS)
            break;
        uintptr_t outermost = reading.outermost;
        reading = stack_read(lines->thread_state);
        all_agree &= reading.outermost == outermost;
    }
    reading.lacks_callers |= !all_agree;
    return reading;
}

struct python_position python_lines_locate(struct python_lines *lines, int32_t tid, int64_t now)
{
    static const struct python_position nowhere;
    lines->trusted_until_ns = 0;
    if (!layout || !(lines->thread_state = find_thread_state(lines, tid, now)))
        return nowhere;
    struct stack_reading reading = read_whole(lines);

    /* The last whole stack says more than a torn one, unless C code really runs the generator. */
    bool has_old_ids = spool_generation_passed(&lines->generation);
    lines->torn_polls = reading.lacks_callers ? lines->torn_polls + 1 : 0;
    if (reading.lacks_callers && lines->torn_polls <= MOST_TORN_POLLS && !has_old_ids)
        return lines->position;
    lines->anchor = reading.anchor;
    lines->trusted_until_ns = now + reading.cost * TRUST_NS_PER_COST;
    return reading.position;
}

bool python_lines_still_hold(const struct python_lines *lines, int64_t now)
{
    return now < lines->trusted_until_ns && stack_anchor_holds(&lines->anchor);
}

void python_lines_flush(struct python_lines *lines, int32_t tid, int64_t now)
{
    if (lines->position.frame && now > lines->since_ns)
        spool_append(&(struct spool_span){SPOOL_HEAD(SPOOL_SPAN, spool_span), tid, lines->since_ns,
                                          now, lines->position.frame, .kind = SPAN_PYTHON_LINE,
                                          .name = lines->position.function,
                                          .site = lines->position.site});
    lines->since_ns = now;
}

void python_lines_move(struct python_lines *lines, int32_t tid, struct python_position position,
                       int64_t time_ns)
{
    if (position.frame == lines->position.frame)
        return;
    python_lines_flush(lines, tid, time_ns);
    lines->position = position;
}

void python_lines_record_own(enum span_kind kind, int64_t start_ns)
{
    static _Atomic int64_t rested_ns;
    int64_t now = clock_now();
    uintptr_t state = layout && now >= rested_ns ? (uintptr_t)own_state() : 0;
    if (!state)
        return;
    char site[SOURCE_SITE_CAPACITY];
    stack_own_site(state, site);
    if (*site)
        record_span(&(struct span){kind, .start_ns = start_ns, .end_ns = now, .site = site});
    rested_ns = now + (clock_now() - now) * REST_AFTER_OWN_READ;
}

static void adopt_calling_thread(void)
{
    main_state = (uintptr_t)own_state();
    last_found = 0;
    main_tid = thread_id();
}

bool python_lines_enable(int minor_version, int current_line, void *(*get_thread_state)(void),
                         const void *code_class)
{
    own_state = get_thread_state;
    code_type = (uintptr_t)code_class;
    adopt_calling_thread();
    const struct python_layout *found = layout_find(minor_version);
    if (found && peek_open() && stacks_open(found, code_type) &&
        stack_current_line(main_state) == current_line && codes_watch()) {
        tid_in_pthread = find_tid_in_pthread();
        layout = found;
    }
    peek_close();
    return layout != NULL;
}

void python_lines_reset(void)
{
    if (!layout)
        return;
    adopt_calling_thread();
    if (!stacks_open(layout, code_type))
        layout = NULL;
}

#include "frames/stack.h"

#include "core/hash.h"
#include "core/peek.h"
#include "core/spool_writer.h"
#include "core/system.h"
#include "frames/code.h"

enum {
    MAX_DEPTH = 2048,
    FRAME_BYTES = 120,
    POINTER_TAG_MASK = 3,
    PAGE_BYTES = 4096,
    HELD_PAGES = 8,
    NODE_SLOTS = 1 << 16,
};

struct node {
    struct spool_python_frame record;
    uint32_t site; /* a string id, once it has been needed */
};

static struct tables {
    struct node nodes[NODE_SLOTS]; /* a cache: one that is pushed out is recorded again */
    uint32_t last_id;
    unsigned generation;
    struct python_anchor walked[MAX_DEPTH]; /* the innermost first */
    /* Frames lie close together, on the thread's data stack and its C stack. */
    struct page {
        uintptr_t start;
        size_t size;
        uint8_t bytes[PAGE_BYTES + FRAME_BYTES];
    } pages[HELD_PAGES];
} * tables;

static const struct python_layout *layout;

bool stacks_open(const struct python_layout *python, uintptr_t code_class)
{
    layout = python;
    pages_free(tables, sizeof *tables);
    tables = pages_allocate(sizeof *tables);
    return tables && codes_open(python, code_class);
}

static struct python_anchor decode_frame(uintptr_t address, const uint8_t *bytes)
{
    uintptr_t code = pointer_in(bytes, layout->frame_code) & ~(uintptr_t)POINTER_TAG_MASK;
    if (layout->code_instructions)
        return (struct python_anchor){address, code,
                                      (int32_t)(pointer_in(bytes, layout->frame_instruction) -
                                                code - layout->code_instructions)};
    uint32_t index = (uint32_t)integer_in(bytes, layout->frame_instruction);
    return (struct python_anchor){address, code,
                                  (int32_t)(layout->minor_version == 9 ? index : 2 * index)};
}

/* A frame may end where mapped memory does, so only the members that we use must be there. */
static size_t frame_size(void)
{
    return layout->frame_mark + 1U;
}

/* NULL if it cannot be read. `reads` counts the pages that this walk has read. */
static const uint8_t *frame_bytes(uintptr_t address, unsigned *reads)
{
    uintptr_t start = address - address % PAGE_BYTES;
    struct page *page = NULL;
    for (unsigned i = 0; !page && i < *reads && i < HELD_PAGES; i++)
        if (tables->pages[i].start == start)
            page = &tables->pages[i];
    if (!page) {
        page = &tables->pages[(*reads)++ % HELD_PAGES];
        page->start = start;
        page->size = peek(start, page->bytes, sizeof page->bytes);
    }
    return address - start + frame_size() <= page->size ? page->bytes + (address - start) : NULL;
}

static uintptr_t innermost_frame(uintptr_t thread_state)
{
    uintptr_t frame = peek_pointer(thread_state + layout->thread_frame);
    return layout->cframe_frame < 0 ? frame : peek_pointer(frame + layout->cframe_frame);
}

/* Frames that have returned may lead back to each other. This is Floyd's test for a cycle. */
static bool closes_loop(uintptr_t frame, size_t depth)
{
    return depth > 0 && tables->walked[depth / 2].frame == frame;
}

/* A frame that has returned may have no caller either, or be partly overwritten. */
static bool can_be_outermost(const uint8_t *bytes)
{
    return layout_is_mark(layout, bytes[layout->frame_mark]) &&
           pointer_in(bytes, layout->frame_code);
}

/* Copies the frames before anything is looked up, since the thread runs on. Returns how many. */
static size_t walk(uintptr_t thread_state, struct stack_reading *reading)
{
    size_t depth = 0;
    const uint8_t *bytes = NULL;
    uintptr_t frame = innermost_frame(thread_state);
    while (frame && depth < MAX_DEPTH && !closes_loop(frame, depth) &&
           (bytes = frame_bytes(frame, &reading->cost))) {
        tables->walked[depth++] = decode_frame(frame, bytes);
        frame = pointer_in(bytes, layout->frame_caller);
    }
    reading->lacks_callers = frame ? depth < MAX_DEPTH : bytes && !can_be_outermost(bytes);
    return depth;
}

/* NULL if the spool has no room for it. */
static struct node *record_frame(struct spool_python_frame frame, unsigned *cost)
{
    uint64_t hash = hash_mix(hash_mix(0, (uint64_t)frame.caller << 32 | frame.function),
                             (uint64_t)frame.file << 32 | frame.line);
    struct node *node = &tables->nodes[hash % NODE_SLOTS];
    frame.id = node->record.id;
    if (memcmp(&node->record, &frame, sizeof frame) == 0)
        return node;
    frame.id = spool_id_after(tables->last_id);
    if (!spool_append_definition(&frame))
        return NULL;
    tables->last_id = frame.id;
    ++*cost;
    *node = (struct node){frame};
    return node;
}

struct stack_reading stack_read(uintptr_t thread_state)
{
    struct stack_reading reading = {0};
    struct python_position *position = &reading.position;
    enum source_kind site_kind = SOURCE_LIBRARY;
    if (spool_generation_passed(&tables->generation) && tables->last_id)
        memset(tables->nodes, 0, sizeof tables->nodes);
    for (size_t depth = walk(thread_state, &reading); depth-- > 0;) {
        const struct python_anchor *frame = &tables->walked[depth];
        const struct code *code = code_read(frame->code, frame->frame);
        /* Some allocators leave freed code looking alive, after its names have gone. */
        if (!code || code->is_shim || !code->name || !code->file)
            continue;
        int line = code_line(code, frame->offset);
        bool is_users = code->kind != SOURCE_LIBRARY && code->kind >= site_kind;
        struct node *node = record_frame(
            (struct spool_python_frame){SPOOL_HEAD(SPOOL_PYTHON_FRAME, spool_python_frame), 0,
                                        position->frame, code->name, code->file, line, is_users},
            &reading.cost);
        if (!node)
            break;
        if (is_users || !position->frame)
            reading.anchor = *frame;
        if (is_users) {
            site_kind = code->kind;
            position->site = node->site = node->site ? node->site : code_site(code, line);
        }
        reading.lacks_callers |= !position->frame && code->can_yield;
        if (!position->frame) {
            position->root = code->name;
            reading.outermost = frame->frame;
        }
        position->frame = node->record.id;
        position->function = code->name;
    }
    return reading;
}

static bool read_frame(uintptr_t address, struct python_anchor *frame)
{
    uint8_t bytes[FRAME_BYTES];
    if (peek(address, bytes, frame_size()) != frame_size())
        return false;
    *frame = decode_frame(address, bytes);
    return true;
}

bool stack_anchor_holds(const struct python_anchor *anchor)
{
    struct python_anchor frame;
    return read_frame(anchor->frame, &frame) && frame.code == anchor->code &&
           frame.offset == anchor->offset;
}

int stack_current_line(uintptr_t thread_state)
{
    struct python_anchor frame;
    const struct code *code = read_frame(innermost_frame(thread_state), &frame)
                                  ? code_read(frame.code, frame.frame)
                                  : NULL;
    return code ? code_line(code, frame.offset) : 0;
}

void stack_own_site(uintptr_t thread_state, char site[SOURCE_SITE_CAPACITY])
{
    enum source_kind best = SOURCE_LIBRARY;
    struct python_anchor frame;
    uintptr_t address = innermost_frame(thread_state);
    site[0] = '\0';
    for (int depth = 0; depth < MAX_DEPTH && best != SOURCE_USER && read_frame(address, &frame);
         depth++) {
        char path[SOURCE_PATH_CAPACITY];
        address = peek_pointer(address + layout->frame_caller);
        if (!code_read_own_path(frame.code, path) || source_kind_of(path) <= best)
            continue;
        best = source_kind_of(path);
        source_write_site(path, code_find_own_line(frame.code, frame.offset), site);
    }
}

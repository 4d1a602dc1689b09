#include "frames/code.h"

#include <stdatomic.h>

#include "core/hash.h"
#include "core/peek.h"
#include "core/spool_writer.h"
#include "core/system.h"
#include "frames/method.h"

enum {
    MAX_TEXT = 1024,
    CODE_SLOTS = 1 << 12,
    LINE_SLOTS = 1 << 13,
    CODE_BYTES = 144,
    CODE_IS_OPTIMIZED = 1,  /* the flag that functions have */
    CODE_CAN_YIELD = 0x2a0, /* those of generators, coroutines and async generators */
    TYPE_DEALLOCATOR = 48,
};

/* Both are caches: an entry that is pushed out is read again. */
static struct tables {
    struct code codes[CODE_SLOTS];
    struct known_line {
        uint32_t serial;
        int32_t offset, line;
    } lines[LINE_SLOTS];
    uint32_t last_serial;
} * tables;

static const struct python_layout *layout;
static uintptr_t code_type;

/*
 * Threads run on while we read. Once code is freed, the memory of its names may hold the program's
 * data, so a name is kept only if no code of that slot was freed meanwhile.
 */
static _Atomic uint32_t frees[CODE_SLOTS];
static void (*python_free_code)(void *);

static size_t slot_of(uintptr_t address)
{
    return hash_mix(0, address) % CODE_SLOTS;
}

static void count_and_free_code(void *code)
{
    frees[slot_of((uintptr_t)code)]++;
    python_free_code(code);
}

/* Adding zero keeps earlier reads before it. ThreadSanitizer does not allow a fence. */
static bool still_lives(const struct code *code)
{
    return atomic_fetch_add(&frees[slot_of(code->address)], 0) == code->frees;
}

bool codes_watch(void)
{
    void (**deallocator)(void *) = (void *)(code_type + TYPE_DEALLOCATOR);
    if (!python_free_code)
        python_free_code = *deallocator;
    if (*deallocator == python_free_code)
        *deallocator = count_and_free_code;
    return *deallocator == count_and_free_code;
}

bool codes_open(const struct python_layout *python, uintptr_t code_class)
{
    layout = python;
    code_type = code_class;
    pages_free(tables, sizeof *tables);
    tables = pages_allocate(sizeof *tables);
    return tables != NULL;
}

/* A freed object keeps its type. Its reference count is zero, or a free list's pointer. */
static bool read_live_code(uintptr_t address, uint8_t bytes[CODE_BYTES])
{
    if (peek(address, bytes, CODE_BYTES) != CODE_BYTES)
        return false;
    uintptr_t references = pointer_in(bytes, OBJECT_REFERENCES);
    return pointer_in(bytes, OBJECT_TYPE) == code_type && references &&
           !(uint16_t)(references >> 32);
}

/* A code object that is still being made has the names of whatever lay there before. */
static bool has_same_names(uintptr_t address, const uint8_t *before)
{
    uint8_t bytes[CODE_BYTES];
    return read_live_code(address, bytes) &&
           pointer_in(bytes, layout->code_file) == pointer_in(before, layout->code_file) &&
           pointer_in(bytes, layout->code_name) == pointer_in(before, layout->code_name);
}

static bool is_shims(const char *path)
{
    return strcmp(path, "<shim>") == 0 || strcmp(path, "__init__") == 0;
}

static bool describe(struct code *code, uintptr_t frame)
{
    uint8_t bytes[CODE_BYTES];
    char path[MAX_TEXT], name[MAX_TEXT], cell[SOURCE_CELL_CAPACITY];
    if (!read_live_code(code->address, bytes))
        return false;
    code->file_object = pointer_in(bytes, layout->code_file);
    code->line_table = pointer_in(bytes, layout->code_line_table);
    code->first_line = integer_in(bytes, layout->code_first_line);
    size_t length = 0;
    bool came_too_late = false;
    if (layout->frame_locals && integer_in(bytes, layout->code_flags) & CODE_IS_OPTIMIZED)
        length =
            method_read_class(layout, frame, code->address, name, sizeof name / 2, &came_too_late);
    layout_read_text(layout, pointer_in(bytes, layout->code_name), name + length,
                     sizeof name - length);
    layout_read_text(layout, code->file_object, path, sizeof path);
    if (!has_same_names(code->address, bytes) || !still_lives(code))
        return false;

    code->serial = ++tables->last_serial;
    code->awaits_class = came_too_late && !length;
    code->is_shim = is_shims(path);
    code->can_yield = integer_in(bytes, layout->code_flags) & CODE_CAN_YIELD;
    code->kind = source_kind_of(path);
    code->file = spool_intern(source_name_of(path, cell));
    code->name = spool_intern(name);
    return true;
}

const struct code *code_read(uintptr_t address, uintptr_t frame)
{
    struct code *code = &tables->codes[slot_of(address)];
    if (!spool_generation_passed(&code->generation) && code->serial && code->address == address &&
        !code->awaits_class && still_lives(code))
        return code;
    *code = (struct code){address, frees[slot_of(address)], .generation = code->generation};
    return describe(code, frame) ? code : NULL;
}

int code_line(const struct code *code, int32_t offset)
{
    uint64_t hash = hash_mix(hash_mix(0, code->serial), (uint32_t)offset);
    struct known_line *known = &tables->lines[hash % LINE_SLOTS];
    if (known->serial != code->serial || known->offset != offset) {
        int line = layout_find_line(layout, code->line_table, code->first_line, offset);
        *known = (struct known_line){code->serial, offset, line > 0 ? line : 1};
    }
    return known->line;
}

uint32_t code_site(const struct code *code, int line)
{
    char path[SOURCE_PATH_CAPACITY], site[SOURCE_SITE_CAPACITY];
    layout_read_text(layout, code->file_object, path, sizeof path);
    source_write_site(path, line, site);
    return *path && still_lives(code) ? spool_intern(site) : 0;
}

bool code_read_own_path(uintptr_t address, char path[SOURCE_PATH_CAPACITY])
{
    uint8_t bytes[CODE_BYTES];
    if (!read_live_code(address, bytes))
        return false;
    layout_read_text(layout, pointer_in(bytes, layout->code_file), path, SOURCE_PATH_CAPACITY);
    return *path && !is_shims(path);
}

int code_find_own_line(uintptr_t address, int32_t offset)
{
    uint8_t bytes[CODE_BYTES];
    return read_live_code(address, bytes)
               ? layout_find_line(layout, pointer_in(bytes, layout->code_line_table),
                                  integer_in(bytes, layout->code_first_line), offset)
               : 0;
}

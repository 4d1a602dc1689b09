#include "frames/source.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "core/hash.h"
#include "core/system.h"

enum {
    CELL_SLOTS = 1 << 12,
    CELL_NUMBER_MASK = (1 << 20) - 1,
};

struct texts {
    char items[32][512];
    atomic_size_t count;
};

static struct texts library_prefixes, program_parts;
/* Each holds the hash of a path, with the cell's number in its low bits. 0: free. */
static _Atomic uint64_t cells[CELL_SLOTS];
static atomic_bool has_cells;

static uint64_t cell_key(const char *path)
{
    return hash_bytes(path, strlen(path)) & ~(uint64_t)CELL_NUMBER_MASK;
}

/* The slot of that key, or the free one where it belongs, or NULL. */
static _Atomic uint64_t *find_cell(uint64_t key)
{
    for (size_t i = 0; i < CELL_SLOTS; i++) {
        _Atomic uint64_t *slot = &cells[((key >> 32) + i) % CELL_SLOTS];
        if (!*slot || (*slot & ~(uint64_t)CELL_NUMBER_MASK) == key)
            return slot;
    }
    return NULL;
}

enum source_kind source_kind_of(const char *path)
{
    /* IPython's names for a cell, and for one under %time or %timeit. */
    if (text_begins(path, "<ipython-input-") || text_begins(path, "<timed ") ||
        strcmp(path, "<magic-timeit>") == 0)
        return SOURCE_USER;
    for (size_t i = 0; i < program_parts.count; i++)
        if (strstr(path, program_parts.items[i]))
            return SOURCE_INSTALLED;
    for (size_t i = 0; i < library_prefixes.count; i++)
        if (text_begins(path, library_prefixes.items[i]))
            return SOURCE_LIBRARY;
    if (strcmp(path, "<string>") == 0 || strcmp(path, "<stdin>") == 0)
        return SOURCE_TYPED;
    /* Compiled extensions make up frames with the relative paths of their .pyx files. */
    if (!*path || *path == '<' || strstr(path, "/site-packages/") ||
        strstr(path, "/dist-packages/") || strstr(path, ".pyx"))
        return SOURCE_LIBRARY;
    return SOURCE_USER;
}

const char *source_name_of(const char *path, char cell[SOURCE_CELL_CAPACITY])
{
    _Atomic uint64_t *slot = has_cells ? find_cell(cell_key(path)) : NULL;
    if (!slot || !*slot)
        return path;
    snprintf(cell, SOURCE_CELL_CAPACITY, "cell %u", (unsigned)(*slot & CELL_NUMBER_MASK));
    return cell;
}

static void add_text(struct texts *texts, const char *text)
{
    if (texts->count == COUNT_OF(texts->items))
        return;
    snprintf(texts->items[texts->count], sizeof *texts->items, "%s", text);
    texts->count++;
}

void source_add_library_prefix(const char *prefix)
{
    add_text(&library_prefixes, prefix);
}

void source_add_program_part(const char *part)
{
    add_text(&program_parts, part);
}

void source_add_cell(const char *path, unsigned number)
{
    _Atomic uint64_t *slot = find_cell(cell_key(path));
    if (slot)
        *slot = cell_key(path) | (number & CELL_NUMBER_MASK);
    has_cells = true;
}

void source_write_site(const char *path, int line, char site[SOURCE_SITE_CAPACITY])
{
    char cell[SOURCE_CELL_CAPACITY];
    snprintf(site, SOURCE_SITE_CAPACITY, "%.*s:%d", SOURCE_PATH_CAPACITY,
             source_name_of(path, cell), line);
}

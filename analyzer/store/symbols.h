/* Names the function at an address of an ELF file, from its .symtab or else its .dynsym. */
#ifndef COLDSPOT_STORE_SYMBOLS_H
#define COLDSPOT_STORE_SYMBOLS_H

#include "base/intern.h"

#include <time.h>

struct symbol_table;

/* A cache of the files read so far. A zeroed one is empty. */
struct symbols {
    struct intern paths;
    VEC(struct symbol_table *) tables; /* by the path's id - 1 */
};

/*
 * Returns the mangled name, which lasts until symbols_free(). Returns NULL, and never a neighbour,
 * if no function covers the address, or if the file has changed since `seen_at`.
 */
const char *symbols_find(struct symbols *symbols, const char *path, time_t seen_at,
                         uint64_t address);

void symbols_free(struct symbols *symbols);

#endif

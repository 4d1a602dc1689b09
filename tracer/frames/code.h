/* Reads Python's code objects. What has been read is kept, for the sampler's thread only. */
#ifndef COLDSPOT_FRAMES_CODE_H
#define COLDSPOT_FRAMES_CODE_H

#include "frames/layout.h"
#include "frames/source.h"

struct code {
    uintptr_t address;
    uint32_t frees;  /* its slot's count, which stays the same for as long as it lives */
    uint32_t serial; /* no other code object has had it */
    uintptr_t file_object, line_table;
    int32_t first_line;
    bool is_shim;      /* the interpreter's own, which no traceback shows */
    bool can_yield;    /* a generator's or a coroutine's */
    bool awaits_class; /* a method that had returned, so it is read again */
    enum source_kind kind;
    uint32_t name, file; /* string ids */
    unsigned generation; /* the spool's, when they were given */
};

/* Forgets all code. `code_class` is PyCode_Type. Returns false without memory. */
bool codes_open(const struct python_layout *layout, uintptr_t code_class);

/* Has Python tell us when it frees code. Without that, no other thread's code may be read. */
bool codes_watch(void);

/* The code at `address`, which `frame` runs, or NULL. It holds until the next call. */
const struct code *code_read(uintptr_t address, uintptr_t frame);

/* The line of the instruction `offset` bytes into it. */
int code_line(const struct code *code, int32_t offset);

/* "file:line", as a string id; 0 if the code is gone. */
uint32_t code_site(const struct code *code, int line);

/* These keep nothing, so any thread may call them on code that it is running. */
bool code_read_own_path(uintptr_t address, char path[SOURCE_PATH_CAPACITY]); /* false for a shim */
int code_find_own_line(uintptr_t address, int32_t offset);

#endif

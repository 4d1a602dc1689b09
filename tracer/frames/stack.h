/* Walks a Python thread's frames, and records them as a tree. Only the sampler may record. */
#ifndef COLDSPOT_FRAMES_STACK_H
#define COLDSPOT_FRAMES_STACK_H

#include "frames/layout.h"
#include "frames/source.h"

/* Ids in the spool: of the innermost frame and its function, the user's line and the outermost
 * function. */
struct python_position {
    uint32_t frame, function, site, root;
};

/* A frame as it was when it was read. */
struct python_anchor {
    uintptr_t frame, code;
    int32_t offset; /* of its instruction, in bytes */
};

struct stack_reading {
    struct python_position position;
    struct python_anchor anchor; /* the frame of the site, or else the outermost */
    uintptr_t outermost;         /* the outermost frame's address */
    unsigned cost;               /* pages read and frames recorded */
    /* It ends short of an outermost frame, or at a generator, which leaves the chain to yield. */
    bool lacks_callers;
};

/* Forgets all frames. `code_class` is PyCode_Type. Returns false without memory. */
bool stacks_open(const struct python_layout *layout, uintptr_t code_class);

/* All zeros if the thread runs no Python. */
struct stack_reading stack_read(uintptr_t thread_state);

/* Whether the frame is still at the same instruction. */
bool stack_anchor_holds(const struct python_anchor *anchor);

/* The line that the innermost frame is at, or 0. It records no frame. */
int stack_current_line(uintptr_t thread_state);

/* The user's "file:line", or "". For any thread, on its own state: those frames stand still. */
void stack_own_site(uintptr_t thread_state, char site[SOURCE_SITE_CAPACITY]);

#endif

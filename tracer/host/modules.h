/*
 * The code that is mapped into this process. It comes from /proc rather than from the dynamic
 * loader, whose locks the sampler must not hold. For the sampler's thread only.
 */
#ifndef COLDSPOT_HOST_MODULES_H
#define COLDSPOT_HOST_MODULES_H

#include <stdint.h>

struct module {
    uintptr_t bias;         /* an address in memory, less the same in the ELF file */
    uintptr_t eh_frame_hdr; /* 0 without unwind tables */
    uint64_t fingerprint;   /* tells this file from another that is later loaded in its place */
    uint32_t library;       /* the string id of its path */
};

/* The module that holds the code at `pc`, or NULL. Valid until the next call. */
const struct module *modules_find(uintptr_t pc, int64_t now);

/* Forgets everything, as a forked child must. */
void modules_reset(void);

#endif

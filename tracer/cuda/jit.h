/* CUPTI's records of the driver's compiler and its cache. */
#ifndef COLDSPOT_CUDA_JIT_H
#define COLDSPOT_CUDA_JIT_H

#include "core/record.h"

enum jit_operation {
    JIT_LOOKUP,
    JIT_STORE,
    JIT_COMPILE
};

/* Takes a thread's operations in their order. The span needs only its thread and times. */
void jit_record(enum jit_operation operation, struct span span);

/* Records the lookups that no store has followed. */
void jit_settle_lookups(void);

#endif

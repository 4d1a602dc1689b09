/*
 * Finds a moment when no thread is inside a CUDA call.
 *
 * CUPTI keeps state for each thread from a call's entry to its exit. If tracing is switched off in
 * between, that thread never reports a kernel again, or gives all its later calls one correlation
 * id.
 */
#ifndef COLDSPOT_CUDA_GATE_H
#define COLDSPOT_CUDA_GATE_H

#include "cuda/calls.h"

/* For a call's callbacks. They wait while the gate is closed, and open it if that takes long. */
void gate_enter(const struct call *call);
void gate_leave(const struct call *call);

/* The rest is called by one thread at a time. It sees only calls that are heard. */

/* Returns true once no call is past its entry. None gets past until gate_open. */
bool gate_hold_entries(void);

/* Holds threads as they leave their calls. Others may still enter. */
void gate_hold_exits(void);

/* Waits, while exits are held, until no thread is in a call. Returns false if that did not come. */
bool gate_await_empty(void);
bool gate_is_empty(void);

void gate_open(void);

#endif

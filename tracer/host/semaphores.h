/* Each process maps a named semaphore at an address of its own. Neither function takes a lock. */
#ifndef COLDSPOT_HOST_SEMAPHORES_H
#define COLDSPOT_HOST_SEMAPHORES_H

#include "host/channel.h"

void semaphore_note_name(uintptr_t address, const char *name);

/* Its id is the same in every process, or 0 if its name is not known. */
struct channel semaphore_at(uintptr_t address);

#endif

#include "host/semaphores.h"

#include <stdatomic.h>
#include <string.h>

#include "core/hash.h"

enum {
    SLOTS = 1021
};

/* A newer semaphore takes an older one's slot. */
static struct slot {
    _Atomic uintptr_t address;
    _Atomic uint32_t id;
} slots[SLOTS];

void semaphore_note_name(uintptr_t address, const char *name)
{
    struct slot *slot = &slots[address % SLOTS];
    name += strspn(name, "/"); /* as libc does */
    slot->address = 0;
    slot->id = (uint32_t)hash_bytes(name, strlen(name));
    slot->address = address;
}

struct channel semaphore_at(uintptr_t address)
{
    const struct slot *slot = &slots[address % SLOTS];
    return (struct channel){CHANNEL_SEMAPHORE, slot->address == address ? slot->id : 0};
}

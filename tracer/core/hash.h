#ifndef COLDSPOT_CORE_HASH_H
#define COLDSPOT_CORE_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ (hash >> 32);
}

/* A word at a time, since kernel names run to thousands of characters. */
static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
    const char *next = bytes;
    uint64_t hash = size, value;
    for (; size >= sizeof value; size -= sizeof value, next += sizeof value) {
        memcpy(&value, next, sizeof value);
        hash = hash_mix(hash, value);
    }
    value = 0;
    memcpy(&value, next, size);
    return hash_mix(hash, value);
}

#endif

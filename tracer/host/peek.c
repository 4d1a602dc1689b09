#include "host/peek.h"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "core/system.h"

size_t peek(uintptr_t address, void *bytes, size_t size)
{
    struct iovec to = {bytes, size};
    struct iovec from = {(void *)address, size};
    long copied = syscall(SYS_process_vm_readv, thread_id(), &to, 1UL, &from, 1UL, 0UL);
    return copied > 0 ? (size_t)copied : 0;
}

uintptr_t peek_pointer(uintptr_t address)
{
    uintptr_t value = 0;
    return peek(address, &value, sizeof value) == sizeof value ? value : 0;
}

void cursor_open(struct cursor *cursor, uintptr_t address, size_t size)
{
    *cursor = (struct cursor){.address = address, .end = address + size};
}

bool cursor_has_more(const struct cursor *cursor)
{
    return !cursor->failed && cursor->address < cursor->end;
}

uint8_t cursor_byte(struct cursor *cursor)
{
    if (cursor_has_more(cursor) && cursor->address - cursor->window_start >= cursor->window_size) {
        cursor->window_start = cursor->address;
        cursor->window_size = peek(cursor->address, cursor->window, sizeof cursor->window);
    }
    if (!cursor_has_more(cursor) || !cursor->window_size) {
        cursor->failed = true;
        return 0;
    }
    return cursor->window[cursor->address++ - cursor->window_start];
}

uint64_t cursor_number(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)cursor_byte(cursor) << (8 * i);
    return value;
}

/* Preloaded, it makes the disk full after FAKE_DISK_BYTES, or slow by FAKE_DISK_DELAY_MS. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static long setting(const char *name)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : 0;
}

int fallocate(int fd, int mode, off_t offset, off_t length)
{
    long capacity = setting("FAKE_DISK_BYTES");
    if (capacity && offset + length > capacity) {
        errno = ENOSPC;
        return -1;
    }
    return (int)syscall(SYS_fallocate, fd, mode, offset, length);
}

/* The first write after the file's header is the slow one. */
ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
    static _Atomic int writes;
    if (++writes == 2)
        usleep(setting("FAKE_DISK_DELAY_MS") * 1000);
    return syscall(SYS_pwrite64, fd, bytes, size, offset);
}

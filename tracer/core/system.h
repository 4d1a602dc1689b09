/* The operating system, as a guest in another program's process may use it. */
#ifndef COLDSPOT_CORE_SYSTEM_H
#define COLDSPOT_CORE_SYSTEM_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>
#include <time.h>

/* Marks a definition that the program may see. exports.map must name it too. */
#define EXPORT __attribute__((visibility("default")))
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

static inline int64_t at_least(int64_t value, int64_t floor)
{
    return value > floor ? value : floor;
}

static inline int64_t at_most(int64_t value, int64_t ceiling)
{
    return value < ceiling ? value : ceiling;
}

static inline int64_t clock_read(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

/* The time as every record holds it. */
static inline int64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

static inline bool text_begins(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline const char *path_last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* libc's getenv and setenv, even where the program defines its own, as bash does. */
const char *env_get(const char *name);
void env_set(const char *name, const char *value);

/* A variable of any environment, which may be NULL. */
const char *env_find(char *const environment[], const char *name);

/* The calling thread's system id. */
int32_t thread_id(void);

/* Forgets the id that a forked child inherited. */
void thread_id_reset(void);

/*
 * Starts a joinable thread with every signal blocked. The names of the tracer's threads begin with
 * "coldspot" and have at most 15 characters. Returns false on failure.
 */
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* Joins a thread and waits until the kernel no longer counts it. The thread itself sets `tid`. */
void thread_join(pthread_t thread, const int32_t *tid);

/*
 * Gives the calling thread an empty descriptor table of its own, so that the program can neither
 * see nor close what it opens. Returns false where the kernel cannot.
 */
bool thread_isolate_descriptors(void);

/* Zeroed memory that does not come from the program's allocator. NULL on failure. */
void *pages_allocate(size_t size);
void pages_free(void *pages, size_t size);

/* Reads the start of a file and ends it with NUL. Returns its length, or -1. */
ssize_t file_read(const char *path, char *text, size_t capacity);

/* Writing past this size raises SIGXFSZ in the program. */
uint64_t file_size_limit(void);

/*
 * Prints "coldspot: MESSAGE", without stdio or SIGPIPE. Any process's stderr may be data that its
 * parent reads, so this is silent unless allowed, and once stderr has become another file.
 */
void say_allow(bool allowed);
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The path that libcoldspot.so was loaded from, made absolute. */
const char *tracer_library_path(void);

#endif

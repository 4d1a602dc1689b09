/* The libc calls through which a program image begins, ends, or starts another. */
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/system.h"
#include "process/life.h"
#include "process/successor.h"

typedef int main_function(int, char **, char **);
typedef int start_function(main_function *, int, char **, void *, void *, void *, void *);
typedef int exec_function(const char *, char *const[], char *const[]);
typedef __typeof__(posix_spawn) spawn_function;

EXPORT start_function __libc_start_main;

static main_function *program_main;

static struct {
    exec_function *execve, *execvpe;
    int (*fexecve)(int, char *const[], char *const[]);
    spawn_function *spawn, *spawnp;
    int (*system)(const char *);
    FILE *(*popen)(const char *, const char *);
    int (*raise)(int);
    int (*kill)(pid_t, int);
    void (*exit)(int);
} next;

/* Before glibc 2.36, RTLD_NEXT gives x86-64's obsolete version, which hands files to a shell. */
static spawn_function *find_spawn(const char *name)
{
    void *found = dlsym(RTLD_NEXT, name);
#ifdef __x86_64__
    if (found == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5"))
        found = dlvsym(RTLD_NEXT, name, "GLIBC_2.15");
#endif
    return found;
}

/* Ahead of time, since a signal handler or a vfork child may not enter the dynamic loader. */
__attribute__((constructor)) static void find_next(void)
{
    if (next.exit)
        return;
    next.execve = dlsym(RTLD_NEXT, "execve");
    next.execvpe = dlsym(RTLD_NEXT, "execvpe");
    next.fexecve = dlsym(RTLD_NEXT, "fexecve");
    next.spawn = find_spawn("posix_spawn");
    next.spawnp = find_spawn("posix_spawnp");
    next.system = dlsym(RTLD_NEXT, "system");
    next.popen = dlsym(RTLD_NEXT, "popen");
    next.raise = dlsym(RTLD_NEXT, "raise");
    next.kill = dlsym(RTLD_NEXT, "kill");
    next.exit = dlsym(RTLD_NEXT, "_exit");
}

static int run_main(int argc, char **argv, char **environment)
{
    life_note_main();
    return program_main(argc, argv, environment);
}

int __libc_start_main(main_function *main, int argc, char **argv, void *init, void *fini,
                      void *loader_fini, void *stack_end)
{
    start_function *start = dlsym(RTLD_NEXT, "__libc_start_main");
    program_main = main;
    return start(run_main, argc, argv, init, fini, loader_fini, stack_end);
}

EXPORT void _exit(int status)
{
    life_end_abruptly(status);
    find_next();
    next.exit(status);
    __builtin_unreachable();
}

EXPORT void _Exit(int status)
{
    _exit(status);
}

/* A program that was asked to stop often tidies up, and then lets the same signal end it. */
static void before_own_signal(int number)
{
    int saved_errno = errno;
    struct sigaction action;
    if ((number == SIGHUP || number == SIGINT || number == SIGTERM) &&
        sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
        life_write_pending();
    errno = saved_errno;
}

EXPORT int raise(int number)
{
    find_next();
    before_own_signal(number);
    return next.raise(number);
}

EXPORT int kill(pid_t pid, int number)
{
    find_next();
    if (pid == getpid())
        before_own_signal(number);
    return next.kill(pid, number);
}

/* On the caller's stack, since malloc is unsafe after vfork. */
#define ENVIRONMENT_OF(successor) \
    successor_environment(&(successor), alloca((successor).memory_bytes + 1))

/* Shells and Python try each folder of PATH in turn. */
static bool before_exec(const struct successor *successor)
{
    find_next();
    if (successor->exists)
        successor_report(successor);
    return life_end_for_exec();
}

static int after_failed_exec(bool had_ended)
{
    int error = errno;
    if (had_ended)
        life_resume();
    errno = error;
    return -1;
}

/* libc's other forms do not go through the exported execve, so each needs a wrapper. */
static int exec_through(exec_function *const *function, const char *file, char *const arguments[],
                        char *const environment[])
{
    struct successor successor = successor_examine(file, function == &next.execvpe, environment);
    char *const *given = ENVIRONMENT_OF(successor);
    bool ended = before_exec(&successor);
    (*function)(file, arguments, given);
    return after_failed_exec(ended);
}

EXPORT int execve(const char *path, char *const arguments[], char *const environment[])
{
    return exec_through(&next.execve, path, arguments, environment);
}

EXPORT int execvpe(const char *file, char *const arguments[], char *const environment[])
{
    return exec_through(&next.execvpe, file, arguments, environment);
}

EXPORT int execv(const char *path, char *const arguments[])
{
    return exec_through(&next.execve, path, arguments, environ);
}

EXPORT int execvp(const char *file, char *const arguments[])
{
    return exec_through(&next.execvpe, file, arguments, environ);
}

EXPORT int fexecve(int fd, char *const arguments[], char *const environment[])
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct successor successor = successor_examine(path, false, environment);
    successor.file = "a program";
    char *const *given = ENVIRONMENT_OF(successor);
    bool ended = before_exec(&successor);
    next.fexecve(fd, arguments, given);
    return after_failed_exec(ended);
}

static int exec_list(exec_function *const *function, const char *file, const char *first,
                     va_list *rest, bool has_environment)
{
    size_t count = 1;
    va_list counting;
    va_copy(counting, *rest);
    while (va_arg(counting, char *))
        count++;
    va_end(counting);

    char **arguments = alloca((count + 1) * sizeof *arguments); /* malloc is unsafe after vfork */
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(*rest, char *);
    return exec_through(function, file, arguments,
                        has_environment ? va_arg(*rest, char **) : environ);
}

#define EXEC_LIST_WRAPPER(name, function, has_environment)                     \
    EXPORT int name(const char *file, const char *first, ...)                  \
    {                                                                          \
        va_list rest;                                                          \
        va_start(rest, first);                                                 \
        int result = exec_list(function, file, first, &rest, has_environment); \
        va_end(rest);                                                          \
        return result;                                                         \
    }

EXEC_LIST_WRAPPER(execl, &next.execve, false)
EXEC_LIST_WRAPPER(execle, &next.execve, true)
EXEC_LIST_WRAPPER(execlp, &next.execvpe, false)

#define SPAWN_WRAPPER(name, function, searches)                                              \
    EXPORT int name(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions, \
                    const posix_spawnattr_t *attributes, char *const arguments[],            \
                    char *const environment[])                                               \
    {                                                                                        \
        find_next();                                                                         \
        struct successor successor = successor_examine(file, searches, environment);         \
        char *const *given = ENVIRONMENT_OF(successor);                                      \
        int error = function(pid, file, actions, attributes, arguments, given);              \
        if (!error)                                                                          \
            successor_report(&successor);                                                    \
        return error;                                                                        \
    }

SPAWN_WRAPPER(posix_spawn, next.spawn, false)
SPAWN_WRAPPER(posix_spawnp, next.spawnp, true)

/* These two start a shell with the process's own environment, and not through posix_spawn above. */
static void before_shell(void)
{
    find_next();
    struct successor shell = successor_examine("/bin/sh", false, environ);
    successor_report(&shell);
}

EXPORT int system(const char *command)
{
    before_shell();
    return next.system(command);
}

EXPORT FILE *popen(const char *command, const char *mode)
{
    before_shell();
    return next.popen(command, mode);
}

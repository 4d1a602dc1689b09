#include "commands/child.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNALLED = 128
};

void environment_set(struct environment *environment, const char *name, const char *value)
{
    vec_push(&environment->changes, value ? xasprintf("%s=%s", name, value) : xstrdup(name));
}

const char *environment_get(const struct environment *environment, const char *name)
{
    const char *value = getenv(name);
    size_t length = strlen(name);

    vec_for_each (change, &environment->changes)
        if (strcspn(*change, "=") == length && !strncmp(*change, name, length))
            value = (*change)[length] ? *change + length + 1 : NULL;
    return value && *value ? value : NULL;
}

void environment_free(struct environment *environment)
{
    vec_for_each (change, &environment->changes)
        free(*change);
    vec_free(&environment->changes);
}

static sigset_t awaited_signals(void)
{
    static const int signals[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT,
                                  SIGUSR1, SIGUSR2, SIGALRM, SIGCHLD};
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_LENGTH(signals); i++)
        sigaddset(&set, signals[i]);
    return set;
}

/* Returns only if it fails. */
static void become_command(const struct child *child)
{
    vec_for_each (change, &child->environment.changes)
        if (strchr(*change, '=') ? putenv(*change) : unsetenv(*change))
            return;
    if (child->output_fd > 0) {
        int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
        if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0 ||
            dup2(child->output_fd, STDOUT_FILENO) < 0 || dup2(child->output_fd, STDERR_FILENO) < 0)
            return;
    }
    sigprocmask(SIG_SETMASK, &child->our_mask, NULL);
    execvp(child->command[0], child->command);
}

/* Returns 0, or the errno of the failure, which the child sends through a pipe. */
static int spawn(struct child *child)
{
    int report[2], cause = 0;

    if (pipe2(report, O_CLOEXEC))
        return errno;

    /* With SIGCHLD ignored, the child's status would be thrown away. */
    sighandler_t inherited = signal(SIGCHLD, SIG_DFL);
    child->pid = fork();
    if (!child->pid) {
        signal(SIGCHLD, inherited);
        become_command(child);
        cause = errno;
        _exit(write(report[1], &cause, sizeof(cause)) < 0 ? STATUS_CANNOT_RUN : STATUS_NOT_FOUND);
    }
    if (child->pid < 0)
        cause = errno;
    close(report[1]);
    if (!cause && read(report[0], &cause, sizeof(cause)) > 0)
        waitpid(child->pid, NULL, 0);
    close(report[0]);
    return cause;
}

int child_start(struct child *child)
{
    sigset_t awaited = awaited_signals();

    child->stop_signal = 0;
    fflush(NULL);
    sigprocmask(SIG_BLOCK, &awaited, &child->our_mask);

    int cause = spawn(child);
    if (!cause)
        return 0;
    sigprocmask(SIG_SETMASK, &child->our_mask, NULL);
    child->pid = 0;
    child->status = cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    return error_set("%s: %s", child->command[0],
                     cause == ENOENT && !strchr(child->command[0], '/') ? "command not found"
                                                                        : strerror(cause));
}

/* A terminal signals its whole foreground group, but tells only the leader that it has hung up. */
static bool reached_child_too(const struct child *child, const siginfo_t *received)
{
    if (received->si_code != SI_KERNEL)
        return received->si_pid == child->pid;
    if (received->si_signo == SIGHUP && getsid(0) == getpid())
        return false;
    return received->si_signo != SIGALRM && getpgid(child->pid) == getpgrp();
}

static void note_signal(struct child *child, int signal_number)
{
    if (signal_number == SIGINT || signal_number == SIGTERM || signal_number == SIGHUP ||
        signal_number == SIGQUIT)
        child->stop_signal = signal_number;
}

void child_wait(struct child *child)
{
    sigset_t awaited = awaited_signals();
    siginfo_t received;
    bool keyboard = false;
    int status = 0;

    /* Goes on after the child's end until no signal is pending, since one would kill us. */
    for (bool running = true;;) {
        running = running && waitpid(child->pid, &status, WNOHANG) == 0;
        int got = sigtimedwait(&awaited, &received, running ? NULL : &(struct timespec){0});
        if (got < 0 && !running)
            break;
        if (got < 0 || got == SIGCHLD)
            continue;
        note_signal(child, got);
        keyboard = keyboard || (got == SIGINT && received.si_code == SI_KERNEL);
        if (running && !reached_child_too(child, &received))
            kill(child->pid, got);
    }
    sigprocmask(SIG_SETMASK, &child->our_mask, NULL);
    child->status = WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
    child->interrupted = keyboard && WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
}

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

void signal_survive(int signal_number)
{
    if (signal(signal_number, do_nothing) == SIG_IGN)
        signal(signal_number, SIG_IGN);
}

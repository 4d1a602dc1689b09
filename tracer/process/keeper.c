#include "process/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/spool_shared.h"
#include "core/sync.h"
#include "core/system.h"

enum {
    STACK_BYTES = 256 * 1024,
    /* Storing is due once the spool holds an eighth of its share, or this much. */
    DUE_PER_SHARE = 8,
    DUE_BYTES = 4 << 20,
    /* The most that a program's exit waits. */
    EXIT_CPU_SECONDS = 2,
    EXIT_SECONDS = 10,
};

#define START_PERIOD (400 * MILLISECOND)
#define RETRY_PERIOD (10 * SECOND)
#define START_PATIENCE SECOND

/*
 * A child that has run exec always signals its parent, so a go-between is that parent. It borrows
 * this memory, and neither signals its own end nor is seen by wait().
 */
enum errand {
    KEEP_UP,  /* the go-between leaves at once, and the orphan stores until the program has ended */
    CATCH_UP, /* where the program would adopt an orphan, the go-between waits for one short pass */
    FINISH,
};

static const char *const errand_options[] = {"--keep-up", "--catch-up", "--"};

static struct {
    pthread_mutex_t lock;
    const char *folder;
    char command[PATH_MAX + 32], trace[PATH_MAX];
    char *stacks;
    enum errand errand;
    pid_t go_between;
    _Atomic pid_t store;
    struct bell started;
    int64_t next_ns;
    bool leaving, is_awaited; /* by an exit */
} keeper = {PTHREAD_MUTEX_INITIALIZER};

void keeper_enable(const char *spool_folder)
{
    const char *library = tracer_library_path();
    snprintf(keeper.command, sizeof keeper.command, "%.*s../bin/coldspot",
             (int)(path_last_part(library) - library), library);
    snprintf(keeper.trace, sizeof keeper.trace, "%.*s",
             (int)(strlen(spool_folder) - strlen(SPOOL_FOLDER_SUFFIX)), spool_folder);
    keeper.folder = spool_folder;
    keeper_note_adopter();
}

void keeper_note_adopter(void)
{
    int is_subreaper = 0;
    if (keeper.folder &&
        (getpid() == 1 || (prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper) == 0 && is_subreaper)))
        __atomic_store_n(&spool_shared_page()->has_adopter, 1, __ATOMIC_SEQ_CST);
}

static void let_signal_end_us(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

/* Storing may be killed at any moment: the next command goes on from there. */
static int exec_store(void *unused)
{
    (void)unused;
    char *const arguments[] = {keeper.command, "store", (char *)errand_options[keeper.errand],
                               keeper.trace, NULL};
    char *const environment[] = {NULL}; /* above all, no LD_PRELOAD */
    int null = open("/dev/null", O_RDWR);
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    if (keeper.is_awaited) {
        let_signal_end_us(SIGPROF);
        let_signal_end_us(SIGALRM);
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = EXIT_CPU_SECONDS}, NULL);
        alarm(EXIT_SECONDS);
    }
    if (keeper.errand == FINISH) {
        let_signal_end_us(SIGINT);
    } else {
        syscall(SYS_chdir, "/");
        dup2(null, STDERR_FILENO);
        setsid();
        let_signal_end_us(SIGTERM);
    }
    syscall(SYS_execve, keeper.command, arguments, environment);
    return EXIT_FAILURE;
}

/* Once it has rung, errno is its starter's again, so it avoids calls that may fail. */
static int go_between(void *unused)
{
    bool waits = keeper.errand != KEEP_UP;
    int status = 0;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (waits)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t store =
        clone(exec_store, keeper.stacks + STACK_BYTES, CLONE_VM | CLONE_VFORK | SIGCHLD, unused);
    keeper.store = store;
    keeper.started.rings++;
    syscall(SYS_futex, &keeper.started.rings, FUTEX_WAKE_PRIVATE, 1);
    if (store > 0 && waits)
        syscall(SYS_wait4, store, &status, 0, NULL);
    /* A store that was killed leaves a child, whose end would otherwise signal the program. */
    while (WIFSIGNALED(status) && syscall(SYS_wait4, -1, NULL, __WALL, NULL) > 0)
        continue;
    syscall(SYS_exit, store < 0 || status != 0);
    __builtin_unreachable();
}

static void start(enum errand errand, bool at_exit)
{
    if (!keeper.stacks)
        keeper.stacks = pages_allocate(2 * STACK_BYTES);
    if (!keeper.stacks || access(keeper.command, X_OK) != 0)
        return;
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    unsigned seen = bell_count(&keeper.started);
    keeper.errand = errand;
    keeper.is_awaited = at_exit && errand != KEEP_UP;
    keeper.store = 0;
    pid_t child = clone(go_between, keeper.stacks + 2 * STACK_BYTES, CLONE_VM | CLONE_FILES, NULL);
    keeper.go_between = MAX(child, 0);
    if (child > 0)
        bell_wait(&keeper.started, seen, clock_now() + START_PATIENCE);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

/* Returns whether the go-between has ended, and well. */
static bool reap(int options)
{
    int status = 1;
    pid_t ended = keeper.go_between;
    while (ended && (ended = waitpid(keeper.go_between, &status, __WALL | options)) < 0 &&
           errno == EINTR)
        continue;
    if (!ended)
        return false;
    keeper.go_between = 0;
    if (status)
        keeper.next_ns = clock_now() + RETRY_PERIOD;
    return status == 0;
}

static bool is_due(void)
{
    struct spool_use use = spool_shared_use();
    if (use.held_bytes < MIN(use.most_bytes / DUE_PER_SHARE, DUE_BYTES))
        return false;
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/" SPOOL_KEEPER_FILE, keeper.folder);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (fd < 0)
        return false;
    bool is_kept = flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    flock(fd, LOCK_UN); /* a child that is being forked may share the descriptor */
    close(fd);
    return !is_kept;
}

static void tend(bool at_exit)
{
    if (!keeper.folder)
        return;
    lock_acquire(&keeper.lock);
    keeper_note_adopter();
    reap(WNOHANG);
    if (!keeper.leaving && !keeper.go_between && clock_now() >= keeper.next_ns && is_due()) {
        bool adopts = __atomic_load_n(&spool_shared_page()->has_adopter, __ATOMIC_SEQ_CST);
        keeper.next_ns = clock_now() + (adopts ? START_PERIOD : 5 * START_PERIOD);
        start(adopts ? CATCH_UP : KEEP_UP, at_exit);
        if (!adopts)
            reap(0);
    }
    lock_release(&keeper.lock);
}

void keeper_tend(void)
{
    tend(false);
}

void keeper_leave(bool may_tend)
{
    /* A script of short commands has no writer thread, so nobody else would store. */
    may_tend = may_tend && !keeper.stacks;
    if (may_tend)
        tend(true);
    lock_acquire(&keeper.lock);
    keeper.leaving = true;
    reap(WNOHANG);
    if (keeper.go_between && keeper.store > 0 && !may_tend)
        kill(keeper.store, SIGKILL);
    reap(0);
    lock_release(&keeper.lock);
}

void keeper_resume(void)
{
    lock_acquire(&keeper.lock);
    keeper.leaving = false;
    lock_release(&keeper.lock);
}

void keeper_after_fork_in_child(void)
{
    lock_reset(&keeper.lock);
    pages_free(keeper.stacks, 2 * STACK_BYTES);
    keeper.stacks = NULL;
    keeper.go_between = 0;
    keeper.leaving = false;
}

bool keeper_finish_trace(void)
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    start(FINISH, true);
    bool finished = reap(0);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return finished;
}

#include "commands/apart.h"

#include "base/error.h"
#include "base/progress.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define STATUS_FAILED 100 /* unlike any that a library exits with */

static enum apart_result do_work(int (*work)(const void *), const void *argument)
{
    int rc = work(argument);

    progress_clear();
    if (rc)
        error_warn("%s", error_message());
    return rc ? APART_FAILED : APART_DONE;
}

pid_t apart_start(int (*work)(const void *), const void *argument)
{
    pid_t parent = getpid();
    pid_t pid = fork();

    if (pid)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* It may have died just before. From another PID namespace it shows as 0. */
    if (getppid() && getppid() != parent)
        _exit(STATUS_FAILED);
    _exit(do_work(work, argument) == APART_DONE ? 0 : STATUS_FAILED);
}

enum apart_result apart_wait(pid_t pid)
{
    int status = 0;

    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    if (WIFEXITED(status) && (!status || WEXITSTATUS(status) == STATUS_FAILED))
        return status ? APART_FAILED : APART_DONE;
    if (WIFEXITED(status))
        error_record("the analysis failed");
    else
        error_record("the analysis failed: %s%s", strsignal(WTERMSIG(status)),
                     WTERMSIG(status) == SIGKILL ? ", perhaps for lack of memory" : "");
    return APART_DIED;
}

enum apart_result apart_run(int (*work)(const void *), const void *argument)
{
    signal(SIGCHLD, SIG_DFL); /* with it ignored, the status would be thrown away */

    pid_t pid = apart_start(work, argument);
    return pid < 0 ? do_work(work, argument) : apart_wait(pid);
}

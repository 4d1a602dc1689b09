#include "process/life.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/record.h"
#include "core/settings.h"
#include "core/spool_control.h"
#include "core/spool_file.h"
#include "core/spool_shared.h"
#include "core/spool_writer.h"
#include "core/sync.h"
#include "core/system.h"
#include "cuda/nvtx.h"
#include "cuda/session.h"
#include "host/sampler.h"
#include "libraries/cudnn_descriptors.h"
#include "process/identity.h"
#include "process/keeper.h"
#include "process/owner.h"
#include "process/successor.h"
#include "python/bootstrap.h"
#include "python/scope_stack.h"

static struct {
    struct spool_file_header header;
    const char *folder;
    bool forked, runs_python;
    atomic_bool ended;
} self;

/* For what a process without a spool, or every process alike, has to say. */
static void warn_for_trace(enum notice_code code, const char *message)
{
    if (spool_shared_notice(code, 0, "%s", message))
        say("%s", message);
}

static uint64_t read_size_limit(void)
{
    const char *text = env_get(ENV_MAX_MB);
    if (!text || !*text)
        return (uint64_t)DEFAULT_MAX_MB << 20;
    char *end;
    long long megabytes = strtoll(text, &end, 10);
    char message[160];
    if (*end || megabytes < 0 || megabytes > INT32_MAX) {
        snprintf(message, sizeof message,
                 ENV_MAX_MB "=%.20s is not a whole number of MiB from 0 to %d; using %d", text,
                 INT32_MAX, DEFAULT_MAX_MB);
        warn_for_trace(NOTICE_OTHER, message);
        megabytes = DEFAULT_MAX_MB;
    } else if (megabytes && megabytes < SMALLEST_MAX_MB) {
        snprintf(message, sizeof message, ENV_MAX_MB "=%lld is not enough for a trace; using %d",
                 megabytes, SMALLEST_MAX_MB);
        warn_for_trace(NOTICE_OTHER, message);
        megabytes = SMALLEST_MAX_MB;
    }
    return megabytes ? (uint64_t)megabytes << 20 : NO_SIZE_LIMIT;
}

static void after_each_write(void)
{
    static int64_t listed_ns;
    int64_t now = clock_now();
    if (now - listed_ns >= SPOOL_LONG_OPEN_NS) {
        listed_ns = now;
        nvtx_list_open_ranges(now);
        scopes_list_open(now);
    }
    keeper_tend();
}

static bool open_spool(void)
{
    int error = spool_file_create(self.folder, &self.header);
    if (!error && spool_open(after_each_write))
        return true;
    char message[256], reason[80];
    snprintf(message, sizeof message, "%s was not traced: cannot write the spool: %s",
             self.header.name,
             spool_file_error_text(error ? error : ENOMEM, reason, sizeof reason));
    warn_for_trace(NOTICE_UNTRACED, message);
    return false;
}

/* Returns false if another tool has the variable. */
static bool offer_injection(const char *variable)
{
    const char *current = env_get(variable);
    if (current && *current)
        return text_begins(path_last_part(current), "libcoldspot");
    env_set(variable, tracer_library_path());
    return true;
}

static void offer_injections(void)
{
    offer_injection("NVTX_INJECTION64_PATH");
    if (offer_injection("CUDA_INJECTION64_PATH"))
        return;
    record_moment(SPOOL_DETAIL, self.header.start_ns, DETAIL_OFF);
    record_notice(NOTICE_OTHER_PROFILER, 0,
                  "CUDA calls and GPU work were not recorded: CUDA_INJECTION64_PATH names another "
                  "profiler (%.80s)",
                  path_last_part(env_get("CUDA_INJECTION64_PATH")));
}

static void after_fork_in_child(void)
{
    int saved_errno = errno;
    thread_id_reset();
    owner_after_fork_in_child();
    keeper_after_fork_in_child();
    session_after_fork_in_child();
    nvtx_after_fork_in_child();
    scope_stacks_after_fork_in_child();
    descriptors_after_fork_in_child();
    self.forked = true;
    self.ended = false;
    identity_update_after_fork(&self.header);
    spool_abandon();
    /* At once, since a daemon's parent is about to exit and have the trace finished. */
    open_spool();
    host_after_fork_in_child();
    errno = saved_errno;
}

/* Not in a vfork child, which shares its parent's state, nor where a lock would never come free. */
static bool can_end(void)
{
    return spool_is_recording() && self.header.pid == getpid() && !lock_is_held_by_caller();
}

static void hand_over_pending(void)
{
    session_flush();
    host_stop();
}

static void note_missing_gpu(void)
{
    if (!session_was_requested() && access("/dev/nvidiactl", F_OK) != 0 &&
        access("/dev/dxg", F_OK) != 0)
        record_warning(NOTICE_NO_GPU, "this machine has no NVIDIA GPU or driver: only the host was "
                                      "traced");
}

static void end(bool clean, int status)
{
    if (!can_end() || atomic_exchange(&self.ended, true))
        return;
    hand_over_pending();
    nvtx_close_open_ranges();
    if (owner_is_this_process())
        note_missing_gpu();
    spool_seal(clean, status & 0xff);
    keeper_leave(!owner_is_this_process());
    if (!owner_is_this_process())
        return;
    spool_file_release();
    spool_shared_close();
    owner_store_trace();
}

/* Registered before anything of the program's, so it runs after all its handlers. */
static void at_exit(int status, void *unused)
{
    (void)unused;
    end(true, status);
}

void life_end_abruptly(int status)
{
    /* Shells and forked workers always leave this way. CUDA and Python lose their last records. */
    end(!session_was_requested() && (self.forked || !self.runs_python), status);
}

void life_write_pending(void)
{
    if (!can_end() || self.ended)
        return;
    hand_over_pending();
    spool_seal(false, 0);
    spool_unseal();
}

bool life_end_for_exec(void)
{
    if (!can_end() || self.ended)
        return false;
    hand_over_pending();
    spool_seal(true, SPOOL_END_EXEC);
    keeper_leave(false);
    return true;
}

void life_resume(void)
{
    spool_unseal();
    keeper_resume();
}

void life_note_main(void)
{
    if (spool_is_recording())
        record_span(&(struct span){
            .kind = SPAN_PROCESS_START, .start_ns = self.header.start_ns, .end_ns = clock_now()});
}

/* A missing folder means that the trace was finished before this process began. */
static bool join_trace(void)
{
    identity_read(&self.header);
    self.folder = owner_join_or_claim(&self.header);
    struct stat status;
    if (!self.folder || stat(self.folder, &status) != 0)
        return false;
    if (status.st_uid != geteuid() && (status.st_mode & S_IWOTH))
        return false; /* not the private folder that the trace's owner made */
    spool_shared_open(self.folder);
    successor_prepare(self.folder, &self.header);
    spool_shared_offer_limit(read_size_limit());
    if (owner_exists())
        keeper_enable(self.folder);
    return open_spool();
}

static void begin(void)
{
    int64_t start_ns = clock_now();
    tracer_library_path();
    if (!join_trace())
        return;
    self.runs_python = dlsym(RTLD_DEFAULT, "Py_IsInitialized") != NULL;
    dlerror();
    offer_injections();
    settings_record_environment();
    pthread_atfork(keeper_note_adopter, NULL, after_fork_in_child);
    on_exit(at_exit, NULL);
    python_prepare();
    host_start();
    record_tracer_cost("starting the tracer", start_ns);
}

bool life_begin(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, begin);
    errno = saved_errno;
    return spool_is_recording();
}

__attribute__((constructor)) static void at_load(void)
{
    life_begin();
}

#include "commands/tracing.h"

#include "base/error.h"
#include "base/text.h"
#include "store/ingest.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define STORE_EVERY_MS 1000
#define RETRY_AFTER_MS 30000
#define LAST_STRAGGLER_WAIT_MS 512 /* the waits double, so about a second in all */
#define STORE_NICENESS 10

int tracing_find_library(char **path)
{
    static const char *const places[] = {"../lib", "../lib64", "."};
    char *folder = realpath("/proc/self/exe", NULL);

    *path = NULL;
    if (!folder)
        return error_set("cannot find " TRACER_LIBRARY ": /proc/self/exe: %s", strerror(errno));
    *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < ARRAY_LENGTH(places) && !*path; i++) {
        char *candidate = xasprintf("%s/%s/" TRACER_LIBRARY, folder, places[i]);
        *path = realpath(candidate, NULL);
        free(candidate);
    }

    int rc = *path ? 0 : error_set("%s/../lib has no " TRACER_LIBRARY, folder);
    if (*path && strpbrk(*path, ":;")) {
        rc = error_set("%s: the dynamic loader cannot preload from a path with ':' or ';'", *path);
        free(*path);
        *path = NULL;
    }
    free(folder);
    return rc;
}

bool tracing_is_other_tool(const char *injection)
{
    return injection && *injection && !text_starts_with(basename(injection), TRACER_LIBRARY);
}

static void append_to_list(struct environment *environment, const char *name, const char *item)
{
    const char *before = environment_get(environment, name);
    char *list = before ? xasprintf("%s:%s", before, item) : xstrdup(item);

    environment_set(environment, name, list);
    free(list);
}

/* We come last, since a sanitizer's runtime insists on being first. */
static void add_preload(struct environment *environment, const char *library)
{
    const char *before = environment_get(environment, "LD_PRELOAD");

    if (before && strstr(before, TRACER_LIBRARY))
        return;
    if (!strchr(library, ' ')) {
        append_to_list(environment, "LD_PRELOAD", library);
        return;
    }

    /* LD_PRELOAD is split at spaces, but the search path is not. */
    char *folder = xstrdup(library);
    *strrchr(folder, '/') = '\0';
    append_to_list(environment, "LD_LIBRARY_PATH", folder);
    append_to_list(environment, "LD_PRELOAD", basename(library));
    free(folder);
}

static void add_tracer(struct environment *environment, const char *library, const char *spool,
                       const char *detail)
{
    static const char *const injections[] = {"CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH"};

    add_preload(environment, library);
    for (size_t i = 0; i < ARRAY_LENGTH(injections); i++)
        if (!tracing_is_other_tool(environment_get(environment, injections[i])))
            environment_set(environment, injections[i], library);
    environment_set(environment, ENV_SPOOL, spool);
    environment_set(environment, "COLDSPOT_OWNER", NULL);
    if (detail)
        environment_set(environment, ENV_DETAIL, detail);
}

int tracing_prepare(struct tracing *tracing, const char *trace, const char *detail,
                    struct child *child)
{
    char *library = NULL, *spool = NULL;
    int rc = tracing_find_library(&library);

    *tracing = (struct tracing){.trace = trace, .hold = -1};
    if (!rc)
        rc = spool_folder_create(trace, &spool, &tracing->hold);
    if (!rc)
        add_tracer(&child->environment, library, spool, detail);
    free(spool);
    free(library);
    return rc;
}

struct background_store {
    const char *trace;
    int stop[2]; /* a pipe, closed to end the thread */
};

/* Failures are left for the last pass to report: until then the records are safe in the spool. */
static void *store_until_stopped(void *argument)
{
    const struct background_store *store = argument;
    struct pollfd stop = {.fd = store->stop[0], .events = POLLIN};
    struct spool_folder folder;

    setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, 0) + STORE_NICENESS);
    if (!spool_folder_open(&folder, store->trace)) {
        struct ingest *ingest = ingest_new(&folder, store->trace);
        for (int wait_ms = STORE_EVERY_MS; poll(&stop, 1, wait_ms) <= 0;) {
            spool_folder_lock(&folder);
            wait_ms = ingest_pass(ingest) ? RETRY_AFTER_MS : STORE_EVERY_MS;
            spool_folder_unlock(&folder);
        }
        ingest_free(ingest);
    }
    spool_folder_close(&folder);
    return NULL;
}

static void wait_while_storing(const char *trace, struct child *child)
{
    struct background_store store = {.trace = trace};
    pthread_t thread;

    if (pipe(store.stop)) {
        child_wait(child);
        return;
    }

    bool storing = pthread_create(&thread, NULL, store_until_stopped, &store) == 0;
    child_wait(child);
    close(store.stop[1]);
    if (storing)
        pthread_join(thread, NULL);
    close(store.stop[0]);
}

/* Helpers such as Python's resource tracker leave just after their parent, and are no daemons. */
static void wait_for_stragglers(const char *trace)
{
    struct spool_folder folder;

    if (!spool_folder_open(&folder, trace))
        for (int ms = 1; ms <= LAST_STRAGGLER_WAIT_MS && spool_folder_has_local_writer(&folder);
             ms *= 2)
            poll(NULL, 0, ms);
    spool_folder_close(&folder);
}

int tracing_run(struct tracing *tracing, struct child *child)
{
    int rc = child_start(child);

    if (!rc) {
        wait_while_storing(tracing->trace, child);
        wait_for_stragglers(tracing->trace);
    }
    close(tracing->hold);
    tracing->hold = -1;
    if (rc)
        spool_folder_discard(tracing->trace);
    return rc;
}

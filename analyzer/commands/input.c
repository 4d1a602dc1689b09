#include "commands/input.h"

#include "base/error.h"
#include "base/progress.h"
#include "commands/storing.h"
#include "import/import.h"
#include "recorder/reading.h"
#include "recorder/recorder.h"
#include "recorder/whole_run.h"
#include "store/command.h"
#include "store/trace.h"

#include <malloc.h>
#include <sys/stat.h>

#define LARGEST_REUSED_BLOCK (32 << 20)

static int open_file(struct input *input)
{
    struct stat status;
    bool ours = false;
    /* A pipe can be read only once, so the importers alone look at it. */
    bool is_pipe = stat(input->path, &status) == 0 && S_ISFIFO(status.st_mode);

    if (!is_pipe && trace_recognise(input->path, &ours))
        return -1;
    if (ours)
        return trace_open(input->path, &input->db);
    input->imported = true;
    return trace_open_temporary(&input->db) ?: import_file(input->path, input->parts, input->db);
}

/* The spool goes last, so that whoever comes next finishes the job if we are killed. */
static int store_spool(struct input *input, struct spool_folder *folder)
{
    struct ingest *ingest = ingest_new(folder, input->path);
    int rc = storing_drain(ingest, folder);
    bool is_finished = !rc && ingest_is_finished(ingest);

    progress_clear();
    /* The analysis stays in `input`, to spare the command a second one. */
    input->db = ingest_db(ingest);
    if (!rc && input->db)
        rc = command_store_life(folder, input->db) ?: input_store_scopes(input, is_finished);
    input->db = NULL;
    if (!rc && is_finished && spool_folder_remove(folder))
        error_warn("%s", error_message());
    ingest_free(ingest);
    return rc;
}

static int open_spooled(struct input *input, bool must_store)
{
    AUTO(spool_folder_close) struct spool_folder folder;
    struct stat status;
    int rc = spool_folder_open(&folder, input->path);

    if (!rc) {
        spool_folder_lock(&folder);
        rc = store_spool(input, &folder);
    } else if (!spool_folder_exists(input->path)) {
        rc = 0; /* another command has just finished it */
    }

    bool has_trace = lstat(input->path, &status) == 0;
    if (rc && has_trace && !must_store && status.st_size) {
        error_warn("%s\nReading only what %s already holds.", error_message(), input->path);
        rc = 0;
    }
    if (rc)
        return rc;
    if (!has_trace)
        return error_set("%s: no process has been traced; a statically linked or setuid program "
                         "cannot be",
                         input->path);
    return open_file(input); /* under the lock, so that it matches the analysis */
}

int input_open(struct input *input, const char *path)
{
    return input_open_parts(input, path, IMPORT_EVERYTHING);
}

int input_open_parts(struct input *input, const char *path, unsigned parts)
{
    /* The next trace or chapter needs what the last one freed, and getting it anew takes page
     * faults. */
    mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED_BLOCK);
    mallopt(M_TRIM_THRESHOLD, 2 * LARGEST_REUSED_BLOCK);
    *input = (struct input){.path = path, .parts = parts};
    return spool_folder_exists(path) ? open_spooled(input, false) : open_file(input);
}

int input_store(struct input *input, const char *path)
{
    *input = (struct input){.path = path, .parts = IMPORT_EVERYTHING};
    return spool_folder_exists(path) ? open_spooled(input, true) : trace_open(path, &input->db);
}

static void unload(struct input *input)
{
    analysis_free(input->analysis);
    timeline_free(input->timeline);
    input->analysis = NULL;
    input->timeline = NULL;
}

static int load_window(struct input *input)
{
    struct interval run = {0, 0};

    if (timeline_load_windows(input->db, &(struct intervals){&input->asked, 1}, 0, NULL,
                              &input->timeline))
        return -1;
    vec_for_each (process, &input->timeline->processes)
        run = HULL(&run, process);
    input->timeline->window = INTERSECTION(&run, &input->asked);
    return 0;
}

int input_load(struct input *input, bool wants_all)
{
    const struct timeline *loaded = input->timeline; /* perhaps by storing its spool */

    if (loaded && DURATION(&loaded->window))
        return 0;
    if (reading_prepare(input->db) || window_resolve(&input->window, input->db, &input->asked))
        return error_set("%s: %s", input->path, error_message());

    bool is_part = !ENCLOSES(&input->asked, &ALL_TIME);
    if (loaded && !is_part && !(wants_all && loaded->holes.count))
        return 0;
    unload(input);

    int rc = is_part     ? load_window(input)
             : wants_all ? timeline_load(input->db, &input->timeline)
                         : reading_load_highlights(input->db, &input->timeline);
    return rc ? error_set("%s: %s", input->path, error_message()) : 0;
}

int input_analyse(struct input *input, const char *step_prefix)
{
    /* No sums stand for steps that the user has chosen. */
    if (input_load(input, step_prefix != NULL))
        return -1;
    if (input->analysis && !input->steps_chosen && !step_prefix && !input->one_of_many)
        return 0;
    input->steps_chosen = step_prefix != NULL;

    analysis_free(input->analysis);
    input->analysis = NULL;

    int rc = reading_analyse(input->db, input->timeline, step_prefix, input->one_of_many,
                             &input->analysis);
    progress_clear();
    return rc ? error_set("%s: %s", input->path, error_message()) : 0;
}

int input_store_scopes(struct input *input, bool has_ended)
{
    if (input_analyse(input, NULL))
        return -1;
    return recorder_store(input->db, input->analysis, has_ended)
               ? error_set("%s: %s", input->path, error_message())
               : 0;
}

static int load_history(struct input *input)
{
    /* The stored sums are of the steps that were found without --step. */
    sqlite3 *db = input->steps_chosen ? NULL : input->db;

    if (!input->history.processes.count && history_of(db, input->analysis, &input->history))
        return error_set("%s: %s", input->path, error_message());
    return 0;
}

int input_recall(struct input *input)
{
    if (load_history(input))
        return -1;
    input_release(input);
    whole_run_apply(input->analysis, &input->history, input->asked);
    return 0;
}

void input_release(struct input *input)
{
    sqlite3_close(input->db);
    input->db = NULL;
}

void input_close(struct input *input)
{
    history_free(&input->history);
    analysis_free(input->analysis);
    timeline_free(input->timeline);
    sqlite3_close(input->db);
    *input = (struct input){0};
}

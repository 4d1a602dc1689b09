#include "commands/input.h"

#include "base/error.h"
#include "base/progress.h"
#include "import/import.h"
#include "store/trace.h"

/* Until these stages exist. A weak name pulls nothing from an archive, so each line must go. */
#pragma weak import_file
#pragma weak analysis_run
#pragma weak analysis_free

int input_open(struct input *input, const char *path)
{
    bool ours;

    *input = (struct input){.path = path};
    if (trace_recognise(path, &ours))
        return -1;
    if (ours)
        return trace_open(path, &input->db);

    int rc = trace_open_temporary(&input->db) ? -1 : import_file(path, input->db);
    progress_clear();
    return rc;
}

int input_analyse(struct input *input, const char *step_prefix)
{
    struct analysis_options options = {.step_prefix = step_prefix};
    int rc = input->timeline ? 0 : timeline_load(input->db, &input->timeline);

    if (input->analysis)
        analysis_free(input->analysis);
    input->analysis = NULL;
    if (!rc)
        rc = analysis_run(input->timeline, &options, &input->analysis);
    progress_clear();
    return rc ? error_set("%s: %s", input->path, error_message()) : 0;
}

void input_close(struct input *input)
{
    if (input->analysis)
        analysis_free(input->analysis);
    if (input->timeline)
        timeline_free(input->timeline);
    sqlite3_close(input->db);
    *input = (struct input){0};
}

#include "output/report.h"
#include "base/error.h"
#include "commands/commands.h"
#include "commands/input_many.h"

#include <getopt.h>

static const char help[] =
    "Usage: coldspot report TRACE... [--json] [--step NVTX-PREFIX]\n"
    "\n"
    "Says why the slow steps were slow, and what to change. TRACE is one of ours, an Nsight\n"
    "Systems SQLite export, or a PyTorch profiler JSON file. Several traces are taken as the\n"
    "ranks of one job.\n"
    "\n"
    "  --json              the same as JSON, with every step\n"
    "  --step NVTX-PREFIX  take the NVTX ranges that begin so as the steps\n"
    "\n"
    "Examples:\n"
    "  coldspot report cold.db\n"
    "  coldspot report cold.db --json\n"
    "  coldspot report server.db --step request\n"
    "  coldspot report job-*.db\n";

static int report_many(char **paths, int count, const char *step_prefix, bool json)
{
    struct input *inputs = xcalloc(count, sizeof(*inputs));
    struct job job = {0};
    int rc = input_analyse_many(inputs, paths, count, step_prefix);

    for (int i = 0; i < count && !rc; i++)
        job_add(&job, inputs[i].analysis, paths[i]);
    job_conclude(&job);
    if (!rc)
        (json ? report_json : report_text)(stdout, &job);
    job_free(&job);
    for (int i = 0; i < count; i++)
        input_close(&inputs[i]);
    free(inputs);
    return rc;
}

int command_report(int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'},
                                            {"step", required_argument, NULL, 's'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    const char *step_prefix = NULL;
    bool json = false;
    struct input input;

    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        switch (option) {
        case 'j':
            json = true;
            break;
        case 's':
            step_prefix = optarg;
            break;
        case 'h':
            fputs(help, stdout);
            return EXIT_DONE;
        default:
            return command_option_error(argv, option);
        }
    }
    if (optind == argc)
        return command_usage_error(argv[0], "name a trace");
    if (argc - optind > 1)
        return report_many(argv + optind, argc - optind, step_prefix, json);

    int rc = input_open(&input, argv[optind]) ? -1 : input_analyse(&input, step_prefix);
    if (!rc)
        (json ? report_json : report_text)(stdout, input.analysis->job);
    input_close(&input);
    return rc;
}

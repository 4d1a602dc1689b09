#include "output/report.h"
#include "base/error.h"
#include "commands/commands.h"
#include "commands/input.h"

#include <getopt.h>

static const char help[] =
    "Usage: coldspot report TRACE... [--json] [--step NVTX-PREFIX]\n"
    "\n"
    "Says why the slow steps were slow, and what to change. TRACE is one of ours, an Nsight\n"
    "Systems SQLite export, or a PyTorch profiler JSON file.\n"
    "\n"
    "  --json              the same as JSON, with every step\n"
    "  --step NVTX-PREFIX  take the NVTX ranges that begin so as the steps\n"
    "\n"
    "Examples:\n"
    "  coldspot report cold.db\n"
    "  coldspot report cold.db --json\n"
    "  coldspot report server.db --step request\n";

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
    if (optind + 1 != argc)
        return command_usage_error(argv[0], "name a trace");

    int rc = input_open(&input, argv[optind]) ? -1 : input_analyse(&input, step_prefix);
    if (!rc)
        (json ? report_json : report_text)(stdout, input.analysis);
    input_close(&input);
    return rc;
}

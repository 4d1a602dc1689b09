/* coldspot-workload: small CUDA programs with known cold-start costs, to hold reports against. */
#include "workload.h"

#include <errno.h>
#include <getopt.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum {
    MAX_KNOBS = 16
};

static const struct workload *const workloads[] = {
    &curand_workload, &conv_workload, &alloc_workload, &jit_workload, &launch_workload,
};

static long steps = 5;
static long warm;
static long paced;
static long help;

static const struct knob common_knobs[] = {
    {"steps", "number of steps", &steps, 100000000},
    {"warm", "run all steps once beforehand, unmarked, so that none is cold", &warm},
    {"paced", "wait for a line of input before each step", &paced},
    {"help", "print this text", &help},
    {0},
};

static void knobs_print(const struct knob *knobs)
{
    for (const struct knob *knob = knobs; knob->name; knob++) {
        int width = printf("  --%s%s", knob->name, knob->maximum ? " N" : "");

        printf("%*s%s", 24 - width, "", knob->help);
        if (knob->maximum)
            printf(" (%ld)", *knob->value);
        putchar('\n');
    }
}

static void help_print(void)
{
    puts("Usage: coldspot-workload NAME [OPTION]...\n\n"
         "Runs a CUDA program with known cold-start costs, prints the time of each step\n"
         "and checks the result. Each step is an NVTX range.\n");
    knobs_print(common_knobs);
    for (size_t i = 0; i < COUNT_OF(workloads); i++) {
        printf("\n%s: %s\n", workloads[i]->name, workloads[i]->summary);
        knobs_print(workloads[i]->knobs);
    }
    puts("\nExamples:\n"
         "  coldspot run -- coldspot-workload conv --search\n"
         "  coldspot run -- coldspot-workload launch --size 16000000");
}

static const struct workload *workload_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(workloads); i++) {
        if (strcmp(workloads[i]->name, name) == 0)
            return workloads[i];
    }
    workload_exit(EXIT_USAGE, "no workload is called '%s'; see --help", name);
}

static void knob_set(const struct knob *knob, const char *text)
{
    char *end;

    if (!knob->maximum) {
        *knob->value = 1;
        return;
    }
    errno = 0;
    *knob->value = strtol(text, &end, 10);
    if (errno || *end || *knob->value < 1 || *knob->value > knob->maximum)
        workload_exit(EXIT_USAGE, "--%s takes a number from 1 to %ld, not '%s'", knob->name,
                      knob->maximum, text);
}

/* Reads the options that follow the workload's name. */
static void options_parse(const struct workload *workload, int argc, char **argv)
{
    const struct knob *const tables[] = {common_knobs, workload->knobs};
    const struct knob *knobs[MAX_KNOBS] = {0};
    struct option options[MAX_KNOBS + 1] = {0};
    int count = 0;
    int found;
    int index;

    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct knob *knob = tables[i]; knob->name && count < MAX_KNOBS; knob++) {
            knobs[count] = knob;
            options[count] = (struct option){
                knob->name, knob->maximum ? required_argument : no_argument, NULL, count + 1};
            count++;
        }
    }
    optind = 2;
    while ((found = getopt_long(argc, argv, "", options, &index)) != -1) {
        if (found == '?')
            workload_exit(EXIT_USAGE, "see --help for the options of %s", workload->name);
        knob_set(knobs[index], optarg);
    }
    if (optind < argc)
        workload_exit(EXIT_USAGE, "unexpected argument '%s'", argv[optind]);
}

static void step_run(const struct workload *workload, long index)
{
    char name[32];

    snprintf(name, sizeof(name), "step %ld", index);
    double start_ms = workload_clock_ms();
    nvtxRangePushA(name);
    workload->step(index);
    nvtxRangePop();
    printf("%s: %.3f ms\n", name, workload_clock_ms() - start_ms);
}

static void turn_wait(void)
{
    int next;

    fflush(stdout);
    do
        next = getchar();
    while (next != '\n' && next != EOF);
}

static void peak_memory_print(void)
{
    struct rusage usage;

    if (getrusage(RUSAGE_SELF, &usage) == 0)
        printf("peak memory: %.1f MB\n", usage.ru_maxrss / 1024.0);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        workload_exit(EXIT_USAGE, "name a workload; see --help");
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        help_print();
        return 0;
    }

    const struct workload *workload = workload_find(argv[1]);
    options_parse(workload, argc, argv);
    if (help) {
        help_print();
        return 0;
    }

    workload->prepare();
    for (long index = 0; warm && index < steps; index++)
        workload->step(index);
    if (paced)
        puts("ready");
    for (long index = 0; index < steps; index++) {
        if (paced)
            turn_wait();
        step_run(workload, index);
    }
    peak_memory_print();
    workload->verify();
    puts("result: correct");
    return 0;
}

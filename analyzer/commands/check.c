#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "commands/commands.h"
#include "commands/input.h"
#include "output/check_print.h"

#include <getopt.h>
#include <math.h>
#include <string.h>

static const char help[] =
    "Usage: coldspot check [OPTION...] TRACE\n"
    "\n"
    "Exits with status 1, and says why, if the trace is over a limit. So does a trace that is\n"
    "incomplete, or that could not have seen what is asked. A DURATION is a number with ns, us,\n"
    "ms, s or min.\n"
    "\n"
    "Options:\n"
    "      --max-startup DURATION     Limit the time before step 0\n"
    "      --max-first-step DURATION  Limit step 0\n"
    "      --max CAUSE=DURATION       Limit a cause's total over start-up and all steps\n"
    "      --no-cold-after STEP       Allow no load, compile, search or device allocation in\n"
    "                                 later steps; steps count from 0\n"
    "      --baseline TRACE           Allow no phase to be slower than in this trace\n"
    "      --tolerance PERCENT        How much slower than the baseline is fine (default 20)\n"
    "      --allow-incomplete         Judge an incomplete trace on what it holds\n"
    "      --step PREFIX              Take the NVTX ranges that begin with PREFIX as the steps\n"
    "      --json                     Print JSON\n"
    "  -h, --help                     Show this help\n"
    "\n"
    "Examples:\n"
    "  coldspot check serve.db --no-cold-after 2\n"
    "  coldspot check train.db --max-first-step 2s --max jit=500ms\n"
    "  coldspot check new.db --baseline good.db --tolerance 10\n";

#define DEFAULT_TOLERANCE_PERCENT 20.0
#define LARGEST_NUMBER 1e18

enum {
    OPTION_MAX_STARTUP = 256,
    OPTION_MAX_FIRST_STEP,
    OPTION_MAX,
    OPTION_NO_COLD_AFTER,
    OPTION_BASELINE,
    OPTION_TOLERANCE,
    OPTION_ALLOW_INCOMPLETE,
    OPTION_STEP,
    OPTION_JSON,
};

static const struct option options[] = {
    {"max-startup", required_argument, NULL, OPTION_MAX_STARTUP},
    {"max-first-step", required_argument, NULL, OPTION_MAX_FIRST_STEP},
    {"max", required_argument, NULL, OPTION_MAX},
    {"no-cold-after", required_argument, NULL, OPTION_NO_COLD_AFTER},
    {"baseline", required_argument, NULL, OPTION_BASELINE},
    {"tolerance", required_argument, NULL, OPTION_TOLERANCE},
    {"allow-incomplete", no_argument, NULL, OPTION_ALLOW_INCOMPLETE},
    {"step", required_argument, NULL, OPTION_STEP},
    {"json", no_argument, NULL, OPTION_JSON},
    {"help", no_argument, NULL, 'h'},
    {0},
};

struct limit {
    const struct option *option;
    const char *argument;
    int64_t value; /* nanoseconds, or a step */
    enum cause cause;
};

struct request {
    VEC(struct limit) limits;
    const char *path, *step_prefix, *tolerance;
    double tolerance_percent;
    bool has_baseline, allow_incomplete, as_json, wants_help;
};

/* Reads a plain non-negative decimal. Returns what follows it, or NULL. */
static const char *parse_number(const char *text, double *value)
{
    const char *digits_end = text + strspn(text, "0123456789.");
    char *end;

    *value = strtod(text, &end);
    return end > text && end == digits_end && *value < LARGEST_NUMBER ? end : NULL;
}

static bool parse_duration(const char *text, int64_t *ns)
{
    static const struct {
        const char *suffix;
        int64_t ns;
    } units[] = {
        {"ns", 1},      {"us", MICROSECONDS},  {"ms", MILLISECONDS},
        {"s", SECONDS}, {"min", 60 * SECONDS},
    };
    double value;
    const char *suffix = parse_number(text, &value);

    if (!suffix)
        return false;
    suffix += *suffix == ' ';
    for (size_t i = 0; i < ARRAY_LENGTH(units); i++) {
        if (strcmp(suffix, units[i].suffix) == 0 || (!*suffix && value == 0)) {
            *ns = llround(fmin(value * (double)units[i].ns, LARGEST_NUMBER));
            return true;
        }
    }
    return false;
}

static int parse_cause(struct limit *limit)
{
    char *name = xstrdup(limit->argument), *known = NULL;
    int rc = 0;

    name[strcspn(name, "=")] = '\0';
    int found = names_find(cause_names, CAUSE_COUNT, name);
    if (found < 0) {
        for (int cause = 0; cause < CAUSE_COUNT; cause++)
            text_append(&known, "%s%s", cause ? ", " : "", cause_names[cause]);
        rc = command_usage_error("check", "'%s' is not a cause; these are: %s", name, known);
    } else {
        limit->cause = found;
    }
    free(name);
    free(known);
    return rc;
}

static int parse_limit(struct limit *limit)
{
    const char *text = limit->argument;
    double step;

    if (limit->option->val == OPTION_BASELINE)
        return 0;
    if (limit->option->val == OPTION_NO_COLD_AFTER) {
        const char *rest = parse_number(text, &step);

        if (!rest || *rest || strchr(text, '.'))
            return command_usage_error("check", "'%s' is not a step's number", text);
        limit->value = (int64_t)step;
        return 0;
    }
    if (limit->option->val == OPTION_MAX) {
        if (!strchr(text, '='))
            return command_usage_error("check", "--max takes CAUSE=DURATION, such as jit=500ms");
        if (parse_cause(limit))
            return -1;
        text = strchr(text, '=') + 1;
    }
    if (!parse_duration(text, &limit->value))
        return command_usage_error("check", "'%s' is not a duration, such as 250ms or 1.5s", text);
    return 0;
}

static int parse_tolerance(struct request *request)
{
    request->tolerance_percent = DEFAULT_TOLERANCE_PERCENT;
    if (!request->tolerance)
        return 0;
    if (!request->has_baseline)
        return command_usage_error("check", "--tolerance needs --baseline");

    const char *rest = parse_number(request->tolerance, &request->tolerance_percent);
    if (!rest || (*rest && strcmp(rest, "%") != 0))
        return command_usage_error("check", "'%s' is not a percentage", request->tolerance);
    return 0;
}

static int parse_request(int argc, char **argv, struct request *request)
{
    for (int option, index; (option = getopt_long(argc, argv, ":h", options, &index)) != -1;) {
        if (option >= OPTION_MAX_STARTUP && option <= OPTION_BASELINE) {
            vec_push(&request->limits, (struct limit){&options[index], optarg});
            request->has_baseline |= option == OPTION_BASELINE;
            if (parse_limit(vec_last(&request->limits)))
                return -1;
        } else if (option == OPTION_TOLERANCE) {
            request->tolerance = optarg;
        } else if (option == OPTION_ALLOW_INCOMPLETE) {
            request->allow_incomplete = true;
        } else if (option == OPTION_STEP) {
            request->step_prefix = optarg;
        } else if (option == OPTION_JSON) {
            request->as_json = true;
        } else if (option == 'h') {
            request->wants_help = true;
            return 0;
        } else {
            return command_option_error(argv, option);
        }
    }
    if (argc - optind != 1)
        return command_usage_error(argv[0], "name one trace");
    if (!request->limits.count)
        return command_usage_error(argv[0], "give at least one limit, such as --max-first-step 2s");
    request->path = argv[optind];
    return parse_tolerance(request);
}

static void add_result(struct check_results *results, char *check, struct verdict verdict)
{
    vec_push(&results->all, (struct check_result){check, verdict});
    results->passed &= verdict.outcome == OUTCOME_PASS;
}

/* A complete trace needs no remark. An incomplete one gets one even where it is allowed. */
static void require_complete(struct check_results *results, const struct input *input,
                             const struct request *request)
{
    struct verdict verdict = check_complete(input->analysis);

    if (verdict.outcome == OUTCOME_PASS) {
        free(verdict.reason);
        return;
    }
    if (request->allow_incomplete)
        verdict.outcome = OUTCOME_PASS;
    text_append(&verdict.reason, request->allow_incomplete
                                     ? "\nonly what it holds was judged"
                                     : "\n--allow-incomplete judges what it holds");
    add_result(results, xstrdup(input->path), verdict);
}

static int judge_limit(struct check_results *results, const struct analysis *analysis,
                       const struct limit *limit, const struct request *request)
{
    struct input baseline = {0};
    struct verdict verdict;
    int rc = 0;

    switch (limit->option->val) {
    case OPTION_MAX_STARTUP:
        verdict = check_startup(analysis, limit->value);
        break;
    case OPTION_MAX_FIRST_STEP:
        verdict = check_first_step(analysis, limit->value);
        break;
    case OPTION_MAX:
        verdict = check_cause(analysis, limit->cause, limit->value);
        break;
    case OPTION_NO_COLD_AFTER:
        verdict = check_no_cold_after(analysis, limit->value);
        break;
    default:
        if (input_open(&baseline, limit->argument) ||
            input_analyse(&baseline, request->step_prefix)) {
            rc = -1;
            goto done;
        }
        require_complete(results, &baseline, request);
        verdict = check_baseline(analysis, baseline.analysis, request->tolerance_percent);
    }
    add_result(results, xasprintf("--%s %s", limit->option->name, limit->argument), verdict);
done:
    input_close(&baseline);
    return rc;
}

static int judge(const struct request *request)
{
    struct check_results results = {.passed = true};
    struct input input = {0};
    int rc = -1;

    if (input_open(&input, request->path) || input_analyse(&input, request->step_prefix))
        goto done;
    require_complete(&results, &input, request);
    vec_for_each (limit, &request->limits)
        if (judge_limit(&results, input.analysis, limit, request))
            goto done;
    progress_clear();
    (request->as_json ? check_print_json : check_print_text)(stdout, &results);
    rc = results.passed ? EXIT_DONE : EXIT_CHECK_FAILED;
done:
    vec_for_each (result, &results.all) {
        free(result->check);
        free(result->verdict.reason);
    }
    vec_free(&results.all);
    input_close(&input);
    return rc;
}

int command_check(int argc, char **argv)
{
    struct request request = {0};
    int rc = parse_request(argc, argv, &request);

    if (rc == 0 && request.wants_help)
        fputs(help, stdout);
    else if (rc == 0)
        rc = judge(&request);
    vec_free(&request.limits);
    return rc;
}

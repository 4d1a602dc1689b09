#include "base/error.h"
#include "base/text.h"
#include "commands/commands.h"

#include <getopt.h>
#include <limits.h>
#include <stdarg.h>

int command_usage_error(const char *command, const char *format, ...)
{
    char problem[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(problem, sizeof(problem), format, arguments);
    va_end(arguments);
    return error_set("%s: %s\nTry 'coldspot %s --help'.", command, problem, command);
}

int command_option_error(char **argv, int option)
{
    const char *word = argv[optind - 1];

    if (option == ':')
        return command_usage_error(argv[0], "option '%s' needs a value", word);
    if (optopt > ' ' && optopt < SCHAR_MAX && !text_starts_with(word, "--"))
        return command_usage_error(argv[0], "unknown option '-%c'", optopt);
    if (optopt)
        return command_usage_error(argv[0], "option '%s' takes no value", word);
    return command_usage_error(argv[0], "unknown option '%s'", word);
}

int command_parse_help(int argc, char **argv, const char *help)
{
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    int option = getopt_long(argc, argv, ":h", options, NULL);

    if (option != 'h')
        return option == -1 ? 0 : command_option_error(argv, option);
    fputs(help, stdout);
    return 1;
}

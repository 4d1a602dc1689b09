#include "base/error.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[2048];

void error_record(const char *format, ...)
{
    char next[sizeof(message)];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(next, sizeof(next), format, arguments);
    va_end(arguments);
    memcpy(message, next, sizeof(message));
}

const char *error_message(void)
{
    return message;
}

void error_warn(const char *format, ...)
{
    char line[sizeof(message)];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    fputs("coldspot: ", stderr);
    text_print_lines(stderr, line);
    fputc('\n', stderr);
}

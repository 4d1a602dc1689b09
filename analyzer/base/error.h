/* A function that can fail returns 0 or -1, and leaves the reason here for main() to print. */
#ifndef COLDSPOT_BASE_ERROR_H
#define COLDSPOT_BASE_ERROR_H

enum exit_status {
    EXIT_DONE = 0,
    EXIT_CHECK_FAILED = 1,
    EXIT_BAD_INPUT = 2
};

/* Sets the message, which names the file and the cause. It may quote error_message(). */
void error_record(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The same as an expression worth -1: `return error_set("%s: is empty", path);` */
#define error_set(...) (error_record(__VA_ARGS__), -1)

const char *error_message(void);

/* Prints "coldspot: MESSAGE" on stderr, with control characters made harmless. */
void error_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif

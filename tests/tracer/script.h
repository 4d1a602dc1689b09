#ifndef COLDSPOT_TESTS_TRACER_SCRIPT_H
#define COLDSPOT_TESTS_TRACER_SCRIPT_H

#include <stdint.h>

/* A word of a script, NAME or NAME=VALUE. Each list ends with an empty entry. */
struct action {
    const char *name;
    void (*run)(const char *value);
};

extern const struct action cuda_actions[];

long number(const char *value);
int64_t milliseconds_now(void);

#endif

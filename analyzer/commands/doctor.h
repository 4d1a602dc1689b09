/* The parts of `coldspot doctor`. Each check prints its own lines. */
#ifndef COLDSPOT_COMMANDS_DOCTOR_H
#define COLDSPOT_COMMANDS_DOCTOR_H

enum health {
    HEALTH_OK,
    HEALTH_WARNING, /* tracing works, but shows less or is distorted */
    HEALTH_PROBLEM, /* GPU programs cannot be traced */
    HEALTH_COUNT
};

struct doctor {
    char *python; /* the interpreter on PATH, or NULL */
    int counts[HEALTH_COUNT];
};

void doctor_say(struct doctor *doctor, enum health health, const char *topic, const char *format,
                ...) __attribute__((format(printf, 4, 5)));

/* What to do about the line before. */
void doctor_advise(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The driver, the GPUs and CUPTI. Loading them starts threads, so start any child before this. */
void doctor_check_cuda(struct doctor *doctor);

#endif

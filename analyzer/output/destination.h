/* A file that a command writes, without harming what is there already. */
#ifndef COLDSPOT_OUTPUT_DESTINATION_H
#define COLDSPOT_OUTPUT_DESTINATION_H

#include <stdbool.h>
#include <stdio.h>

/* A zeroed one is closed. */
struct destination {
    FILE *file;
    const char *path;
    char *created;  /* the file that we made, if any */
    char *replaced; /* the file that `created` will replace, if any */
};

/*
 * Opens `path`, or standard output for "-". A file with content is replaced only with `force`,
 * only once the new one is whole, and never if it is one of the `inputs`.
 */
int destination_open(struct destination *destination, const char *path, bool force,
                     char *const *inputs, int input_count);

/* Keeps the file if `rc` is 0 and every write succeeded, else removes it. Returns the outcome. */
int destination_close(struct destination *destination, int rc);

#endif

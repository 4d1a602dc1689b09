/* Reads the traces of one job, several at a time. */
#ifndef COLDSPOT_COMMANDS_INPUT_MANY_H
#define COLDSPOT_COMMANDS_INPUT_MANY_H

#include "commands/input.h"

/*
 * Opens and analyses each path into the zeroed input of the same index, then closes its database,
 * since a job may have more than we can hold open. Close every input whether or not it succeeds.
 */
int input_analyse_many(struct input *inputs, char **paths, int count, const char *step_prefix);

#endif

#ifndef COLDSPOT_COMMANDS_ATTRIBUTION_H
#define COLDSPOT_COMMANDS_ATTRIBUTION_H

#include "commands/input.h"

/* Analyses the input, and replaces the tables steps and step_causes in its writable database. */
int attribution_store(struct input *input);

#endif

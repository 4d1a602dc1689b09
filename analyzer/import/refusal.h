/* What to tell someone whose file is in no format that we read. */
#ifndef COLDSPOT_IMPORT_REFUSAL_H
#define COLDSPOT_IMPORT_REFUSAL_H

#include "import/source.h"

/* Sets the error to what the file is and how to get a trace from it. Returns -1. */
int refusal_explain(const struct source *source);

bool refusal_is_nsys_json(const struct source *source);

#endif

/* Reads the trace-event JSON of PyTorch's profiler, in its 2021 and its current dialect. */
#ifndef COLDSPOT_IMPORT_KINETO_H
#define COLDSPOT_IMPORT_KINETO_H

#include "import/source.h"
#include "store/writer.h"

bool kineto_recognise(const struct source *source);

/* The earliest record becomes the origin. A file that is cut short gives what it holds. */
int kineto_import(struct source *source, struct writer *writer);

#endif

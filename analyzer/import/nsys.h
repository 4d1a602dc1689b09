/* Reads an Nsight Systems SQLite export. Any table or column may be missing. */
#ifndef COLDSPOT_IMPORT_NSYS_H
#define COLDSPOT_IMPORT_NSYS_H

#include "import/database.h"
#include "store/writer.h"

bool nsys_recognise(struct database *database);

/* Timestamps stay as nsys has them: nanoseconds since its session began. */
int nsys_import(struct database *database, unsigned parts, struct writer *writer);

#endif

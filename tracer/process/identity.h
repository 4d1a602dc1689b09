/* Who this process is, and the settings it began with. */
#ifndef COLDSPOT_PROCESS_IDENTITY_H
#define COLDSPOT_PROCESS_IDENTITY_H

#include "schema/spool.h"

/* Fills in the header for a new program image. */
void identity_read(struct spool_file_header *header);

/* Turns the parent's header into that of its forked child. */
void identity_update_after_fork(struct spool_file_header *header);

/* Records the allow-listed environment variables. */
void identity_record_environment(void);

/* Records whether the driver's compile cache is empty, filled or disabled. */
void identity_record_cuda_cache(void);

#endif

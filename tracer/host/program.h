/* What can be told about the traced program before it runs. */
#ifndef COLDSPOT_HOST_PROGRAM_H
#define COLDSPOT_HOST_PROGRAM_H

#include <stdbool.h>

/* Whether it is linked with CUDA's runtime or driver, or has device code of its own. */
bool program_is_built_for_cuda(void);

#endif

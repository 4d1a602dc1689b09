/* Host time that costs nothing, because the GPU is still busy with what was launched before it. */
#ifndef COLDSPOT_FINDINGS_HIDING_H
#define COLDSPOT_FINDINGS_HIDING_H

#include "findings/finding.h"

/* Of set-up that every step repeats, the share that only shortens a later wait for the GPU. It
 * comes from the later steps at `full`, and is 0 without any, or for other findings. */
double hidden_share(const struct ledger *ledger, const struct finding *finding);

#endif

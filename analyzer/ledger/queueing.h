/* Finds when a thread could not go on because it, or a thread of its pool, had no CPU. */
#ifndef COLDSPOT_LEDGER_QUEUEING_H
#define COLDSPOT_LEDGER_QUEUEING_H

#include "ledger/ledger.h"

/* Within the step's plain work, and while the GPU had nothing to do. */
struct intervals queueing_find(const struct ledger *ledger, const struct step *step);

/* The mean over a loop's steady steps. Its steps must be judged. */
int64_t queueing_usual_ns(const struct ledger *ledger, const struct step_loop *loop);

#endif

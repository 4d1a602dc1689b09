/* What recording adds to CUDA calls. It leaves no record, so these are measured figures: see
 * docs/benchmark.md. */
#ifndef COLDSPOT_LEDGER_TRACING_COST_H
#define COLDSPOT_LEDGER_TRACING_COST_H

#include "timeline/timeline.h"

/* To a kernel's launch, as a rule and at most. */
#define USUAL_LAUNCH_TRACING (4 * MICROSECONDS)
#define MOST_LAUNCH_TRACING (15 * MICROSECONDS)

/* How much sooner the thread would have got through the window untraced. */
int64_t tracing_cost_ns(const struct thread *thread, struct interval window);

#endif

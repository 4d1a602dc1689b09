/* The parts of ledger_build(). */
#ifndef COLDSPOT_LEDGER_PARTS_H
#define COLDSPOT_LEDGER_PARTS_H

#include "base/text.h"
#include "ledger/ledger.h"

/* All that the detectors need: a ledger with its parts and searches, but no segments. */
void ledger_prepare(struct ledger *ledger, const struct scopes *scopes);

/* The thread's own time, as far as it has a reason. */
void thread_settle(const struct ledger *ledger, const struct thread *thread,
                   struct segments *segments);

struct crowded_pools crowded_pools_find(const struct timeline *timeline,
                                        const struct process *process);

struct migrations migrations_find(const struct process *process);

/* These add to a thread's segments what it lost to others that held the GIL, or the CPUs. */
void gil_charge(const struct thread *thread, struct segments *segments);
void crowding_charge(const struct crowded_pools *pools, const struct thread *thread,
                     struct segments *segments);

/* A short step has too few polls to say what crowding cost it. So neighbouring steps share their
 * total, in proportion to their lengths. */
void crowding_even_out(struct ledger *ledger);

/* Charges the steps of a balanced ledger with graph breaks. Returns whether there are any. */
bool pieces_charge(struct ledger *ledger);

/* NULL unless the process is a compiler. */
const char *compiler_name(const struct process *process);

/* REASON_NONE for a state that is no stall. */
enum reason stall_reason(enum thread_state state);

/* Follows each part's thread, and charges its waiting to whatever it waited for. Sets the parts'
 * segments, with `work` where no cause is named, and the searches' parts. */
void critical_path_follow(struct ledger *ledger);

/* The thread states that are stalls at `watch` too, as bits. */
unsigned stalls_at_watch(const struct ledger *ledger);

/* nsys records every long wait, so a thread that uses CUDA is at work wherever it has none. */
void stalls_add_unsampled_work(const struct ledger *ledger, struct intervals *busy);

/* The thread's waits outside `busy`, which is when the GPU or any thread was at work. */
struct segments stalls_find(const struct process *process, const struct thread *thread,
                            unsigned at_watch, const struct intervals *busy);

/* Sums each part's causes, limits `work` to what the steady state justifies, and sets the ledger's
 * own segments. */
void ledger_balance(struct ledger *ledger);

#endif

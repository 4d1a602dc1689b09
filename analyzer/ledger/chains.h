/* Charges a wait with what the awaited thread or process did, along whole chains of waits. */
#ifndef COLDSPOT_LEDGER_CHAINS_H
#define COLDSPOT_LEDGER_CHAINS_H

#include "ledger/ledger.h"

struct chains;

/* `own` has the claimed time of each of the process's threads, and `busy` is when any was at work.
 * Both must outlast the result. */
struct chains *chains_open(struct ledger *ledger, const struct segments *own,
                           const struct intervals *busy);
void chains_close(struct chains *chains);

/* Fills the gaps in the part's segments wherever its thread's waits can be followed. */
void chains_follow(struct chains *chains, struct step *part);

/* Charges the launch phase with what led to the process's start. */
void chains_follow_launch(struct chains *chains, struct step *part);

/* Once all parts are followed: until the first result, charges the head start of work that the
 * steps' thread handed to another. */
void chains_follow_head_starts(struct chains *chains);

#endif

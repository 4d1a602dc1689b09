#ifndef COLDSPOT_CAUSES_CONCLUDE_H
#define COLDSPOT_CAUSES_CONCLUDE_H

#include "causes/analysis.h"

/*
 * Derives the ledgers, the steady state, findings, remedies and advice from the segments. Call it
 * again after changing them; they must still tile each step, and none may cross a step's edge.
 */
void explanation_conclude(struct explanation *explanation);

/* Its stages, in order. */
void ledger_balance(struct explanation *explanation);
void findings_gather(struct explanation *explanation);
void remedies_prescribe(struct explanation *explanation);
void advice_give_on_steps(struct explanation *explanation);
void advice_give(struct explanation *explanation);

/* Takes over the text. */
static inline void advise(struct explanation *explanation, const char *id, char *text)
{
    vec_push(&explanation->advice, (struct advice){id, text});
}

#endif

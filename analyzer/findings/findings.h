/* What a ledger's costs amount to, and what to change. It is data: output/ has the words. */
#ifndef COLDSPOT_FINDINGS_FINDINGS_H
#define COLDSPOT_FINDINGS_FINDINGS_H

#include "findings/advice.h"
#include "findings/finding.h"
#include "findings/latency.h"
#include "findings/losses.h"
#include "findings/memory_story.h"
#include "findings/startup_tree.h"

NAMED_VEC(finding_list, struct finding);

struct remedy {
    const struct remedy_rule *rule;
    char *action; /* the rule's, as worded for this run */
    enum cause cause;
    int64_t saving_ns;    /* over the whole run, net of cost that only moves */
    int64_t moved_ns;     /* what leaves the slow step but is paid elsewhere */
    double hidden_share;  /* of its gain, what the GPU's work hides and the saving leaves out */
    int64_t steps;        /* the most that any loop runs before it has nothing left to remove */
    VEC(size_t) includes; /* the other remedies that it does too, by index */
    size_t part_of;       /* the earlier remedy that does it too, from 1; or 0 */
    const char *problem;  /* where it counts steps: their first with sizes, or NULL */
    const struct thread *thread; /* and the one that ran them, or NULL */
    const char *obstacle;        /* a variable to unset first, or NULL */
    struct intervals reached;    /* the time that it acts on */
    bool overlaps;               /* an earlier remedy saves some of the same time */
};

struct findings {
    struct finding_list in_steps;   /* and in phases; largest first; start-up's without steps */
    struct finding_list in_launch;  /* the tree shows them; they count in what remedies save */
    struct finding_list in_startup; /* largest first */
    VEC(struct remedy) remedies;    /* best first */
    VEC(struct advice) advice;
    struct startup_node *startup_tree;
    struct losses losses;
    struct latency latency; /* of the steps after step 0 */
    struct memory_story memory;
    struct symptom symptom; /* what the remedies' rules were told */
};

struct findings findings_make(const struct scopes *scopes, const struct ledger *ledger);
void findings_free(struct findings *findings);

/* The parts of findings_make() that follow the gathering of findings. */
void remedies_prescribe(struct findings *findings, const struct ledger *ledger);
void advice_give(struct findings *findings, const struct scopes *scopes,
                 const struct ledger *ledger);

/*
 * The remedy that removes most of one finding, however small that is beside the run. It has no rule
 * if none removes half. The caller frees its action.
 */
struct remedy remedy_for(const struct findings *findings, const struct ledger *ledger,
                         const struct finding *finding);

/* A slow step against a steady one. */
struct excess {
    int64_t own_ns, usual_ns;
    int explained_percent;
    bool less_waiting; /* both times leave out stalls */
    bool has_own_norm; /* usual_ns is of slower steps: traced as fully, or with as many updates */
};

struct excess step_excess(const struct step *step);

/* The GPU's busy time, where that is why a step's `work` is long, and how much of it earlier steps
 * left queued, if that matters. Otherwise they are 0. */
int64_t step_gpu_work(const struct ledger *ledger, const struct step *step, int64_t *inherited_ns);

#endif

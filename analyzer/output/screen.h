/* The report's first screen, in words but not yet laid out. Text, markdown and HTML all show it. */
#ifndef COLDSPOT_OUTPUT_SCREEN_H
#define COLDSPOT_OUTPUT_SCREEN_H

#include "explain/explain.h"

NAMED_VEC(sentences, char *);

struct screen_row {
    int depth;
    char *label;
    const char *site; /* without its folder, or "" */
    int64_t ns;
    char *words;                   /* what its time went to; may be "" */
    const struct process *process; /* in the start-up tree */
};

/* One loss. A slight one has only its heading. */
struct screen_table {
    char *heading;
    int64_t whole_ns; /* what the rows are shares of */
    VEC(struct screen_row) rows;
    struct sentences details;
};

struct screen {
    VEC(struct screen_table) tables; /* the largest loss first; there is at least one */
    size_t remedies;                 /* how many of the first are shown */
    struct sentences closing;        /* what a step is, and what limits a steady one */
    struct sentences advice;         /* but for what a table has said */
};

struct screen screen_make(const struct explanation *explanation);
void screen_free(struct screen *screen);

/* What the traces lack, and what a bundle did not serve. */
struct sentences screen_notes(const struct job *job);

/* Takes the sentence over, unless it is NULL. */
void sentences_add(struct sentences *sentences, char *sentence);
void sentences_free(struct sentences *sentences);

/* "86%", or "<1%". */
struct figure screen_share(const struct screen_table *table, const struct screen_row *row);

/* The parts of screen_make(). */
void screen_add_tree(struct screen_table *table, const struct startup_node *root, size_t most_rows);
void screen_add_causes(struct screen_table *table, const struct explanation *explanation,
                       const struct step *const *steps, size_t count);
void screen_add_wait_details(struct screen_table *table, const struct explanation *explanation,
                             size_t most);

/* For a loss that is summed. The caller frees the heading. */
char *screen_summed_heading(const struct explanation *run, const struct loss *loss);
void screen_add_summed(struct screen_table *table, const struct explanation *run,
                       const struct loss *loss);

/* What was thinned or left unread, or NULL. The caller frees it. */
char *screen_holes_sentence(const struct explanation *run);

/* What a node's time went to, as in its row. The caller frees it. */
char *screen_node_words(const struct startup_node *node);

#endif

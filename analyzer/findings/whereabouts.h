/* Where in the program a finding's time went, by its threads' stacks. */
#ifndef COLDSPOT_FINDINGS_WHEREABOUTS_H
#define COLDSPOT_FINDINGS_WHEREABOUTS_H

#include "reasons/segment.h"

/* Less time than this may lie between two polls, whose stacks then show something else. */
#define SHORTEST_SEEN (10 * MILLISECONDS)

/* Python functions that nearly all of the time was spent in. Each is NULL if there is none. */
struct whereabouts {
    const char *call;   /* what the user's line called, or the last method of that object */
    const char *within; /* the innermost, if that is another */
};

/* With `has_site`, a library that only runs the user's code, as a notebook does, is not named. */
struct whereabouts whereabouts_find(const struct segments *segments, bool has_site);

#endif

#ifndef COLDSPOT_TIMELINE_LINK_H
#define COLDSPOT_TIMELINE_LINK_H

#include "timeline/timeline.h"

/* Sorts a freshly loaded process's records and fills in all that is derived from them. */
void process_link(struct process *process);

#endif

/* Which sockets are each other's peers. */
#ifndef COLDSPOT_TIMELINE_SOCKETS_H
#define COLDSPOT_TIMELINE_SOCKETS_H

#include "timeline/timeline.h"

/* Gives waits and wakes the ports that any process recorded, and drops the CHANNEL_OPEN wakes. */
void timeline_link_sockets(struct timeline *timeline);

/* Whether what was written to the one may have arrived at the other. */
bool socket_reaches(const struct channel_use *sent, const struct channel_use *awaited);

/* Given that it may: whether no other socket's write could have. */
bool socket_is_only_peer(const struct channel_use *sent, const struct channel_use *awaited);

#endif

/* A socket as a channel, with the ports that tell which other socket is its peer. */
#ifndef COLDSPOT_HOST_SOCKETS_H
#define COLDSPOT_HOST_SOCKETS_H

#include <netinet/in.h>

#include "host/channel.h"

/* An IPv6 address has its port in the same place. */
static inline bool socket_has_port(const struct sockaddr_in *address)
{
    return address->sin_family == AF_INET || address->sin_family == AF_INET6;
}

/* Its id has ports if it is connected. */
struct channel socket_channel(int fd, int64_t inode);

/* The id of a socket that listens: it has a port, but no peer. */
int64_t socket_listener(int fd, int64_t inode);

/* The id of one end of a socket pair. */
int64_t socket_pair_end(ino_t inode, ino_t peer_inode);

#endif

#include "host/sockets.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "core/hash.h"
#include "core/system.h"

struct socket_name {
    union {
        struct sockaddr any;
        struct sockaddr_in ip;
        struct sockaddr_un local;
    };
    socklen_t size;
};

static uint64_t as_port(uint64_t number)
{
    return PORT_UNNAMED + 1 + number % (UINT16_MAX - PORT_UNNAMED);
}

static uint64_t port_of(const struct socket_name *name)
{
    if (socket_has_port(&name->ip))
        return ntohs(name->ip.sin_port);
    if (name->size <= sizeof(sa_family_t))
        return PORT_UNNAMED;
    return as_port(hash_bytes(&name->local, (size_t)at_most(name->size, sizeof name->local)));
}

static int64_t with_ports(int64_t inode, uint64_t port, uint64_t peer_port)
{
    return inode | (int64_t)((port | peer_port << 16) << PORTS_SHIFT);
}

struct channel socket_channel(int fd, int64_t inode)
{
    struct socket_name own = {.size = sizeof own.local}, peer = own;
    getsockname(fd, &own.any, &own.size);
    struct channel channel = {socket_has_port(&own.ip) ? CHANNEL_NETWORK : CHANNEL_SOCKET, inode};
    if (getpeername(fd, &peer.any, &peer.size) == 0)
        channel.id = with_ports(inode, port_of(&own), port_of(&peer));
    return channel;
}

int64_t socket_listener(int fd, int64_t inode)
{
    struct socket_name own = {.size = sizeof own.local};
    getsockname(fd, &own.any, &own.size);
    return with_ports(inode, port_of(&own), 0);
}

int64_t socket_pair_end(ino_t inode, ino_t peer_inode)
{
    return with_ports((int64_t)inode, as_port(inode), as_port(peer_inode));
}

#include "timeline/sockets.h"

#include "base/intern.h"

static bool is_of_unseen_pair(const struct channel_use *use)
{
    return use->port == PORT_UNNAMED && use->peer_port == PORT_UNNAMED;
}

static void collect_ports(struct intern *sockets, struct thread *thread)
{
    size_t kept = 0;

    vec_for_each (wake, &thread->wakes) {
        if (wake->port && !is_of_unseen_pair(wake))
            intern_put(sockets, &wake->id, sizeof(wake->id))->number =
                wake->port | (int64_t)wake->peer_port << 16;
        if (wake->kind != CHANNEL_OPEN)
            thread->wakes.items[kept++] = *wake;
    }
    thread->wakes.count = kept;
}

static void give_ports(const struct intern *sockets, struct channel_use *use)
{
    if (!channel_is_socket(use->kind))
        return;

    int64_t ports = intern_get(sockets, &use->id, sizeof(use->id)).number;
    if (ports) {
        use->port = (uint16_t)ports;
        use->peer_port = (uint16_t)(ports >> 16);
    }
}

void timeline_link_sockets(struct timeline *timeline)
{
    AUTO(intern_free) struct intern sockets = {0};

    vec_for_each (process, &timeline->processes)
        vec_for_each (thread, &process->threads)
            collect_ports(&sockets, thread);
    vec_for_each (process, &timeline->processes)
        vec_for_each (thread, &process->threads) {
            vec_for_each (wait, &thread->waits)
                give_ports(&sockets, wait);
            vec_for_each (wake, &thread->wakes) {
                bool connects = !wake->port;
                if (connects || is_of_unseen_pair(wake))
                    give_ports(&sockets, wake);
                /* A connect goes to a listener, which has no peer. */
                wake->port = connects ? 0 : wake->port;
            }
        }
}

/* A socket pair's inodes are handed out in turn. */
static bool are_neighbours(const struct channel_use *a, const struct channel_use *b)
{
    return a->kind == CHANNEL_SOCKET && llabs(a->id - b->id) == 1;
}

bool socket_reaches(const struct channel_use *sent, const struct channel_use *awaited)
{
    if (is_of_unseen_pair(sent))
        return !awaited->port && are_neighbours(sent, awaited);
    /* A listener that was inherited has no known port. */
    return sent->id != awaited->id && sent->port == awaited->peer_port &&
           (sent->peer_port == awaited->port || !awaited->port);
}

/* A local server's clients are all unnamed, and so look alike. */
bool socket_is_only_peer(const struct channel_use *sent, const struct channel_use *awaited)
{
    return (awaited->port > PORT_UNNAMED && awaited->peer_port > PORT_UNNAMED) ||
           are_neighbours(sent, awaited);
}

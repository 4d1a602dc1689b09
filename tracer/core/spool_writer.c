#include "core/spool_writer.h"

#include <errno.h>
#include <string.h>

#include "core/spool_control.h"
#include "core/spool_file.h"
#include "core/spool_lanes.h"
#include "core/sync.h"
#include "core/system.h"

/* The program fills one half of the queue of events while the writer empties the other. */
enum {
    HALF_BYTES = 10 << 20,
    DEFINITION_BYTES = 6 << 20,
    QUEUE_BYTES = 2 * HALF_BYTES + DEFINITION_BYTES,
    WAKE_BYTES = 1 << 20,
};

#define WRITE_PERIOD (200 * MILLISECOND)
#define ROOM_PATIENCE (200 * MILLISECOND)
#define STORING_PATIENCE (10 * SECOND)
#define SEAL_PATIENCE (5 * SECOND)

enum seal {
    SEAL_OPEN,
    SEAL_WANTED,
    SEAL_DONE
};

static struct {
    pthread_mutex_t lock;
    char *memory, *filling, *definitions;
    size_t used, defined;
    bool refusing; /* a definition found no room, so events would lack their names */
    uint64_t dropped;
    bool congested; /* waiting for room did not help */
    struct bell emptied;
} queue = {PTHREAD_MUTEX_INITIALIZER};

static struct writer {
    pthread_mutex_t control, writing;
    pthread_t thread;
    int32_t tid;
    atomic_bool running, stopping, retired, revived, failure_said;
    struct bell wake, written;
    _Atomic enum seal seal;
    atomic_bool clean_end;
    _Atomic int64_t end_value, reach_ns;
    void (*after_each_write)(void);
    struct spool_round round; /* the latest, whose events may be waiting for room */
    int64_t round_begun_ns;
} writer = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};

static atomic_bool recording;

bool spool_is_recording(void)
{
    return atomic_load_explicit(&recording, memory_order_acquire);
}

void spool_abandon(void)
{
    recording = false;
    memset(&writer, 0, sizeof writer);
    lock_reset(&writer.control);
    lock_reset(&writer.writing);
    lock_reset(&queue.lock);
    pages_free(queue.memory, QUEUE_BYTES);
    queue.memory = NULL;
}

bool spool_open(void (*after_each_write)(void))
{
    queue.filling = queue.memory = pages_allocate(QUEUE_BYTES);
    if (!queue.memory)
        return false;
    queue.definitions = queue.memory + 2 * HALF_BYTES;
    queue.used = queue.defined = queue.dropped = 0;
    queue.congested = queue.refusing = false;
    writer.after_each_write = after_each_write;
    spool_lanes_reset();
    recording = spool_strings_open();
    return recording;
}

/* `count` is how many records are lost if there is no room. */
static bool enqueue(enum spool_lane lane, const void *records, size_t size, size_t count)
{
    if (!spool_is_recording())
        return false;
    bool is_event = lane == LANE_EVENTS;
    lock_acquire(&queue.lock);
    size_t *used = is_event ? &queue.used : &queue.defined, before = *used;
    bool fits = !queue.refusing && before + size <= (is_event ? HALF_BYTES : DEFINITION_BYTES);
    if (fits) {
        memcpy((is_event ? queue.filling : queue.definitions) + before, records, size);
        *used += size;
    } else {
        queue.dropped += count;
        queue.refusing |= !is_event;
    }
    lock_release(&queue.lock);
    if (fits && before < WAKE_BYTES && before + size >= WAKE_BYTES)
        bell_ring(&writer.wake);
    return fits;
}

bool spool_append_definition(const void *record)
{
    return enqueue(LANE_DEFINITIONS, record, ((const struct spool_head *)record)->size, 0);
}

void spool_append(const void *record)
{
    const struct spool_head *head = record;
    bool vital = head->type == SPOOL_DEVICE || head->type == SPOOL_DETAIL ||
                 head->type == SPOOL_NOTICE || head->type == SPOOL_PROPERTY;
    enqueue(vital ? LANE_DEFINITIONS : LANE_EVENTS, record, head->size, 1);
}

static void wait_for_room(size_t size)
{
    unsigned seen = bell_count(&queue.emptied);
    lock_acquire(&queue.lock);
    bool worth_waiting = queue.used + size > HALF_BYTES - WAKE_BYTES && !queue.congested;
    lock_release(&queue.lock);
    if (!worth_waiting || bell_wait(&queue.emptied, seen, clock_now() + ROOM_PATIENCE))
        return;
    lock_acquire(&queue.lock);
    queue.congested = true;
    lock_release(&queue.lock);
}

void spool_append_batch(const void *records, size_t size, size_t count)
{
    wait_for_room(size);
    enqueue(LANE_EVENTS, records, size, count);
}

static void write_lanes(void)
{
    lock_acquire(&queue.lock);
    writer.round.definitions = queue.definitions;
    writer.round.definition_bytes = queue.defined;
    lock_release(&queue.lock);

    size_t written = spool_lanes_write(&writer.round);
    if (!written)
        return;
    lock_acquire(&queue.lock);
    queue.defined -= written;
    memmove(queue.definitions, queue.definitions + written, queue.defined);
    if (queue.refusing && queue.defined < DEFINITION_BYTES / 2) {
        queue.refusing = false;
        spool_lanes_renew_ids(); /* id 0 has been handed out, and may have been kept */
    }
    lock_release(&queue.lock);
}

/* Storing can stall for seconds, as when the program writes a checkpoint to the same disk. */
static void retry_waiting_events(bool is_last)
{
    lock_acquire(&queue.lock);
    writer.round.may_wait = !is_last && queue.used < HALF_BYTES / 2 &&
                            clock_now() - writer.round_begun_ns < STORING_PATIENCE;
    lock_release(&queue.lock);
    write_lanes();
}

static void empty_queue(bool is_last)
{
    struct spool_round *round = &writer.round;
    if (round->event_bytes)
        retry_waiting_events(is_last);
    if (round->event_bytes)
        return;

    int64_t reach_ns = writer.reach_ns;
    writer.round_begun_ns = clock_now();
    lock_acquire(&queue.lock);
    *round = (struct spool_round){.events = queue.filling,
                                  .event_bytes = queue.used,
                                  .dropped = queue.dropped,
                                  .reach_ns = reach_ns ? reach_ns : writer.round_begun_ns,
                                  .is_last = is_last,
                                  .may_wait = !is_last && !queue.dropped};
    queue.filling = round->events == queue.memory ? queue.memory + HALF_BYTES : queue.memory;
    queue.used = queue.dropped = 0;
    queue.congested = round->dropped > 0;
    lock_release(&queue.lock);
    bell_ring(&queue.emptied);
    write_lanes();
}

static void write_round(void)
{
    lock_acquire(&writer.writing);
    enum seal seal = writer.seal;
    if (atomic_exchange(&writer.revived, false))
        spool_file_append_reserved(&(struct spool_moment){SPOOL_HEAD(SPOOL_FLUSHED, spool_moment),
                                                          .time_ns = clock_now()});
    if (seal != SEAL_DONE)
        empty_queue(seal == SEAL_WANTED);
    if (seal == SEAL_WANTED) {
        struct spool_moment end = {SPOOL_HEAD(SPOOL_END, spool_moment), 0, clock_now(),
                                   writer.end_value};
        if (writer.clean_end)
            spool_file_append_reserved(&end);
        atomic_compare_exchange_strong(&writer.seal, &seal, SEAL_DONE);
    }
    lock_release(&writer.writing);
    bell_ring(&writer.written);
}

static void *writer_run(void *unused)
{
    writer.tid = thread_id();
    lock_acquire(&writer.writing);
    if (thread_isolate_descriptors())
        spool_file_keep_open();
    lock_release(&writer.writing);
    for (;;) {
        unsigned seen = bell_count(&writer.wake);
        if (writer.stopping)
            return unused;
        write_round();
        if (writer.seal == SEAL_OPEN)
            writer.after_each_write();
        bell_wait(&writer.wake, seen, clock_now() + WRITE_PERIOD);
    }
}

void spool_start_writer(void)
{
    if (!spool_is_recording() || writer.running)
        return;
    lock_acquire(&writer.control);
    if (!writer.running && !writer.retired)
        writer.running = thread_start(&writer.thread, "coldspot-write", writer_run, NULL);
    lock_release(&writer.control);
}

void spool_pause_writer(void)
{
    lock_acquire(&writer.control);
    if (writer.running) {
        writer.stopping = true;
        bell_ring(&writer.wake);
        thread_join(writer.thread, &writer.tid);
        writer.running = writer.stopping = false;
    }
    lock_release(&writer.control);
}

void spool_retire_writer(void)
{
    writer.retired = true;
    spool_pause_writer();
}

void spool_limit_reach(int64_t time_ns)
{
    writer.reach_ns = time_ns;
}

void spool_say_failure(void)
{
    const char *failure = spool_lanes_failure();
    if (failure && !atomic_exchange(&writer.failure_said, true))
        say("%s", failure);
}

static bool wait_until_sealed(void)
{
    int64_t deadline = clock_now() + SEAL_PATIENCE;
    for (;;) {
        unsigned seen = bell_count(&writer.written);
        if (writer.seal != SEAL_WANTED)
            return true;
        if (!bell_wait(&writer.written, seen, deadline))
            return false;
    }
}

void spool_seal(bool clean, int64_t value)
{
    writer.clean_end = clean;
    writer.end_value = value;
    writer.seal = SEAL_WANTED;
    if (writer.running)
        bell_ring(&writer.wake);
    else
        write_round();
    if (!wait_until_sealed())
        say("the disk is too slow: the end of this process is missing from the trace");
    spool_say_failure();
}

void spool_unseal(void)
{
    writer.seal = SEAL_OPEN;
    writer.revived = true;
    if (!writer.running)
        write_round();
}

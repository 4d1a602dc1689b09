#include "core/spool_writer.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "core/spool_control.h"
#include "core/spool_file.h"
#include "core/sync.h"
#include "core/system.h"

/* The program fills one half of the queue while the writer empties the other. */
enum {
    HALF_BYTES = 12 << 20,
    ORDINARY_BYTES = 10 << 20, /* the rest is for records that others depend on */
    WAKE_BYTES = 1 << 20,
};

#define WRITE_PERIOD (200 * MILLISECOND)
#define ROOM_PATIENCE (200 * MILLISECOND)
#define SEAL_PATIENCE (5 * SECOND)

static const char disk_too_slow[] = "records were dropped because the disk could not keep up";

enum seal {
    SEAL_OPEN,
    SEAL_WANTED,
    SEAL_DONE
};

static struct {
    pthread_mutex_t lock;
    char *memory, *filling;
    size_t used;
    uint64_t dropped;
    bool congested; /* waiting for room did not help */
    struct bell emptied;
} queue = {PTHREAD_MUTEX_INITIALIZER};

static struct writer {
    pthread_mutex_t control, writing;
    pthread_t thread;
    int32_t tid;
    atomic_bool running, stopping, retired, has_dropped, failure_said;
    struct bell wake, written;
    _Atomic enum seal seal;
    atomic_bool clean_end;
    _Atomic int64_t end_value, reach_ns;
    int64_t marked_ns, next_report_ns, report_period_ns;
    uint64_t lost;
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
    pages_free(queue.memory, 2 * HALF_BYTES);
    queue.memory = NULL;
}

bool spool_open(void)
{
    queue.filling = queue.memory = pages_allocate(2 * HALF_BYTES);
    queue.used = queue.dropped = 0;
    queue.congested = false;
    recording = queue.memory && spool_strings_open();
    return recording;
}

static bool enqueue(const void *records, size_t size, size_t count, size_t limit)
{
    if (!spool_is_recording())
        return false;
    lock_acquire(&queue.lock);
    size_t before = queue.used;
    bool fits = before + size <= limit;
    if (fits) {
        memcpy(queue.filling + before, records, size);
        queue.used += size;
    } else {
        queue.dropped += count;
    }
    lock_release(&queue.lock);
    if (fits && before < WAKE_BYTES && before + size >= WAKE_BYTES)
        bell_ring(&writer.wake);
    return fits;
}

bool spool_append_definition(const void *record)
{
    return enqueue(record, ((const struct spool_head *)record)->size, 1, HALF_BYTES);
}

void spool_append(const void *record)
{
    const struct spool_head *head = record;
    bool vital = head->type == SPOOL_FRAME || head->type == SPOOL_DETAIL ||
                 head->type == SPOOL_NOTICE || head->type == SPOOL_PROPERTY;
    enqueue(record, head->size, 1, vital ? HALF_BYTES : ORDINARY_BYTES);
}

static void wait_for_room(size_t size)
{
    unsigned seen = bell_count(&queue.emptied);
    lock_acquire(&queue.lock);
    bool worth_waiting = queue.used + size > ORDINARY_BYTES - WAKE_BYTES && !queue.congested;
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
    enqueue(records, size, count, ORDINARY_BYTES);
}

/* Ever more rarely, as the room for these notices is small. */
static void report_losses(bool last_chance)
{
    int64_t now = clock_now();
    if (!writer.lost || (now < writer.next_report_ns && !last_chance))
        return;
    enum notice_code code = NOTICE_DROPPED;
    const char *failure = spool_file_failure(&code);
    struct spool_notice notice = {SPOOL_HEAD(SPOOL_NOTICE, spool_notice), code, now, writer.lost};
    snprintf(notice.message, sizeof notice.message, "%s", failure ? failure : disk_too_slow);
    spool_file_append_reserved(&notice);
    writer.lost = 0;
    writer.report_period_ns = failure ? 4 * writer.report_period_ns + SECOND : 0;
    writer.next_report_ns = now + writer.report_period_ns;
}

static void mark_reach(int64_t time_ns)
{
    enum notice_code code;
    struct spool_moment mark = {SPOOL_HEAD(SPOOL_FLUSHED, spool_moment), .time_ns = time_ns};
    if (!spool_file_failure(&code))
        spool_file_append((const char *)&mark, sizeof mark);
    writer.marked_ns = time_ns;
}

/* Returns whether there was anything to write. */
static bool empty_queue(void)
{
    lock_acquire(&queue.lock);
    const char *records = queue.filling;
    size_t size = queue.used;
    uint64_t dropped = queue.dropped;
    queue.filling = records == queue.memory ? queue.memory + HALF_BYTES : queue.memory;
    queue.used = queue.dropped = 0;
    queue.congested = dropped > 0;
    lock_release(&queue.lock);
    bell_ring(&queue.emptied);
    if (dropped)
        writer.has_dropped = true;
    writer.lost += dropped + spool_file_append(records, size);
    return size > 0;
}

static void write_round(void)
{
    lock_acquire(&writer.writing);
    enum seal seal = writer.seal;
    if (seal != SEAL_DONE) {
        int64_t reach_ns = writer.reach_ns;
        reach_ns = reach_ns ? reach_ns : clock_now();
        if (empty_queue() || seal == SEAL_WANTED || reach_ns - writer.marked_ns >= SECOND)
            mark_reach(reach_ns);
        report_losses(seal == SEAL_WANTED);
    }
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
    if (thread_isolate_descriptors())
        spool_file_keep_open();
    for (;;) {
        unsigned seen = bell_count(&writer.wake);
        if (writer.stopping)
            return unused;
        write_round();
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
    enum notice_code code;
    const char *failure = spool_file_failure(&code);
    if ((failure || writer.has_dropped) && !atomic_exchange(&writer.failure_said, true))
        say("%s", failure ? failure : disk_too_slow);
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
    struct spool_moment alive = {SPOOL_HEAD(SPOOL_FLUSHED, spool_moment), .time_ns = clock_now()};
    spool_append(&alive);
    if (!writer.running)
        write_round();
}

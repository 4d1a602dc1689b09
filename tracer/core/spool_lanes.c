#include "core/spool_lanes.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/param.h>

#include "core/spool_file.h"
#include "core/spool_shared.h"
#include "core/spool_writer.h"
#include "core/system.h"

enum {
    /* Two generations are kept, so definitions take a quarter of the spool. */
    GENERATIONS_PER_SPOOL = 8,
    LARGEST_GENERATION = 4 << 20,
};

#define SHORTEST_GENERATION SECOND
/* CUPTI's records reach the queue this late, so a gap begins before the first loss. */
#define RECORD_LAG (250 * MILLISECOND)

static struct lanes {
    int64_t marked_ns;
    struct generation {
        uint32_t first_segment;
        int64_t bytes, begun_ns;
    } current, previous;
    uint32_t forgotten_before; /* as the last SPOOL_FORGET said */
    struct spool_notice gap;   /* it has lost records while events are being dropped */
    char first_failure[sizeof((struct spool_notice *)0)->message];
    atomic_bool has_failed;
} lanes;

static atomic_uint generation;

unsigned spool_generation(void)
{
    return atomic_load_explicit(&generation, memory_order_relaxed);
}

void spool_lanes_renew_ids(void)
{
    generation++;
}

void spool_lanes_reset(void)
{
    lanes = (struct lanes){.marked_ns = clock_now()};
    spool_lanes_renew_ids();
}

const char *spool_lanes_failure(void)
{
    return lanes.has_failed ? lanes.first_failure : NULL;
}

/* So that losses are known even if the process is killed before it can tell of them. */
static void count_untold(int64_t records)
{
    __atomic_fetch_add(&spool_shared_page()->dropping, records, __ATOMIC_SEQ_CST);
}

/* Error 0 means that the queue overflowed. */
static void lose(uint64_t records, int error)
{
    struct spool_notice *gap = &lanes.gap;
    char reason[80];
    if (!gap->lost_records)
        *gap = (struct spool_notice){SPOOL_HEAD(SPOOL_NOTICE, spool_notice), NOTICE_DROPPED,
                                     lanes.marked_ns, 0,
                                     "records were dropped because the disk could not keep up"};
    if (error && gap->code == NOTICE_DROPPED) {
        gap->code = error == SPOOL_FILE_AT_LIMIT ? NOTICE_SIZE_CAP : NOTICE_WRITE_FAILED;
        snprintf(gap->message, sizeof gap->message,
                 "records were dropped: cannot write the spool: %s",
                 spool_file_error_text(error, reason, sizeof reason));
    }
    gap->lost_records += records;
    count_untold((int64_t)records);
    if (!lanes.has_failed) {
        memcpy(lanes.first_failure, gap->message, sizeof gap->message);
        lanes.has_failed = true;
    }
}

/* It waits for a quarter of the spool to be free, since many short gaps would spoil every step. */
static int end_gap(int64_t reach_ns)
{
    struct spool_use use = spool_shared_use();
    if (lanes.gap.code == NOTICE_SIZE_CAP && use.held_bytes > use.most_bytes / 4 * 3)
        return SPOOL_FILE_AT_LIMIT;
    struct {
        struct spool_notice notice;
        struct spool_moment gap;
    } words = {lanes.gap,
               {SPOOL_HEAD(SPOOL_GAP, spool_moment), 0, reach_ns, lanes.gap.time_ns - RECORD_LAG}};
    size_t written;
    int error = spool_file_append(LANE_DEFINITIONS, (const char *)&words, sizeof words, &written);
    lanes.current.bytes += (int64_t)written;
    if (!error) {
        count_untold(-(int64_t)lanes.gap.lost_records);
        lanes.gap.lost_records = 0;
    }
    return error;
}

/* Ids from the generation before stay good, for whoever has not noticed the change yet. */
static void age_definitions(void)
{
    struct spool_use use = spool_shared_use();
    int64_t most = MIN(use.most_bytes / GENERATIONS_PER_SPOOL / use.writers, LARGEST_GENERATION);
    int64_t now = clock_now();
    if (MAX(lanes.current.bytes, lanes.previous.bytes) > most &&
        now - lanes.current.begun_ns >= SHORTEST_GENERATION) {
        lanes.previous = lanes.current;
        lanes.current = (struct generation){spool_file_next_segment(LANE_DEFINITIONS), 0, now};
        spool_lanes_renew_ids();
    }
    struct spool_moment forget = {SPOOL_HEAD(SPOOL_FORGET, spool_moment), 0, lanes.marked_ns,
                                  lanes.previous.first_segment};
    if (forget.value != lanes.forgotten_before && !spool_file_append_anyway(LANE_EVENTS, &forget))
        lanes.forgotten_before = lanes.previous.first_segment;
}

static uint64_t count_records(const char *records, size_t from, size_t size)
{
    uint64_t count = 0;
    for (size_t at = from; at < size; at += ((const struct spool_head *)(records + at))->size)
        count++;
    return count;
}

static void mark_reach(int64_t reach_ns)
{
    struct spool_moment mark = {SPOOL_HEAD(SPOOL_FLUSHED, spool_moment), .time_ns = reach_ns};
    spool_file_append(LANE_EVENTS, (const char *)&mark, sizeof mark, &(size_t){0});
    lanes.marked_ns = reach_ns;
}

size_t spool_lanes_write(struct spool_round *round)
{
    size_t defined, written = 0;
    int error =
        spool_file_append(LANE_DEFINITIONS, round->definitions, round->definition_bytes, &defined);
    lanes.current.bytes += (int64_t)defined;
    if (round->dropped)
        lose(round->dropped, error);
    if (!error && lanes.gap.lost_records)
        error = end_gap(round->reach_ns);
    if (!error)
        error = spool_file_append(LANE_EVENTS, round->events, round->event_bytes, &written);
    if (error)
        spool_file_next_segment(LANE_EVENTS);
    round->events += written;
    round->event_bytes -= written;
    /* Definitions must not age meanwhile, since these events use them. */
    if (error == SPOOL_FILE_AT_LIMIT && round->may_wait && !lanes.gap.lost_records)
        return defined;

    uint64_t lost = count_records(round->events, 0, round->event_bytes);
    round->event_bytes = 0;
    if (round->is_last)
        lost += count_records(round->definitions, defined, round->definition_bytes);
    if (lost)
        lose(lost, error);
    if (!error && (written || round->is_last || round->reach_ns - lanes.marked_ns >= SECOND))
        mark_reach(round->reach_ns);

    if (!round->is_last) {
        age_definitions();
    } else if (lanes.gap.lost_records) {
        struct spool_notice last_word = lanes.gap;
        last_word.time_ns = round->reach_ns;
        count_untold(-(int64_t)last_word.lost_records);
        spool_file_append_reserved(&last_word);
        lanes.gap.lost_records = 0;
    }
    return defined;
}

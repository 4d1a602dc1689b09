/*
 * Times in an Nsight Systems export count from the session's start, unless `nsys export` was told
 * to move them (--ts-shift) or to make them Unix times (--ts-normalize). This undoes both: the
 * analysis cannot hold Unix times, and takes what is negative to precede the recording.
 */
#include "import/nsys_reader.h"

struct timed_scan {
    struct nsys_clock *clock;
    row_reader *read;
    void *context;
};

static void read_session_start(void *context, const struct row *row)
{
    struct nsys_clock *clock = context;

    clock->session_ns = bounded(row->values[0], LATEST_TIME_NS);
}

void nsys_read_clock(struct nsys_reader *reader)
{
    struct nsys_clock *clock = &reader->clock;
    int64_t epoch_ns;

    database_scan(reader->database, "TARGET_INFO_SESSION_START_TIME", "utcEpochNs", NULL,
                  read_session_start, clock);
    if (!clock->session_ns)
        return;
    /* A shift corrects one machine's clock against another's, so the origin keeps it. */
    if (__builtin_add_overflow(clock->session_ns, clock->shift_ns, &epoch_ns) ||
        bounded(epoch_ns, LATEST_TIME_NS) < EARLIEST_UNIX_TIME_NS)
        epoch_ns = clock->session_ns;
    writer_set_meta_integer(reader->writer, "epoch_ns", epoch_ns);
}

static int64_t since_session(const struct nsys_clock *clock, int64_t time_ns)
{
    if (__builtin_sub_overflow(time_ns, clock->shift_ns, &time_ns))
        return INT64_MAX;
    return time_ns > EARLIEST_UNIX_TIME_NS ? time_ns - clock->session_ns : time_ns;
}

static void read_timed_row(void *context, const struct row *original)
{
    struct timed_scan *scan = context;
    struct row row = *original;

    for (int column = COLUMN_START; column <= COLUMN_END; column++)
        if (row.present[column])
            row.values[column] = since_session(scan->clock, row.values[column]);
    if (row.values[COLUMN_START] >= LONGEST_DURATION_NS) {
        scan->clock->too_late = true;
        row.present[COLUMN_START] = false;
    }
    scan->read(scan->context, &row);
}

int64_t nsys_scan(struct nsys_reader *reader, const char *table, const char *columns,
                  const char *order, row_reader *read, void *context)
{
    struct timed_scan scan = {&reader->clock, read, context};

    return database_scan(reader->database, table, columns, order, read_timed_row, &scan);
}

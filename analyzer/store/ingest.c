#include "store/ingest.h"

#include "base/error.h"
#include "base/names.h"
#include "store/open_scopes.h"
#include "store/query.h"
#include "store/spool_progress.h"
#include "store/spool_segments.h"
#include "store/trace.h"
#include "tracer/core/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#define PASSES_PER_BUDGET 16
/* A file without a header is taken for a process that is starting, for this long. */
#define HEADER_GRACE_SECONDS 10

struct ingest {
    struct spool_folder *folder;
    const char *trace;
    struct intern symbols;
    int64_t budget;
    bool is_behind;

    /* What we know of the trace. It is forgotten after a failure, or if another process wrote. */
    sqlite3 *db;
    struct writer *writer;
    int64_t data_version, sweeps, epoch_ns, max_bytes;
    struct images images;
    struct intern clocks; /* each host's shift */
};

struct ingest *ingest_new(struct spool_folder *folder, const char *trace)
{
    struct ingest *ingest = xcalloc(1, sizeof(*ingest));

    *ingest = (struct ingest){.folder = folder, .trace = trace};
    return ingest;
}

static void forget_trace(struct ingest *ingest)
{
    if (ingest->writer)
        writer_discard(ingest->writer);
    sqlite3_close(ingest->db);
    images_free(&ingest->images);
    intern_free(&ingest->clocks);
    ingest->writer = NULL;
    ingest->db = NULL;
    ingest->epoch_ns = ingest->sweeps = ingest->max_bytes = 0;
}

void ingest_free(struct ingest *ingest)
{
    forget_trace(ingest);
    symbols_free(&ingest->symbols);
    free(ingest);
}

sqlite3 *ingest_db(const struct ingest *ingest)
{
    return ingest->db;
}

const char *ingest_trace(const struct ingest *ingest)
{
    return ingest->trace;
}

bool ingest_is_behind(const struct ingest *ingest)
{
    return ingest->is_behind;
}

int64_t ingest_budget(const struct ingest *ingest)
{
    return ingest->budget;
}

static int create_trace_if_missing(const char *path)
{
    struct stat status;
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);

    if (fd >= 0)
        close(fd);
    else if (errno != EEXIST || lstat(path, &status))
        return error_set("cannot create %s: %s", path, strerror(errno));
    else if (status.st_uid != geteuid())
        return error_set("%s: belongs to another user", path);
    return 0;
}

/* Thinning counts the times that it has deleted rows which have ids. */
static int read_sweeps(const struct ingest *ingest, int64_t *sweeps)
{
    return trace_read_integer(ingest->db, "SELECT value FROM meta WHERE key = 'sweeps'", sweeps);
}

static int load_progress(struct ingest *ingest)
{
    int64_t processes = 0;
    bool same_run = false;

    if (spool_progress_load(ingest->db, &ingest->images))
        return -1;
    if (read_sweeps(ingest, &ingest->sweeps) ||
        trace_read_integer(ingest->db, "SELECT value FROM meta WHERE key = 'max_bytes'",
                           &ingest->max_bytes) ||
        trace_read_integer(ingest->db, "SELECT count(*) FROM processes", &processes) ||
        trace_read_integer(ingest->db, "SELECT value FROM meta WHERE key = 'epoch_ns'",
                           &ingest->epoch_ns) ||
        trace_read_integer(ingest->db, "PRAGMA data_version", &ingest->data_version))
        return error_set("%s", sqlite3_errmsg(ingest->db));
    vec_for_each (name, &ingest->folder->files)
        same_run = same_run || intern_find(&ingest->images.files, *name, strlen(*name));
    if (processes && !same_run)
        return error_set("holds another run than %s does; move it away to store that one",
                         ingest->folder->path);
    return 0;
}

static bool resume(struct ingest *ingest)
{
    int64_t data_version = -1, sweeps = 0;

    return ingest->writer && !writer_begin(ingest->writer) &&
           !trace_read_integer(ingest->db, "PRAGMA data_version", &data_version) &&
           data_version == ingest->data_version && !read_sweeps(ingest, &sweeps) &&
           sweeps == ingest->sweeps;
}

static int begin_transaction(struct ingest *ingest)
{
    if (resume(ingest))
        return 0;
    forget_trace(ingest);
    if (create_trace_if_missing(ingest->trace) ||
        trace_open_for_writing(ingest->trace, &ingest->db))
        return -1;
    if (writer_open(ingest->db, &ingest->writer) || load_progress(ingest))
        return error_set("%s: %s", ingest->trace, error_message());
    return 0;
}

static void give_up_on(struct ingest *ingest, struct image *image)
{
    image->state = IMAGE_UNREADABLE;
    if (image->in_trace)
        return;
    writer_add_notice(ingest->writer, 0, -1, NOTICE_DAMAGED, 1,
                      "a process's spool was empty or damaged, so that process is missing");
    spool_progress_save(ingest->writer, image);
}

static int read_header(struct ingest *ingest, struct image *image)
{
    struct spool_file_header *header = &image->header;
    struct stat status;
    AUTO_CLOSE int fd = spool_folder_open_file(ingest->folder, image->file, &status);

    if (fd < 0)
        return -1;

    ssize_t size = read(fd, header, sizeof(*header));
    if (size < 0)
        return error_set("%s/%s: %s", ingest->folder->path, image->file, strerror(errno));
    if (size < spool_header_size(header) && time(NULL) - status.st_mtime < HEADER_GRACE_SECONDS)
        return 0;
    if (header->version > SPOOL_VERSION &&
        !memcmp(header->magic, SPOOL_MAGIC, sizeof(header->magic)))
        return error_set("%s/%s: is from another version of coldspot, which must store it",
                         ingest->folder->path, image->file);
    if (spool_header_accept(header, size))
        image->state = IMAGE_OPEN;
    else
        give_up_on(ingest, image);
    return 0;
}

/* Returns the host's shift, which is the first that was offered for it. */
static int64_t fix_clock(struct ingest *ingest, const char *host, int64_t shift_ns)
{
    if (!intern_find(&ingest->clocks, host, strlen(host)))
        intern_put(&ingest->clocks, host, strlen(host))->number = shift_ns;
    return intern_get(&ingest->clocks, host, strlen(host)).number;
}

/* Images on one host share its monotonic clock exactly. Hosts are aligned by the time of day. */
static int64_t clock_shift(struct ingest *ingest, const struct image *image)
{
    const struct spool_file_header *header = &image->header;

    if (!ingest->clocks.entries.count && !ingest->epoch_ns) {
        ingest->epoch_ns = header->start_ns + header->epoch_offset;
        writer_set_meta_text(ingest->writer, "source", "coldspot");
        writer_set_meta_text(ingest->writer, "source_version", COLDSPOT_VERSION);
        writer_set_meta_integer(ingest->writer, "epoch_ns", ingest->epoch_ns);
    }
    return fix_clock(ingest, header->host,
                     (int64_t)((uint64_t)header->epoch_offset - (uint64_t)ingest->epoch_ns));
}

static void store_standard_pipes(struct writer *writer, const struct image *image, int64_t time_ns)
{
    const uint64_t *pipes = image->header.standard_pipes;

    for (size_t fd = 0; fd < ARRAY_LENGTH(image->header.standard_pipes); fd++)
        if (pipes[fd])
            writer_add_span(writer,
                            &(struct span_row){
                                writer_thread(writer, image->reader.process_id, image->header.pid),
                                time_ns, time_ns, (int64_t)pipes[fd], SPAN_WAKE,
                                channel_kind_names[fd ? CHANNEL_OUTPUT : CHANNEL_INPUT]});
}

static void save_process(struct ingest *ingest, struct image *image)
{
    struct spool_reader *reader = &image->reader;
    struct process_row row = {
        .pid = image->header.pid,
        .parent_id = image->parent_id,
        .name = image->header.name,
        .host = image->header.host,
        .rank = image->header.rank < 0 ? -1 : image->header.rank,
        .start_ns = spool_reader_trace_time(reader, image->header.start_ns),
        .end_ns = spool_reader_trace_time(reader, reader->reach_ns),
        .complete = reader->ended && !reader->cursors[FIRST_FILE].broken && !reader->stopped,
        .exit_status = reader->ended && reader->end_value >= 0 ? reader->end_value : -1,
    };

    if (reader->process_id) {
        writer_update_process(ingest->writer, reader->process_id, &row);
    } else {
        reader->process_id = writer_add_process(ingest->writer, &row);
        store_standard_pipes(ingest->writer, image, row.start_ns);
    }
    spool_progress_save(ingest->writer, image);
}

static void admit(struct ingest *ingest, struct image *image)
{
    struct spool_reader *reader = &image->reader;

    reader->writer = ingest->writer;
    reader->symbols = spool_writer_is_local(&image->header) ? &ingest->symbols : NULL;
    reader->clock_shift_ns = clock_shift(ingest, image);
    reader->cursors[FIRST_FILE].next.offset = spool_header_size(&image->header);
    reader->reach_ns = MAX(reader->reach_ns, image->header.start_ns);
    images_index(&ingest->images, image);
    if (!reader->process_id)
        save_process(ingest, image);
}

static void drop_freed_images(struct ingest *ingest)
{
    bool any = false;

    vec_for_each (image, &ingest->images.all)
        (*image)->is_listed = false;
    vec_for_each (name, &ingest->folder->files)
        images_get(&ingest->images, *name)->is_listed = true;
    vec_for_each (image, &ingest->images.all)
        if (!(*image)->is_listed) {
            spool_progress_delete(ingest->writer, *image);
            any = true;
        }
    if (any)
        images_drop_unlisted(&ingest->images);
}

static int admit_new_files(struct ingest *ingest)
{
    AUTO_FREE VEC(struct image *) arrivals = {0};
    int rc = 0;

    vec_for_each (name, &ingest->folder->files) {
        struct image *image = images_get(&ingest->images, *name);
        if (rc || image->state != IMAGE_NEW)
            continue;
        rc = read_header(ingest, image);
        if (image->state == IMAGE_OPEN)
            vec_push(&arrivals, image);
    }
    vec_sort(&arrivals, images_compare);
    /* What is stored has fixed its host's clock, even if a new file starts earlier. */
    vec_for_each (image, &arrivals)
        if ((*image)->reader.process_id)
            fix_clock(ingest, (*image)->header.host, (*image)->reader.clock_shift_ns);
    vec_for_each (image, &arrivals)
        admit(ingest, *image);
    vec_for_each (image, &ingest->images.all)
        if (arrivals.count && (*image)->state >= IMAGE_OPEN && images_link(&ingest->images, *image))
            save_process(ingest, *image);
    return rc;
}

bool ingest_program_runs(const struct ingest *ingest)
{
    return spool_folder_is_held(ingest->folder) || spool_folder_has_local_writer(ingest->folder);
}

/* Besides the limit, the trace minds a file size limit, and leaves the program most of the disk. */
static void set_budget(struct ingest *ingest, const struct spool_shared *shared, int64_t disk_room)
{
    int64_t page_size = query_one(QUERY(ingest->db, "PRAGMA page_size", 0));
    int64_t size = query_one(QUERY(ingest->db, "PRAGMA page_count", 0)) * page_size;
    struct rlimit file_limit = {RLIM_INFINITY};
    char cap[64];

    if (!ingest->max_bytes && shared->max_bytes && shared->max_bytes < NO_SIZE_LIMIT) {
        ingest->max_bytes = (int64_t)shared->max_bytes;
        writer_set_meta_integer(ingest->writer, "max_bytes", ingest->max_bytes);
    }
    ingest->budget = 0;
    if (ingest->max_bytes <= 0)
        return;
    ingest->budget = TRACE_SHARE(ingest->max_bytes);
    snprintf(cap, sizeof(cap), "PRAGMA max_page_count = %lld",
             (long long)(ingest->budget / MAX(page_size, 1)));
    query_one(QUERY(ingest->db, cap, 0));
    if (!spool_folder_is_held(ingest->folder))
        return;
    getrlimit(RLIMIT_FSIZE, &file_limit);

    int64_t room = (int64_t)MIN((uint64_t)(size + disk_room) / 5 * 2, file_limit.rlim_cur);
    ingest->budget = MIN(ingest->budget, MAX(MAX(room, size), TRACE_SHARE(SMALLEST_MAX_MB << 20)));
}

/* A trace is about as large as its spool. While the program runs, half of what is free is its. */
static int check_room(struct ingest *ingest, int64_t bytes, int64_t disk_room)
{
    int64_t reusable = query_one(QUERY(ingest->db, "PRAGMA freelist_count", 0)) *
                       query_one(QUERY(ingest->db, "PRAGMA page_size", 0));

    if (bytes > MAX(0, disk_room - (int64_t)MACHINE_DISK_FLOOR) / 2 + reusable &&
        ingest_program_runs(ingest))
        return error_set("%s: the disk is nearly full, so storing waits for room, or for the "
                         "program's end",
                         ingest->trace);
    return 0;
}

static int store_backlog(struct ingest *ingest, const struct backlog *backlog, int64_t most_bytes)
{
    struct image *image = backlog->image;
    struct spool_cursor before[LANE_COUNT + 1];
    bool is_read, has_moved = false;

    memcpy(before, image->reader.cursors, sizeof(before));
    if (backlog_read(ingest->folder, backlog, most_bytes, &is_read))
        return -1;
    for (int part = 0; part <= FIRST_FILE; part++)
        has_moved |= memcmp(&before[part].next, &image->reader.cursors[part].next,
                            sizeof(before[part].next)) != 0;
    int64_t id = image->reader.process_id;
    int64_t end_ns = spool_reader_trace_time(&image->reader, image->reader.reach_ns);
    if (has_moved) {
        save_process(ingest, image);
        open_scopes_age(ingest->writer, id, image->reader.ended ? INT64_MAX : end_ns);
    }
    ingest->is_behind |= !is_read;
    if (!is_read || !backlog->is_final)
        return 0;
    image->state = IMAGE_DONE;
    spool_reader_free(&image->reader);
    return open_scopes_end(ingest->db, ingest->writer, id, end_ns);
}

/* If not all fits in one pass, each image gets its share, so that all reach about the same time. */
static int store_images(struct ingest *ingest, int64_t disk_room)
{
    AUTO_FREE VEC(struct backlog) backlogs = {0};
    int64_t total = 0;

    vec_for_each (image, &ingest->images.all) {
        if ((*image)->state != IMAGE_OPEN)
            continue;
        vec_push(&backlogs, (struct backlog){0});
        if (backlog_measure(ingest->folder, *image, vec_last(&backlogs)))
            return -1;
        total += vec_last(&backlogs)->bytes;
    }

    int64_t taken = ingest->budget ? MIN(total, ingest->budget / PASSES_PER_BUDGET) : total;
    if (check_room(ingest, taken, disk_room))
        return -1;
    vec_for_each (backlog, &backlogs) {
        double share = (double)backlog->bytes * (double)taken / (double)MAX(total, 1);
        if (store_backlog(ingest, backlog, taken < total ? (int64_t)share + 1 : INT64_MAX))
            return -1;
    }
    return 0;
}

/* Their counts change, so each replaces its earlier self. */
static void store_shared_notice(struct ingest *ingest, enum notice_code code, uint64_t lost_records,
                                const char *message)
{
    writer_execute(ingest->writer, "DELETE FROM notices WHERE process_id IS NULL AND message = ?",
                   "t", message);
    if (lost_records || code != NOTICE_DROPPED)
        writer_add_notice(ingest->writer, 0, -1, code, (int64_t)lost_records, message);
}

static void store_shared_notices(struct ingest *ingest, struct spool_shared *shared)
{
    for (size_t i = 0; i < ARRAY_LENGTH(shared->notices); i++) {
        struct spool_notice *notice = &shared->notices[i];
        notice->message[sizeof(notice->message) - 1] = '\0';
        if (notice->head.type == SPOOL_NOTICE && notice->code < NOTICE_CODE_COUNT)
            store_shared_notice(ingest, notice->code, notice->lost_records, notice->message);
    }
    store_shared_notice(ingest, NOTICE_DROPPED, shared->dropping,
                        "the latest records were dropped: the spool or the disk is full");
}

static int store_all(struct ingest *ingest)
{
    int64_t disk_room = (int64_t)MIN(machine_disk_room(ingest->folder->fd), NO_SIZE_LIMIT);
    struct spool_shared shared;

    if (begin_transaction(ingest))
        return -1;
    spool_folder_read_shared(ingest->folder, &shared);
    set_budget(ingest, &shared, disk_room);
    drop_freed_images(ingest);
    if (admit_new_files(ingest) || store_images(ingest, disk_room))
        return -1;
    spool_folder_read_shared(ingest->folder, &shared);
    store_shared_notices(ingest, &shared);
    return writer_commit(ingest->writer) ? error_set("%s: %s", ingest->trace, error_message()) : 0;
}

int ingest_pass(struct ingest *ingest)
{
    int rc = spool_folder_list(ingest->folder);

    ingest->is_behind = false;
    if (rc || !ingest->folder->files.count)
        return rc;
    rc = store_all(ingest);
    if (rc)
        forget_trace(ingest);
    else
        spool_segments_free(ingest->folder, &ingest->images);
    return rc;
}

/* A process that has said goodbye may still be alive: it is the one that waits for us. */
static bool is_settled(const struct image *image)
{
    if (!image || image->state == IMAGE_NEW)
        return false;
    return image->state != IMAGE_OPEN ||
           (image->reader.ended && image->reader.end_value != SPOOL_END_EXEC);
}

bool ingest_is_finished(struct ingest *ingest)
{
    if (ingest->is_behind || spool_folder_is_held(ingest->folder) ||
        spool_folder_list(ingest->folder))
        return false;
    vec_for_each (name, &ingest->folder->files)
        if (!is_settled(intern_get(&ingest->images.files, *name, strlen(*name)).object))
            return false;
    return true;
}

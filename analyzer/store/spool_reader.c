#include "store/spool_reader.h"

#include "store/open_scopes.h"

#include <stddef.h>
#include <string.h>
#include <sys/param.h>

/* Bounds that no real clock passes, and under which sums of times cannot overflow. */
#define MAX_MONOTONIC_NS (INT64_C(1) << 60)
#define MAX_EPOCH_NS (INT64_C(1) << 62)
/* Threads may write their definitions a little out of order. */
#define ID_SLACK 65536
#define RECORD_ALIGNMENT 8
/* A loss that keeps recurring gets this many notices, and the last counts the rest. */
#define MOST_LIKE_NOTICES 16
/* A thread may be held up between reading the time of a scope's end and closing it. */
#define MAY_BE_LISTED_NS (SPOOL_LONG_OPEN_NS / 4)

/* Where a record's times and its one enumerated word lie, so that they are checked in one place. */
struct record_layout {
    void (*store)(struct spool_reader *reader, const void *record); /* NULL: it makes no row */
    size_t size;
    size_t start_at, end_at; /* 0: it has no time */
    size_t word_at;          /* 0: it has no such word */
    uint32_t word_count;
};

static bool is_time(int64_t ns)
{
    return ns >= 0 && ns < MAX_MONOTONIC_NS;
}

int64_t spool_header_size(const struct spool_file_header *header)
{
    if (header->version == 1)
        return offsetof(struct spool_file_header, boot_id);
    return header->version < 4 ? offsetof(struct spool_file_header, standard_pipes)
                               : sizeof(*header);
}

bool spool_header_accept(struct spool_file_header *header, int64_t bytes_read)
{
    int64_t size = spool_header_size(header);

    memset((char *)header + size, 0, sizeof(*header) - (size_t)size);
    header->host[sizeof(header->host) - 1] = '\0';
    header->name[sizeof(header->name) - 1] = '\0';
    return bytes_read >= size && !memcmp(header->magic, SPOOL_MAGIC, sizeof(header->magic)) &&
           header->pid > 0 && is_time(header->start_ns) &&
           header->epoch_offset > -MAX_MONOTONIC_NS && header->epoch_offset < MAX_EPOCH_NS;
}

int64_t spool_reader_trace_time(const struct spool_reader *reader, int64_t ns)
{
    return (int64_t)((uint64_t)ns + (uint64_t)reader->clock_shift_ns);
}

/* Ids may wrap, and so does this difference. */
static uint32_t index_of(const struct definitions *table, uint32_t id)
{
    return id - table->first_id;
}

static struct definition *definition_of(const struct definitions *table, uint32_t id)
{
    uint32_t index = index_of(table, id);

    return id && index < table->known.count && table->known.items[index].record
               ? &table->known.items[index]
               : NULL;
}

/* A record whose name was lost still tells where time went, so it is kept. */
static const char *text_of(const struct spool_reader *reader, uint32_t id)
{
    const struct definition *string = definition_of(&reader->strings, id);

    if (!id)
        return "";
    return string ? ((const struct spool_string *)string->record)->text : "<unknown>";
}

static int64_t thread_of(struct spool_reader *reader, int32_t tid)
{
    return writer_thread(reader->writer, reader->process_id, tid);
}

static int64_t place_of(const struct spool_reader *reader, uint32_t id)
{
    return id < reader->places.count ? reader->places.items[id] : 0;
}

static int64_t store_native_frame(struct spool_reader *reader, const struct spool_frame *frame,
                                  int64_t caller_id)
{
    const char *path = text_of(reader, frame->library), *slash = strrchr(path, '/');
    const char *symbol =
        reader->symbols ? symbols_find(reader->symbols, path, reader->written_at, frame->address)
                        : NULL;

    return writer_frame(reader->writer, caller_id, slash ? slash + 1 : path, symbol);
}

static int64_t store_python_frame(struct spool_reader *reader,
                                  const struct spool_python_frame *frame, int64_t caller_id)
{
    struct python_frame_row row = {caller_id, frame->line, text_of(reader, frame->function),
                                   text_of(reader, frame->file), frame->is_users};

    return writer_python_frame(reader->writer, &row);
}

/* Stores the part of the stack that is new, outermost first. Both kinds of frame begin alike. */
static int64_t frame_of(struct spool_reader *reader, const struct definitions *table, uint32_t id)
{
    AUTO_FREE VEC(struct definition *) unstored = {0};
    struct definition *frame = definition_of(table, id);

    for (; frame && !frame->stored_id;
         frame = definition_of(table, ((const struct spool_frame *)frame->record)->caller))
        vec_push(&unstored, frame);

    int64_t stored_id = frame ? frame->stored_id : 0;
    while (unstored.count) {
        frame = unstored.items[--unstored.count];
        stored_id = table == &reader->frames ? store_native_frame(reader, frame->record, stored_id)
                                             : store_python_frame(reader, frame->record, stored_id);
        frame->stored_id = stored_id;
    }
    return stored_id;
}

static void store_thread(struct spool_reader *reader, const void *record)
{
    const struct spool_thread *thread = record;

    writer_name_thread(reader->writer, thread_of(reader, thread->tid),
                       text_of(reader, thread->name));
}

static void store_property(struct spool_reader *reader, const void *record)
{
    const struct spool_property *property = record;

    writer_set_property(reader->writer, reader->process_id, property->kind,
                        text_of(reader, property->name), text_of(reader, property->value));
}

static void store_device(struct spool_reader *reader, const void *record)
{
    const struct spool_device *device = record;
    struct device_row row = {
        .process_id = reader->process_id,
        .device = device->device,
        .name = text_of(reader, device->name),
        .memory_bytes = (int64_t)device->memory_bytes,
        .compute_capability = device->compute_capability,
        .multiprocessors = device->multiprocessors,
    };

    writer_set_device(reader->writer, &row);
}

static void store_call(struct spool_reader *reader, const void *record)
{
    const struct spool_call *call = record;
    struct call_row row = {
        .thread_id = thread_of(reader, call->tid),
        .start_ns = spool_reader_trace_time(reader, call->start_ns),
        .end_ns = spool_reader_trace_time(reader, call->end_ns),
        .name = text_of(reader, call->name),
        .correlation = call->correlation,
        .result = call->result,
    };

    writer_add_call(reader->writer, &row);
}

static void store_kernel(struct spool_reader *reader, const void *record)
{
    const struct spool_kernel *kernel = record;
    struct kernel_row row = {
        .stream_id = writer_stream(reader->writer, reader->process_id, kernel->device,
                                   kernel->context, kernel->stream),
        .start_ns = spool_reader_trace_time(reader, kernel->start_ns),
        .end_ns = spool_reader_trace_time(reader, kernel->end_ns),
        .name = text_of(reader, kernel->name),
        .grid = {kernel->grid[0], kernel->grid[1], kernel->grid[2]},
        .block = {kernel->block[0], kernel->block[1], kernel->block[2]},
        .static_shared_bytes = kernel->static_shared_bytes,
        .dynamic_shared_bytes = kernel->dynamic_shared_bytes,
        .registers = kernel->registers,
        .correlation = kernel->correlation,
        .graph = kernel->graph,
    };

    writer_add_kernel(reader->writer, &row);
}

static void store_transfer(struct spool_reader *reader, const void *record)
{
    const struct spool_transfer *transfer = record;
    struct transfer_row row = {
        .stream_id = writer_stream(reader->writer, reader->process_id, transfer->device,
                                   transfer->context, transfer->stream),
        .start_ns = spool_reader_trace_time(reader, transfer->start_ns),
        .end_ns = spool_reader_trace_time(reader, transfer->end_ns),
        .bytes = (int64_t)transfer->bytes,
        .correlation = transfer->correlation,
        .kind = transfer->kind,
        .source = transfer->source,
        .destination = transfer->destination,
    };

    writer_add_transfer(reader->writer, &row);
}

static void store_memory(struct spool_reader *reader, const void *record)
{
    const struct spool_memory *memory = record;
    struct memory_row row = {
        .process_id = reader->process_id,
        .time_ns = spool_reader_trace_time(reader, memory->time_ns),
        .bytes = memory->bytes,
        .address = (int64_t)memory->address,
        .device = memory->device,
        .correlation = memory->correlation,
        .pool_bytes = memory->pool_bytes,
        .memory = memory->memory,
    };

    writer_add_memory(reader->writer, &row);
}

static void note_range(struct spool_reader *reader, const void *record)
{
    const struct spool_span *span = record;

    open_scopes_note(reader->writer, &(struct open_scope_row){
                                         reader->process_id, span->tid,
                                         spool_reader_trace_time(reader, span->start_ns), 0,
                                         spool_reader_trace_time(reader, span->end_ns), span->value,
                                         text_of(reader, span->name), text_of(reader, span->detail),
                                         .has_ended = span->head.type == SPOOL_SPAN});
}

static void note_scope(struct spool_reader *reader, const void *record)
{
    const struct spool_scope *scope = record;

    open_scopes_note(
        reader->writer,
        &(struct open_scope_row){
            reader->process_id, scope->tid, spool_reader_trace_time(reader, scope->start_ns),
            place_of(reader, scope->place), spool_reader_trace_time(reader, scope->end_ns),
            scope->number, .has_ended = scope->head.type == SPOOL_SCOPE});
}

static void store_span(struct spool_reader *reader, const void *record)
{
    const struct spool_span *span = record;
    struct span_row row = {
        .thread_id = thread_of(reader, span->tid),
        .start_ns = spool_reader_trace_time(reader, span->start_ns),
        .end_ns = spool_reader_trace_time(reader, span->end_ns),
        .value = span->kind == SPAN_PYTHON_LINE
                     ? frame_of(reader, &reader->python_frames, (uint32_t)span->value)
                     : span->value,
        .kind = span->kind,
        .name = text_of(reader, span->name),
        .detail = text_of(reader, span->detail),
        .site = text_of(reader, span->site),
        .outcome = text_of(reader, span->outcome),
    };

    writer_add_span(reader->writer, &row);
    if (span->kind == SPAN_NVTX && span->end_ns - span->start_ns >= MAY_BE_LISTED_NS)
        note_range(reader, span);
}

static void store_scope(struct spool_reader *reader, const void *record)
{
    const struct spool_scope *scope = record;

    writer_add_scope(reader->writer, thread_of(reader, scope->tid),
                     spool_reader_trace_time(reader, scope->start_ns),
                     spool_reader_trace_time(reader, scope->end_ns), place_of(reader, scope->place),
                     scope->number);
    if (scope->end_ns - scope->start_ns >= MAY_BE_LISTED_NS)
        note_scope(reader, scope);
}

static void store_sample(struct spool_reader *reader, const void *record)
{
    const struct spool_sample *sample = record;

    writer_add_sample(reader->writer, thread_of(reader, sample->tid),
                      spool_reader_trace_time(reader, sample->start_ns),
                      spool_reader_trace_time(reader, sample->end_ns), sample->state,
                      frame_of(reader, &reader->frames, sample->frame));
}

static void store_usage(struct spool_reader *reader, const void *record)
{
    const struct spool_usage *usage = record;

    writer_add_usage(reader->writer, thread_of(reader, usage->tid),
                     spool_reader_trace_time(reader, usage->time_ns), usage->run_ns,
                     usage->queued_ns, usage->major_faults, usage->read_bytes);
}

static void store_launch_count(struct spool_reader *reader, const void *record)
{
    const struct spool_moment *moment = record;

    writer_add_launch_count(reader->writer, reader->process_id,
                            spool_reader_trace_time(reader, moment->time_ns), moment->value);
}

static void store_detail(struct spool_reader *reader, const void *record)
{
    const struct spool_moment *moment = record;

    writer_add_detail_change(reader->writer, reader->process_id,
                             spool_reader_trace_time(reader, moment->time_ns),
                             (enum detail_level)moment->value);
}

static void store_notice(struct spool_reader *reader, const void *record)
{
    struct spool_notice notice = *(const struct spool_notice *)record;

    notice.message[sizeof(notice.message) - 1] = '\0';
    writer_add_notice(reader->writer, reader->process_id,
                      spool_reader_trace_time(reader, notice.time_ns), notice.code,
                      (int64_t)notice.lost_records, notice.message);
    if (!notice.lost_records)
        return;
#define LIKE_NOTICES "SELECT rowid FROM notices WHERE process_id = ?1 AND message = ?2 ORDER BY 1"
    writer_execute(
        reader->writer,
        "UPDATE notices SET lost_records = lost_records + ?4 WHERE rowid = (" LIKE_NOTICES
        " LIMIT 1 OFFSET ?3 - 1) AND rowid < last_insert_rowid()",
        "itii", reader->process_id, notice.message, (int64_t)MOST_LIKE_NOTICES,
        (int64_t)notice.lost_records);
    writer_execute(
        reader->writer,
        "DELETE FROM notices WHERE rowid = last_insert_rowid() AND rowid IN (" LIKE_NOTICES
        " LIMIT -1 OFFSET ?3)",
        "iti", reader->process_id, notice.message, (int64_t)MOST_LIKE_NOTICES);
}

/* As a hole, it is not taken for a slow step. Holes that it touches become one with it. */
static void store_gap(struct spool_reader *reader, const void *record)
{
    const struct spool_moment *gap = record;
    int64_t start_ns = spool_reader_trace_time(reader, gap->value);
    int64_t end_ns = spool_reader_trace_time(reader, gap->time_ns);

#define TOUCHED_HOLES " FROM record_holes WHERE process_id = ?1 AND end_ns >= ?2 AND start_ns <= ?3"
    writer_execute(
        reader->writer,
        "REPLACE INTO record_holes SELECT ?1, min(start_ns), max(end_ns) FROM"
        " (SELECT max(?2, start_ns) AS start_ns, ?3 AS end_ns FROM processes WHERE id = ?1"
        "  UNION ALL SELECT start_ns, end_ns" TOUCHED_HOLES ")",
        "iii", reader->process_id, start_ns, end_ns);
    writer_execute(reader->writer,
                   "DELETE" TOUCHED_HOLES " AND end_ns < (SELECT max(end_ns)" TOUCHED_HOLES ")",
                   "iii", reader->process_id, start_ns, end_ns);
}

#define UNTIMED(record) sizeof(struct record), 0, 0
#define INSTANT(record) \
    sizeof(struct record), offsetof(struct record, time_ns), offsetof(struct record, time_ns)
#define STRETCH(record) \
    sizeof(struct record), offsetof(struct record, start_ns), offsetof(struct record, end_ns)

static const struct record_layout layouts[SPOOL_TYPE_COUNT] = {
    [SPOOL_STRING] = {NULL, UNTIMED(spool_string)},
    [SPOOL_THREAD] = {store_thread, UNTIMED(spool_thread)},
    [SPOOL_PROPERTY] = {store_property, UNTIMED(spool_property),
                        offsetof(struct spool_property, kind), PROPERTY_KIND_COUNT},
    [SPOOL_DEVICE] = {store_device, UNTIMED(spool_device)},
    [SPOOL_CALL] = {store_call, STRETCH(spool_call)},
    [SPOOL_KERNEL] = {store_kernel, STRETCH(spool_kernel)},
    [SPOOL_TRANSFER] = {store_transfer, STRETCH(spool_transfer)},
    [SPOOL_MEMORY] = {store_memory, INSTANT(spool_memory), offsetof(struct spool_memory, memory),
                      MEMORY_KIND_COUNT},
    [SPOOL_SPAN] = {store_span, STRETCH(spool_span), offsetof(struct spool_span, kind),
                    SPAN_KIND_COUNT},
    [SPOOL_FRAME] = {NULL, UNTIMED(spool_frame)},
    [SPOOL_SAMPLE] = {store_sample, STRETCH(spool_sample), offsetof(struct spool_sample, state),
                      THREAD_STATE_COUNT},
    [SPOOL_USAGE] = {store_usage, INSTANT(spool_usage)},
    [SPOOL_LAUNCH_COUNT] = {store_launch_count, INSTANT(spool_moment)},
    [SPOOL_DETAIL] = {store_detail, INSTANT(spool_moment)},
    [SPOOL_NOTICE] = {store_notice, INSTANT(spool_notice), offsetof(struct spool_notice, code),
                      NOTICE_CODE_COUNT},
    [SPOOL_FLUSHED] = {NULL, INSTANT(spool_moment)},
    [SPOOL_END] = {NULL, INSTANT(spool_moment)},
    [SPOOL_PLACE] = {NULL, UNTIMED(spool_place), offsetof(struct spool_place, kind),
                     PLACE_KIND_COUNT},
    [SPOOL_PYTHON_FRAME] = {NULL, UNTIMED(spool_python_frame)},
    [SPOOL_SCOPE] = {store_scope, STRETCH(spool_scope)},
    [SPOOL_FORGET] = {NULL, INSTANT(spool_moment)},
    [SPOOL_GAP] = {store_gap, INSTANT(spool_moment)},
    [SPOOL_OPEN_RANGE] = {note_range, STRETCH(spool_span)},
    [SPOOL_OPEN_SCOPE] = {note_scope, STRETCH(spool_scope)},
};

static int64_t time_at(const void *record, size_t offset)
{
    int64_t ns = 0;

    if (offset)
        memcpy(&ns, (const char *)record + offset, sizeof(ns));
    return ns;
}

static bool fits_layout(const struct spool_head *head, const struct record_layout *layout)
{
    uint32_t word;

    if (head->size < layout->size)
        return false;
    memcpy(&word, (const char *)head + layout->word_at, sizeof(word));
    return is_time(time_at(head, layout->start_at)) && is_time(time_at(head, layout->end_at)) &&
           (!layout->word_at || word < layout->word_count);
}

/* Ids count up, so one far beyond what has been read is damage, and must not size a table. */
static bool is_plausible(const struct spool_reader *reader, uint32_t index)
{
    return index <= reader->defining_bytes / RECORD_ALIGNMENT + ID_SLACK;
}

static bool define(struct spool_reader *reader, struct definitions *table, uint32_t id,
                   const struct spool_head *record)
{
    if (!table->known.count && reader->cursors[LANE_DEFINITIONS].oldest_needed)
        table->first_id = id;

    uint32_t index = index_of(table, id);
    if (!id || !is_plausible(reader, index) || definition_of(table, id))
        return false;
    while (table->known.count <= index)
        vec_push(&table->known, (struct definition){0});
    table->known.items[index].record = memcpy(xcalloc(1, record->size), record, record->size);
    return true;
}

static bool learn_string(struct spool_reader *reader, const struct spool_string *string)
{
    return memchr(string->text, '\0', string->head.size - sizeof(*string)) &&
           define(reader, &reader->strings, string->id, &string->head);
}

/* A caller comes first, so no stack is a loop. */
static bool learn_frame(struct spool_reader *reader, struct definitions *table,
                        const struct spool_frame *frame)
{
    return (!frame->caller || (int32_t)(frame->id - frame->caller) > 0) &&
           define(reader, table, frame->id, &frame->head);
}

void spool_reader_set_place(struct spool_reader *reader, uint32_t id, int64_t stored_id)
{
    while (reader->places.count <= id && is_plausible(reader, id))
        vec_push(&reader->places, 0);
    if (id < reader->places.count)
        reader->places.items[id] = stored_id;
}

/* Stored at once, since a place that is never closed still tells where the program was. */
static bool learn_place(struct spool_reader *reader, const struct spool_place *place)
{
    if (!is_plausible(reader, place->id) || place->parent >= place->id ||
        place_of(reader, place->id))
        return false;

    struct place_row row = {
        .process_id = reader->process_id,
        .parent_id = place_of(reader, place->parent),
        .kind = place->kind,
        .name = text_of(reader, place->name),
        .detail = text_of(reader, place->detail),
        .site = text_of(reader, place->site),
        .flags = place->flags,
    };
    int64_t stored_id = writer_place(reader->writer, &row);
    spool_reader_set_place(reader, place->id, stored_id);
    /* It is used for longer than its segment is kept. */
    writer_execute(reader->writer, "REPLACE INTO spool_places VALUES (?, ?, ?)", "iii",
                   reader->process_id, (int64_t)place->id, stored_id);
    return true;
}

/* Notes what later records depend on, and checks what a layout cannot. */
static bool learn(struct spool_reader *reader, int part, const void *record, enum spool_type type)
{
    const struct spool_transfer *transfer = record;
    const struct spool_moment *moment = record;
    const struct spool_notice *notice = record;
    struct spool_cursor *definitions = &reader->cursors[LANE_DEFINITIONS];

    switch (type) {
    case SPOOL_STRING:
        return learn_string(reader, record);
    case SPOOL_FRAME:
        return learn_frame(reader, &reader->frames, record);
    case SPOOL_PYTHON_FRAME:
        return learn_frame(reader, &reader->python_frames, record);
    case SPOOL_PLACE:
        return learn_place(reader, record);
    case SPOOL_SCOPE:
    case SPOOL_OPEN_SCOPE:
        return place_of(reader, ((const struct spool_scope *)record)->place);
    case SPOOL_TRANSFER:
        return transfer->kind < TRANSFER_KIND_COUNT && transfer->source < MEMORY_KIND_COUNT &&
               transfer->destination < MEMORY_KIND_COUNT;
    case SPOOL_DETAIL:
        return moment->value >= 0 && moment->value < DETAIL_LEVEL_COUNT;
    case SPOOL_FLUSHED: /* after an exec that failed, the image lives on */
        if (part == FIRST_FILE && reader->ended && reader->end_value == SPOOL_END_EXEC)
            reader->ended = reader->stopped = false;
        return true;
    case SPOOL_NOTICE:
        reader->stopped |= part == FIRST_FILE &&
                           (notice->code == NOTICE_SIZE_CAP || notice->code == NOTICE_WRITE_FAILED);
        return true;
    case SPOOL_FORGET:
        if (moment->value > definitions->oldest_needed &&
            moment->value <= definitions->next.segment)
            definitions->oldest_needed = moment->value;
        return true;
    case SPOOL_GAP:
        return moment->value > -MAX_MONOTONIC_NS && moment->value < moment->time_ns;
    case SPOOL_END:
        reader->ended = true;
        reader->end_value = moment->value;
        return true;
    default:
        return true;
    }
}

static bool is_new(const struct spool_cursor *cursor)
{
    return (COMPARE(cursor->next.segment, cursor->stored.segment)
                ?: COMPARE(cursor->next.offset, cursor->stored.offset)) >= 0;
}

static bool take_record(struct spool_reader *reader, int part, const struct spool_head *head)
{
    const struct record_layout *layout = &layouts[head->type];

    if (!fits_layout(head, layout) || !learn(reader, part, head, head->type))
        return false;
    /* Definitions are read ahead of the events. */
    if (part != LANE_DEFINITIONS && !reader->stopped)
        reader->reach_ns = MAX(reader->reach_ns, time_at(head, layout->end_at));
    if (layout->store && is_new(&reader->cursors[part]))
        layout->store(reader, head);
    return true;
}

static void note_damage(struct spool_reader *reader, int64_t lost_records, const char *message)
{
    writer_add_notice(reader->writer, reader->process_id,
                      spool_reader_trace_time(reader, reader->reach_ns), NOTICE_DAMAGED,
                      lost_records, message);
}

void spool_reader_feed(struct spool_reader *reader, int part, const void *bytes, size_t size)
{
    struct spool_cursor *cursor = &reader->cursors[part];
    int64_t rejected = 0;

    cursor->broken |= cursor->next.offset % RECORD_ALIGNMENT != 0;
    reader->defining_bytes += part == LANE_EVENTS ? 0 : (int64_t)size;
    for (size_t at = 0; !cursor->broken && size - at >= sizeof(struct spool_head);) {
        const struct spool_head *head = (const void *)((const char *)bytes + at);

        if (!head->type || head->type >= SPOOL_TYPE_COUNT || !head->size ||
            head->size % RECORD_ALIGNMENT) {
            if (is_new(cursor))
                note_damage(reader, 1, "the spool was damaged; its later records are lost");
            cursor->broken = true;
            cursor->next.offset++; /* so that the damage counts as stored, and is noted once */
        } else if (head->size > size - at) {
            break;
        } else {
            rejected += !take_record(reader, part, head) && is_new(cursor);
            at += head->size;
            cursor->next.offset += head->size;
        }
    }
    if (rejected)
        note_damage(reader, rejected, "damaged records in the spool were left out");
    if (is_new(cursor))
        cursor->stored = cursor->next;
}

static void definitions_free(struct definitions *table)
{
    vec_for_each (definition, &table->known)
        free(definition->record);
    vec_free(&table->known);
}

void spool_reader_forget(struct spool_reader *reader)
{
    struct spool_cursor *cursor = &reader->cursors[LANE_DEFINITIONS];

    definitions_free(&reader->strings);
    definitions_free(&reader->frames);
    definitions_free(&reader->python_frames);
    reader->defining_bytes = 0;
    cursor->next = (struct spool_position){cursor->oldest_needed};
    cursor->broken = false;
}

void spool_reader_free(struct spool_reader *reader)
{
    spool_reader_forget(reader);
    vec_free(&reader->places);
}

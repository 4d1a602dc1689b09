/* Reads single rows into a timeline. The file may be damaged, so no id or time is trusted. */
#include "timeline/rows.h"
#include "base/text.h"
#include "schema/recompile.h"
#include "timeline/frame_names.h"

#include <string.h>

/* A row leads to others, as a frame does to its caller, but no further than this. */
#define DEEPEST_FETCH 2048

static int64_t integer(const struct loader *loader, int column)
{
    return min64(max64(loader->at.row[column].integer, -TIMELINE_LIMIT), TIMELINE_LIMIT);
}

static bool is_out_of_range(const struct loader *loader, int column)
{
    int64_t value = loader->at.row[column].integer;

    return value < -TIMELINE_LIMIT || value > TIMELINE_LIMIT;
}

static int64_t integer_or(const struct loader *loader, int column, int64_t otherwise)
{
    bool missing = sqlite3_value_type(loader->at.row[column].value) == SQLITE_NULL;

    return missing ? otherwise : integer(loader, column);
}

/* Columns 1 and 2 of every record table are its start and duration. */
static struct interval times(const struct loader *loader)
{
    int64_t start_ns = integer(loader, 1);

    return (struct interval){start_ns, start_ns + max64(integer(loader, 2), 0)};
}

static const char *text(const struct loader *loader, int column)
{
    const char *value = (const char *)sqlite3_value_text(loader->at.row[column].value);

    return value ? timeline_keep_text(loader->timeline, value) : loader->no_text;
}

static inline const struct referent *find(struct referents *known, int64_t id)
{
    uint32_t *index = &known->recent[(uint64_t)id % RECENT_IDS];

    if (!known->count || (!known->fetch && id < known->items->id))
        return NULL;
    if (known->items[*index].id != id) {
        size_t found = known->fetch
                           ? (size_t)intern_get(&known->positions, &id, sizeof(id)).number - 1
                           : vec_first_from(known, id);
        if (found >= known->count || known->items[found].id != id)
            return NULL;
        *index = (uint32_t)found;
    }
    return &known->items[*index];
}

/* Reads the row with that id in the midst of another. */
static void fetch(struct loader *loader, struct referents *known, int64_t id)
{
    struct cursor interrupted = loader->at;
    struct column row[MOST_COLUMNS] = {0};
    int count = 0;

    sqlite3_bind_int64(known->fetch, 1, id);
    if (sqlite3_step(known->fetch) == SQLITE_ROW)
        for (; count < sqlite3_column_count(known->fetch); count++)
            row[count] = column_of(sqlite3_value_dup(sqlite3_column_value(known->fetch, count)));
    loader->has_failed |= sqlite3_reset(known->fetch) != SQLITE_OK;
    loader->depth++;
    if (count)
        loader_take_row(loader, &row_tables[known - loader->known], row);
    loader->depth--;
    loader->at = interrupted;
    if (count && known->count && vec_last(known)->id == id)
        intern_put(&known->positions, &id, sizeof(id))->number = (int64_t)known->count;
    while (count--)
        sqlite3_value_free(row[count].value);
}

/* It moves when another of its table is resolved. */
static inline const struct referent *resolve(struct loader *loader, enum row_table table,
                                             int column)
{
    struct referents *known = &loader->known[table];
    int64_t id = integer(loader, column);
    const struct referent *found = find(known, id);

    if (found || !known->fetch || !id || loader->depth >= DEEPEST_FETCH)
        return found;
    fetch(loader, known, id);
    return find(known, id);
}

/* A caller comes before the frames that it calls, so that they cannot form a loop. */
static const void *caller_of(struct loader *loader, enum row_table table)
{
    const struct referent *caller =
        integer(loader, 1) < integer(loader, 0) ? resolve(loader, table, 1) : NULL;

    return caller ? caller->object : NULL;
}

static const char *string(struct loader *loader, int column)
{
    const struct referent *found = resolve(loader, ROWS_OF_STRINGS, column);

    return found ? found->object : loader->no_text;
}

static int word(const char *const *names, int count, const char *name, int otherwise)
{
    int index = names_find(names, count, name);

    return index < 0 ? otherwise : index;
}

static enum memory_kind memory_kind(struct loader *loader, int column)
{
    return word(memory_kind_names, MEMORY_KIND_COUNT, string(loader, column), MEMORY_UNKNOWN);
}

static const struct gpu_shape *keep_shape(struct loader *loader, const struct gpu_shape *shape)
{
    return intern_put(&loader->timeline->shapes, shape, sizeof(*shape))->key;
}

static void read_meta(struct loader *loader)
{
    if (strcmp(text(loader, 0), "source") == 0)
        loader->timeline->source = text(loader, 1);
    else if (strcmp(text(loader, 0), "epoch_ns") == 0)
        loader->timeline->epoch_ns = max64(loader->at.row[1].integer, 0);
    else if (strcmp(text(loader, 0), "command_end_ns") == 0)
        loader->timeline->command_end_ns = integer(loader, 1);
    else if (strcmp(text(loader, 0), "command_start_ns") == 0) {
        loader->timeline->command_start_ns = max64(integer(loader, 1), 0);
        loader->timeline->has_command = true;
    }
}

static void read_string(struct loader *loader)
{
    /* The index caches the call kind, once the string has named a call. */
    vec_push(&loader->known[ROWS_OF_STRINGS],
             (struct referent){integer(loader, 0), text(loader, 1), .index = UINT32_MAX});
}

static void read_process(struct loader *loader)
{
    struct timeline *timeline = loader->timeline;
    struct interval life = times(loader);

    vec_push(&loader->known[ROWS_OF_PROCESSES],
             (struct referent){integer(loader, 0), .process = timeline->processes.count});
    vec_push(&timeline->processes, (struct process){.start_ns = life.start_ns,
                                                    .end_ns = life.end_ns,
                                                    .id = integer(loader, 0),
                                                    .pid = integer(loader, 3),
                                                    .name = text(loader, 4),
                                                    .host = text(loader, 5),
                                                    .rank = integer_or(loader, 6, -1),
                                                    .complete = integer(loader, 7),
                                                    .exit_status = integer_or(loader, 8, -1)});
}

/* A second pass, since processes move while they are added. A later parent could form a loop. */
static void read_process_parent(struct loader *loader)
{
    const struct referent *found = resolve(loader, ROWS_OF_PROCESSES, 1);
    struct process *process = loader->at.process;

    if (found && found < loader->at.owner)
        process->parent = &loader->timeline->processes.items[found->process];
    process->is_root =
        !process->parent || (process->parent->is_root && process->parent->pid == process->pid);
}

static void read_thread(struct loader *loader)
{
    vec_push(&loader->known[ROWS_OF_THREADS],
             (struct referent){integer(loader, 1), NULL, loader->at.owner->process,
                               loader->at.process->threads.count});
    vec_push(&loader->at.process->threads,
             (struct thread){integer(loader, 1), integer(loader, 2), text(loader, 3)});
}

static void read_stream(struct loader *loader)
{
    vec_push(&loader->known[ROWS_OF_STREAMS],
             (struct referent){integer(loader, 1), NULL, loader->at.owner->process,
                               loader->at.process->streams.count});
    vec_push(&loader->at.process->streams, (struct stream){integer(loader, 1), integer(loader, 2),
                                                           integer(loader, 3), integer(loader, 4)});
}

static void read_property(struct loader *loader)
{
    int kind = names_find(property_kind_names, PROPERTY_KIND_COUNT, text(loader, 1));

    if (kind >= 0)
        vec_push(&loader->at.process->properties,
                 (struct property){kind, text(loader, 2), text(loader, 3)});
}

static void read_device(struct loader *loader)
{
    vec_push(&loader->at.process->devices, (struct device){integer(loader, 1), integer(loader, 2),
                                                           integer(loader, 3), text(loader, 4)});
}

static void read_call(struct loader *loader)
{
    struct referent *name = (struct referent *)resolve(loader, ROWS_OF_STRINGS, 3);
    struct interval when = times(loader);

    if (!name)
        return;
    if (name->index == UINT32_MAX)
        name->index = call_kind_of(name->object);
    vec_push(&loader->at.thread->calls,
             (struct call){when.start_ns, when.end_ns, name->object, integer(loader, 4),
                           name->index, integer(loader, 5), integer(loader, 5)});
    loader->timeline->call_count++;
}

static void read_shape(struct loader *loader)
{
    struct gpu_shape shape;

    memset(&shape, 0, sizeof(shape)); /* its padding is hashed */
    shape.name = string(loader, 1);
    shape.is_kernel = true;
    for (int axis = 0; axis < 3; axis++) {
        shape.grid[axis] = integer(loader, 2 + axis);
        shape.block[axis] = integer(loader, 5 + axis);
    }
    shape.static_shared_bytes = integer(loader, 8);
    shape.dynamic_shared_bytes = integer(loader, 9);
    shape.registers = integer(loader, 10);
    vec_push(&loader->known[ROWS_OF_SHAPES],
             (struct referent){integer(loader, 0), keep_shape(loader, &shape)});
}

static void add_gpu_op(struct loader *loader, const struct gpu_shape *shape, uint32_t graph)
{
    struct interval when = times(loader);

    vec_push(&loader->at.process->gpu_ops,
             (struct gpu_op){when.start_ns, when.end_ns, shape, .correlation = integer(loader, 3),
                             .stream = loader->at.owner->index, .graph = graph});
}

static void read_kernel(struct loader *loader)
{
    const struct referent *shape = resolve(loader, ROWS_OF_SHAPES, 4);

    if (!shape)
        return;
    add_gpu_op(loader, shape->object, integer(loader, 5));
    loader->timeline->kernel_count++;
}

static void read_transfer(struct loader *loader)
{
    struct gpu_shape shape;

    memset(&shape, 0, sizeof(shape)); /* its padding is hashed */
    shape.name = string(loader, 4);
    shape.transfer = word(transfer_kind_names, TRANSFER_KIND_COUNT, shape.name, TRANSFER_OTHER);
    shape.bytes = integer(loader, 5);
    shape.source = memory_kind(loader, 6);
    shape.destination = memory_kind(loader, 7);
    add_gpu_op(loader, keep_shape(loader, &shape), 0);
}

static void read_memory(struct loader *loader)
{
    vec_push(&loader->at.process->memory,
             (struct memory_event){.time_ns = integer(loader, 1),
                                   .bytes = integer(loader, 2),
                                   .address = loader->at.row[3].integer,
                                   .pool_bytes = integer(loader, 4),
                                   .device = integer(loader, 5),
                                   .correlation = integer(loader, 6),
                                   .memory = memory_kind(loader, 7)});
}

static struct channel_use channel_use_of(const struct span *span, uint64_t whole_value)
{
    struct channel_use use = {
        span->start_ns, span->end_ns, span->value,
        word(channel_kind_names, CHANNEL_KIND_COUNT, span->name, CHANNEL_NONE)};

    if (channel_is_socket(use.kind) || use.kind == CHANNEL_OPEN) {
        use.id = (uint32_t)whole_value;
        use.port = (uint16_t)(whole_value >> PORTS_SHIFT);
        use.peer_port = (uint16_t)(whole_value >> PORTS_SHIFT >> 16);
    }
    return use;
}

/* A library that asks for a break, as optimizers do, leaves the user nothing to change. */
static bool is_avoidable_break(const struct span *note)
{
    return text_is(note->name, "graph_break") &&
           !(*note->outcome && text_is(note->detail, "a request for one"));
}

static void read_span(struct loader *loader)
{
    int kind = names_find(span_kind_names, SPAN_KIND_COUNT, string(loader, 3));
    struct interval when = times(loader);
    struct span span = {when.start_ns,     when.end_ns,       integer(loader, 4), string(loader, 5),
                        string(loader, 6), string(loader, 7), string(loader, 8),  kind};
    char reason[RECOMPILE_REASON_CAPACITY];

    if (kind == SPAN_COMPILE_NOTE && span.value == RECOMPILE_VERBATIM &&
        strcmp(span.name, "recompile") == 0) {
        span.value = recompile_describe(span.detail, reason);
        span.detail = timeline_keep_text(loader->timeline, reason);
    }
    if (kind == SPAN_COMPILE_NOTE && is_avoidable_break(&span))
        vec_push(&loader->at.process->graph_breaks, span);
    if (loader->break_name)
        return;

    const struct referent *frame =
        kind == SPAN_PYTHON_LINE ? resolve(loader, ROWS_OF_PYTHON_FRAMES, 4) : NULL;
    if (frame)
        vec_push(&loader->at.thread->python,
                 (struct python_sample){when.start_ns, when.end_ns, frame->object});
    if (kind == SPAN_WAIT || kind == SPAN_WAKE)
        vec_push(kind == SPAN_WAIT ? &loader->at.thread->waits : &loader->at.thread->wakes,
                 channel_use_of(&span, (uint64_t)loader->at.row[4].integer));
    else if (kind >= 0)
        vec_push(&loader->at.thread->spans, span);
}

static void read_frame(struct loader *loader)
{
    struct frame *frame = xcalloc(1, sizeof(*frame));

    *frame =
        (struct frame){caller_of(loader, ROWS_OF_FRAMES), string(loader, 2), string(loader, 3)};
    frame_describe(loader->timeline, frame);
    vec_push(&loader->timeline->frames, frame);
    vec_push(&loader->known[ROWS_OF_FRAMES], (struct referent){integer(loader, 0), frame});
}

static void read_python_frame(struct loader *loader)
{
    struct python_frame *frame = xcalloc(1, sizeof(*frame));

    *frame = (struct python_frame){caller_of(loader, ROWS_OF_PYTHON_FRAMES),
                                   string(loader, 2),
                                   string(loader, 3),
                                   loader->no_text,
                                   (int)integer(loader, 4),
                                   integer(loader, 5)};
    python_frame_describe(loader->timeline, frame);
    vec_push(&loader->timeline->frames, frame);
    vec_push(&loader->known[ROWS_OF_PYTHON_FRAMES], (struct referent){integer(loader, 0), frame});
}

static void read_sample(struct loader *loader)
{
    const struct referent *frame = resolve(loader, ROWS_OF_FRAMES, 4);
    int state = word(thread_state_names, THREAD_STATE_COUNT, string(loader, 3), STATE_BLOCKED);
    struct interval when = times(loader);

    vec_push(&loader->at.thread->samples,
             (struct sample){when.start_ns, when.end_ns, frame ? frame->object : NULL, state});
}

/* NULL unless the place is one of the owner's process. */
static struct place *place_of(struct loader *loader, int column)
{
    const struct referent *found = resolve(loader, ROWS_OF_PLACES, column);

    return found && found->process == loader->at.owner->process
               ? &loader->at.process->places.items[found->index]
               : NULL;
}

static void read_place(struct loader *loader)
{
    const struct place *parent = place_of(loader, 2);
    int kind = names_find(place_kind_names, PLACE_KIND_COUNT, string(loader, 3));

    if (kind < 0 || (kind == PLACE_ROUND && (!parent || parent->kind != PLACE_LOOP)))
        return;
    vec_push(&loader->known[ROWS_OF_PLACES],
             (struct referent){integer(loader, 1), NULL, loader->at.owner->process,
                               loader->at.process->places.count});
    vec_push(&loader->at.process->places,
             (struct place){NULL, kind, integer(loader, 4), string(loader, 5), string(loader, 6),
                            string(loader, 7), loader->at.process->places.count,
                            integer(loader, 1)});
}

/* Likewise a second pass, as for processes. */
static void read_place_parent(struct loader *loader)
{
    struct place *place = place_of(loader, 1), *parent = place_of(loader, 2);

    if (place && parent && parent < place)
        place->parent = parent;
}

static void read_visit(struct loader *loader)
{
    const struct place *place = place_of(loader, 3);
    struct interval when = times(loader);

    if (place)
        vec_push(&loader->at.thread->visits,
                 (struct visit){when.start_ns, when.end_ns, integer(loader, 4), place});
}

static void read_usage(struct loader *loader)
{
    vec_push(&loader->at.thread->usage,
             (struct usage){integer(loader, 1), integer(loader, 2), integer(loader, 3),
                            integer(loader, 4), integer(loader, 5)});
}

static void read_launch_count(struct loader *loader)
{
    vec_push(&loader->at.process->launch_counts,
             (struct launch_count){integer(loader, 1), integer(loader, 2)});
}

static void read_detail_change(struct loader *loader)
{
    int level = word(detail_level_names, DETAIL_LEVEL_COUNT, text(loader, 2), DETAIL_OFF);

    vec_push(&loader->at.process->stretches, (struct stretch){integer(loader, 1), 0, level});
}

static void read_notice(struct loader *loader)
{
    int code = word(notice_code_names, NOTICE_CODE_COUNT, text(loader, 3), NOTICE_OTHER);

    vec_push(&loader->timeline->notices,
             (struct notice){integer_or(loader, 0, -1), max64(integer(loader, 1), 0),
                             integer(loader, 2), code, text(loader, 4)});
}

static void read_hole(struct loader *loader)
{
    intervals_add(&loader->at.process->holes, integer(loader, 1), integer(loader, 2));
}

const struct table row_tables[ROW_TABLE_COUNT] = {
    [ROWS_OF_STRINGS] = {"strings", "id, text", read_string, NO_OWNER, WHEN_NAMED},
    [ROWS_OF_PROCESSES] =
        {"processes",
         "id, start_ns, end_ns - start_ns, pid, name, host, rank, complete, exit_status",
         read_process, NO_OWNER, IN_ORDER, .is_timed = true},
    [ROWS_OF_THREADS] = {"threads", "process_id, id, tid, name", read_thread, ROWS_OF_PROCESSES,
                         WHEN_NAMED},
    [ROWS_OF_STREAMS] = {"streams", "process_id, id, device, context, stream", read_stream,
                         ROWS_OF_PROCESSES, WHEN_NAMED},
    [ROWS_OF_SHAPES] =
        {"kernel_shapes",
         "id, name_id, grid_x, grid_y, grid_z, block_x, block_y, block_z, static_shared_bytes, "
         "dynamic_shared_bytes, registers",
         read_shape, NO_OWNER, WHEN_NAMED},
    [ROWS_OF_FRAMES] = {"frames", "id, caller_id, library_id, symbol_id", read_frame, NO_OWNER,
                        WHEN_NAMED},
    [ROWS_OF_PYTHON_FRAMES] = {"python_frames",
                               "id, caller_id, function_id, file_id, line, is_users",
                               read_python_frame, NO_OWNER, WHEN_NAMED},
    [ROWS_OF_PLACES] = {"places",
                        "process_id, id, parent_id, kind_id, flags, name_id, detail_id, site_id",
                        read_place, ROWS_OF_PROCESSES, IN_ORDER},
    {"places", "process_id, id, parent_id", read_place_parent, ROWS_OF_PROCESSES, ALWAYS},
    {"processes", "id, parent_id", read_process_parent, ROWS_OF_PROCESSES, IN_ORDER},
    {"meta", "key, value", read_meta, NO_OWNER, ALWAYS},
    {"properties", "process_id, kind, name, value", read_property, ROWS_OF_PROCESSES, ALWAYS},
    {"devices", "process_id, device, memory_bytes, compute_capability, name", read_device,
     ROWS_OF_PROCESSES, ALWAYS},
    {"notices", "time_ns, lost_records, process_id, code, message", read_notice, NO_OWNER, ALWAYS},
    {"record_holes", "process_id, start_ns, end_ns", read_hole, ROWS_OF_PROCESSES, ALWAYS},
    {"call_records", "thread_id, start_ns, duration_ns, name_id, correlation, result", read_call,
     ROWS_OF_THREADS, IF_OVERLAPPING, .is_timed = true},
    {"kernel_records", "stream_id, start_ns, duration_ns, correlation, shape_id, graph",
     read_kernel, ROWS_OF_STREAMS, IF_OVERLAPPING, .is_timed = true},
    {"transfer_records",
     "stream_id, start_ns, duration_ns, correlation, kind_id, bytes, source_id, destination_id",
     read_transfer, ROWS_OF_STREAMS, IF_OVERLAPPING, .is_timed = true},
    {"memory_records",
     "process_id, time_ns, bytes, address, ifnull(pool_bytes, -1), device, correlation, memory_id",
     read_memory, ROWS_OF_PROCESSES, IF_INSIDE, .is_timed = true},
    {"span_records",
     "thread_id, start_ns, duration_ns, kind_id, value, name_id, detail_id, site_id, outcome_id",
     read_span, ROWS_OF_THREADS, IF_OVERLAPPING, .is_timed = true},
    {"sample_records", "thread_id, start_ns, duration_ns, state_id, frame_id", read_sample,
     ROWS_OF_THREADS, IF_OVERLAPPING, .is_timed = true},
    {"scope_records", "thread_id, start_ns, duration_ns, place_id, number", read_visit,
     ROWS_OF_THREADS, IF_OVERLAPPING, .is_timed = true},
    {"thread_usage", "thread_id, time_ns, run_ns, queued_ns, major_faults, read_bytes", read_usage,
     ROWS_OF_THREADS, IF_NEAR, .is_timed = true},
    {"launch_counts", "process_id, time_ns, launches", read_launch_count, ROWS_OF_PROCESSES,
     IF_NEAR, .is_timed = true},
    {"detail_changes", "process_id, time_ns, level", read_detail_change, ROWS_OF_PROCESSES,
     IF_IN_FORCE, .is_timed = true},
};

void loader_take_row(struct loader *loader, const struct table *table, const struct column *row)
{
    loader->at.row = row;
    if (table->is_timed && is_out_of_range(loader, 1)) {
        loader->rows_out_of_range++;
        return;
    }
    if (table->owner != NO_OWNER) {
        const struct referent *owner = resolve(loader, table->owner, 0);
        if (!owner)
            return;
        loader->at.owner = owner;
        loader->at.process = &loader->timeline->processes.items[owner->process];
        if (table->owner == ROWS_OF_THREADS)
            loader->at.thread = &loader->at.process->threads.items[owner->index];
    }
    if (table->need < IF_OVERLAPPING || !loader->process_id ||
        loader->at.process->id == loader->process_id)
        table->read(loader);
}

void loader_fetch(struct loader *loader, enum row_table table, int64_t id)
{
    if (!find(&loader->known[table], id))
        fetch(loader, &loader->known[table], id);
}

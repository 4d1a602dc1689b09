-- A coldspot trace, format 1. docs/schema.md describes every column.
-- Times are nanoseconds since the trace's origin. Tables named *_records are compact: they hold
-- ids where the views in views.sql show text.
PRAGMA application_id = 0x434F4C44;
PRAGMA user_version = 1;

-- Keys: source (coldspot, nsys, kineto), source_version, epoch_ns (Unix time of the origin).
CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;

CREATE TABLE strings (id INTEGER PRIMARY KEY, text TEXT NOT NULL);

-- One row for each program image: an exec starts a new row with the same pid.
CREATE TABLE processes (
    id INTEGER PRIMARY KEY,
    pid INTEGER NOT NULL,
    parent_id INTEGER REFERENCES processes,
    name TEXT NOT NULL,
    host TEXT,
    rank INTEGER,
    start_ns INTEGER NOT NULL,
    end_ns INTEGER NOT NULL, -- when incomplete: how far the records reach
    complete INTEGER NOT NULL,
    exit_status INTEGER
);

CREATE TABLE threads (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES processes,
    tid INTEGER NOT NULL,
    name TEXT
);

CREATE TABLE properties (
    process_id INTEGER NOT NULL REFERENCES processes,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (process_id, kind, name)
) WITHOUT ROWID;

CREATE TABLE devices (
    process_id INTEGER NOT NULL REFERENCES processes,
    device INTEGER NOT NULL,
    name TEXT,
    memory_bytes INTEGER,
    compute_capability INTEGER, -- 90 for 9.0
    multiprocessors INTEGER,
    PRIMARY KEY (process_id, device)
) WITHOUT ROWID;

CREATE TABLE streams (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES processes,
    device INTEGER NOT NULL,
    context INTEGER NOT NULL,
    stream INTEGER NOT NULL
);

CREATE TABLE call_records (
    thread_id INTEGER NOT NULL REFERENCES threads,
    start_ns INTEGER NOT NULL,
    duration_ns INTEGER NOT NULL,
    name_id INTEGER NOT NULL REFERENCES strings,
    correlation INTEGER NOT NULL,
    result INTEGER NOT NULL
);

CREATE TABLE kernel_shapes (
    id INTEGER PRIMARY KEY,
    name_id INTEGER NOT NULL REFERENCES strings, -- demangled
    grid_x INTEGER NOT NULL,
    grid_y INTEGER NOT NULL,
    grid_z INTEGER NOT NULL,
    block_x INTEGER NOT NULL,
    block_y INTEGER NOT NULL,
    block_z INTEGER NOT NULL,
    static_shared_bytes INTEGER NOT NULL,
    dynamic_shared_bytes INTEGER NOT NULL,
    registers INTEGER NOT NULL
);

CREATE TABLE kernel_records (
    stream_id INTEGER NOT NULL REFERENCES streams,
    start_ns INTEGER NOT NULL,
    duration_ns INTEGER NOT NULL,
    shape_id INTEGER NOT NULL REFERENCES kernel_shapes,
    correlation INTEGER NOT NULL,
    graph INTEGER NOT NULL -- 0 outside a CUDA graph
);

CREATE TABLE transfer_records (
    stream_id INTEGER NOT NULL REFERENCES streams,
    start_ns INTEGER NOT NULL,
    duration_ns INTEGER NOT NULL,
    kind_id INTEGER NOT NULL REFERENCES strings,
    bytes INTEGER NOT NULL,
    source_id INTEGER REFERENCES strings,
    destination_id INTEGER REFERENCES strings,
    correlation INTEGER NOT NULL
);

CREATE TABLE memory_records (
    process_id INTEGER NOT NULL REFERENCES processes,
    time_ns INTEGER NOT NULL,
    bytes INTEGER NOT NULL, -- negative for a free
    address INTEGER NOT NULL,
    memory_id INTEGER REFERENCES strings,
    device INTEGER NOT NULL,
    pool_bytes INTEGER, -- the size of the pool that served it; NULL outside a pool
    correlation INTEGER NOT NULL
);

CREATE TABLE span_records (
    thread_id INTEGER NOT NULL REFERENCES threads,
    start_ns INTEGER NOT NULL,
    duration_ns INTEGER NOT NULL,
    kind_id INTEGER NOT NULL REFERENCES strings,
    name_id INTEGER REFERENCES strings,
    detail_id INTEGER REFERENCES strings,
    site_id INTEGER REFERENCES strings,
    outcome_id INTEGER REFERENCES strings,
    value INTEGER NOT NULL
);

-- Stacks share their outer frames. A frame's caller has a smaller id.
CREATE TABLE frames (
    id INTEGER PRIMARY KEY,
    caller_id INTEGER REFERENCES frames,
    library_id INTEGER REFERENCES strings,
    symbol_id INTEGER REFERENCES strings
);

-- A sample stands for the stretch [start_ns, start_ns + duration_ns) of its thread.
CREATE TABLE sample_records (
    thread_id INTEGER NOT NULL REFERENCES threads,
    start_ns INTEGER NOT NULL,
    duration_ns INTEGER NOT NULL,
    state_id INTEGER NOT NULL REFERENCES strings,
    frame_id INTEGER REFERENCES frames -- innermost
);

-- Running totals since the thread began.
CREATE TABLE thread_usage (
    thread_id INTEGER NOT NULL REFERENCES threads,
    time_ns INTEGER NOT NULL,
    run_ns INTEGER NOT NULL,
    queued_ns INTEGER NOT NULL,
    major_faults INTEGER NOT NULL,
    read_bytes INTEGER NOT NULL
);

-- The running total of launches, kept while single launches go unrecorded.
CREATE TABLE launch_counts (
    process_id INTEGER NOT NULL REFERENCES processes,
    time_ns INTEGER NOT NULL,
    launches INTEGER NOT NULL
);

-- Each level holds until the process's next row. A process without rows is `full` throughout.
CREATE TABLE detail_changes (
    process_id INTEGER NOT NULL REFERENCES processes,
    time_ns INTEGER NOT NULL,
    level TEXT NOT NULL
);

-- What was lost or could not be seen.
CREATE TABLE notices (
    process_id INTEGER REFERENCES processes, -- NULL: the whole trace
    time_ns INTEGER,
    code TEXT NOT NULL,
    lost_records INTEGER NOT NULL,
    message TEXT NOT NULL
);

-- The attribution. Start-up is step -1.
CREATE TABLE steps (
    process_id INTEGER NOT NULL REFERENCES processes,
    step INTEGER NOT NULL,
    name TEXT,
    start_ns INTEGER NOT NULL,
    end_ns INTEGER NOT NULL,
    wall_ns INTEGER NOT NULL,
    gpu_busy_ns INTEGER,
    kernels INTEGER,
    detail TEXT NOT NULL,
    PRIMARY KEY (process_id, step)
) WITHOUT ROWID;

CREATE TABLE step_causes (
    process_id INTEGER NOT NULL,
    step INTEGER NOT NULL,
    cause TEXT NOT NULL,
    ns INTEGER NOT NULL,
    PRIMARY KEY (process_id, step, cause),
    FOREIGN KEY (process_id, step) REFERENCES steps
) WITHOUT ROWID;

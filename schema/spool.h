/*
 * The spool: what a traced process appends to, and the store stage reads. A spool that an earlier
 * version left must stay readable, so record types and words are only added, at their list's end.
 *
 * The spools of a process tree lie in the folder TRACE.spool. Each program image has a first file,
 * which is a spool_file_header and then records, and two lanes of numbered segments, which are
 * records alone. The tracer puts only its last words in the first file. Before version 3 there were
 * no lanes.
 *
 * Each record begins with a spool_head and is padded to 8 bytes. Records come in any order of time,
 * but a string, frame or place is written before its first use. Times are CLOCK_MONOTONIC
 * nanoseconds. Id 0 means none, and is left out when ids wrap.
 */
#ifndef COLDSPOT_SCHEMA_SPOOL_H
#define COLDSPOT_SCHEMA_SPOOL_H

#include "schema/vocabulary.h"

#include <stdint.h>

#define SPOOL_MAGIC "coldspot"
#define SPOOL_VERSION 4
#define SPOOL_FOLDER_SUFFIX ".spool"
#define SPOOL_FILE_SUFFIX ".records"
#define SPOOL_SHARED_FILE "shared"
#define SPOOL_KEEPER_FILE "keeper" /* locked by whoever stores while the program runs */
#define SPOOL_MAX_TEXT 32000

/* A segment is complete once the next one exists. Numbers count up from 0. */
enum spool_lane {
    LANE_DEFINITIONS, /* strings, frames, places, and the few records that must not be dropped */
    LANE_EVENTS,
    LANE_COUNT
};

/* The format and arguments that print a segment's name. */
#define SPOOL_SEGMENT_NAME(first_file, lane, number) \
    "%s.%c%u", first_file, (lane) == LANE_EVENTS ? 'e' : 'd', (unsigned)(number)

/* The trace's path. %h, %r and %p stand for host, rank and pid. */
#define ENV_OUTPUT "COLDSPOT_OUTPUT"
/* The absolute spool folder. Whoever sets it owns the trace; other processes only join. */
#define ENV_SPOOL "COLDSPOT_SPOOL"
/* auto, full or watch. */
#define ENV_DETAIL "COLDSPOT_DETAIL"
/* The most that the trace, its journal and its spool may take together, in MiB; 0 for no limit. */
#define ENV_MAX_MB "COLDSPOT_MAX_MB"
#define DEFAULT_MAX_MB 4096
#define SMALLEST_MAX_MB 4
#define NO_SIZE_LIMIT (UINT64_C(1) << 60)

/* The last sixteenth is for processes that begin or end while the spool is full. */
#define SPOOL_SHARE(limit) ((limit) / 16 * 4)
#define TRACE_SHARE(limit) ((limit) / 16 * 11)
/* A segment of events ends at about this size. */
#define SPOOL_SEGMENT_BYTES(share) ((share) / 16 < 4 << 20 ? (share) / 16 : 4 << 20)
/* What each file of the spool is counted as, beside its length. */
#define SPOOL_FILE_COST 4096

struct spool_file_header {
    char magic[8];
    uint32_t version;
    int32_t pid;
    int32_t parent_pid;
    int32_t rank;         /* -1 outside a parallel job */
    int64_t start_ns;     /* when this image began */
    int64_t epoch_offset; /* CLOCK_REALTIME minus CLOCK_MONOTONIC */
    uint64_t start_ticks; /* field 22 of /proc/PID/stat: tells a live writer from a reused pid */
    char host[64];
    char name[128]; /* the program and its script; other arguments may hold secrets */

    /* Version 1's header ends here. Each of these is 0 where it is not known. */
    uint64_t boot_id; /* locks, namespaces and device numbers mean something on one kernel only */
    uint64_t pid_namespace, parent_pid_namespace;
    uint64_t locked_device; /* the file's st_dev, if the writer holds an flock on it for life */

    /*
     * From version 4 on: the inodes of pipes on descriptors 0 to 2, or 0. A command that times out
     * is killed before it writes a record, and these tell who waited for it.
     */
    uint64_t standard_pipes[3];
};

enum spool_type {
    SPOOL_STRING = 1,
    SPOOL_THREAD,
    SPOOL_PROPERTY,
    SPOOL_DEVICE,
    SPOOL_CALL,
    SPOOL_KERNEL,
    SPOOL_TRANSFER,
    SPOOL_MEMORY,
    SPOOL_SPAN,
    SPOOL_FRAME,
    SPOOL_SAMPLE,
    SPOOL_USAGE,
    SPOOL_LAUNCH_COUNT,
    SPOOL_DETAIL,
    SPOOL_NOTICE,
    SPOOL_FLUSHED,
    SPOOL_END,
    SPOOL_PLACE,
    SPOOL_SCOPE,
    SPOOL_PYTHON_FRAME,
    SPOOL_FORGET,
    SPOOL_GAP,
    SPOOL_OPEN_RANGE,
    SPOOL_OPEN_SCOPE,
    SPOOL_TYPE_COUNT
};

struct spool_head {
    uint16_t type;
    uint16_t size; /* of the whole record, padding included */
};

#define SPOOL_HEAD(type, record)      \
    {                                 \
        (type), sizeof(struct record) \
    }

/* Ids count up from 1. */
struct spool_string {
    struct spool_head head;
    uint32_t id;
    char text[]; /* ends with NUL */
};

struct spool_thread {
    struct spool_head head;
    int32_t tid;
    uint32_t name;
    uint32_t padding;
};

/* A later value replaces an earlier one. */
struct spool_property {
    struct spool_head head;
    uint32_t kind; /* enum property_kind */
    uint32_t name, value;
};

struct spool_device {
    struct spool_head head;
    uint32_t device, name;
    uint16_t compute_capability, multiprocessors;
    uint64_t memory_bytes;
};

struct spool_call {
    struct spool_head head;
    int32_t tid;
    int64_t start_ns, end_ns;
    uint32_t name, correlation;
    int32_t result;
    uint32_t padding;
};

struct spool_kernel {
    struct spool_head head;
    uint32_t name; /* mangled */
    int64_t start_ns, end_ns;
    uint32_t device, context, stream, correlation, graph;
    uint32_t grid[3];
    uint16_t block[3], registers;
    uint32_t static_shared_bytes, dynamic_shared_bytes;
};

struct spool_transfer {
    struct spool_head head;
    uint8_t kind;                /* enum transfer_kind */
    uint8_t source, destination; /* enum memory_kind */
    uint8_t padding;
    int64_t start_ns, end_ns;
    uint64_t bytes;
    uint32_t device, context, stream, correlation;
};

struct spool_memory {
    struct spool_head head;
    uint32_t memory; /* enum memory_kind */
    int64_t time_ns;
    int64_t bytes;      /* negative for a free */
    int64_t pool_bytes; /* -1 outside a pool */
    uint64_t address;
    uint32_t device, correlation;
};

struct spool_span {
    struct spool_head head;
    int32_t tid;
    int64_t start_ns, end_ns, value;
    uint32_t kind; /* enum span_kind */
    uint32_t name, detail, site, outcome;
    uint32_t padding;
};

/* Ids count up from 1. The store stage looks up the symbol, so that the program does not pay. */
struct spool_frame {
    struct spool_head head;
    uint32_t id, caller;
    uint32_t library; /* its path */
    uint64_t address; /* as in the library's ELF file */
};

/* A line of a Python function, as reached from its caller. Ids count up from 1. */
struct spool_python_frame {
    struct spool_head head;
    uint32_t id, caller;
    uint32_t function, file, line;
    uint32_t is_users; /* whether it may be a site */
    uint32_t padding;
};

struct spool_sample {
    struct spool_head head;
    int32_t tid;
    int64_t start_ns, end_ns;
    uint32_t state; /* enum thread_state */
    uint32_t frame;
};

/* A node of a tree, as frames are. Ids count up from 1, and a parent precedes its children. */
struct spool_place {
    struct spool_head head;
    uint32_t id, parent;
    uint32_t kind;   /* enum place_kind */
    uint32_t name;   /* a function's qualified name, or a loop's variables */
    uint32_t detail; /* the identifiers in a loop's header */
    uint32_t site;   /* "file:line" */
    uint32_t flags;  /* of enum place_flag */
};

/* One closed visit to a place. */
struct spool_scope {
    struct spool_head head;
    int32_t tid;
    int64_t start_ns, end_ns;
    int64_t number; /* a round's number, or a loop's count of rounds */
    uint32_t place, padding;
};

/*
 * This often, the NVTX ranges and scopes that have been open for this long are listed, in case the
 * process is killed in them. SPOOL_OPEN_RANGE is a spool_span and SPOOL_OPEN_SCOPE a spool_scope.
 * Their end_ns is the time of the list.
 */
#define SPOOL_LONG_OPEN_NS INT64_C(1000000000)

struct spool_usage {
    struct spool_head head;
    int32_t tid;
    int64_t time_ns, run_ns, queued_ns, major_faults, read_bytes;
};

/*
 * SPOOL_LAUNCH_COUNT: value is the running total.
 * SPOOL_DETAIL: value is an enum detail_level.
 * SPOOL_FLUSHED: the process was alive, and had written what it had, at this time.
 * SPOOL_END: a clean end. value is the exit status, or SPOOL_END_EXEC, or SPOOL_END_UNKNOWN.
 * SPOOL_FORGET: no later event uses a string or frame from before segment `value` of its lane.
 * SPOOL_GAP: events were dropped from the time `value` until this one.
 */
struct spool_moment {
    struct spool_head head;
    uint32_t padding;
    int64_t time_ns, value;
};

#define SPOOL_END_UNKNOWN (-1)
#define SPOOL_END_EXEC (-2)

struct spool_notice {
    struct spool_head head;
    uint32_t code; /* enum notice_code */
    int64_t time_ns;
    uint64_t lost_records; /* since the last notice with this code */
    char message[200];     /* inline, so that it can be written when nothing else can */
};

/*
 * SPOOL_SHARED_FILE, which every process maps. It is empty until one does. While anybody holds a
 * shared flock on it, more processes may join.
 */
struct spool_shared {
    uint64_t spooled_bytes; /* ever; less freed_bytes, it is what the folder holds */
    int64_t scratch[2];
    struct spool_notice notices[18]; /* of the whole trace; each counts once it has its type */

    /* Version 2's page ends here. */
    uint64_t max_bytes;   /* the size limit, as the first process read it */
    uint64_t dropping;    /* records lost in gaps that no notice tells of yet */
    uint64_t has_adopter; /* a traced process becomes the parent of orphans */

    /* The store writes these, after each look at the folder. */
    struct spool_census {
        uint64_t freed_bytes;
        uint64_t writers; /* 0 until definitions take so much room that each must limit its own */
    } census;
};

#endif

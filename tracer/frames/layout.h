/* Where each version of CPython keeps what the sampler reads, and how it encodes it. */
#ifndef COLDSPOT_FRAMES_LAYOUT_H
#define COLDSPOT_FRAMES_LAYOUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Offsets that all versions share. */
enum {
    OBJECT_REFERENCES = 0,
    OBJECT_TYPE = 8,
    THREAD_NEWER = 0, /* PyThreadState.prev */
};

/* Offsets in bytes, for 64-bit builds with the GIL. */
struct python_layout {
    int minor_version;
    /* PyThreadState */
    uint16_t thread_id; /* the system's; before 3.11 a pthread_t */
    uint16_t thread_frame;
    int16_t cframe_frame; /* -1 if thread_frame leads straight to the frame */
    /* A frame */
    uint16_t frame_caller, frame_code, frame_instruction;
    uint16_t frame_locals; /* 0 where code_name is qualified */
    /* A byte, and the values that mark a frame. Before 3.11 every frame that is running or
     * unwinding is marked; from then on, those where C code entered the interpreter. */
    uint16_t frame_mark;
    uint8_t marks[2];
    /* PyCodeObject */
    uint16_t code_flags, code_file, code_name, code_first_line, code_line_table;
    uint16_t code_instructions; /* 0 if frames hold an index instead of a pointer */
    /* The characters of a compact string */
    uint16_t ascii_text, wide_text;
};

static inline uintptr_t pointer_in(const uint8_t *bytes, size_t offset)
{
    uintptr_t value;
    memcpy(&value, bytes + offset, sizeof value);
    return value;
}

static inline int32_t integer_in(const uint8_t *bytes, size_t offset)
{
    int32_t value;
    memcpy(&value, bytes + offset, sizeof value);
    return value;
}

static inline bool layout_is_mark(const struct python_layout *layout, uint8_t byte)
{
    return byte == layout->marks[0] || byte == layout->marks[1];
}

/* NULL for a version that we do not know. */
const struct python_layout *layout_find(int minor_version);

/* Reads a str object as UTF-8, cut to fit. The caller must know that it lived all the while. */
void layout_read_text(const struct python_layout *layout, uintptr_t object, char *text,
                      size_t capacity);

/* The line of the instruction `offset` bytes into the code that `line_table` describes. */
int layout_find_line(const struct python_layout *layout, uintptr_t line_table, int first_line,
                     int64_t offset);

#endif

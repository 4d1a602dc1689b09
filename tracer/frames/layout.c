#include "frames/layout.h"

#include "core/peek.h"
#include "core/system.h"

/* Offsets in str and bytes objects. */
enum {
    OBJECT_LENGTH = 16,
    TEXT_STATE = 32,
    BYTES_DATA = 32,
};

enum {
    TEXT_WIDTH_SHIFT = 2,
    TEXT_WIDTH_MASK = 7,
    TEXT_IS_COMPACT = 1 << 5,
    TEXT_IS_ASCII = 1 << 6,
    MAX_LINE_TABLE_BYTES = 1 << 20,
};

/* Forms of an entry in the line table of 3.11 and later. Those not named keep the line. */
enum {
    FORM_SAME_LINE = 10,
    FORM_TWO_LINES_ON = 12,
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    ENTRY_START = 0x80,
};

// clang-format off
static const struct python_layout layouts[] = {
    /*   thread        frame                           code                         text */
    {9,  176, 24, -1,  24, 32, 104, 360, 116, {1, 1},  36, 104, 112, 40, 120, 0,    48, 72},
    {10, 176, 24, -1,  24, 32, 96,  352, 108, {0, 2},  36, 104, 112, 40, 120, 0,    48, 72},
    {11, 160, 56, 8,   48, 32, 56,  0,   68,  {1, 1},  48, 112, 128, 72, 136, 184,  48, 72},
    {12, 144, 56, 0,   8,  0,  56,  0,   70,  {3, 3},  48, 112, 128, 68, 136, 192,  40, 56},
    {13, 160, 72, -1,  8,  0,  56,  0,   70,  {3, 3},  48, 112, 128, 68, 136, 200,  40, 56},
    {14, 160, 72, -1,  8,  0,  56,  0,   74,  {3, 3},  48, 112, 128, 68, 136, 208,  40, 56},
    {15, 184, 72, -1,  8,  0,  56,  0,   74,  {3, 3},  48, 112, 128, 68, 136, 208,  40, 56},
};
// clang-format on

const struct python_layout *layout_find(int minor_version)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].minor_version == minor_version)
            return &layouts[i];
    return NULL;
}

/* Writes at most 4 bytes. */
static size_t encode_utf8(uint32_t point, char *text)
{
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    if (point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
        point = '?';
    size_t tail = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    for (size_t i = tail; i > 0; i--, point >>= 6)
        text[i] = (char)(0x80 | (point & 0x3f));
    text[0] = (char)(leads[tail] | point);
    return tail + 1;
}

void layout_read_text(const struct python_layout *layout, uintptr_t object, char *text,
                      size_t capacity)
{
    struct cursor cursor;
    cursor_open(&cursor, object + OBJECT_LENGTH, layout->wide_text + 4 * capacity);
    uint64_t length = cursor_number(&cursor, 8);
    cursor.address = object + TEXT_STATE;
    uint8_t state = cursor_byte(&cursor);
    size_t width = (state >> TEXT_WIDTH_SHIFT) & TEXT_WIDTH_MASK, used = 0;
    cursor.address = object + (state & TEXT_IS_ASCII ? layout->ascii_text : layout->wide_text);
    if (state & TEXT_IS_COMPACT)
        for (; length > 0 && used + 4 < capacity; length--)
            used += encode_utf8((uint32_t)cursor_number(&cursor, width), text + used);
    text[cursor.failed ? 0 : used] = '\0';
}

/* Pairs of steps in offset and line. In 3.9 the line changes after the offset, in 3.10 before. */
static int64_t walk_pairs(struct cursor *table, int64_t offset, bool line_comes_first)
{
    int64_t line = 0;
    while (cursor_has_more(table) && offset >= 0) {
        offset -= cursor_byte(table);
        int8_t step = (int8_t)cursor_byte(table);
        if (line_comes_first ? step != INT8_MIN : offset >= 0)
            line += step;
    }
    return line;
}

static int64_t read_line_step(struct cursor *table)
{
    int64_t value = 0;
    for (unsigned shift = 0, byte = 0x40; (byte & 0x40) && shift < 32; shift += 6) {
        byte = cursor_byte(table);
        value |= (int64_t)(byte & 0x3f) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

static int64_t walk_entries(struct cursor *table, int64_t offset)
{
    int64_t line = 0;
    while (cursor_has_more(table) && offset >= 0) {
        uint8_t byte = cursor_byte(table);
        if (!(byte & ENTRY_START))
            continue;
        int form = (byte >> 3) & 15;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += read_line_step(table);
        else if (form >= FORM_SAME_LINE && form <= FORM_TWO_LINES_ON)
            line += form - FORM_SAME_LINE;
        offset -= 2 * ((byte & 7) + 1);
    }
    return line;
}

int layout_find_line(const struct python_layout *layout, uintptr_t line_table, int first_line,
                     int64_t offset)
{
    uintptr_t size = peek_pointer(line_table + OBJECT_LENGTH);
    struct cursor table;
    cursor_open(&table, line_table + BYTES_DATA, size <= MAX_LINE_TABLE_BYTES ? size : 0);
    if (layout->minor_version >= 11)
        return (int)(first_line + walk_entries(&table, offset));
    return (int)(first_line + walk_pairs(&table, offset, layout->minor_version == 10));
}

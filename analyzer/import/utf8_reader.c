#include "import/utf8_reader.h"

#include <string.h>

#define UTF16_PIECE_BYTES 32768 /* grows by at most a half as UTF-8 */

static enum encoding encoding_of(const struct source *source, size_t *mark_size)
{
    const char *head = source->head;

    *mark_size = 0;
    if (source->head_size < 2)
        return ENCODING_UTF8;
    if (memcmp(head, "\xEF\xBB\xBF", 3) == 0)
        *mark_size = 3;
    else if (memcmp(head, "\xFF\xFE", 2) == 0 || memcmp(head, "\xFE\xFF", 2) == 0)
        *mark_size = 2;
    if (*mark_size == 2)
        return head[0] == '\xFF' ? ENCODING_UTF16_LITTLE : ENCODING_UTF16_BIG;
    if (!head[0] != !head[1])
        return head[0] ? ENCODING_UTF16_LITTLE : ENCODING_UTF16_BIG;
    return ENCODING_UTF8;
}

struct utf8_reader utf8_reader_for(struct source *source)
{
    struct utf8_reader reader = {.source = source};

    reader.encoding = encoding_of(source, &reader.mark_size);
    return reader;
}

static uint32_t unit_at(const unsigned char *bytes, enum encoding encoding)
{
    if (encoding == ENCODING_UTF8)
        return bytes[0];
    return encoding == ENCODING_UTF16_BIG ? bytes[0] << 8 | bytes[1] : bytes[1] << 8 | bytes[0];
}

uint32_t utf8_first_visible(const struct source *source)
{
    size_t at;
    enum encoding encoding = encoding_of(source, &at);
    size_t width = encoding == ENCODING_UTF8 ? 1 : 2;

    for (; at + width <= source->head_size; at += width) {
        uint32_t unit = unit_at((const unsigned char *)source->head + at, encoding);
        if (unit != ' ' && unit != '\t' && unit != '\r' && unit != '\n')
            return unit ? unit : '?';
    }
    return 0;
}

static unsigned char *put_character(unsigned char *out, uint32_t code)
{
    static const unsigned char leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    int followers = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    *out++ = leads[followers] | code >> 6 * followers;
    while (followers--)
        *out++ = 0x80 | (code >> 6 * followers & 0x3F);
    return out;
}

/* Half a surrogate pair is dropped. */
static unsigned char *put_unit(struct utf8_reader *reader, unsigned char *out, uint32_t unit)
{
    uint32_t high = reader->high_surrogate, surrogate = unit & 0xFC00;

    reader->high_surrogate = surrogate == 0xD800 ? unit : 0;
    if (surrogate == 0xDC00 && high)
        return put_character(out, 0x10000 + ((high & 0x3FF) << 10 | (unit & 0x3FF)));
    return surrogate == 0xD800 || surrogate == 0xDC00 ? out : put_character(out, unit);
}

ssize_t utf8_read(struct utf8_reader *reader, unsigned char *buffer, size_t size)
{
    unsigned char units[UTF16_PIECE_BYTES], *out = buffer;

    if (reader->mark_size && source_read(reader->source, units, reader->mark_size) < 0)
        return -1;
    reader->mark_size = 0;
    if (reader->encoding == ENCODING_UTF8)
        return source_read(reader->source, buffer, size);

    /* Only the last read of a source can be of an odd size. */
    while (out + 2 * sizeof(units) <= buffer + size) {
        ssize_t count = source_read(reader->source, units, sizeof(units));
        if (count < 0)
            return -1;
        if (count == 0)
            break;
        for (ssize_t at = 0; at + 1 < count; at += 2)
            out = put_unit(reader, out, unit_at(units + at, reader->encoding));
    }
    return out - buffer;
}

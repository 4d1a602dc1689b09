/* A source's text as UTF-8 without a byte-order mark, whether it is in UTF-8 or UTF-16. */
#ifndef COLDSPOT_IMPORT_UTF8_READER_H
#define COLDSPOT_IMPORT_UTF8_READER_H

#include "import/source.h"

enum encoding {
    ENCODING_UTF8,
    ENCODING_UTF16_LITTLE,
    ENCODING_UTF16_BIG,
};

struct utf8_reader {
    struct source *source;
    enum encoding encoding;
    size_t mark_size;        /* bytes of the byte-order mark that are still to be skipped */
    uint32_t high_surrogate; /* waiting for its other half */
};

/* Tells the encoding by the mark, or by the zero half of a first character in ASCII. */
struct utf8_reader utf8_reader_for(struct source *source);

/* The first character of the source that is not white space, or 0 if its head has none. */
uint32_t utf8_first_visible(const struct source *source);

/* Returns the number of bytes read, 0 at the end, or -1. `size` is at least 64 KiB. */
ssize_t utf8_read(struct utf8_reader *reader, unsigned char *buffer, size_t size);

#endif

/*
 * Prepares a profiler's JSON for a strict parser, piece by piece. It turns UTF-16 into UTF-8, drops
 * a byte-order mark, bounds the size of a token, and mends what Kineto is known to get wrong: raw
 * control characters, backslashes and quotes in names, bare N/A, nan and inf, and missing values.
 */
#ifndef COLDSPOT_IMPORT_JSON_FEED_H
#define COLDSPOT_IMPORT_JSON_FEED_H

#include "import/source.h"

#define JSON_LONGEST_STRING (16 << 20)
#define JSON_LONGEST_NUMBER 1024

struct json_feed;

/* Whether the source begins as a JSON object or array does. */
bool json_feed_recognise(const struct source *source);

struct json_feed *json_feed_open(struct source *source);
void json_feed_close(struct json_feed *feed);

/*
 * Points *piece at the next piece, valid until the next call. Returns its size, 0 at the end, or
 * -1. Line feeds between tokens are kept, so that an error can name its line.
 */
ssize_t json_feed_next(struct json_feed *feed, const unsigned char **piece);

#endif

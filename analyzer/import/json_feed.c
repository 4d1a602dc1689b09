#include "import/json_feed.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "import/utf8_reader.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Large, since yajl scans an unfinished string anew for each piece. */
#define READ_BYTES (1 << 20)
#define SMALL_FILE_BYTES (1 << 16)
#define LOOKAHEAD 4096 /* a token is judged only with this much after it in view */
#define MOST_GROWTH 6  /* a control character becomes \u00XX */

/* How Kineto lays out an event's name, which it writes without escaping it. */
#define NAME_BEGINS "\"name\": \""
#define NAME_ENDS "\","
#define AFTER_NAME "\"pid\": " /* on the same line, or in newer versions on the next */

struct json_feed {
    struct utf8_reader reader;
    size_t read_bytes;
    unsigned char *input, *output;
    const unsigned char *at, *end; /* the input still to be done; a NUL follows it */
    unsigned char *out;
    bool drained;
    bool in_string, in_name, in_value;
    size_t string_size;
    size_t stray_quotes_for;         /* quotes in this many more bytes of a name do not end it */
    bool after_slash, slash_escapes; /* in this string, /" stands for \" */
    unsigned char previous;          /* how the last token began */
    bool comma_held;                 /* until a value shows that it is no trailing one */
};

bool json_feed_recognise(const struct source *source)
{
    uint32_t first = utf8_first_visible(source);

    return first == '{' || first == '[' || (!first && source->head_size == sizeof(source->head));
}

struct json_feed *json_feed_open(struct source *source)
{
    struct json_feed *feed = xcalloc(1, sizeof(*feed));
    bool small = !source->gzipped && source->file_size && source->file_size < SMALL_FILE_BYTES;

    feed->reader = utf8_reader_for(source);
    feed->read_bytes = small ? SMALL_FILE_BYTES : READ_BYTES;
    feed->input = xcalloc(feed->read_bytes + LOOKAHEAD + 1, 1);
    feed->output = xcalloc(feed->read_bytes + LOOKAHEAD + 1, MOST_GROWTH);
    feed->at = feed->end = feed->input;
    return feed;
}

void json_feed_close(struct json_feed *feed)
{
    free(feed->input);
    free(feed->output);
    free(feed);
}

static void put(struct json_feed *feed, const void *bytes, size_t size)
{
    memcpy(feed->out, bytes, size);
    feed->out += size;
}

static void pass(struct json_feed *feed, size_t size)
{
    put(feed, feed->at, size);
    feed->at += size;
}

static bool looking_at(const struct json_feed *feed, const char *text)
{
    return strncmp((const char *)feed->at, text, strlen(text)) == 0;
}

/* The length of the escape sequence at a backslash, or 0 if it is not one. */
static size_t escape_length(const unsigned char *at)
{
    if (at[1] == 'u')
        return isxdigit(at[2]) && isxdigit(at[3]) && isxdigit(at[4]) && isxdigit(at[5]) ? 6 : 0;
    return at[1] && strchr("\"\\/bfnrt", at[1]) ? 2 : 0;
}

/* Whether what follows the quote at hand could follow a string that is a value. */
static bool quote_may_end_value(const struct json_feed *feed)
{
    size_t next = 1;

    while (next < LOOKAHEAD && feed->at[next] == ' ')
        next++;
    return strchr(",}\t\r\n", feed->at[next]) != NULL;
}

/* For a quote in a name that cannot be its end: how far off the real end is on this line, or 0. */
static size_t distance_to_name_end(const struct json_feed *feed)
{
    const char *quote = (const char *)feed->at;

    if (quote_may_end_value(feed))
        return 0;
    for (const char *at = quote; at < quote + LOOKAHEAD && *at && *at != '\n'; at++) {
        if (*at != '"' || !text_starts_with(at, NAME_ENDS))
            continue;
        const char *next = at + strlen(NAME_ENDS);
        if (text_starts_with(next + strspn(next, " \r\n"), AFTER_NAME))
            return (size_t)(at - quote);
    }
    return 0;
}

/*
 * Kineto turns each backslash of a user's metadata into a slash, those before quotes too. A string
 * may also end in a slash, so one such quote must be out of place before any is taken as escaped.
 */
static bool is_escaped_by_slash(struct json_feed *feed)
{
    if (!feed->after_slash || !feed->in_value)
        return false;
    feed->slash_escapes |= !quote_may_end_value(feed);
    return feed->slash_escapes && !looking_at(feed, "\",\n") && !looking_at(feed, "\",\r");
}

static void feed_quote(struct json_feed *feed)
{
    if (feed->in_name && !feed->stray_quotes_for)
        feed->stray_quotes_for = distance_to_name_end(feed);
    if (feed->stray_quotes_for || is_escaped_by_slash(feed))
        put(feed, "\\", 1);
    else
        feed->in_string = false;
    pass(feed, 1);
}

static int feed_string(struct json_feed *feed, const unsigned char *stop)
{
    while (feed->in_string && feed->at < stop) {
        const unsigned char *start = feed->at, *at = start;

        while (at < stop && *at >= ' ' && *at != '"' && *at != '\\')
            at++;
        if (at > start) {
            pass(feed, (size_t)(at - start));
        } else if (*at == '"') {
            feed_quote(feed);
        } else if (*at == '\\' && escape_length(at)) {
            pass(feed, escape_length(at));
        } else {
            feed->out += sprintf((char *)feed->out, "\\u%04X", *feed->at++);
        }
        size_t size = (size_t)(feed->at - start);
        feed->after_slash = feed->at[-1] == '/';
        feed->stray_quotes_for -= size < feed->stray_quotes_for ? size : feed->stray_quotes_for;
        feed->string_size += feed->in_string ? size : 0;
    }
    if (feed->string_size > JSON_LONGEST_STRING)
        return error_set("%s: has a string longer than the limit of %s", feed->reader.source->path,
                         text_bytes(JSON_LONGEST_STRING).text);
    return 0;
}

static bool is_word_character(unsigned char c)
{
    return c > ' ' && c != ',' && c != ':' && c != '"' && c != '[' && c != ']' && c != '{' &&
           c != '}';
}

static bool means_no_value(const unsigned char *word, size_t size)
{
    static const char *const words[] = {"n/a", "nan", "inf", "infinity", "undefined"};
    size_t sign = word[0] == '-';

    for (size_t i = 0; i < ARRAY_LENGTH(words) && !isdigit(word[sign]); i++)
        if (size - sign == strlen(words[i]) &&
            strncasecmp((const char *)word + sign, words[i], size - sign) == 0)
            return true;
    return false;
}

/* A number, true, false, null, or something for the parser to refuse. */
static int feed_word(struct json_feed *feed)
{
    size_t size = 1;

    while (size <= JSON_LONGEST_NUMBER && is_word_character(feed->at[size]))
        size++;
    if (size > JSON_LONGEST_NUMBER)
        return error_set("%s: has a number or word longer than the limit of %d characters",
                         feed->reader.source->path, JSON_LONGEST_NUMBER);
    if (feed->at + size == feed->end && feed->previous != '}' && feed->previous != ']') {
        feed->at += size; /* the file is cut in the middle of it */
    } else if (means_no_value(feed->at, size)) {
        put(feed, "null ", 5);
        feed->at += size;
    } else {
        pass(feed, size);
        put(feed, " ", 1);
    }
    return 0;
}

static int feed_token(struct json_feed *feed)
{
    unsigned char first = *feed->at;
    bool closes = first == '}' || first == ']';
    int rc = 0;

    if (feed->previous == ':' && (closes || first == ','))
        put(feed, "null", 4);
    if (feed->comma_held && !closes)
        put(feed, ",", 1);
    feed->comma_held = first == ',';

    if (first == ',') {
        feed->at++;
    } else if (first == '"') {
        feed->in_string = true;
        feed->in_name = feed->at[1] == 'n' && looking_at(feed, NAME_BEGINS);
        feed->in_value = feed->previous == ':';
        feed->after_slash = feed->slash_escapes = false;
        feed->string_size = feed->stray_quotes_for = 0;
        pass(feed, feed->in_name ? strlen(NAME_BEGINS) : 1);
    } else if (closes || first == '{' || first == '[' || first == ':') {
        pass(feed, 1);
    } else {
        rc = feed_word(feed);
    }
    feed->previous = first;
    return rc;
}

static int refill(struct json_feed *feed)
{
    size_t held = (size_t)(feed->end - feed->at);

    memmove(feed->input, feed->at, held);
    ssize_t count = utf8_read(&feed->reader, feed->input + held, feed->read_bytes);
    if (count < 0)
        return -1;
    feed->drained = count == 0;
    feed->input[held + (size_t)count] = '\0';
    feed->at = feed->input;
    feed->end = feed->input + held + count;
    return 0;
}

static int feed_until(struct json_feed *feed, const unsigned char *stop)
{
    int rc = 0;

    while (rc == 0 && feed->at < stop) {
        if (feed->in_string)
            rc = feed_string(feed, stop);
        else if (*feed->at == ' ' || *feed->at == '\t' || *feed->at == '\r')
            feed->at++;
        else if (*feed->at == '\n')
            pass(feed, 1);
        else
            rc = feed_token(feed);
    }
    return rc;
}

ssize_t json_feed_next(struct json_feed *feed, const unsigned char **piece)
{
    *piece = feed->out = feed->output;
    while (feed->out == feed->output && !feed->drained) {
        if (refill(feed) < 0)
            return -1;
        if (!feed->drained && feed->end - feed->at <= LOOKAHEAD)
            continue;
        if (feed_until(feed, feed->drained ? feed->end : feed->end - LOOKAHEAD) < 0)
            return -1;
    }
    return feed->out - feed->output;
}

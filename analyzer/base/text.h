/* Text for people: figures, and names from a trace made safe to show. */
#ifndef COLDSPOT_BASE_TEXT_H
#define COLDSPOT_BASE_TEXT_H

#include <fnmatch.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define MICROSECONDS INT64_C(1000)
#define MILLISECONDS INT64_C(1000000)
#define SECONDS INT64_C(1000000000)

/* No time or size exceeds this (104 days, 8 PiB), so that sums of them cannot overflow. */
#define TIMELINE_LIMIT (INT64_C(1) << 53)

/* Returned by value, so that a call can be a printf argument: `text_duration(ns).text` */
struct figure {
    char text[48];
};

struct figure text_duration(int64_t ns); /* "12.4 s", "430 ms", "0.41 ms", "3.5 us" */
struct figure text_bytes(int64_t bytes); /* "1.5 GiB" */
struct figure text_count(int64_t count); /* "10,205" */

/* "1 step", "2,048 launches". The noun is short. */
struct figure text_counted(int64_t count, const char *noun);

/* One or more numbers, each with its unit: 90s, 1.5h, 1h30m. Zero needs no unit. */
bool text_parse_duration(const char *text, int64_t *ns);

static inline const char *text_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

/* NULL equals nothing. */
static inline bool text_is(const char *text, const char *wanted)
{
    return text && wanted && strcmp(text, wanted) == 0;
}

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return !*prefix || (*text == *prefix && strncmp(text, prefix, strlen(prefix)) == 0);
}

static inline bool text_has(const char *text, const char *part)
{
    return strstr(text, part);
}

static inline bool text_matches(const char *text, const char *pattern)
{
    return fnmatch(pattern, text, 0) == 0;
}

static inline bool text_is_in_any_case(const char *text, const char *wanted)
{
    return strcasecmp(text, wanted) == 0;
}

/* Whether such a test holds for any of the words: `TEXT_ANY(text_has, name, "a", "b")` */
#define TEXT_ANY(test, text, ...) text_any(test, text, (const char *const[]){__VA_ARGS__, NULL})

/* The same for a list that ends with NULL. */
static inline bool text_any(bool (*test)(const char *, const char *), const char *text,
                            const char *const *words)
{
    while (*words && !test(text, *words))
        words++;
    return *words;
}

/* Whether the word is one of `words`, in any case: "val eval*", where the star marks a prefix. */
bool word_is_among(const char *word, size_t length, const char *words);

/* Whether that holds for any word of the identifiers in `text`. */
bool text_says(const char *text, const char *words);

bool text_is_ascii(const char *text);

/* A copy with '?' for each byte that is not valid UTF-8. The caller frees it. */
char *text_valid_copy(const char *text);

/* Prints text with '?' for control characters and invalid UTF-8, which could drive a terminal. */
void text_print(FILE *out, const char *text);

/* Formats a line, prints it in that way, and ends it. */
void text_print_line(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Like text_print(), but line breaks stay. */
void text_print_lines(FILE *out, const char *text);

/* Whether `out` is a terminal and NO_COLOR is unset. */
bool text_wants_colour(FILE *out);

/* Appends to a heap string, which may begin as NULL. */
void text_append(char **text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Appends it as one word for a shell. */
void text_append_quoted(char **text, const char *word);

#endif

#include "base/text.h"

#include "base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct figure with_unit(double value, int decimals, const char *unit)
{
    struct figure figure;

    snprintf(figure.text, sizeof(figure.text), "%.*f %s", decimals, value, unit);
    return figure;
}

struct figure text_duration(int64_t ns)
{
    double value = (double)ns, size = fabs(value);

    if (size >= 999.5e6)
        return with_unit(value / 1e9, size < 9.995e9 ? 2 : size < 99.95e9, "s");
    if (size >= 99.5e3 || ns == 0)
        return with_unit(value / 1e6, ns == 0 ? 0 : size < 995e3 ? 2 : size < 99.95e6, "ms");
    return with_unit(value / 1e3, size < 9.95e3, "us");
}

bool text_parse_duration(const char *text, int64_t *ns)
{
    static const struct {
        const char *suffix;
        int64_t ns;
    } units[] = {{"ns", 1},
                 {"us", MICROSECONDS},
                 {"ms", MILLISECONDS},
                 {"s", SECONDS},
                 {"min", 60 * SECONDS},
                 {"m", 60 * SECONDS},
                 {"h", 3600 * SECONDS},
                 {"d", 86400 * SECONDS}};
    double total = 0;

    *ns = 0;
    do {
        const char *digits_end = text + strspn(text, "0123456789.");
        char *end = NULL;
        double value = strtod(text, &end);
        size_t unit = 0;
        if (end == text || end != digits_end)
            return false;
        end += *end == ' ';
        if (!*end && value + total == 0)
            break;
        while (unit < ARRAY_LENGTH(units) && !text_starts_with(end, units[unit].suffix))
            unit++;
        if (unit == ARRAY_LENGTH(units))
            return false;
        total += value * (double)units[unit].ns;
        text = end + strlen(units[unit].suffix);
    } while (*text);
    *ns = llround(fmin(total, (double)TIMELINE_LIMIT));
    return true;
}

struct figure text_bytes(int64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double value = (double)bytes;
    size_t unit = 0;

    for (; fabs(value) >= 1024 && unit + 1 < ARRAY_LENGTH(units); unit++)
        value /= 1024;
    return with_unit(value, unit > 0 && fabs(value) < 99.95, units[unit]);
}

struct figure text_count(int64_t count)
{
    struct figure figure = {{0}};
    char digits[24];
    int length = snprintf(digits, sizeof(digits), "%" PRId64, count);

    for (int from = 0, to = 0; from < length; from++) {
        if (from > (count < 0) && (length - from) % 3 == 0)
            figure.text[to++] = ',';
        figure.text[to++] = digits[from];
    }
    return figure;
}

struct figure text_counted(int64_t count, const char *noun)
{
    struct figure figure = text_count(count);
    size_t length = strlen(figure.text);

    snprintf(figure.text + length, sizeof(figure.text) - length, " %s%s", noun,
             count != 1 && TEXT_ANY(text_matches, noun, "*ch", "*s") ? "es" : text_plural(count));
    return figure;
}

void text_append_quoted(char **text, const char *word)
{
    const char *quote = strpbrk(word, " \t\n\"'`$&|;<>()*?[]{}#~!^=\\") ? "'" : "";

    text_append(text, "%s", quote);
    for (; *word; word++)
        text_append(text, *word == '\'' ? "'\\''" : "%c", *word);
    text_append(text, "%s", quote);
}

bool word_is_among(const char *word, size_t length, const char *words)
{
    for (size_t size; (size = strcspn(words, " ")); words += size + (words[size] == ' ')) {
        bool is_prefix = words[size - 1] == '*';
        if ((is_prefix ? length >= size - 1 : length == size) &&
            strncasecmp(word, words, size - is_prefix) == 0)
            return true;
    }
    return false;
}

static bool continues_word(int before, int letter)
{
    return isalpha(before) && isalpha(letter) && !(islower(before) && isupper(letter));
}

bool text_says(const char *text, const char *words)
{
    for (size_t length; *text; text += length) {
        length = 1;
        while (continues_word((unsigned char)text[length - 1], (unsigned char)text[length]))
            length++;
        if (word_is_among(text, length, words))
            return true;
    }
    return false;
}

bool text_is_ascii(const char *text)
{
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return !*text;
}

char *text_valid_copy(const char *text)
{
    char *copy = xstrdup(text), *in = copy;

    if (text_is_ascii(text))
        return copy;

    iconv_t decoder = iconv_open("UTF-32", "UTF-8");
    for (size_t left = strlen(copy); left;) {
        char decoded[1024], *out = decoded;
        if (iconv(decoder, &in, &left, &out, &(size_t){sizeof(decoded)}) && errno != E2BIG) {
            *in++ = '?';
            left--;
        }
    }
    iconv_close(decoder);
    return copy;
}

static void print_safely(FILE *out, const char *text, bool keep_line_breaks)
{
    AUTO_FREE char *valid = text_valid_copy(text);

    for (const unsigned char *at = (unsigned char *)valid; *at; at++) {
        bool is_c1 = at[0] == 0xC2 && at[1] < 0xA0;
        bool control = is_c1 || *at == 0x7F || (*at < ' ' && !(keep_line_breaks && *at == '\n'));

        fputc_unlocked(control ? '?' : *at, out);
        at += is_c1;
    }
}

void text_print(FILE *out, const char *text)
{
    print_safely(out, text, false);
}

void text_print_line(FILE *out, const char *format, ...)
{
    char *line;
    va_list arguments;

    va_start(arguments, format);
    if (vasprintf(&line, format, arguments) >= 0) {
        text_print(out, line);
        free(line);
    }
    va_end(arguments);
    fputc('\n', out);
}

void text_print_lines(FILE *out, const char *text)
{
    print_safely(out, text, true);
}

bool text_wants_colour(FILE *out)
{
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");

    return isatty(fileno(out)) && !(no_colour && *no_colour) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

void text_append(char **text, const char *format, ...)
{
    size_t used = *text ? strlen(*text) : 0;
    va_list arguments;

    va_start(arguments, format);
    size_t room = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    *text = xreallocarray(*text, used + room, 1);
    va_start(arguments, format);
    vsnprintf(*text + used, room, format, arguments);
    va_end(arguments);
}

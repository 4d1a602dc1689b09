#include "store/demangle.h"

#include "base/memory.h"
#include "base/text.h"

#include <setjmp.h>
#include <string.h>

/* A few hundred mangled bytes can stand for terabytes, so a name has a limit. */
#define MAX_READABLE_BYTES 65536

/*
 * GCC's __cxa_demangle() in the form that hands over its text piece by piece, from libsupc++.
 * It allocates nothing, so it can be abandoned halfway. Returns 0 on success.
 */
int __gcclibcxx_demangle_callback(const char *name, void (*take)(const char *, size_t, void *),
                                  void *context);

struct readable {
    jmp_buf too_long;
    size_t length;
    char text[MAX_READABLE_BYTES];
};

static void take_piece(const char *piece, size_t length, void *context)
{
    struct readable *readable = context;

    if (length >= sizeof(readable->text) - readable->length)
        longjmp(readable->too_long, 1);
    memcpy(readable->text + readable->length, piece, length);
    readable->length += length;
}

char *demangle(const char *name)
{
    struct readable readable;

    /* Without the prefix, a kernel called "f" would be read as the type float. */
    if (!text_starts_with(name, "_Z"))
        return xstrdup(name);
    readable.length = 0;
    if (setjmp(readable.too_long))
        return xstrdup(name);
    if (__gcclibcxx_demangle_callback(name, take_piece, &readable))
        return xstrdup(name);
    readable.text[readable.length] = '\0';
    return xstrdup(readable.text);
}

#include "store/demangle.h"

#include "base/memory.h"
#include "base/text.h"

/* From libstdc++, whose header is C++ only. */
char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status);

char *demangle(const char *name)
{
    /* Without the prefix, a kernel called "f" would be read as the type float. */
    char *readable = text_starts_with(name, "_Z") ? __cxa_demangle(name, NULL, NULL, NULL) : NULL;

    return readable ? readable : xstrdup(name);
}

#include "python/source.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "core/system.h"

static char library_folders[8][512];
static atomic_size_t library_folder_count;

enum source_kind source_kind_of(const char *path)
{
    if (strcmp(path, "<string>") == 0 || strcmp(path, "<stdin>") == 0)
        return SOURCE_TYPED;
    /* Compiled extensions make up frames with the relative paths of their .pyx files. */
    if (!*path || *path == '<' || strstr(path, "/site-packages/") ||
        strstr(path, "/dist-packages/") || strstr(path, ".pyx"))
        return SOURCE_LIBRARY;
    for (size_t i = 0; i < library_folder_count; i++)
        if (strncmp(path, library_folders[i], strlen(library_folders[i])) == 0)
            return SOURCE_LIBRARY;
    return SOURCE_USER;
}

void source_add_library_folder(const char *folder)
{
    if (library_folder_count == COUNT_OF(library_folders))
        return;
    snprintf(library_folders[library_folder_count], sizeof *library_folders, "%s", folder);
    library_folder_count++;
}

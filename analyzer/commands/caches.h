/* The caches that make a second run faster than a first, and private stand-ins for them. */
#ifndef COLDSPOT_COMMANDS_CACHES_H
#define COLDSPOT_COMMANDS_CACHES_H

#include "commands/child.h"

struct cache {
    const char *name;     /* as in a trace's `cache` properties, where it has one */
    const char *variable; /* names its folder */
    bool opt_in;          /* it exists only if the variable is set */
};

#define CACHE_COUNT 6
extern const struct cache caches[CACHE_COUNT];

/* Makes a folder that only we can read, under TMPDIR. The caller frees the path. */
int private_folder_create(char **path);

/* Removes it with all that it holds, following no links. Warns if it cannot. */
void private_folder_remove(const char *path);

/*
 * Points each cache at FOLDER/NAME, which is created if need be. An opt-in cache is left off unless
 * the environment already turns it on.
 */
int caches_redirect(const char *folder, struct environment *environment);

#endif

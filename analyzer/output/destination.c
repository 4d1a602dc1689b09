#include "output/destination.h"

#include "base/error.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_among(const struct stat *file, char *const *paths, int count)
{
    struct stat other;

    for (int i = 0; i < count; i++)
        if (!stat(paths[i], &other) && other.st_dev == file->st_dev && other.st_ino == file->st_ino)
            return true;
    return false;
}

static int create_new(struct destination *destination)
{
    int fd = open(destination->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

    if (fd >= 0)
        destination->created = xstrdup(destination->path);
    return fd;
}

static int create_replacement(struct destination *destination, const struct stat *old)
{
    destination->replaced = realpath(destination->path, NULL);
    if (!destination->replaced)
        return -1;

    char *name = xasprintf("%s.XXXXXX", destination->replaced);
    int fd = mkostemp(name, O_CLOEXEC);
    if (fd < 0) {
        free(name);
        return -1;
    }
    destination->created = name;
    fchmod(fd, old->st_mode & ACCESSPERMS);
    return fd;
}

static int write_error(const struct destination *destination)
{
    return error_set("%s: cannot write it: %s", destination->path, strerror(errno));
}

int destination_open(struct destination *destination, const char *path, bool force,
                     char *const *inputs, int input_count)
{
    struct stat old;
    int fd;

    *destination = (struct destination){.path = path};
    if (strcmp(path, "-") == 0) {
        destination->file = stdout;
        return 0;
    }
    if (stat(path, &old) != 0)
        fd = create_new(destination);
    else if (is_among(&old, inputs, input_count))
        return error_set("%s: is the trace being read; choose another name", path);
    else if (!S_ISREG(old.st_mode) || old.st_size == 0)
        fd = open(path, O_WRONLY | O_CLOEXEC);
    else if (force)
        fd = create_replacement(destination, &old);
    else
        return error_set("%s: exists already; --force replaces it", path);

    destination->file = fd < 0 ? NULL : fdopen(fd, "w");
    if (destination->file)
        return 0;
    int rc = write_error(destination);
    if (fd >= 0)
        close(fd);
    return destination_close(destination, rc);
}

int destination_close(struct destination *destination, int rc)
{
    /* main() checks standard output. */
    if (destination->file && destination->file != stdout) {
        bool failed = ferror(destination->file);
        if ((fclose(destination->file) != 0 || failed) && !rc && errno != EPIPE)
            rc = write_error(destination);
    }
    if (!rc && destination->replaced && rename(destination->created, destination->replaced) != 0)
        rc = write_error(destination);
    if (rc && destination->created)
        unlink(destination->created);
    free(destination->created);
    free(destination->replaced);
    *destination = (struct destination){0};
    return rc;
}

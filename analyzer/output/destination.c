#include "output/destination.h"

#include "base/error.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *volatile unfinished_file;

static void remove_unfinished_file(int signal_number)
{
    const char *path = unfinished_file;

    if (path)
        unlink(path);
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static void remove_if_interrupted(const char *path)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};

    unfinished_file = path;
    for (size_t i = 0; i < ARRAY_LENGTH(signals); i++)
        if (signal(signals[i], remove_unfinished_file) == SIG_IGN)
            signal(signals[i], SIG_IGN);
}

/* A closed pipe on standard output ends us, but only once the file is whole. */
static void put_off_sigpipe(struct destination *destination)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    sigprocmask(SIG_BLOCK, &set, &destination->signal_mask);
}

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
    struct stat old = {0};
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

    remove_if_interrupted(destination->created);
    destination->is_regular = fd >= 0 && (destination->created || S_ISREG(old.st_mode));
    if (destination->is_regular)
        put_off_sigpipe(destination);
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
        if ((fclose(destination->file) != 0 || failed) && !rc &&
            (destination->is_regular || errno != EPIPE))
            rc = write_error(destination);
    }
    if (!rc && destination->replaced && rename(destination->created, destination->replaced) != 0)
        rc = write_error(destination);
    if (rc && destination->created)
        unlink(destination->created);
    unfinished_file = NULL;
    if (destination->is_regular)
        sigprocmask(SIG_SETMASK, &destination->signal_mask, NULL);
    free(destination->created);
    free(destination->replaced);
    *destination = (struct destination){0};
    return rc;
}

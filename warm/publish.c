#include "warm/publish.h"

#include "warm/archive_writer.h"
#include "warm/bundle.h"
#include "warm/machine.h"
#include "warm/processes.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* A lock file that came back from the bundle would make PyTorch wait for its holder for ever. */
static bool is_transient(const char *path)
{
    static const char *const patterns[] = {"*/lock", "*.lock", ("*" WARM_PARTIAL), "*/tmp.pid_*"};

    for (size_t i = 0; i < ARRAY_LENGTH(patterns); i++)
        if (!fnmatch(patterns[i], path, 0))
            return true;
    return false;
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
    return a->st_size == b->st_size && time_ns(a->st_mtim) == time_ns(b->st_mtim);
}

static bool is_published(const struct publisher *publisher, const struct found_file *file)
{
    const struct found_file *known = files_named(&publisher->published, file->name);

    return known && is_unchanged(&known->status, &file->status);
}

static bool is_archived(const struct archive *archive, const struct found_file *file)
{
    const struct archive_entry *entry = archive_find(archive, file->name);

    return entry && entry->size == (uint64_t)file->status.st_size &&
           entry->mtime_ns == time_ns(file->status.st_mtim);
}

struct round {
    struct publisher *publisher;
    struct found_files present; /* all of the folder */
    struct found_files fresh;   /* complete, and not known to be published */
    char *prefix;
};

static void note_writer(const struct open_file *open, void *context)
{
    struct round *round = context;
    const struct found_file *file =
        files_named(&round->present, open->path + strlen(round->prefix));

    if (file && open->writes)
        vec_push(&round->publisher->unfinished,
                 (struct unfinished){open->pid, {xstrdup(file->name), file->status}});
}

/* A file whose writer died, and that has not changed since it was seen open, stays unfinished. */
static void find_unfinished(struct round *round)
{
    struct publisher *publisher = round->publisher;
    struct pids pids = processes_all();
    __typeof__(publisher->unfinished) before = publisher->unfinished;

    publisher->unfinished = (__typeof__(before)){0};
    vec_for_each (pid, &pids.list)
        process_each_file(*pid, round->prefix, note_writer, round);
    vec_free(&pids.list);
    /* After the search, since a writer may die during it. */
    vec_for_each (old, &before) {
        const struct found_file *now = files_named(&round->present, old->file.name);
        if (now && is_unchanged(&now->status, &old->file.status) &&
            !process_is_running(old->writer))
            vec_push(&publisher->unfinished, *old);
        else
            free(old->file.name);
    }
    vec_free(&before);
}

static bool is_unfinished(const struct publisher *publisher, const struct found_file *file)
{
    vec_for_each (open, &publisher->unfinished)
        if (!strcmp(open->file.name, file->name))
            return true;
    return false;
}

static void find_fresh(struct round *round, int64_t quiet_ns)
{
    struct publisher *publisher = round->publisher;
    int64_t doubted_ns = publisher->is_atomic ? 0 : view_doubted_ns(publisher->view);
    bool knows_writers = publisher->is_atomic;
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    vec_for_each (file, &round->present.list) {
        int64_t changed_ns = time_ns(file->status.st_ctim);
        if (is_published(publisher, file) || changed_ns <= doubted_ns || is_transient(file->name))
            continue;
        if (!knows_writers)
            find_unfinished(round);
        knows_writers = true;
        if ((!quiet_ns || changed_ns + quiet_ns <= time_ns(now)) && !is_unfinished(publisher, file))
            vec_push(&round->fresh.list, (struct found_file){xstrdup(file->name), file->status});
    }
}

/* NULL if the file has changed since it was found. */
static char *read_file(const struct round *round, const struct found_file *file)
{
    char *path = xasprintf("%s%s", round->prefix, file->name), *bytes = NULL;
    size_t size = file->status.st_size;
    struct stat after;

    if (S_ISLNK(file->status.st_mode)) {
        bytes = xcalloc(size + 1, 1);
        size = readlink(path, bytes, size);
    } else {
        int fd = open(path, O_RDONLY | O_NONBLOCK);
        bytes = read_exactly(fd, 0, size);
        close(fd);
    }
    if (size != (size_t)file->status.st_size || lstat(path, &after) ||
        !is_unchanged(&after, &file->status)) {
        free(bytes);
        bytes = NULL;
    }
    free(path);
    return bytes;
}

static bool was_deleted(const struct round *round, const char *name)
{
    return files_named(&round->publisher->published, name) && !files_named(&round->present, name);
}

/* What other runs published stays. Returns false if the old archive is beyond use. */
static bool carry_over(const struct round *round, const struct archive *old,
                       struct archive_writer *writer)
{
    for (size_t i = 0; i < old->count && !writer->failed; i++) {
        const char *name = archive_name(old, &old->entries[i]);
        if (files_named(&round->fresh, name) || was_deleted(round, name) ||
            !strcmp(name, MACHINE_ENTRY))
            continue;

        char *bytes = archive_read(old, &old->entries[i]);
        if (bytes)
            archive_writer_add(writer, name, old->entries[i], bytes);
        else if (!round->publisher->is_atomic)
            return false;
        free(bytes);
    }
    return true;
}

static void rewrite(const struct round *round, const struct archive *old)
{
    const struct publisher *publisher = round->publisher;
    const char *machine = publisher->view->machine;
    struct archive_writer writer;

    archive_writer_begin(&writer, publisher->store->fd, publisher->archive_name);
    if (!publisher->is_atomic)
        archive_writer_add(&writer, MACHINE_ENTRY, (struct archive_entry){.size = strlen(machine)},
                           machine);
    vec_for_each (file, &round->fresh.list) {
        struct archive_entry entry = {.size = file->status.st_size,
                                      .mtime_ns = time_ns(file->status.st_mtim),
                                      .mode = file->status.st_mode};
        char *bytes = writer.failed ? NULL : read_file(round, file);
        if (bytes)
            archive_writer_add(&writer, file->name, entry, bytes);
        free(bytes);
    }
    if (!carry_over(round, old, &writer)) {
        unlinkat(publisher->store->fd, publisher->archive_name, 0);
        writer.failed = true;
    }
    archive_writer_end(&writer);
}

/* Takes the archive's word for what is published: another keeper may have got there first. */
static void note_published(struct round *round)
{
    struct publisher *publisher = round->publisher;
    struct archive archive;

    store_archive(publisher->store, publisher->archive_name, &archive);
    files_free(&publisher->published);
    vec_for_each (file, &round->present.list)
        if (is_archived(&archive, file))
            vec_push(&publisher->published.list,
                     (struct found_file){xstrdup(file->name), file->status});
    archive_close(&archive);
}

static bool has_deletions(const struct round *round)
{
    vec_for_each (file, &round->publisher->published.list)
        if (!files_named(&round->present, file->name))
            return true;
    return false;
}

static void merge(struct round *round)
{
    const struct publisher *publisher = round->publisher;
    int lock = store_lock(publisher->store);
    struct archive old;
    bool differs = has_deletions(round);

    if (lock < 0)
        return;
    store_archive(publisher->store, publisher->archive_name, &old);
    vec_for_each (file, &round->fresh.list)
        differs = differs || !is_archived(&old, file);
    if (differs)
        rewrite(round, &old);
    archive_close(&old);
    note_published(round);
    close(lock);
}

void publish_begin(struct publisher *publisher)
{
    struct round round = {publisher, files_find(publisher->view->fd, publisher->folder)};

    note_published(&round);
    files_free(&round.present);
}

void publish(struct publisher *publisher, int64_t quiet_ns, pid_t witness)
{
    const struct view *view = publisher->view;
    struct round round = {publisher, files_find(view->fd, publisher->folder),
                          .prefix = xasprintf("%s/%s/", view->path, publisher->folder)};

    if (!disk_can_spare(view->fd, 0))
        view_doubt(view); /* a write may have been cut short */
    find_fresh(&round, quiet_ns);
    if ((round.fresh.list.count || has_deletions(&round)) &&
        (!witness || process_is_running(witness)))
        merge(&round);
    files_free(&round.present);
    files_free(&round.fresh);
    free(round.prefix);
}

/* Names, ranks and GPUs for the processes and threads in an Nsight Systems export. */
#include "import/nsys_reader.h"

#include <string.h>

struct device_scan {
    struct nsys_reader *reader;
    struct intern gpu_ids;
    VEC(struct device_row) gpus; /* in the order of gpu_ids; each owns its name */
    struct intern cuda_devices;  /* keys: a pid and its number for a GPU */
    VEC(int64_t) cuda_gpu_ids;   /* in the order of cuda_devices */
};

static void read_process_name(void *context, const struct row *row)
{
    struct nsys_process *process = nsys_find_process(context, row->values[0]);
    char *command = process && !process->name ? row_copy_text(row, 1) : NULL;

    if (!command)
        return;
    /* Neither the arguments nor the folder belong in a trace that people pass around. */
    command[strcspn(command, " ")] = '\0';
    const char *slash = strrchr(command, '/'), *program = slash ? slash + 1 : command;
    if (*program)
        process->name = xstrdup(program);
    free(command);
}

static void read_thread_name(void *context, const struct row *row)
{
    struct nsys_reader *reader = context;
    int64_t global_id = row->values[0];
    struct nsys_process *process = nsys_find_process(reader, global_id);
    const char *name = nsys_string(reader, row, 1);

    if (!process || !name || !*name)
        return;
    if (!process->name && (global_id & GLOBAL_ID_MASK) == process->pid)
        process->name = xstrdup(name);
    if (intern_find(&reader->thread_keys, &global_id, sizeof(global_id)))
        writer_name_thread(reader->writer, nsys_thread(reader, global_id), name);
}

static void read_rank(void *context, const struct row *row)
{
    struct nsys_process *process = nsys_find_process(context, row->values[0]);

    if (process && row->present[1])
        process->rank = bounded(row->values[1], INT32_MAX);
}

static void read_gpu(void *context, const struct row *row)
{
    enum {
        ID,
        NAME,
        MEMORY,
        MAJOR,
        MINOR,
        MULTIPROCESSORS
    };
    struct device_scan *scan = context;
    const int64_t *values = row->values;
    bool added;

    intern_add(&scan->gpu_ids, &values[ID], sizeof(int64_t), &added);
    if (added)
        vec_push(&scan->gpus,
                 (struct device_row){
                     .name = row_copy_text(row, NAME),
                     .memory_bytes = bounded(values[MEMORY], MOST_BYTES),
                     .compute_capability = compute_capability_of(values[MAJOR], values[MINOR]),
                     .multiprocessors = bounded(values[MULTIPROCESSORS], INT32_MAX)});
}

static void read_cuda_device(void *context, const struct row *row)
{
    struct device_scan *scan = context;
    bool added = false;

    if (row->present[2])
        intern_add(&scan->cuda_devices, row->values, 2 * sizeof(int64_t), &added);
    if (added)
        vec_push(&scan->cuda_gpu_ids, row->values[2]);
}

/* CUDA_VISIBLE_DEVICES gives each process its own numbers for the machine's GPUs. */
static void add_device(const struct device_scan *scan, const struct nsys_process *process,
                       int64_t device)
{
    int64_t key[] = {process->pid, device};
    uint32_t renumbered = intern_find(&scan->cuda_devices, key, sizeof(key));
    int64_t gpu_id = renumbered ? scan->cuda_gpu_ids.items[renumbered - 1] : device;
    uint32_t gpu = intern_find(&scan->gpu_ids, &gpu_id, sizeof(gpu_id));
    struct device_row row = gpu ? scan->gpus.items[gpu - 1] : (struct device_row){0};

    row.process_id = process->id;
    row.device = device;
    writer_set_device(scan->reader->writer, &row);
}

static void read_devices(struct nsys_reader *reader)
{
    struct device_scan scan = {.reader = reader};

    database_scan(reader->database, "TARGET_INFO_GPU",
                  "id name totalMemory computeMajor computeMinor smCount", NULL, read_gpu, &scan);
    database_scan(reader->database, "TARGET_INFO_CUDA_DEVICE", "pid cudaId gpuId", NULL,
                  read_cuda_device, &scan);
    vec_for_each (process, &reader->processes)
        for (int device = 0; device < MOST_DEVICES; device++)
            if (process->devices >> device & 1)
                add_device(&scan, process, device);

    vec_for_each (gpu, &scan.gpus)
        free((char *)gpu->name);
    vec_free(&scan.gpus);
    vec_free(&scan.cuda_gpu_ids);
    intern_free(&scan.gpu_ids);
    intern_free(&scan.cuda_devices);
}

void nsys_read_names(struct nsys_reader *reader)
{
    struct database *database = reader->database;

    database_scan(database, "PROCESSES", "globalPid name", NULL, read_process_name, reader);
    database_scan(database, "ThreadNames", "globalTid nameId", NULL, read_thread_name, reader);
    database_scan(database, "MPI_RANKS", "globalTid rank", NULL, read_rank, reader);
    read_devices(reader);
}

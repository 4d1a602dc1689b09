/* Fills and sums many buffers, which each step allocates and frees unless a switch keeps them. */
#include "kernels.h"
#include "runtime.h"
#include "workload.h"

#include <inttypes.h>

enum {
    BUFFER_VALUES = 4 << 20,
    BUFFER_BYTES = BUFFER_VALUES * sizeof(uint32_t),
    BUFFER_THREADS = 512 * BLOCK_THREADS,
};

static long buffer_count = 256;
static long reuse;
static long async;
static long release_threshold;

static cudaStream_t stream;
static void **buffers;
static uint64_t *total;
static uint64_t expected_total;

/* By default a pool gives its free memory back to the system at every synchronisation. */
static void pool_keep_memory(void)
{
    cudaMemPool_t pool;
    uint64_t threshold = UINT64_MAX;

    RUNTIME_CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
    RUNTIME_CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
}

static void alloc_prepare(void)
{
    if (release_threshold && !async)
        workload_exit(EXIT_USAGE, "--release-threshold needs --async");
    runtime_start();
    RUNTIME_CHECK(cudaStreamCreate(&stream));
    if (release_threshold)
        pool_keep_memory();
    buffers = workload_allocate(buffer_count, sizeof(*buffers));
    total = runtime_allocate(sizeof(*total));
    RUNTIME_CHECK(cudaMemset(total, 0, sizeof(*total)));
}

static void buffers_allocate(void)
{
    for (long i = 0; i < buffer_count; i++) {
        if (async)
            RUNTIME_CHECK(cudaMallocAsync(&buffers[i], BUFFER_BYTES, stream));
        else
            buffers[i] = runtime_allocate(BUFFER_BYTES);
    }
}

static void buffers_use(long index)
{
    uint32_t count = BUFFER_VALUES;

    for (long i = 0; i < buffer_count; i++) {
        uint32_t value = index + i;

        runtime_launch(kernel_fill(), BUFFER_THREADS, (void *[]){&buffers[i], &count, &value},
                       stream);
        runtime_launch(kernel_total(), BUFFER_THREADS, (void *[]){&buffers[i], &count, &total},
                       stream);
        expected_total += (uint64_t)value * count;
    }
    RUNTIME_CHECK(cudaStreamSynchronize(stream));
}

static void buffers_free(void)
{
    for (long i = 0; i < buffer_count; i++) {
        if (async)
            RUNTIME_CHECK(cudaFreeAsync(buffers[i], stream));
        else
            RUNTIME_CHECK(cudaFree(buffers[i]));
        buffers[i] = NULL;
    }
    RUNTIME_CHECK(cudaStreamSynchronize(stream));
}

static void alloc_step(long index)
{
    if (!buffers[0])
        buffers_allocate();
    buffers_use(index);
    if (!reuse)
        buffers_free();
}

static void alloc_verify(void)
{
    uint64_t found;

    RUNTIME_CHECK(cudaMemcpy(&found, total, sizeof(found), cudaMemcpyDeviceToHost));
    if (found != expected_total)
        workload_fail("wrong result: the total is %" PRIu64 ", not %" PRIu64, found,
                      expected_total);
}

const struct workload alloc_workload = {
    .name = "alloc",
    .summary = "allocate, use and free many buffers in every step",
    .knobs =
        (const struct knob[]){
            {"buffers", "number of 16 MiB buffers", &buffer_count, 65536},
            {"reuse", "keep the buffers that step 0 allocated", &reuse},
            {"async", "use cudaMallocAsync instead of cudaMalloc", &async},
            {"release-threshold", "with --async: let the pool keep its memory", &release_threshold},
            {0},
        },
    .prepare = alloc_prepare,
    .step = alloc_step,
    .verify = alloc_verify,
};

/* A CUPTI client that traces kernels and throws the records away.
 * scripts/benchmark names it in CUDA_INJECTION64_PATH, to tell CUPTI's cost from the tracer's.
 * With BARE_CUPTI_STOP set it stops a second after the first launch: the least that `auto` can
 * cost. */
#include <cupti.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = 1 << 20
};

static atomic_bool has_launched;

/* The driver calls this at the start of cuInit. Returns 1 on success. */
int InitializeInjection(void);

static void buffer_give(uint8_t **buffer, size_t *size, size_t *most_records)
{
    has_launched = true;
    *buffer = calloc(1, BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

static void buffer_discard(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                           size_t used)
{
    (void)context, (void)stream, (void)size, (void)used;
    free(buffer);
}

static void *stop_soon(void *unused)
{
    while (!has_launched)
        usleep(10000);
    sleep(1);
    if (cuptiActivityEnableRuntimeApi(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, 0) ==
            CUPTI_SUCCESS &&
        cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) == CUPTI_SUCCESS)
        fputs("bare-cupti: stopped\n", stderr);
    return unused;
}

int InitializeInjection(void)
{
    pthread_t stopper;

    if (cuptiActivityRegisterCallbacks(buffer_give, buffer_discard) != CUPTI_SUCCESS ||
        cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) != CUPTI_SUCCESS ||
        cuptiActivityEnableRuntimeApi(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, 1) !=
            CUPTI_SUCCESS)
        return 0;
    fputs("bare-cupti: recording\n", stderr);
    if (getenv("BARE_CUPTI_STOP") && pthread_create(&stopper, NULL, stop_soon, NULL) == 0)
        pthread_detach(stopper);
    return 1;
}

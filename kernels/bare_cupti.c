/* The least that tracing kernels can cost: a CUPTI client that throws its records away.
 * scripts/benchmark names it in CUDA_INJECTION64_PATH, to tell CUPTI's cost from the tracer's. */
#include <cupti.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    BUFFER_BYTES = 1 << 20
};

/* The driver calls this at the start of cuInit. Returns 1 on success. */
int InitializeInjection(void);

static void buffer_give(uint8_t **buffer, size_t *size, size_t *most_records)
{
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

int InitializeInjection(void)
{
    if (cuptiActivityRegisterCallbacks(buffer_give, buffer_discard) != CUPTI_SUCCESS ||
        cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) != CUPTI_SUCCESS ||
        cuptiActivityEnableRuntimeApi(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, 1) !=
            CUPTI_SUCCESS)
        return 0;
    fputs("bare-cupti: recording\n", stderr);
    return 1;
}

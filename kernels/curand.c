/* Fills a matrix with cuRAND and sums it. Step 0 starts from nothing, unless a switch moves one of
 * its one-time costs ahead of it. */
#include "kernels.h"
#include "runtime.h"
#include "workload.h"

#include <curand.h>
#include <math.h>
#include <stdbool.h>

#define CURAND_CHECK(call) curand_check((call), #call)
#define MATRIX_ELEMENTS ((size_t)MATRIX_SIDE * MATRIX_SIDE)

enum {
    BAND_THREADS = 64 * BLOCK_THREADS
};

static long early_driver;
static long early_context;
static long early_kernels;
static long early_memory;

static curandGenerator_t generator;
static float *matrix;
static float *band_sums;
static float *host_matrix; /* pinned, and so by far the slowest to allocate */
static float *host_band_sums;

static void curand_check(curandStatus_t status, const char *call)
{
    if (status != CURAND_STATUS_SUCCESS)
        workload_fail("%s: cuRAND status %d", call, (int)status);
}

static void memory_allocate(void)
{
    matrix = runtime_allocate(MATRIX_ELEMENTS * sizeof(float));
    band_sums = runtime_allocate(MATRIX_BANDS * sizeof(float));
    RUNTIME_CHECK(cudaMallocHost((void **)&host_matrix, MATRIX_ELEMENTS * sizeof(float)));
    RUNTIME_CHECK(cudaMallocHost((void **)&host_band_sums, MATRIX_BANDS * sizeof(float)));
}

/* Asking for a kernel's attributes loads it. */
static void kernels_load(void)
{
    struct cudaFuncAttributes attributes;

    for (int band = 0; band < MATRIX_BANDS; band++)
        RUNTIME_CHECK(cudaFuncGetAttributes(&attributes, kernel_sum_band(band)));
}

static void curand_prepare(void)
{
    if (early_context || early_kernels || early_memory)
        runtime_start();
    else if (early_driver)
        runtime_start_driver();
    if (early_kernels)
        kernels_load();
    if (early_memory)
        memory_allocate();
}

static void curand_step(long index)
{
    (void)index;
    if (!matrix)
        memory_allocate();
    if (!generator)
        CURAND_CHECK(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10));

    CURAND_CHECK(curandGenerateUniform(generator, matrix, MATRIX_ELEMENTS));
    RUNTIME_CHECK(cudaMemsetAsync(band_sums, 0, MATRIX_BANDS * sizeof(float), NULL));
    for (int band = 0; band < MATRIX_BANDS; band++)
        runtime_launch(kernel_sum_band(band), BAND_THREADS, (void *[]){&matrix, &band_sums}, NULL);
    RUNTIME_CHECK(cudaMemcpyAsync(host_band_sums, band_sums, MATRIX_BANDS * sizeof(float),
                                  cudaMemcpyDeviceToHost, NULL));
    RUNTIME_CHECK(cudaDeviceSynchronize());
}

static void curand_verify(void)
{
    double total = 0;

    RUNTIME_CHECK(
        cudaMemcpy(host_matrix, matrix, MATRIX_ELEMENTS * sizeof(float), cudaMemcpyDeviceToHost));
    for (size_t band = 0; band < MATRIX_BANDS; band++) {
        double expected = 0;

        for (size_t i = 0; i < BAND_ELEMENTS; i++)
            expected += host_matrix[band * BAND_ELEMENTS + i];
        bool close = fabs(host_band_sums[band] - expected) <= 1e-4 * expected;
        if (!close)
            workload_fail("wrong result: band %zu sums to %g, not %g", band, host_band_sums[band],
                          expected);
        total += expected;
    }
    /* The mean of so many uniform numbers has a standard deviation of 3e-5. */
    if (fabs(total / MATRIX_ELEMENTS - 0.5) > 1e-3)
        workload_fail("wrong result: the mean is %g, not 0.5", total / MATRIX_ELEMENTS);
}

const struct workload curand_workload = {
    .name = "curand",
    .summary = "fill a 10,000 x 10,000 matrix and sum it, starting from nothing",
    .knobs =
        (const struct knob[]){
            {"early-driver", "initialise the driver before step 0", &early_driver},
            {"early-context", "create the context too", &early_context},
            {"early-kernels", "create the context and load the summing kernels", &early_kernels},
            {"early-memory", "create the context and allocate the buffers", &early_memory},
            {0},
        },
    .prepare = curand_prepare,
    .step = curand_step,
    .verify = curand_verify,
};

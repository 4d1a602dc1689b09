#include "kernels.h"

#include <utility>

/* Unrolled, so that the kernels have some size to load; not inlined, so that they compile quickly.
 */
static __device__ __noinline__ void sum_elements(const float *elements, float *result)
{
    float sum = 0;

#pragma unroll 32
    for (int i = blockIdx.x * BLOCK_THREADS + threadIdx.x; i < BAND_ELEMENTS;
         i += gridDim.x * BLOCK_THREADS)
        sum += elements[i];
    for (int lanes = 16; lanes > 0; lanes /= 2)
        sum += __shfl_down_sync(~0u, sum, lanes);
    if (threadIdx.x % 32 == 0)
        atomicAdd(result, sum);
}

template <int band> __global__ void sum_band(const float *matrix, float *sums)
{
    sum_elements(matrix + band * BAND_ELEMENTS, sums + band);
}

template <int... bands> static const void *kernel_at(int band, std::integer_sequence<int, bands...>)
{
    static const void *const kernels[] = {(const void *)sum_band<bands>...};

    return kernels[band];
}

const void *kernel_sum_band(int band)
{
    return kernel_at(band, std::make_integer_sequence<int, MATRIX_BANDS>());
}

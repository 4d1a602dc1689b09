#include "kernels.h"

#include <stdint.h>

__global__ void increment(uint32_t *values, uint32_t count)
{
    uint32_t i = blockIdx.x * BLOCK_THREADS + threadIdx.x;

    if (i < count)
        values[i]++;
}

__global__ void fill(uint32_t *values, uint32_t count, uint32_t value)
{
    uint32_t stride = gridDim.x * BLOCK_THREADS;

    for (uint32_t i = blockIdx.x * BLOCK_THREADS + threadIdx.x; i < count; i += stride)
        values[i] = value;
}

__global__ void total(const uint32_t *values, uint32_t count, unsigned long long *result)
{
    uint32_t stride = gridDim.x * BLOCK_THREADS;
    unsigned long long sum = 0;

    for (uint32_t i = blockIdx.x * BLOCK_THREADS + threadIdx.x; i < count; i += stride)
        sum += values[i];
    for (int lanes = 16; lanes > 0; lanes /= 2)
        sum += __shfl_down_sync(~0u, sum, lanes);
    if (threadIdx.x % 32 == 0)
        atomicAdd(result, sum);
}

const void *kernel_increment(void)
{
    return (const void *)increment;
}

const void *kernel_fill(void)
{
    return (const void *)fill;
}

const void *kernel_total(void)
{
    return (const void *)total;
}

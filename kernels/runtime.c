#include "runtime.h"

#include "kernels.h"
#include "workload.h"

void runtime_check(cudaError_t status, const char *call)
{
    int driver = 0;

    if (status == cudaSuccess)
        return;
    if (status == cudaErrorNoDevice)
        workload_fail("no GPU: the NVIDIA driver finds no device");
    if (status != cudaErrorInsufficientDriver && status != cudaErrorStubLibrary)
        workload_fail("%s: %s", call, cudaGetErrorString(status));
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
        workload_fail("no GPU: the NVIDIA driver (libcuda.so.1) is not installed");
    workload_fail("the NVIDIA driver supports CUDA %d.%d, but this program needs %d", driver / 1000,
                  driver % 1000 / 10, CUDART_VERSION / 1000);
}

void runtime_start_driver(void)
{
    int devices;

    RUNTIME_CHECK(cudaGetDeviceCount(&devices));
}

void runtime_start(void)
{
    double start_ms = workload_clock_ms();

    RUNTIME_CHECK(cudaFree(NULL));
    workload_print_init(start_ms);
}

void *runtime_allocate(size_t bytes)
{
    void *memory;

    RUNTIME_CHECK(cudaMalloc(&memory, bytes));
    return memory;
}

void runtime_launch(const void *kernel, size_t threads, void **arguments, cudaStream_t stream)
{
    dim3 grid = {(threads + BLOCK_THREADS - 1) / BLOCK_THREADS, 1, 1};
    dim3 block = {BLOCK_THREADS, 1, 1};

    RUNTIME_CHECK(cudaLaunchKernel(kernel, grid, block, arguments, 0, stream));
}

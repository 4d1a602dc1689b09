/* Helpers for the workloads that use the CUDA runtime. Each fails the program on an error. */
#ifndef COLDSPOT_KERNELS_RUNTIME_H
#define COLDSPOT_KERNELS_RUNTIME_H

#include <cuda_runtime_api.h>

#define RUNTIME_CHECK(call) runtime_check((call), #call)

/* Fails unless `status` is success. Says so if the driver or the GPU is missing. */
void runtime_check(cudaError_t status, const char *call);

/* Initialises the driver, without creating a context. */
void runtime_start_driver(void);

/* Initialises the driver, creates the context, and prints how long that took. */
void runtime_start(void);

/* Returns device memory. */
void *runtime_allocate(size_t bytes);

/* Launches a kernel of kernels.h with at least `threads` threads. */
void runtime_launch(const void *kernel, size_t threads, void **arguments, cudaStream_t stream);

#endif

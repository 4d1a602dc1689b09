/* The device code, as addresses for cudaLaunchKernel. Each comment gives the kernel's arguments. */
#ifndef COLDSPOT_KERNELS_KERNELS_H
#define COLDSPOT_KERNELS_KERNELS_H

#ifdef __cplusplus
extern "C" {
#endif

enum {
    BLOCK_THREADS = 256,
    MATRIX_SIDE = 10000,
    MATRIX_BANDS = 1000,
    BAND_ELEMENTS = MATRIX_SIDE / MATRIX_BANDS * MATRIX_SIDE,
};

/* (uint32_t *values, uint32_t count): adds 1 to each value. One thread for each. */
const void *kernel_increment(void);

/* (uint32_t *values, uint32_t count, uint32_t value): sets each value. Any number of threads. */
const void *kernel_fill(void);

/* (const uint32_t *values, uint32_t count, uint64_t *total): adds the values to `total`. */
const void *kernel_total(void);

/* (const float *matrix, float *sums): adds the band's elements to sums[band]. Each band has a
 * kernel of its own, as a library has one for each type and size, so that there is much to load. */
const void *kernel_sum_band(int band);

#ifdef __cplusplus
}
#endif

#endif

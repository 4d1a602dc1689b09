/* NVTX ranges and marks, taken straight from NVTX so that they do not depend on CUPTI. */
#ifndef COLDSPOT_CUDA_NVTX_H
#define COLDSPOT_CUDA_NVTX_H

/* Ends the ranges that the program left open. */
void nvtx_close_open_ranges(void);

void nvtx_after_fork_in_child(void);

#endif

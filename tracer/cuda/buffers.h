/* The activity buffers lent to CUPTI. */
#ifndef COLDSPOT_CUDA_BUFFERS_H
#define COLDSPOT_CUDA_BUFFERS_H

#include <stddef.h>
#include <stdint.h>

/* CUPTI's request callback. It gives zeroed memory, or none when too much is out on loan. */
void buffers_lend(uint8_t **buffer, size_t *size, size_t *max_records);

/* Takes back a buffer that CUPTI has completed. */
void buffers_take_back(uint8_t *buffer, size_t size);

/* Touches a few spare buffers, so that no thread of the program takes their page faults. */
void buffers_stock_up(void);

#endif

/* What only CUPTI's callbacks show: initialisation, and cold events as they begin. */
#ifndef COLDSPOT_CUDA_CALLBACKS_H
#define COLDSPOT_CUDA_CALLBACKS_H

#include "cuda/cupti_api.h"

/* Subscribes, on the thread that has been in cuInit since `driver_start_ns`. */
CUptiResult callbacks_subscribe(int64_t driver_start_ns);
void callbacks_enable(void);

/* Hears the calls that it needs and `extra_roles`, and drops the rest once it safely can. */
void callbacks_review(unsigned extra_roles);

/* Keeps a running count of launches, for when they are not recorded one by one. */
void callbacks_count_launches(bool counting);
void callbacks_record_launch_count(void);

#endif

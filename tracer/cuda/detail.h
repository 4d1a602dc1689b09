/* How much of CUDA is recorded: the policy behind the levels full, watch and auto. */
#ifndef COLDSPOT_CUDA_DETAIL_H
#define COLDSPOT_CUDA_DETAIL_H

/* Something cold has begun, such as a compile: `auto` returns to full. Cheap, from any thread. */
void detail_note_cold_event(void);

#endif

/* Pinned and managed memory. */
#include "frameworks/framework.h"

/* A prefetch moves the same bytes without the faults, but the host must still map each page. */
#define SAVED_OF_GPU_FAULTS 0.75
#define SAVED_OF_HOST_FAULTS 0.3

static double faults(const struct symptom *symptom)
{
    if (symptom->segment->reason == REASON_GPU_FAULT)
        return SAVED_OF_GPU_FAULTS;
    return symptom->segment->reason == REASON_HOST_FAULT ? SAVED_OF_HOST_FAULTS : 0;
}

static bool pins_by_itself(const struct symptom *symptom)
{
    return !empties_allocators(symptom);
}

static const struct remedy_rule remedies[] = {
    {"prefetch_managed", ANYWHERE,
     "Call cudaMemPrefetchAsync before the GPU or the host touches managed memory that the other "
     "used last",
     NULL, faults},
    {"reuse_pinned", IN_EVERY_STEP, "Pin one staging buffer, outside the loop, and reuse it",
     .fits = pins_by_itself, .reason = REASON_PINNED},
    {"pin_ahead", IN_LATE_SPIKE,
     "Pin one staging buffer of the largest size at start-up, and reuse it", .fits = pins_by_itself,
     .reason = REASON_PINNED, .moves = true},
};

const struct framework host_memory_framework = {.remedies = LIST(remedies)};

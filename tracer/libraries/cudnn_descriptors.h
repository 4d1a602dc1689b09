/* Follows a problem's description through cuDNN's backend descriptors, from tensors to plans. */
#ifndef COLDSPOT_LIBRARIES_CUDNN_DESCRIPTORS_H
#define COLDSPOT_LIBRARIES_CUDNN_DESCRIPTORS_H

#include "libraries/library_span.h"

/* Values of cudnnBackendDescriptorType_t. */
enum descriptor_type {
    DESCRIPTOR_ENGINE = 2,
    DESCRIPTOR_ENGINE_CONFIG = 3,
    DESCRIPTOR_HEURISTICS = 4,
    DESCRIPTOR_PLAN = 5,
    DESCRIPTOR_GRAPH = 15,
    DESCRIPTOR_TENSOR = 17,
};

struct description {
    int type;     /* 0 if the descriptor is not followed */
    int64_t plan; /* counts up from 1 */
    bool has_run;
    char problem[PROBLEM_CAPACITY];
};

void descriptor_created(const void *handle, int type);
void descriptor_destroyed(const void *handle);

/* After a successful cudnnBackendSetAttribute or cudnnBackendGetAttribute. */
void descriptor_attribute_set(const void *handle, int attribute, int type, int64_t count,
                              const void *elements);
void descriptor_attribute_read(const void *handle, int type, int64_t count, const void *elements);

/* Describes a descriptor as it was before this call; `runs` notes that a plan has now run. */
void descriptor_describe(const void *handle, bool runs, struct description *description);

void descriptors_after_fork_in_child(void);

#endif

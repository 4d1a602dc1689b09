/* How the fake driver tells the fake CUPTI what happens. */
#ifndef COLDSPOT_TESTS_FAKE_TOOL_H
#define COLDSPOT_TESTS_FAKE_TOOL_H

#include <cupti.h>

struct fake_call {
    CUpti_CallbackDomain domain;
    CUpti_CallbackId id;
    uint32_t correlation;
    uint64_t start;
};

struct fake_tool {
    uint64_t (*now)(void);
    uint32_t (*thread)(void);
    void (*enter)(struct fake_call *call);
    void (*leave)(const struct fake_call *call);
    void (*resource)(CUpti_CallbackId id);
    void (*activity)(const void *record, size_t size);
};

void fake_driver_attach(const struct fake_tool *tool);

#endif

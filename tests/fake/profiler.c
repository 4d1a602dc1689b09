/* A profiler inside the program, as torch.profiler is. It prints what CUPTI gave it. */
#include <cupti.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void start_linked(void);
void start_dynamic(void);
void stop(void);

static unsigned timely_kernels, other_records;

static void lend(uint8_t **buffer, size_t *size, size_t *max_records)
{
    static _Alignas(8) uint8_t storage[1 << 20] = {1};
    *buffer = storage;
    *size = sizeof storage;
    *max_records = 0;
}

static void complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size;
    CUpti_Activity *record = NULL;
    while (cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS) {
        if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
            other_records++;
            continue;
        }
        uint64_t start = ((const CUpti_ActivityKernel9 *)record)->start;
        timely_kernels += llabs((long long)(start / 1000000000) - time(NULL)) < 60;
    }
}

static void ignore(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *call)
{
    (void)data, (void)domain, (void)id, (void)call;
}

static void start(__typeof__(cuptiSubscribe) *subscribe)
{
    CUpti_SubscriberHandle handle;
    if (subscribe(&handle, ignore, NULL) != CUPTI_SUCCESS)
        abort();
    cuptiActivityRegisterCallbacks(lend, complete);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

void start_linked(void)
{
    start(cuptiSubscribe);
}

void start_dynamic(void)
{
    start(dlsym(dlopen("libcupti.so.13", RTLD_NOW), "cuptiSubscribe"));
}

void stop(void)
{
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    printf("profiler saw %u kernels and %u other records\n", timely_kernels, other_records);
}

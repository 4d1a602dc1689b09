/* Runs a long kernel that exists only as PTX, through the driver API alone. Step 0 has the driver
 * compile it, or find it in the cache under CUDA_CACHE_PATH. */
#include "workload.h"

#include <cuda.h>
#include <dlfcn.h>
#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCKS = 4,
    THREADS = 256,
    VALUES = BLOCKS * THREADS
};

/* Bound at run time, so that the program starts without a driver and can say what is missing.
 * cuda.h renames some of these (cuMemAlloc is cuMemAlloc_v2), here as in a call. */
#define DRIVER_FUNCTIONS(X)     \
    X(cuGetErrorString)         \
    X(cuInit)                   \
    X(cuDeviceGet)              \
    X(cuDevicePrimaryCtxRetain) \
    X(cuCtxSetCurrent)          \
    X(cuMemAlloc)               \
    X(cuMemcpyDtoH)             \
    X(cuModuleLoadData)         \
    X(cuModuleGetFunction)      \
    X(cuLaunchKernel)           \
    X(cuStreamSynchronize)
#define QUOTED(name) #name
#define DRIVER_MEMBER(name) __typeof__(name) *(name);
#define DRIVER_BIND(name) driver.name = (__typeof__(name) *)symbol_find(library, QUOTED(name));
#define DRIVER_CALL(name, ...) driver_check(driver.name(__VA_ARGS__), #name)

static struct {
    DRIVER_FUNCTIONS(DRIVER_MEMBER)
} driver;

static long rounds = 3000;
static long empty_cache;

static char *cache_folder;
static char *ptx;
static CUfunction kernel;
static CUdeviceptr values;

static void *symbol_find(void *library, const char *name)
{
    void *symbol = dlsym(library, name);

    if (!symbol)
        workload_fail("the NVIDIA driver is too old: it lacks %s", name);
    return symbol;
}

static void driver_check(CUresult status, const char *call)
{
    const char *text = NULL;

    if (status == CUDA_SUCCESS)
        return;
    if (status == CUDA_ERROR_NO_DEVICE)
        workload_fail("no GPU: the NVIDIA driver finds no device");
    driver.cuGetErrorString(status, &text);
    workload_fail("%s: %s (%d)", call, text ? text : "unknown error", (int)status);
}

static void driver_start(void)
{
    double start_ms = workload_clock_ms();
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    CUdevice device;
    CUcontext context;

    if (!library)
        workload_fail("no GPU: the NVIDIA driver (libcuda.so.1) is not installed");
    DRIVER_FUNCTIONS(DRIVER_BIND)
    DRIVER_CALL(cuInit, 0);
    DRIVER_CALL(cuDeviceGet, &device, 0);
    DRIVER_CALL(cuDevicePrimaryCtxRetain, &context, device);
    DRIVER_CALL(cuCtxSetCurrent, context);
    workload_print_init(start_ms);
}

static int entry_remove(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void cache_remove(void)
{
    nftw(cache_folder, entry_remove, 8, FTW_DEPTH | FTW_PHYS);
}

static void cache_make_private(void)
{
    const char *parent = getenv("TMPDIR");

    if (asprintf(&cache_folder, "%s/coldspot-workload-XXXXXX", parent ? parent : "/tmp") < 0)
        workload_fail("out of host memory");
    if (!mkdtemp(cache_folder))
        workload_fail("cannot create %s: %s", cache_folder, strerror(errno));
    atexit(cache_remove);
    setenv("CUDA_CACHE_PATH", cache_folder, 1);
}

static uint32_t round_multiplier(long round)
{
    return (uint32_t)round * 2654435761U | 1;
}

static uint32_t round_shift(long round)
{
    return 7 + round % 13;
}

/* What the kernel computes. */
static uint32_t scramble(uint32_t value)
{
    for (long round = 0; round < rounds; round++) {
        value = value * round_multiplier(round) + 1;
        value ^= value >> round_shift(round);
    }
    return value;
}

/* Writes scramble() of each thread's index as PTX, unrolled so that it is slow to compile. */
static void ptx_write(void)
{
    size_t size;
    FILE *text = open_memstream(&ptx, &size);

    if (!text)
        workload_fail("out of host memory");
    fprintf(text,
            ".version 7.0\n.target sm_52\n.address_size 64\n"
            ".visible .entry scramble(.param .u64 values)\n{\n"
            ".reg .b32 %%block, %%thread, %%value, %%high;\n"
            ".reg .b64 %%address;\n"
            "mov.u32 %%block, %%ctaid.x;\n"
            "mov.u32 %%thread, %%tid.x;\n"
            "mad.lo.u32 %%value, %%block, %d, %%thread;\n"
            "ld.param.u64 %%address, [values];\n"
            "cvta.to.global.u64 %%address, %%address;\n"
            "mad.wide.u32 %%address, %%value, 4, %%address;\n",
            THREADS);
    for (long round = 0; round < rounds; round++)
        fprintf(text,
                "mad.lo.u32 %%value, %%value, %" PRIu32 ", 1;\n"
                "shr.u32 %%high, %%value, %" PRIu32 ";\n"
                "xor.b32 %%value, %%value, %%high;\n",
                round_multiplier(round), round_shift(round));
    fputs("st.global.u32 [%address], %value;\nret;\n}\n", text);
    if (fclose(text) != 0)
        workload_fail("out of host memory");
}

static void jit_prepare(void)
{
    if (empty_cache)
        cache_make_private();
    ptx_write();
    driver_start();
    DRIVER_CALL(cuMemAlloc, &values, VALUES * sizeof(uint32_t));
}

static void jit_step(long index)
{
    (void)index;
    if (!kernel) {
        CUmodule module;

        DRIVER_CALL(cuModuleLoadData, &module, ptx);
        DRIVER_CALL(cuModuleGetFunction, &kernel, module, "scramble");
    }
    DRIVER_CALL(cuLaunchKernel, kernel, BLOCKS, 1, 1, THREADS, 1, 1, 0, NULL, (void *[]){&values},
                NULL);
    DRIVER_CALL(cuStreamSynchronize, NULL);
}

static void jit_verify(void)
{
    uint32_t found[VALUES];

    DRIVER_CALL(cuMemcpyDtoH, found, values, sizeof(found));
    for (uint32_t i = 0; i < VALUES; i++) {
        if (found[i] != scramble(i))
            workload_fail("wrong result: value %" PRIu32 " is %" PRIu32 ", not %" PRIu32, i,
                          found[i], scramble(i));
    }
}

const struct workload jit_workload = {
    .name = "jit",
    .summary = "load a kernel that exists only as PTX, with the driver API",
    .knobs =
        (const struct knob[]){
            {"rounds", "length of the kernel", &rounds, 100000},
            {"empty-cache", "use an empty, temporary CUDA_CACHE_PATH", &empty_cache},
            {0},
        },
    .prepare = jit_prepare,
    .step = jit_step,
    .verify = jit_verify,
};

/* Runs three convolution layers forward and backward. A shape is planned when it is first seen. */
#include "conv.h"

#include "runtime.h"
#include "workload.h"

#include <stdlib.h>

enum {
    BATCH = 16,
    BATCH_SIZES = 8, /* changing shapes start over after this many steps */
    LAYERS = 3,
    WORKSPACE_BYTES = 1 << 30,
};

/* The first is heavy, so that timing its candidates costs more than loading cuDNN varies by. */
static const struct conv_shape layer_shapes[LAYERS] = {
    {BATCH, 512, 512, 56, 7},
    {BATCH, 128, 128, 28, 3},
    {BATCH, 256, 512, 14, 1},
};

static long use_backend;
static long search;
static long changing_shapes;

static struct conv_library library;
static struct conv_problem problems[LAYERS][PASS_COUNT];
static void *plans[BATCH_SIZES][LAYERS][PASS_COUNT];

void conv_check_status(cudnnStatus_t status, const char *call)
{
    if (status != CUDNN_STATUS_SUCCESS)
        workload_fail("%s: %s", call, cudnnGetErrorString(status));
}

size_t conv_x_elements(const struct conv_shape *shape)
{
    return (size_t)shape->batch * shape->in_channels * shape->image_side * shape->image_side;
}

size_t conv_w_elements(const struct conv_shape *shape)
{
    return (size_t)shape->out_channels * shape->in_channels * shape->filter_side *
           shape->filter_side;
}

size_t conv_y_elements(const struct conv_shape *shape)
{
    return (size_t)shape->batch * shape->out_channels * shape->image_side * shape->image_side;
}

/* Returns a device tensor of numbers between -1 and 1. */
static float *tensor_random(size_t elements)
{
    static uint32_t state = 1;
    size_t filled = elements < CONV_INPUT_PERIOD ? elements : CONV_INPUT_PERIOD;
    float *host = workload_allocate(filled, sizeof(float));
    float *device = runtime_allocate(elements * sizeof(float));

    for (size_t i = 0; i < filled; i++) {
        state = state * 1664525 + 1013904223;
        host[i] = (float)(state >> 8) / (1 << 23) - 1;
    }
    RUNTIME_CHECK(cudaMemcpy(device, host, filled * sizeof(float), cudaMemcpyHostToDevice));
    free(host);
    for (; filled < elements; filled *= 2) {
        size_t more = elements - filled < filled ? elements - filled : filled;

        RUNTIME_CHECK(
            cudaMemcpy(device + filled, device, more * sizeof(float), cudaMemcpyDeviceToDevice));
    }
    return device;
}

/* The passes share their inputs, and each has an output of its own. */
static void layer_prepare(struct conv_problem passes[PASS_COUNT], struct conv_shape shape)
{
    if (changing_shapes)
        shape.batch += BATCH_SIZES - 1;

    float *x = tensor_random(conv_x_elements(&shape));
    float *w = tensor_random(conv_w_elements(&shape));
    float *y = tensor_random(conv_y_elements(&shape));

    for (int pass = 0; pass < PASS_COUNT; pass++)
        passes[pass] = (struct conv_problem){pass, shape, x, w, y};
    passes[PASS_FORWARD].y = runtime_allocate(conv_y_elements(&shape) * sizeof(float));
    passes[PASS_BACKWARD_DATA].x = runtime_allocate(conv_x_elements(&shape) * sizeof(float));
    passes[PASS_BACKWARD_FILTER].w = runtime_allocate(conv_w_elements(&shape) * sizeof(float));
}

static void conv_prepare(void)
{
    runtime_start();
    for (int layer = 0; layer < LAYERS; layer++)
        layer_prepare(problems[layer], layer_shapes[layer]);
    library.workspace_bytes = WORKSPACE_BYTES;
    library.workspace = runtime_allocate(WORKSPACE_BYTES);
    RUNTIME_CHECK(cudaDeviceSynchronize());
}

static void pass_run(int layer, enum conv_pass pass, int extra_images)
{
    const struct conv_api *api = use_backend ? &conv_backend_api : &conv_legacy_api;
    struct conv_problem *problem = &problems[layer][pass];
    void **plan = &plans[extra_images][layer][pass];

    problem->shape.batch = BATCH + extra_images;
    if (!*plan)
        *plan = api->plan(&library, problem, search);
    api->execute(&library, *plan);
}

static void conv_step(long index)
{
    int extra_images = changing_shapes ? index % BATCH_SIZES : 0;

    if (!library.handle)
        CUDNN_CHECK(cudnnCreate(&library.handle));
    for (int layer = 0; layer < LAYERS; layer++)
        pass_run(layer, PASS_FORWARD, extra_images);
    for (int layer = LAYERS - 1; layer >= 0; layer--) {
        pass_run(layer, PASS_BACKWARD_DATA, extra_images);
        pass_run(layer, PASS_BACKWARD_FILTER, extra_images);
    }
    RUNTIME_CHECK(cudaDeviceSynchronize());
}

static void conv_verify(void)
{
    for (int layer = 0; layer < LAYERS; layer++) {
        for (int pass = 0; pass < PASS_COUNT; pass++)
            conv_check_result(&problems[layer][pass]);
    }
}

const struct workload conv_workload = {
    .name = "conv",
    .summary = "cuDNN convolutions, forward and backward",
    .knobs =
        (const struct knob[]){
            {"search", "time candidates instead of trusting the heuristics", &search},
            {"backend", "use the backend API's plans instead of cudnnFind* and its kin",
             &use_backend},
            {"changing-shapes", "grow the batch by one in each step", &changing_shapes},
            {0},
        },
    .prepare = conv_prepare,
    .step = conv_step,
    .verify = conv_verify,
};

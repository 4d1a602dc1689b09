/* Launches one kernel many times. Its size decides whether the CPU or the GPU sets the pace. */
#include "kernels.h"
#include "runtime.h"
#include "workload.h"

#include <inttypes.h>
#include <stdlib.h>

static long launches = 1000;
static long size = 1;
static long as_graph;

static cudaStream_t stream;
static cudaGraphExec_t graph;
static uint32_t *values;
static uint32_t expected_value;

static void launch_prepare(void)
{
    runtime_start();
    RUNTIME_CHECK(cudaStreamCreate(&stream));
    values = runtime_allocate(size * sizeof(*values));
    RUNTIME_CHECK(cudaMemset(values, 0, size * sizeof(*values)));
    RUNTIME_CHECK(cudaDeviceSynchronize());
}

static void kernels_launch(void)
{
    uint32_t count = size;

    for (long i = 0; i < launches; i++)
        runtime_launch(kernel_increment(), count, (void *[]){&values, &count}, stream);
}

static void graph_capture(void)
{
    cudaGraph_t captured;

    RUNTIME_CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    kernels_launch();
    RUNTIME_CHECK(cudaStreamEndCapture(stream, &captured));
    RUNTIME_CHECK(cudaGraphInstantiate(&graph, captured, 0));
    RUNTIME_CHECK(cudaGraphDestroy(captured));
}

static void launch_step(long index)
{
    (void)index;
    if (as_graph && !graph)
        graph_capture();
    if (as_graph)
        RUNTIME_CHECK(cudaGraphLaunch(graph, stream));
    else
        kernels_launch();
    RUNTIME_CHECK(cudaStreamSynchronize(stream));
    expected_value += launches;
}

static void launch_verify(void)
{
    uint32_t *found = workload_allocate(size, sizeof(*found));

    RUNTIME_CHECK(cudaMemcpy(found, values, size * sizeof(*found), cudaMemcpyDeviceToHost));
    for (long i = 0; i < size; i++) {
        if (found[i] != expected_value)
            workload_fail("wrong result: value %ld is %" PRIu32 ", not %" PRIu32, i, found[i],
                          expected_value);
    }
    free(found);
}

const struct workload launch_workload = {
    .name = "launch",
    .summary = "launch many small kernels",
    .knobs =
        (const struct knob[]){
            {"launches", "launches in a step", &launches, 100000000},
            {"size", "values that each kernel changes; 16000000 is GPU-bound", &size, 1000000000},
            {"graph", "capture the launches in step 0 and replay them as a graph", &as_graph},
            {0},
        },
    .prepare = launch_prepare,
    .step = launch_step,
    .verify = launch_verify,
};

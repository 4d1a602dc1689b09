/* Convolutions through cuDNN's backend API. As in the frameworks, the search is the caller's: it
 * builds a plan for each configuration that the heuristics offer, and times them. */
#include "conv.h"
#include "runtime.h"
#include "workload.h"

#include <math.h>

enum {
    MAX_CONFIGURATIONS = 64,
    MAX_CANDIDATES = 8,
    MAX_PARTS = MAX_CONFIGURATIONS + 16
};
enum {
    ID_X = 1,
    ID_W,
    ID_Y
};

typedef cudnnBackendDescriptor_t descriptor;

struct backend_plan {
    descriptor execution;
    descriptor pointers;
    descriptor parts[MAX_PARTS]; /* what `execution` was made from, kept alive with it */
    int part_count;
};

/* Each pass is a kind of operation with its own names for the same attributes. */
static const struct operation_names {
    cudnnBackendDescriptorType_t kind;
    cudnnBackendAttributeName_t x, w, y, convolution, alpha, beta;
} operation_names[PASS_COUNT] = {
    [PASS_FORWARD] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    [PASS_BACKWARD_DATA] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
                            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    [PASS_BACKWARD_FILTER] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
                              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
};

#define ATTRIBUTE_SET(target, name, type, count, values) \
    conv_check_status(cudnnBackendSetAttribute(target, name, type, count, values), #name)
#define ATTRIBUTE_LINK(target, name, other) \
    ATTRIBUTE_SET(target, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &(other))

static descriptor part_create(struct backend_plan *plan, cudnnBackendDescriptorType_t kind)
{
    descriptor *part = &plan->parts[plan->part_count++];

    CUDNN_CHECK(cudnnBackendCreateDescriptor(kind, part));
    return *part;
}

static descriptor tensor_describe(struct backend_plan *plan, int64_t id, int64_t outer,
                                  int64_t channels, int64_t side)
{
    descriptor tensor = part_create(plan, CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    cudnnDataType_t type = CUDNN_DATA_FLOAT;
    int64_t dimensions[] = {outer, channels, side, side};
    int64_t strides[] = {channels * side * side, side * side, side, 1};
    int64_t alignment = 16;

    ATTRIBUTE_SET(tensor, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &type);
    ATTRIBUTE_SET(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, dimensions);
    ATTRIBUTE_SET(tensor, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, 4, strides);
    ATTRIBUTE_SET(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &id);
    ATTRIBUTE_SET(tensor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1, &alignment);
    CUDNN_CHECK(cudnnBackendFinalize(tensor));
    return tensor;
}

static descriptor convolution_describe(struct backend_plan *plan, const struct conv_shape *shape)
{
    descriptor convolution = part_create(plan, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    cudnnDataType_t type = CUDNN_DATA_FLOAT;
    cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    int64_t axes = 2;
    int64_t pads[] = {shape->filter_side / 2, shape->filter_side / 2};
    int64_t ones[] = {1, 1};

    ATTRIBUTE_SET(convolution, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &type);
    ATTRIBUTE_SET(convolution, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1,
                  &mode);
    ATTRIBUTE_SET(convolution, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, 1, &axes);
    ATTRIBUTE_SET(convolution, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, 2, pads);
    ATTRIBUTE_SET(convolution, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, 2, pads);
    ATTRIBUTE_SET(convolution, CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, 2, ones);
    ATTRIBUTE_SET(convolution, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, 2, ones);
    CUDNN_CHECK(cudnnBackendFinalize(convolution));
    return convolution;
}

static descriptor operation_describe(struct backend_plan *plan, const struct conv_problem *problem)
{
    const struct operation_names *names = &operation_names[problem->pass];
    const struct conv_shape *shape = &problem->shape;
    descriptor x = tensor_describe(plan, ID_X, shape->batch, shape->in_channels, shape->image_side);
    descriptor w =
        tensor_describe(plan, ID_W, shape->out_channels, shape->in_channels, shape->filter_side);
    descriptor y =
        tensor_describe(plan, ID_Y, shape->batch, shape->out_channels, shape->image_side);
    descriptor convolution = convolution_describe(plan, shape);
    descriptor operation = part_create(plan, names->kind);
    float one = 1;
    float zero = 0;

    ATTRIBUTE_LINK(operation, names->x, x);
    ATTRIBUTE_LINK(operation, names->w, w);
    ATTRIBUTE_LINK(operation, names->y, y);
    ATTRIBUTE_LINK(operation, names->convolution, convolution);
    ATTRIBUTE_SET(operation, names->alpha, CUDNN_TYPE_FLOAT, 1, &one);
    ATTRIBUTE_SET(operation, names->beta, CUDNN_TYPE_FLOAT, 1, &zero);
    CUDNN_CHECK(cudnnBackendFinalize(operation));
    return operation;
}

static descriptor pointers_describe(struct backend_plan *plan, const struct conv_library *library,
                                    const struct conv_problem *problem)
{
    descriptor pointers = part_create(plan, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    int64_t ids[] = {ID_X, ID_W, ID_Y};
    void *addresses[] = {problem->x, problem->w, problem->y};

    ATTRIBUTE_SET(pointers, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, 3,
                  addresses);
    ATTRIBUTE_SET(pointers, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, 3, ids);
    ATTRIBUTE_SET(pointers, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1,
                  &library->workspace);
    CUDNN_CHECK(cudnnBackendFinalize(pointers));
    return pointers;
}

/* Asks the heuristics for engine configurations, best first. Returns how many there are. */
static int configurations_list(struct backend_plan *plan, const struct conv_library *library,
                               descriptor operation, descriptor configurations[MAX_CONFIGURATIONS])
{
    descriptor graph = part_create(plan, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    descriptor heuristics = part_create(plan, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    cudnnBackendHeurMode_t mode = CUDNN_HEUR_MODE_A;
    int64_t offered = 0;
    int64_t returned = 0;

    ATTRIBUTE_LINK(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, operation);
    ATTRIBUTE_SET(graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1, &library->handle);
    CUDNN_CHECK(cudnnBackendFinalize(graph));
    ATTRIBUTE_LINK(heuristics, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
    ATTRIBUTE_SET(heuristics, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode);
    CUDNN_CHECK(cudnnBackendFinalize(heuristics));

    CUDNN_CHECK(cudnnBackendGetAttribute(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                         CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &offered, NULL));
    int wanted = offered < MAX_CONFIGURATIONS ? offered : MAX_CONFIGURATIONS;
    for (int i = 0; i < wanted; i++)
        configurations[i] = part_create(plan, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    CUDNN_CHECK(cudnnBackendGetAttribute(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                         CUDNN_TYPE_BACKEND_DESCRIPTOR, wanted, &returned,
                                         configurations));
    return returned < wanted ? returned : wanted;
}

/* Returns NULL if the configuration is unsupported or needs too much workspace. */
static descriptor execution_build(const struct conv_library *library, descriptor configuration)
{
    descriptor execution;
    int64_t workspace_bytes = 0;
    int64_t returned;

    CUDNN_CHECK(cudnnBackendCreateDescriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, &execution));
    ATTRIBUTE_SET(execution, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1,
                  &library->handle);
    if (cudnnBackendSetAttribute(execution, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG,
                                 CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                 &configuration) == CUDNN_STATUS_SUCCESS &&
        cudnnBackendFinalize(execution) == CUDNN_STATUS_SUCCESS) {
        CUDNN_CHECK(cudnnBackendGetAttribute(execution, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                             CUDNN_TYPE_INT64, 1, &returned, &workspace_bytes));
        if ((size_t)workspace_bytes <= library->workspace_bytes)
            return execution;
    }
    CUDNN_CHECK(cudnnBackendDestroyDescriptor(execution));
    return NULL;
}

/* Times a candidate's second run, in milliseconds. One that cannot run takes for ever. */
static float execution_time(const struct conv_library *library, descriptor execution,
                            descriptor pointers, cudaEvent_t start, cudaEvent_t stop)
{
    float elapsed_ms;

    if (cudnnBackendExecute(library->handle, execution, pointers) != CUDNN_STATUS_SUCCESS)
        return INFINITY;
    RUNTIME_CHECK(cudaDeviceSynchronize());
    RUNTIME_CHECK(cudaEventRecord(start, NULL));
    CUDNN_CHECK(cudnnBackendExecute(library->handle, execution, pointers));
    RUNTIME_CHECK(cudaEventRecord(stop, NULL));
    RUNTIME_CHECK(cudaEventSynchronize(stop));
    RUNTIME_CHECK(cudaEventElapsedTime(&elapsed_ms, start, stop));
    return elapsed_ms;
}

/* Returns the fastest candidate and destroys the others. */
static descriptor candidates_race(const struct conv_library *library, const descriptor *candidates,
                                  int count, descriptor pointers)
{
    cudaEvent_t start;
    cudaEvent_t stop;
    float best_ms = INFINITY;
    int best = 0;

    RUNTIME_CHECK(cudaEventCreate(&start));
    RUNTIME_CHECK(cudaEventCreate(&stop));
    for (int i = 0; i < count; i++) {
        float elapsed_ms = execution_time(library, candidates[i], pointers, start, stop);

        if (elapsed_ms < best_ms) {
            best_ms = elapsed_ms;
            best = i;
        }
    }
    RUNTIME_CHECK(cudaEventDestroy(start));
    RUNTIME_CHECK(cudaEventDestroy(stop));
    for (int i = 0; i < count; i++) {
        if (i != best)
            CUDNN_CHECK(cudnnBackendDestroyDescriptor(candidates[i]));
    }
    return candidates[best];
}

static void *backend_plan_create(const struct conv_library *library,
                                 const struct conv_problem *problem, bool search)
{
    struct backend_plan *plan = workload_allocate(1, sizeof(*plan));
    descriptor configurations[MAX_CONFIGURATIONS];
    descriptor candidates[MAX_CANDIDATES];
    descriptor operation = operation_describe(plan, problem);
    int offered = configurations_list(plan, library, operation, configurations);
    int wanted = search ? MAX_CANDIDATES : 1;
    int built = 0;

    for (int i = 0; i < offered && built < wanted; i++) {
        descriptor execution = execution_build(library, configurations[i]);

        if (execution)
            candidates[built++] = execution;
    }
    if (built == 0)
        workload_fail("cuDNN has no plan for this convolution");
    plan->pointers = pointers_describe(plan, library, problem);
    plan->execution =
        search ? candidates_race(library, candidates, built, plan->pointers) : candidates[0];
    return plan;
}

static void backend_plan_execute(const struct conv_library *library, const void *opaque)
{
    const struct backend_plan *plan = opaque;

    CUDNN_CHECK(cudnnBackendExecute(library->handle, plan->execution, plan->pointers));
}

const struct conv_api conv_backend_api = {backend_plan_create, backend_plan_execute};

/* Convolutions through cuDNN's older API: cudnnGet*Algorithm_v7, or cudnnFind* to search. */
#include "conv.h"
#include "workload.h"

enum {
    MAX_ALGORITHMS = 16
};

struct legacy_plan {
    struct conv_problem problem;
    cudnnTensorDescriptor_t x;
    cudnnFilterDescriptor_t w;
    cudnnTensorDescriptor_t y;
    cudnnConvolutionDescriptor_t convolution;
    int algorithm;
};

static cudnnTensorDescriptor_t images_describe(const struct conv_shape *shape, int channels)
{
    cudnnTensorDescriptor_t images;

    CUDNN_CHECK(cudnnCreateTensorDescriptor(&images));
    CUDNN_CHECK(cudnnSetTensor4dDescriptor(images, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT,
                                           shape->batch, channels, shape->image_side,
                                           shape->image_side));
    return images;
}

static void plan_describe(struct legacy_plan *plan)
{
    const struct conv_shape *shape = &plan->problem.shape;
    int pad = shape->filter_side / 2;

    plan->x = images_describe(shape, shape->in_channels);
    plan->y = images_describe(shape, shape->out_channels);
    CUDNN_CHECK(cudnnCreateFilterDescriptor(&plan->w));
    CUDNN_CHECK(cudnnSetFilter4dDescriptor(plan->w, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW,
                                           shape->out_channels, shape->in_channels,
                                           shape->filter_side, shape->filter_side));
    CUDNN_CHECK(cudnnCreateConvolutionDescriptor(&plan->convolution));
    CUDNN_CHECK(cudnnSetConvolution2dDescriptor(plan->convolution, pad, pad, 1, 1, 1, 1,
                                                CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
}

/* Takes the first usable entry of a ranking. A macro, since each pass has its own entry type. */
#define PLAN_TAKE_BEST(plan, library, ranking, count)                                        \
    for (int rank = 0; rank < (count); rank++) {                                             \
        if ((ranking)[rank].status == CUDNN_STATUS_SUCCESS &&                                \
            (ranking)[rank].memory <= (library)->workspace_bytes) {                          \
            (plan)->algorithm = (ranking)[rank].algo;                                        \
            CUDNN_CHECK(                                                                     \
                cudnnSetConvolutionMathType((plan)->convolution, (ranking)[rank].mathType)); \
            break;                                                                           \
        }                                                                                    \
    }

static void forward_choose(const struct conv_library *library, struct legacy_plan *plan,
                           bool search)
{
    const struct conv_problem *data = &plan->problem;
    cudnnConvolutionFwdAlgoPerf_t ranking[MAX_ALGORITHMS];
    int count;

    if (search)
        CUDNN_CHECK(cudnnFindConvolutionForwardAlgorithmEx(
            library->handle, plan->x, data->x, plan->w, data->w, plan->convolution, plan->y,
            data->y, MAX_ALGORITHMS, &count, ranking, library->workspace,
            library->workspace_bytes));
    else
        CUDNN_CHECK(cudnnGetConvolutionForwardAlgorithm_v7(library->handle, plan->x, plan->w,
                                                           plan->convolution, plan->y,
                                                           MAX_ALGORITHMS, &count, ranking));
    PLAN_TAKE_BEST(plan, library, ranking, count)
}

static void backward_data_choose(const struct conv_library *library, struct legacy_plan *plan,
                                 bool search)
{
    const struct conv_problem *data = &plan->problem;
    cudnnConvolutionBwdDataAlgoPerf_t ranking[MAX_ALGORITHMS];
    int count;

    if (search)
        CUDNN_CHECK(cudnnFindConvolutionBackwardDataAlgorithmEx(
            library->handle, plan->w, data->w, plan->y, data->y, plan->convolution, plan->x,
            data->x, MAX_ALGORITHMS, &count, ranking, library->workspace,
            library->workspace_bytes));
    else
        CUDNN_CHECK(cudnnGetConvolutionBackwardDataAlgorithm_v7(library->handle, plan->w, plan->y,
                                                                plan->convolution, plan->x,
                                                                MAX_ALGORITHMS, &count, ranking));
    PLAN_TAKE_BEST(plan, library, ranking, count)
}

static void backward_filter_choose(const struct conv_library *library, struct legacy_plan *plan,
                                   bool search)
{
    const struct conv_problem *data = &plan->problem;
    cudnnConvolutionBwdFilterAlgoPerf_t ranking[MAX_ALGORITHMS];
    int count;

    if (search)
        CUDNN_CHECK(cudnnFindConvolutionBackwardFilterAlgorithmEx(
            library->handle, plan->x, data->x, plan->y, data->y, plan->convolution, plan->w,
            data->w, MAX_ALGORITHMS, &count, ranking, library->workspace,
            library->workspace_bytes));
    else
        CUDNN_CHECK(cudnnGetConvolutionBackwardFilterAlgorithm_v7(library->handle, plan->x, plan->y,
                                                                  plan->convolution, plan->w,
                                                                  MAX_ALGORITHMS, &count, ranking));
    PLAN_TAKE_BEST(plan, library, ranking, count)
}

static void *legacy_plan_create(const struct conv_library *library,
                                const struct conv_problem *problem, bool search)
{
    struct legacy_plan *plan = workload_allocate(1, sizeof(*plan));

    plan->problem = *problem;
    plan->algorithm = -1;
    plan_describe(plan);
    if (problem->pass == PASS_FORWARD)
        forward_choose(library, plan, search);
    else if (problem->pass == PASS_BACKWARD_DATA)
        backward_data_choose(library, plan, search);
    else
        backward_filter_choose(library, plan, search);
    if (plan->algorithm < 0)
        workload_fail("cuDNN has no algorithm for this convolution");
    return plan;
}

static void legacy_plan_execute(const struct conv_library *library, const void *opaque)
{
    const struct legacy_plan *plan = opaque;
    const struct conv_problem *data = &plan->problem;
    const float one = 1;
    const float zero = 0;

    if (data->pass == PASS_FORWARD)
        CUDNN_CHECK(cudnnConvolutionForward(library->handle, &one, plan->x, data->x, plan->w,
                                            data->w, plan->convolution, plan->algorithm,
                                            library->workspace, library->workspace_bytes, &zero,
                                            plan->y, data->y));
    else if (data->pass == PASS_BACKWARD_DATA)
        CUDNN_CHECK(cudnnConvolutionBackwardData(library->handle, &one, plan->w, data->w, plan->y,
                                                 data->y, plan->convolution, plan->algorithm,
                                                 library->workspace, library->workspace_bytes,
                                                 &zero, plan->x, data->x));
    else
        CUDNN_CHECK(cudnnConvolutionBackwardFilter(library->handle, &one, plan->x, data->x, plan->y,
                                                   data->y, plan->convolution, plan->algorithm,
                                                   library->workspace, library->workspace_bytes,
                                                   &zero, plan->w, data->w));
}

const struct conv_api conv_legacy_api = {legacy_plan_create, legacy_plan_execute};

/* Checks a convolution's result against the definition, at a sample of places. */
#include "conv.h"
#include "runtime.h"
#include "workload.h"

#include <math.h>
#include <stdlib.h>

enum {
    SAMPLES = 64
};

/* A share of the typical size of a sum, which leaves room for TF32 and Winograd arithmetic. */
#define TOLERANCE 0.02

struct index {
    int outer; /* the image; in a filter, the output channel */
    int channel;
    int row;
    int column;
};

struct tensor {
    const float *device;
    float *period; /* of an input, all its values */
    size_t count;
    int channels;
    int side;
};

struct sum {
    double value;
    double squares;
};

static struct tensor tensor_download(const float *device, size_t count, int channels, int side)
{
    size_t length = count < CONV_INPUT_PERIOD ? count : CONV_INPUT_PERIOD;
    float *period = workload_allocate(length, sizeof(float));

    RUNTIME_CHECK(cudaMemcpy(period, device, length * sizeof(float), cudaMemcpyDeviceToHost));
    return (struct tensor){device, period, count, channels, side};
}

/* An input's value. The padding around an image is zero. */
static double tensor_at(const struct tensor *tensor, int outer, int channel, int row, int column)
{
    size_t plane = (size_t)outer * tensor->channels + channel;

    if (row < 0 || row >= tensor->side || column < 0 || column >= tensor->side)
        return 0;
    return tensor
        ->period[((plane * tensor->side + row) * tensor->side + column) % CONV_INPUT_PERIOD];
}

static struct index tensor_index(const struct tensor *tensor, size_t offset)
{
    size_t plane = offset / tensor->side / tensor->side;

    return (struct index){plane / tensor->channels, plane % tensor->channels,
                          offset / tensor->side % tensor->side, offset % tensor->side};
}

static void sum_add(struct sum *sum, double term)
{
    sum->value += term;
    sum->squares += term * term;
}

static struct sum forward_at(const struct tensor *x, const struct tensor *w, struct index at)
{
    struct sum sum = {0};
    int pad = w->side / 2;

    for (int channel = 0; channel < x->channels; channel++)
        for (int row = 0; row < w->side; row++)
            for (int column = 0; column < w->side; column++)
                sum_add(&sum, tensor_at(w, at.channel, channel, row, column) *
                                  tensor_at(x, at.outer, channel, at.row + row - pad,
                                            at.column + column - pad));
    return sum;
}

static struct sum backward_data_at(const struct tensor *y, const struct tensor *w, struct index at)
{
    struct sum sum = {0};
    int pad = w->side / 2;

    for (int channel = 0; channel < y->channels; channel++)
        for (int row = 0; row < w->side; row++)
            for (int column = 0; column < w->side; column++)
                sum_add(&sum, tensor_at(w, channel, at.channel, row, column) *
                                  tensor_at(y, at.outer, channel, at.row - row + pad,
                                            at.column - column + pad));
    return sum;
}

static struct sum backward_filter_at(const struct tensor *x, const struct tensor *y,
                                     const struct conv_shape *shape, struct index at)
{
    struct sum sum = {0};
    int pad = shape->filter_side / 2;

    for (int image = 0; image < shape->batch; image++)
        for (int row = 0; row < y->side; row++)
            for (int column = 0; column < y->side; column++)
                sum_add(&sum, tensor_at(y, image, at.outer, row, column) *
                                  tensor_at(x, image, at.channel, row + at.row - pad,
                                            column + at.column - pad));
    return sum;
}

void conv_check_result(const struct conv_problem *problem)
{
    static const char *const pass_names[] = {"forward", "backward data", "backward filter"};
    const struct conv_shape *shape = &problem->shape;
    struct tensor x =
        tensor_download(problem->x, conv_x_elements(shape), shape->in_channels, shape->image_side);
    struct tensor w =
        tensor_download(problem->w, conv_w_elements(shape), shape->in_channels, shape->filter_side);
    struct tensor y =
        tensor_download(problem->y, conv_y_elements(shape), shape->out_channels, shape->image_side);
    const struct tensor *const results[PASS_COUNT] = {&y, &x, &w};
    const struct tensor *result = results[problem->pass];

    for (size_t sample = 0; sample < SAMPLES; sample++) {
        size_t offset = (result->count - 1) * sample / (SAMPLES - 1);
        struct index at = tensor_index(result, offset);
        struct sum expected;
        float found;

        if (problem->pass == PASS_FORWARD)
            expected = forward_at(&x, &w, at);
        else if (problem->pass == PASS_BACKWARD_DATA)
            expected = backward_data_at(&y, &w, at);
        else
            expected = backward_filter_at(&x, &y, shape, at);
        RUNTIME_CHECK(
            cudaMemcpy(&found, result->device + offset, sizeof(found), cudaMemcpyDeviceToHost));
        bool close = fabs(found - expected.value) <= TOLERANCE * sqrt(expected.squares);
        if (!close)
            workload_fail("wrong result: %s with %d channels gives %g at element %zu, not %g",
                          pass_names[problem->pass], shape->in_channels, found, offset,
                          expected.value);
    }
    free(x.period);
    free(w.period);
    free(y.period);
}

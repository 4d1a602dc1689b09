/* The parts of the conv workload: its problems, the two cuDNN APIs that solve them, the check. */
#ifndef COLDSPOT_KERNELS_CONV_H
#define COLDSPOT_KERNELS_CONV_H

#include <cudnn.h>
#include <stdbool.h>

#define CUDNN_CHECK(call) conv_check_status((call), #call)

/* An input tensor repeats this many random numbers, so that making and checking it is quick. The
 * number is prime, so no two rows or planes nearby are alike. */
enum {
    CONV_INPUT_PERIOD = 65521
};

enum conv_pass {
    PASS_FORWARD,
    PASS_BACKWARD_DATA,
    PASS_BACKWARD_FILTER,
    PASS_COUNT,
};

/* Square images and filters of floats in NCHW order, with stride 1 and padding to keep the size. */
struct conv_shape {
    int batch;
    int in_channels;
    int out_channels;
    int image_side;
    int filter_side;
};

/* One pass of one layer. It writes one of the three tensors and reads the other two: y going
 * forward, x (as a gradient) for backward data, w (as a gradient) for backward filter. */
struct conv_problem {
    enum conv_pass pass;
    struct conv_shape shape;
    float *x;
    float *w;
    float *y;
};

struct conv_library {
    cudnnHandle_t handle;
    void *workspace;
    size_t workspace_bytes;
};

struct conv_api {
    /* Chooses how to solve a problem: by timing candidates if `search`, else by heuristics.
     * The plan lasts until the program ends. */
    void *(*plan)(const struct conv_library *library, const struct conv_problem *problem,
                  bool search);
    /* Queues a plan's work on the default stream. */
    void (*execute)(const struct conv_library *library, const void *plan);
};

extern const struct conv_api conv_legacy_api;
extern const struct conv_api conv_backend_api;

/* Fails the program unless `status` is success. */
void conv_check_status(cudnnStatus_t status, const char *call);

/* The number of elements in each tensor. */
size_t conv_x_elements(const struct conv_shape *shape);
size_t conv_w_elements(const struct conv_shape *shape);
size_t conv_y_elements(const struct conv_shape *shape);

/* Fails unless a sample of a solved problem's result matches the same sums on the CPU. */
void conv_check_result(const struct conv_problem *problem);

#endif

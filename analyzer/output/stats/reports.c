#include "output/stats/reports.h"

#include <string.h>

const struct stats_report stats_reports[] = {
    {"nvtx_sum", "NVTX ranges", stats_nvtx_sum, .by_default = true},
    {"cuda_api_sum", "CUDA calls", stats_api_sum, .by_default = true},
    {"cuda_gpu_kern_sum", "Kernels", stats_kernel_sum, .by_default = true},
    {"cuda_gpu_mem_time_sum", "Copies and memsets, by time", stats_transfer_time_sum,
     .by_default = true},
    {"cuda_gpu_mem_size_sum", "Copies and memsets, by size", stats_transfer_size_sum,
     .by_default = true},
    {"cuda_kern_exec_sum", "Launch, queue and run time of kernels", stats_kernel_execution_sum},
    {"nvtx_gpu_proj_sum", "NVTX ranges, projected onto the GPU", stats_nvtx_projection_sum},
    {"cuda_api_trace", "Every CUDA call", stats_api_trace},
    {"cuda_gpu_trace", "Every kernel, copy and memset", stats_gpu_trace},
    {"module_loads", "Modules and kernels loaded onto the GPU", stats_module_loads,
     .needs_analysis = true},
    {"allocations", "Allocations and frees", stats_allocations},
    {"searches", "Autotuning searches", stats_searches, .needs_analysis = true},
    {"compiles", "Compiles and compile-cache lookups", stats_compiles, .needs_analysis = true},
    {0},
};

const struct stats_report *stats_report_find(const char *name)
{
    for (const struct stats_report *report = stats_reports; report->name; report++)
        if (strcmp(report->name, name) == 0)
            return report;
    return NULL;
}

/* NCCL, Gloo, MPI and torch.distributed. */
#include "frameworks/framework.h"
#include "timeline/python.h"

bool names_communication(const char *text)
{
    return TEXT_ANY(text_has, text, "nccl", "NCCL", "Gloo", "gloo", "c10d", "libmpi",
                    "init_process_group", "all_reduce", "all_gather", "reduce_scatter",
                    "all_to_all", "rendezvous") ||
           text_is(text, "barrier");
}

bool span_communicates(const struct span *library_call)
{
    return text_starts_with(library_call->name, "nccl");
}

bool python_communicates(const struct python_frame *frame)
{
    return python_frame_matches(frame, "*/torch/distributed/distributed_c10d.py", "*") ||
           python_frame_matches(frame, "*/torch/distributed/rendezvous.py", "*") ||
           python_frame_matches(frame, "*/torch/distributed/utils.py", "*");
}

bool kernel_is_collective(const char *name)
{
    return text_starts_with(name, "nccl");
}

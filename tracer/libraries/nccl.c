/* NCCL: setting up communicators, which includes waiting for the other ranks. */
#include "libraries/library_span.h"

static const struct library nccl = {"libnccl", 2 /* ncclSystemError */};

struct unique_id {
    char bytes[128];
};

SETUP_WRAPPER(nccl, ncclGetUniqueId, 1, "communicator")
SETUP_WRAPPER(nccl, ncclCommInitAll, 3, "communicator")
SETUP_WRAPPER(nccl, ncclCommSplit, 5, "communicator")
SETUP_WRAPPER(nccl, ncclCommInitRankScalable, 6, "communicator")

WRAPPER_WITH(nccl, ncclCommInitRank, WORDS_2(word), struct unique_id id, int rank)
{
    library_note_cold();
    TIMED(ncclCommInitRank, FORWARD_WITH(ncclCommInitRank, WORDS_2(), id, rank));
    library_record_setup(&call, "communicator", NULL, 0);
    return status;
}

WRAPPER_WITH(nccl, ncclCommInitRankConfig, WORDS_2(word), struct unique_id id, int rank,
             word config)
{
    library_note_cold();
    TIMED(ncclCommInitRankConfig,
          FORWARD_WITH(ncclCommInitRankConfig, WORDS_2(), id, rank, config));
    library_record_setup(&call, "communicator", NULL, 0);
    return status;
}

/* Inside a group the calls above only queue their work, and this one does it. */
WRAPPER_WITH(nccl, ncclGroupEnd, void)
{
    TIMED(ncclGroupEnd, FORWARD_WITH(ncclGroupEnd));
    bool first = library_is_first_use(call.function, "", 0);
    if (library_run_matters(&call, first))
        library_record_run(&call, NULL, 0, first);
    return status;
}

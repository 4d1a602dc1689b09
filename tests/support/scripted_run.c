#include "support/scripted_run.h"

#define PID 100

static struct process_row process_until(int64_t end_ns)
{
    return (struct process_row){
        .pid = PID, .name = "scripted", .rank = -1, .end_ns = end_ns, .complete = true};
}

void run_begin(struct run *run)
{
    struct process_row process = process_until(0);

    *run = (struct run){0};
    assert_int_equal(sqlite3_open(":memory:", &run->db), SQLITE_OK);
    assert_int_equal(writer_open(run->db, &run->writer), 0);
    writer_set_meta_text(run->writer, "source", "coldspot");
    run->process = writer_add_process(run->writer, &process);
    run->thread = writer_thread(run->writer, run->process, PID);
    run->stream = writer_stream(run->writer, run->process, 0, 1, 7);
}

const struct explanation *run_explain(struct run *run)
{
    struct process_row process = process_until(run->now_ns);

    process.complete = !run->goes_on;
    process.exit_status = run->goes_on ? -1 : 0;
    writer_update_process(run->writer, run->process, &process);
    assert_int_equal(writer_close(run->writer), 0);
    assert_int_equal(timeline_load(run->db, &run->timeline), 0);
    assert_int_equal(analysis_run(run->timeline, NULL, NULL, false, &run->analysis), 0);
    return run->analysis->slowest;
}

void run_free(struct run *run)
{
    analysis_free(run->analysis);
    timeline_free(run->timeline);
    sqlite3_close(run->db);
}

void run_call(struct run *run, const char *name, int64_t ns)
{
    writer_add_call(run->writer, &(struct call_row){run->thread, run->now_ns, run->now_ns + ns,
                                                    name, ++run->correlation});
    run->now_ns += ns;
}

void run_enclose(struct run *run, int64_t start_ns, enum span_kind kind, const char *name)
{
    writer_add_span(run->writer, &(struct span_row){run->thread, start_ns, run->now_ns,
                                                    .kind = kind, .name = name});
}

void run_span(struct run *run, enum span_kind kind, const char *name, int64_t ns)
{
    run->now_ns += ns;
    run_enclose(run, run->now_ns - ns, kind, name);
}

void run_sample(struct run *run, enum thread_state state, const char *library, int64_t ns)
{
    int64_t frame = library ? writer_frame(run->writer, 0, library, NULL) : 0;

    writer_add_sample(run->writer, run->thread, run->now_ns, run->now_ns + ns, state, frame);
    run->now_ns += ns;
}

void run_launch(struct run *run, const char *kernel, int64_t gpu_ns)
{
    int64_t start_ns = max64(run->now_ns + LAUNCH_NS, run->gpu_free_ns);

    run->gpu_free_ns = start_ns + gpu_ns;
    if (run->watching) {
        run->now_ns += LAUNCH_NS;
        writer_add_launch_count(run->writer, run->process, run->now_ns, ++run->counted);
        return;
    }
    run_call(run, "cudaLaunchKernel", LAUNCH_NS);
    writer_add_kernel(run->writer, &(struct kernel_row){run->stream, start_ns, run->gpu_free_ns,
                                                        kernel, .correlation = run->correlation});
}

void run_graph(struct run *run, const char *kernels, int64_t call_ns, int64_t gpu_ns)
{
    run_call(run, "cudaGraphLaunch", call_ns);
    for (; *kernels; kernels++) {
        int64_t start_ns = max64(run->now_ns, run->gpu_free_ns);
        run->gpu_free_ns = start_ns + gpu_ns;
        writer_add_kernel(run->writer, &(struct kernel_row){run->stream, start_ns, run->gpu_free_ns,
                                                            (char[]){*kernels, 0},
                                                            .correlation = run->correlation,
                                                            .graph = run->graph + 1});
    }
}

void run_sync(struct run *run, const char *name)
{
    run_call(run, name, max64(run->gpu_free_ns - run->now_ns, 0) + MICROSECONDS);
}

static void queue_copy(struct run *run, enum transfer_kind kind, int64_t bytes, int64_t ns)
{
    int64_t start_ns = run->now_ns;
    bool up = kind == TRANSFER_HOST_TO_DEVICE;

    if (run->watching) {
        run->now_ns += ns;
        return;
    }
    run_call(run, "cudaMemcpyAsync", ns);
    writer_add_transfer(run->writer, &(struct transfer_row){run->stream, start_ns, run->now_ns,
                                                            bytes, run->correlation, kind,
                                                            up ? MEMORY_PAGEABLE : MEMORY_DEVICE,
                                                            up ? MEMORY_DEVICE : MEMORY_PAGEABLE});
}

static void copy(struct run *run, enum transfer_kind kind, int64_t bytes, int64_t ns)
{
    queue_copy(run, kind, bytes, ns);
    run_sync(run, "cudaStreamSynchronize");
}

void run_upload(struct run *run, int64_t bytes, int64_t ns)
{
    copy(run, TRANSFER_HOST_TO_DEVICE, bytes, ns);
}

void run_letters(struct run *run, const char *letters)
{
    for (; *letters; letters++) {
        if (*letters == '.')
            run_sync(run, "cudaDeviceSynchronize");
        else if (*letters == '^' || *letters == '`')
            run_upload(run, *letters == '^' ? 1024 : 4, LAUNCH_NS);
        else if (*letters == ',')
            copy(run, TRANSFER_DEVICE_TO_HOST, 4, LAUNCH_NS);
        else if (*letters == '>' || *letters == '<')
            queue_copy(run, *letters == '>' ? TRANSFER_HOST_TO_DEVICE : TRANSFER_DEVICE_TO_HOST,
                       1 << 18, LAUNCH_NS);
        else if (*letters == '~')
            queue_copy(run, TRANSFER_HOST_TO_DEVICE, 1024, LAUNCH_NS);
        else if (*letters == '#')
            run_graph(run, "abcabcabc", LAUNCH_NS, 10 * MICROSECONDS);
        else
            run_launch(run, (char[]){*letters, 0}, 10 * MICROSECONDS);
    }
}

void run_watch(struct run *run, bool watching)
{
    run->watching = watching;
    if (watching)
        writer_add_launch_count(run->writer, run->process, run->now_ns, run->counted);
    writer_add_detail_change(run->writer, run->process, run->now_ns,
                             watching ? DETAIL_WATCH : DETAIL_FULL);
}

#include "ledger/tracing_cost.h"

#define CALL_TRACING_NS 700
#define GRAPH_NODE_TRACING_NS 1500
/* Even where a program does nothing but launch, tracing is only about a third of the time. */
#define LARGEST_FRACTION 3

/* Untraced, a graph's launch takes microseconds, however large the graph is. */
static int64_t graph_launch_cost_ns(const struct process *process, const struct call *call)
{
    int64_t nodes = 0;

    vec_for_starting (launch, &process->launches, call)
        nodes += launch->op->launch == call;
    return min64(nodes * GRAPH_NODE_TRACING_NS, DURATION(call));
}

int64_t tracing_cost_ns(const struct thread *thread, struct interval window)
{
    int64_t calls_ns = 0, graphs_ns = 0;

    vec_for_starting (call, &thread->calls, &window) {
        if (call->kind == CALL_GRAPH_LAUNCH)
            graphs_ns += graph_launch_cost_ns(thread->process, call);
        else
            calls_ns += call->kind == CALL_LAUNCH ? USUAL_LAUNCH_TRACING : CALL_TRACING_NS;
    }
    graphs_ns = min64(graphs_ns, DURATION(&window));
    return graphs_ns + min64(calls_ns, (DURATION(&window) - graphs_ns) / LARGEST_FRACTION);
}

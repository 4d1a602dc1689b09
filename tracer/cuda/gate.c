#include "cuda/gate.h"

#include "core/record.h"
#include "core/sync.h"
#include "core/system.h"

#define HELD_THREAD_PATIENCE (5 * MILLISECOND)
#define SWITCH_PATIENCE (100 * MILLISECOND)
#define CLOSER_PATIENCE (50 * MILLISECOND)
#define PAUSE_AFTER_HOLDING_IN_VAIN SECOND
/* Time for busy threads to reach an exit, so that none is about to enter a call. */
#define GATHERING_TIME (100 * MICROSECOND)

enum state {
    OPEN,
    HOLDS_ENTRIES,
    SWITCHING, /* it holds entries, and giving up now would do harm */
    HOLDS_EXITS
};

static struct {
    _Atomic enum state state;
    atomic_int in_calls, past_entries; /* counts of threads */
    _Atomic int64_t stays_open_until_ns;
    int64_t closed_ns;
    struct bell opened, emptied;
} gate;

static THREAD_LOCAL const struct call *outermost_call;

static bool holds(enum state state, enum state side)
{
    return state == side || (state == SWITCHING && side == HOLDS_ENTRIES);
}

static void wait_at(enum state side)
{
    int64_t start_ns = clock_now();
    for (;;) {
        unsigned seen = bell_count(&gate.opened);
        enum state state = gate.state;
        if (!holds(state, side))
            break;
        int64_t patience = state == SWITCHING ? SWITCH_PATIENCE : HELD_THREAD_PATIENCE;
        if (!bell_wait(&gate.opened, seen, start_ns + patience) &&
            atomic_compare_exchange_strong(&gate.state, &state, OPEN)) {
            gate.stays_open_until_ns = clock_now() + PAUSE_AFTER_HOLDING_IN_VAIN;
            bell_ring(&gate.opened);
            bell_ring(&gate.emptied);
        }
    }
    record_tracer_cost("changing what is recorded", start_ns);
}

static void count_out(atomic_int *threads, enum state side)
{
    if (--*threads == 0 && gate.state == side)
        bell_ring(&gate.emptied);
}

void gate_enter(const struct call *call)
{
    /* A sync is recorded at every level, and may last as long as the program. */
    if (outermost_call || call->role == ROLE_SYNC)
        return;
    gate.in_calls++;
    if (!call->heard) { /* just switched off, so its exit may never be heard */
        count_out(&gate.in_calls, HOLDS_EXITS);
        return;
    }
    outermost_call = call;
    for (gate.past_entries++; holds(gate.state, HOLDS_ENTRIES); gate.past_entries++) {
        count_out(&gate.past_entries, HOLDS_ENTRIES);
        wait_at(HOLDS_ENTRIES);
    }
}

void gate_leave(const struct call *call)
{
    if (call != outermost_call)
        return;
    outermost_call = NULL;
    count_out(&gate.past_entries, HOLDS_ENTRIES);
    count_out(&gate.in_calls, HOLDS_EXITS);
    if (gate.state == HOLDS_EXITS)
        wait_at(HOLDS_EXITS);
}

static void close_side(enum state side)
{
    gate.closed_ns = clock_now();
    if (gate.closed_ns >= gate.stays_open_until_ns)
        gate.state = side;
}

static bool await_none(atomic_int *threads)
{
    for (;;) {
        unsigned seen = bell_count(&gate.emptied);
        if (gate.state == OPEN)
            return false;
        if (*threads == 0)
            return true;
        if (!bell_wait(&gate.emptied, seen, gate.closed_ns + CLOSER_PATIENCE))
            return false;
    }
}

bool gate_hold_entries(void)
{
    enum state holding = HOLDS_ENTRIES;
    close_side(holding);
    return await_none(&gate.past_entries) &&
           atomic_compare_exchange_strong(&gate.state, &holding, SWITCHING);
}

void gate_hold_exits(void)
{
    close_side(HOLDS_EXITS);
    bell_wait(&gate.opened, bell_count(&gate.opened), gate.closed_ns + GATHERING_TIME);
}

bool gate_await_empty(void)
{
    return await_none(&gate.in_calls);
}

bool gate_is_empty(void)
{
    return gate.in_calls == 0;
}

void gate_open(void)
{
    if (atomic_exchange(&gate.state, OPEN) != OPEN)
        bell_ring(&gate.opened);
}

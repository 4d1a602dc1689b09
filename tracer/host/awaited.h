/* What a thread waits for, as wait spans. For the sampler's thread only. */
#ifndef COLDSPOT_HOST_AWAITED_H
#define COLDSPOT_HOST_AWAITED_H

#include "host/task.h"

enum {
    MOST_AWAITED = 6
};

/* Of one thread. Starts as zeros. */
struct awaited {
    struct channel channels[MOST_AWAITED];
    size_t count;
    int64_t since_ns;
    bool is_examined; /* the present blocking call has been looked into */
    int64_t spun_ns;
    int64_t slept_ns;   /* when its last sleep began; 0 once it has done something else */
    int64_t checked_ns; /* how long it has run since that sleep */
};

/* What a poll found. */
struct awaited_poll {
    int32_t tid;
    const struct task_activity *activity;
    uintptr_t python_state; /* its PyThreadState, or 0 */
    bool has_moved;         /* since the last poll */
    int64_t moved_ns, ran_ns;
};

void awaited_update(struct awaited *awaited, const struct awaited_poll *poll);

/* Records the present wait until `now`. */
void awaited_flush(struct awaited *awaited, int32_t tid, int64_t now);

#endif

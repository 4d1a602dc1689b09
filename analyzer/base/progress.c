#include "base/progress.h"

#include "base/clock.h"
#include "base/text.h"

#include <unistd.h>

#define QUIET_AT_FIRST (500 * MILLISECONDS)
#define REDRAW_EVERY (100 * MILLISECONDS)

static int64_t next_draw_ns;
static bool drawn;
static _Thread_local bool muted;

void progress_mute_thread(void)
{
    muted = true;
}

void progress_update(const char *activity, int64_t done, int64_t total)
{
    if (muted)
        return;
    int64_t now_ns = clock_ns();
    if (!next_draw_ns)
        next_draw_ns = now_ns + QUIET_AT_FIRST;
    if (now_ns < next_draw_ns)
        return;
    next_draw_ns = now_ns + REDRAW_EVERY;
    if (!isatty(STDERR_FILENO))
        return;
    if (total > 0)
        fprintf(stderr, "\r\033[K%s: %.0f%%", activity, 100.0 * (double)done / (double)total);
    else
        fprintf(stderr, "\r\033[K%s: %s", activity, text_count(done).text);
    drawn = true;
}

void progress_clear(void)
{
    if (muted)
        return;
    if (drawn)
        fputs("\r\033[K", stderr);
    drawn = false;
}

#include "timeline/interval.h"

#include "base/intern.h"
#include "base/text.h"

#include <limits.h>
#include <string.h>

int interval_compare(const void *a, const void *b)
{
    const int64_t *left = a, *right = b;

    return left[0] != right[0] ? COMPARE(left[0], right[0]) : COMPARE(right[1], left[1]);
}

int time_compare(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

struct sorting {
    const char *end;
    char *spare; /* room for all the elements */
    size_t size;
    int (*compare)(const void *, const void *);
};

static void merge(const struct sorting *sorting, char *to, char *right, const char *end)
{
    size_t size = sorting->size;

    while (to < right && sorting->compare(to, right) <= 0)
        to += size;
    for (char *left = memcpy(sorting->spare, to, right - to); to < right; to += size) {
        char **from = right < end && sorting->compare(left, right) > 0 ? &right : &left;
        memcpy(to, *from, size);
        *from += size;
    }
}

/* Merges up to 2^levels of the runs that are in order already, and returns where they end. */
static char *sort_runs(const struct sorting *sorting, char *first, int levels)
{
    char *next = first + sorting->size;

    while (next < sorting->end && sorting->compare(next - sorting->size, next) <= 0)
        next += sorting->size;
    for (int level = 0; level < levels && next < sorting->end; level++) {
        char *right = next;
        next = sort_runs(sorting, right, level);
        merge(sorting, first, right, next);
    }
    return next;
}

void sort_unless_sorted(void *items, size_t count, size_t size,
                        int (*compare)(const void *, const void *))
{
    if (count < 2)
        return;

    AUTO_FREE char *spare = xreallocarray(NULL, count, size);
    sort_runs(&(struct sorting){(char *)items + count * size, spare, size, compare}, items,
              INT_MAX);
}

size_t make_disjoint(void *items, size_t count, size_t size)
{
    int64_t reached_ns = INT64_MIN;
    size_t kept = 0;

    sort_unless_sorted(items, count, size, interval_compare);
    for (size_t i = 0; i < count; i++) {
        int64_t *times = memmove((char *)items + kept * size, (char *)items + i * size, size);
        times[0] = max64(times[0], reached_ns);
        if (times[1] > times[0]) {
            reached_ns = times[1];
            kept++;
        }
    }
    return kept;
}

void intervals_add_all(struct intervals *set, const struct intervals *more)
{
    vec_for_each (each, more)
        intervals_add(set, each->start_ns, each->end_ns);
}

void intervals_merge(struct intervals *set)
{
    size_t count = set->count, apart = 0;

    /* Most sets need nothing. */
    for (int64_t end_ns = INT64_MIN; apart < count && end_ns < set->items[apart].start_ns &&
                                     set->items[apart].start_ns < set->items[apart].end_ns;)
        end_ns = set->items[apart++].end_ns;
    if (apart == count)
        return;
    vec_order(set, interval_compare);
    set->count = 0;
    for (size_t i = 0; i < count; i++)
        intervals_add(set, set->items[i].start_ns, set->items[i].end_ns);
}

int64_t intervals_covered(const struct intervals *set, int64_t start_ns, int64_t end_ns)
{
    struct interval window = {start_ns, end_ns};
    int64_t covered = 0;

    vec_for_overlapping (interval, set, &window)
        covered += OVERLAP(interval, &window);
    return covered;
}

int64_t intervals_total(const struct intervals *set)
{
    return intervals_covered(set, -TIMELINE_LIMIT, 2 * TIMELINE_LIMIT);
}

void intervals_subtract(struct interval window, const struct intervals *set, struct intervals *rest)
{
    int64_t at = window.start_ns;

    vec_for_overlapping (covered, set, &window) {
        intervals_add(rest, at, covered->start_ns);
        at = covered->end_ns;
    }
    intervals_add(rest, at, window.end_ns);
}

void intervals_remove(struct intervals *set, const struct intervals *other)
{
    struct intervals rest = {0};

    vec_for_each (stretch, set)
        intervals_subtract(*stretch, other, &rest);
    vec_free(set);
    *set = rest;
}

bool intervals_contain(const struct intervals *set, int64_t time_ns)
{
    return intervals_covered(set, time_ns, time_ns + 1) > 0;
}

int64_t median64(int64_t *values, size_t count)
{
    if (!count)
        return 0;

    int64_t middle = (int64_t)(count - 1) / 2;
    /* Hoare's selection. The guesses are scattered, so that no usual order makes it slow. */
    for (int64_t low = 0, high = (int64_t)count - 1; low < high;) {
        int64_t guess = values[low + hash_combine(low, high) % (high - low + 1)];
        int64_t left = low, right = high;
        while (left <= right) {
            if (values[left] < guess) {
                left++;
            } else if (values[right] > guess) {
                right--;
            } else {
                int64_t moved = values[left];
                values[left++] = values[right];
                values[right--] = moved;
            }
        }
        low = right < middle ? left : low;
        high = left > middle ? right : high;
    }
    return values[middle];
}

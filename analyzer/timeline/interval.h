/* Half-open stretches of time, and sets of them. */
#ifndef COLDSPOT_TIMELINE_INTERVAL_H
#define COLDSPOT_TIMELINE_INTERVAL_H

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

struct interval {
    int64_t start_ns, end_ns;
};

/* Sorted and disjoint, once intervals_merge() has run. */
NAMED_VEC(intervals, struct interval);

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* These take pointers to anything with a start_ns and an end_ns. */
#define DURATION(a) ((a)->end_ns - (a)->start_ns)
#define INTERVAL_OF(a) ((struct interval){(a)->start_ns, (a)->end_ns})
/* It has no positive duration if they do not overlap. */
#define INTERSECTION(a, b) \
    ((struct interval){max64((a)->start_ns, (b)->start_ns), min64((a)->end_ns, (b)->end_ns)})
/* The shortest stretch that holds both. */
#define HULL(a, b) \
    ((struct interval){min64((a)->start_ns, (b)->start_ns), max64((a)->end_ns, (b)->end_ns)})
#define OVERLAP(a, b) \
    max64(0, min64((a)->end_ns, (b)->end_ns) - max64((a)->start_ns, (b)->start_ns))
#define ENCLOSES(a, b) ((a)->start_ns <= (b)->start_ns && (b)->end_ns <= (a)->end_ns)

/* In a vec of disjoint sorted stretches: the first index that ends after time_ns. */
#define vec_first_reaching(vec, time_ns) \
    first_index_reaching((vec)->items, (vec)->count, sizeof(*(vec)->items), time_ns)

static inline size_t first_index_reaching(const void *items, size_t count, size_t size,
                                          int64_t time_ns)
{
    size_t index = first_index_from(items, count, size, time_ns);

    return index && ((const int64_t *)((const char *)items + (index - 1) * size))[1] > time_ns
               ? index - 1
               : index;
}

/* Visits the elements that start inside `window`. */
#define vec_for_starting(item, vec, window) \
    vec_for_until(item, vec, vec_first_from(vec, (window)->start_ns), (window)->end_ns)

/* How many those are. */
#define vec_count_starting(vec, window)                       \
    max64(0, (int64_t)vec_first_from(vec, (window)->end_ns) - \
                 (int64_t)vec_first_from(vec, (window)->start_ns))

/* Visits the disjoint stretches that overlap `window`. */
#define vec_for_overlapping(item, vec, window) \
    vec_for_until(item, vec, vec_first_reaching(vec, (window)->start_ns), (window)->end_ns)

#define vec_for_until(item, vec, first, until_ns)                                                 \
    for (__typeof__(*(vec)->items) *(item) = (vec)->items ? (vec)->items + (first) : NULL;        \
         (item) && (item) < (vec)->items + (vec)->count && *(const int64_t *)(item) < (until_ns); \
         (item)++)

/* Sorts stably, at little cost if the elements are a few runs that are each in order. */
#define vec_order(vec, compare) \
    sort_unless_sorted((vec)->items, (vec)->count, sizeof(*(vec)->items), compare)
void sort_unless_sorted(void *items, size_t count, size_t size,
                        int (*compare)(const void *, const void *));

/* Sorts stretches, cuts from each what an earlier one covers, and drops those left empty. */
#define vec_make_disjoint(vec) \
    ((vec)->count = make_disjoint((vec)->items, (vec)->count, sizeof(*(vec)->items)))
size_t make_disjoint(void *items, size_t count, size_t size);

/* For qsort on anything that begins like an interval: by start, the outer one first. */
int interval_compare(const void *a, const void *b);

/* For qsort on anything that begins with a time. */
int time_compare(const void *a, const void *b);

/* Adds a stretch, joining it to the last if they touch. Empty ones are ignored. */
static inline void intervals_add(struct intervals *set, int64_t start_ns, int64_t end_ns)
{
    if (end_ns <= start_ns)
        return;
    if (set->count && vec_last(set)->start_ns <= start_ns && start_ns <= vec_last(set)->end_ns)
        vec_last(set)->end_ns = max64(vec_last(set)->end_ns, end_ns);
    else
        vec_push(set, (struct interval){start_ns, end_ns});
}

void intervals_add_all(struct intervals *set, const struct intervals *more);

/* Sorts and joins; needed unless the stretches were added in order. */
void intervals_merge(struct intervals *set);

/* How much of [start_ns, end_ns) the set covers. */
int64_t intervals_covered(const struct intervals *set, int64_t start_ns, int64_t end_ns);
#define COVERED(set, a) intervals_covered(set, (a)->start_ns, (a)->end_ns)

int64_t intervals_total(const struct intervals *set);

/* Appends to `rest` the parts of the window that the set does not cover. */
void intervals_subtract(struct interval window, const struct intervals *set,
                        struct intervals *rest);

/* Takes the time that `other` covers out of the set. */
void intervals_remove(struct intervals *set, const struct intervals *other);

bool intervals_contain(const struct intervals *set, int64_t time_ns);

/* Reorders the values. 0 if there are none; the lower of the middle two if their number is even. */
int64_t median64(int64_t *values, size_t count);

#endif

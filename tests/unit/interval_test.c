#include "timeline/interval.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    MOST_ITEMS = 7,
    KEYS = 4
};

struct item {
    int64_t key, place;
};

/* Every list of up to MOST_ITEMS with KEYS different keys, and so every pattern of runs. */
static void sorting_is_stable_and_loses_nothing(void **state)
{
    (void)state;
    for (size_t count = 0, lists = 1; count <= MOST_ITEMS; count++, lists *= KEYS)
        for (size_t list = 0; list < lists; list++) {
            struct item items[MOST_ITEMS], wanted[MOST_ITEMS];
            size_t next = 0;

            for (size_t i = 0, digits = list; i < count; i++, digits /= KEYS)
                items[i] = (struct item){(int64_t)(digits % KEYS), (int64_t)i};
            for (int64_t key = 0; key < KEYS; key++)
                for (size_t i = 0; i < count; i++)
                    if (items[i].key == key)
                        wanted[next++] = items[i];
            sort_unless_sorted(items, count, sizeof(*items), time_compare);
            assert_memory_equal(items, wanted, count * sizeof(*items));
        }
}

static void the_median_is_the_lower_middle_of_any_list(void **state)
{
    (void)state;
    for (size_t count = 1, lists = KEYS; count <= MOST_ITEMS; count++, lists *= KEYS)
        for (size_t list = 0; list < lists; list++) {
            int64_t values[MOST_ITEMS], sorted[MOST_ITEMS];

            for (size_t i = 0, digits = list; i < count; i++, digits /= KEYS)
                values[i] = sorted[i] = (int64_t)(digits % KEYS);
            qsort(sorted, count, sizeof(*sorted), time_compare);
            assert_int_equal(median64(values, count), sorted[(count - 1) / 2]);
        }
}

static void merging_leaves_no_stretches_that_touch_or_are_empty(void **state)
{
    const struct interval wanted[] = {{1, 3}, {5, 9}};
    struct interval cases[][3] = {
        {{1, 2}, {2, 3}, {5, 9}}, {{1, 3}, {4, 4}, {5, 9}}, {{5, 9}, {1, 3}, {6, 7}}};

    (void)state;
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
        struct intervals set = {cases[i], 3, 3};

        intervals_merge(&set);
        assert_int_equal(set.count, 2);
        assert_memory_equal(set.items, wanted, sizeof(wanted));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorting_is_stable_and_loses_nothing),
        cmocka_unit_test(the_median_is_the_lower_middle_of_any_list),
        cmocka_unit_test(merging_leaves_no_stretches_that_touch_or_are_empty),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "output/stats/grouping.h"

#include "timeline/interval.h"

#include <math.h>
#include <string.h>

struct group *grouping_group(struct grouping *grouping, struct group_key key)
{
    uint32_t id = intern_add(&grouping->keys, &key, sizeof(key), NULL);

    if (id > grouping->groups.count)
        vec_push(&grouping->groups, (struct group){.key = key});
    return &grouping->groups.items[id - 1];
}

static double series_average(const struct series *series)
{
    return (double)series->total / (double)series->count;
}

static int compare_totals(const void *a, const void *b)
{
    const struct group *left = a, *right = b;

    return COMPARE(right->series[0].total, left->series[0].total)
               ?: strcmp(left->key.name, right->key.name);
}

static int compare_averages(const void *a, const void *b)
{
    const struct group *left = a, *right = b;

    return COMPARE(series_average(&right->series[0]), series_average(&left->series[0]))
               ?: compare_totals(a, b);
}

void grouping_sort_by_total(struct grouping *grouping)
{
    vec_sort(&grouping->groups, compare_totals);
}

void grouping_sort_by_average(struct grouping *grouping)
{
    vec_sort(&grouping->groups, compare_averages);
}

void grouping_free(struct grouping *grouping)
{
    vec_for_each (group, &grouping->groups)
        for (int i = 0; i < SERIES_PER_GROUP; i++)
            vec_free(&group->series[i]);
    vec_free(&grouping->groups);
    intern_free(&grouping->keys);
}

void sum_add(int64_t *sum, int64_t value)
{
    if (__builtin_add_overflow(*sum, value, sum))
        *sum = value < 0 ? INT64_MIN : INT64_MAX;
}

void series_add(struct series *series, int64_t value)
{
    vec_push(series, value);
    sum_add(&series->total, value);
}

/* Of a sample, so divided by n - 1. */
static double series_deviation(const struct series *series)
{
    double average = series_average(series), squares = 0;

    if (series->count < 2)
        return 0;
    vec_for_each (value, series)
        squares += ((double)*value - average) * ((double)*value - average);
    return sqrt(squares / (double)(series->count - 1));
}

void series_add_columns(struct table *table, const char *prefix, enum unit unit)
{
    static const char *const figures[] = {"Avg", "Med", "Min", "Max", "StdDev"};

    for (size_t i = 0; i < ARRAY_LENGTH(figures); i++) {
        AUTO_FREE char *heading =
            xasprintf("%s%s (%s)", prefix, figures[i], unit == UNIT_MEGABYTES ? "MB" : "ns");
        table_column(table, heading);
    }
}

void print_megabytes(struct table *table, double bytes)
{
    table_decimal(table, bytes / BYTES_PER_MEGABYTE, 3);
}

static void print_figure(struct table *table, double value, enum unit unit, int decimals)
{
    if (unit == UNIT_MEGABYTES)
        print_megabytes(table, value);
    else
        table_decimal(table, value, decimals);
}

void series_print(struct table *table, struct series *series, enum unit unit)
{
    double median = NAN, least = NAN, greatest = NAN, average = NAN;

    if (series->count) {
        vec_order(series, time_compare);
        int64_t lower_middle = series->items[(series->count - 1) / 2];
        int64_t upper_middle = series->items[series->count / 2];
        median = ((double)lower_middle + (double)upper_middle) / 2;
        least = (double)series->items[0];
        greatest = (double)*vec_last(series);
        average = series_average(series);
    }
    print_figure(table, average, unit, 1);
    print_figure(table, median, unit, 1);
    print_figure(table, least, unit, 0);
    print_figure(table, greatest, unit, 0);
    print_figure(table, series_deviation(series), unit, 1);
}

void grouping_print_times(struct grouping *grouping, struct table *table, const char *count_heading,
                          const char *const *headings,
                          void (*print)(struct table *table, const struct group *group))
{
    int64_t all_ns = 0;

    vec_for_each (group, &grouping->groups)
        sum_add(&all_ns, group->series[0].total);
    TABLE_COLUMNS(table, "Time (%)", "Total Time (ns)", count_heading);
    series_add_columns(table, "", UNIT_NANOSECONDS);
    table_columns(table, headings);
    grouping_sort_by_total(grouping);
    vec_for_each (group, &grouping->groups) {
        struct series *series = &group->series[0];

        table_decimal(table, all_ns ? 100 * (double)series->total / (double)all_ns : 0, 1);
        table_integer(table, series->total);
        table_integer(table, (int64_t)series->count);
        series_print(table, series, UNIT_NANOSECONDS);
        print(table, group);
    }
    grouping_free(grouping);
}

#include "output/table.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

struct printed {
    char *text;
    size_t size;
    FILE *out;
    struct table *table;
};

static struct table *begin(struct printed *printed, enum table_format format)
{
    printed->out = open_memstream(&printed->text, &printed->size);
    printed->table = table_open(printed->out, format);
    table_column(printed->table, "n");
    table_column(printed->table, "name");
    return printed->table;
}

static void expect(struct printed *printed, const char *text)
{
    table_close(printed->table);
    fclose(printed->out);
    assert_string_equal(printed->text, text);
    free(printed->text);
}

static void add_row(struct table *table, int64_t number, const char *name)
{
    table_integer(table, number);
    table_text(table, name);
}

static void text_is_aligned_cut_and_harmless(void **state)
{
    struct printed printed;
    struct table *table = begin(&printed, TABLE_TEXT);

    (void)state;
    table_limit_width(table, 6);
    add_row(table, 100, "\033[2J\n");
    add_row(table, 7, "ééééééé");
    expect(&printed, "  n  name\n---  ------\n100  ?[2J?\n  7  ééé...\n");
}

static void csv_quotes_and_defuses_formulas(void **state)
{
    struct printed printed;
    struct table *table = begin(&printed, TABLE_CSV);

    (void)state;
    add_row(table, -1, "=1+1");
    add_row(table, 2, " @f(\"a\",b)");
    add_row(table, 3, "\t=1\r\n");
    add_row(table, 4, NULL);
    expect(&printed, "n,name\n-1,'=1+1\n2,\"' @f(\"\"a\"\",b)\"\n3,?=1??\n4,\n");
}

static void json_keeps_types_and_finishes_a_short_row(void **state)
{
    struct printed printed;
    struct table *table = begin(&printed, TABLE_JSON);

    (void)state;
    table_decimal(table, NAN, 1);
    table_text(table, "=\033");
    table_decimal(table, 0.25, 2);
    expect(&printed, "[\n  {\n    \"n\": null,\n    \"name\": \"=\\u001B\"\n  },\n"
                     "  {\n    \"n\": 0.25,\n    \"name\": null\n  }\n]\n");
}

static void an_empty_table_keeps_its_heading(void **state)
{
    struct printed printed;

    (void)state;
    begin(&printed, TABLE_CSV);
    expect(&printed, "n,name\n");
}

static void long_text_is_printed_before_the_end(void **state)
{
    struct printed printed;
    struct table *table = begin(&printed, TABLE_TEXT);

    (void)state;
    for (int row = 0; row < 5000; row++)
        add_row(table, row, "x");
    fflush(printed.out);
    assert_non_null(strstr(printed.text, "\n3999  x\n"));
    assert_int_equal(table_close(table), 5000);
    fclose(printed.out);
    assert_non_null(strstr(printed.text, "\n4999  x\n"));
    free(printed.text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_aligned_cut_and_harmless),
        cmocka_unit_test(csv_quotes_and_defuses_formulas),
        cmocka_unit_test(json_keeps_types_and_finishes_a_short_row),
        cmocka_unit_test(an_empty_table_keeps_its_heading),
        cmocka_unit_test(long_text_is_printed_before_the_end),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

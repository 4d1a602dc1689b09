/* The guards are as PyTorch 2.4 to 2.16 word them. */
#include "schema/recompile.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

static const struct example {
    const char *guard, *reason;
    enum recompile_change change;
} examples[] = {
    {"0/0: p == 'SEC'   # return f('SEC')  # a.py:1\nUser stack trace:\n  f('SEC')",
     "the value of p changed", RECOMPILE_VALUE},
    {"L['p'] == b'SEC'", "the value of p changed", RECOMPILE_VALUE},
    {"0/0: G['g'].flag is None", "the type of g.flag changed", RECOMPILE_TYPE},
    {"0/0: G['g'].flag is True", "the value of g.flag changed", RECOMPILE_VALUE},
    {"98766 <= L['n']   # a.py:4", "the value of n changed", RECOMPILE_VALUE},
    {"0/0: d['SEC'][0][123456] == 1", "the value of d[...][0][...] changed", RECOMPILE_VALUE},
    {"0/0: d[\"'].SEC\"].x == 1", "the value of d[...].x changed", RECOMPILE_VALUE},
    {"0/0: d['\\'].SEC\"'] == 1", "the value of d[...] changed", RECOMPILE_VALUE},
    {"0/0: d[('SEC', 1)] == 1", "the value of d[...] changed", RECOMPILE_VALUE},
    {"0/0: kwargs['mask'] == 1", "the value of kwargs['mask'] changed", RECOMPILE_VALUE},
    {"0/0: kwargs['a SEC'] == 1", "the value of kwargs[...] changed", RECOMPILE_VALUE},
    {"2/1: ___as_tensor(self.param_groups[0]['lr']).item() == 0.0005",
     "the value of self.param_groups[0]['lr'] changed", RECOMPILE_VALUE},
    {"tensor 'L['d']['SEC']' size mismatch at index 0. expected 4, actual 1",
     "tensor 'd[...]' size mismatch at index 0. expected 4, actual 1", RECOMPILE_SHAPE},
    {"0/0: tensor 'm._modules['0']._parameters['bias']' stride mismatch at index 1. expected 4, "
     "actual 3. Guard failed on a parameter",
     "tensor 'm._modules['0']._parameters['bias']' stride mismatch at index 1. expected 4, "
     "actual 3",
     RECOMPILE_SHAPE},
    {"0/0: tensor '___from_numpy(y)' rank mismatch. expected 1, actual 2",
     "tensor 'y' rank mismatch. expected 1, actual 2", RECOMPILE_SHAPE},
    {"0/0: 2 <= x.size()[0]  # SEC", "the shape of x changed", RECOMPILE_SHAPE},
    {"Eq(Mod(L['x'].size()[0], 8), 0)", "the shape of x changed", RECOMPILE_SHAPE},
    {"0/0: tensor 'x' dtype mismatch. expected Float, actual Double",
     "tensor 'x' dtype mismatch. expected Float, actual Double", RECOMPILE_TENSOR},
    {"0/0: tensor 'x' requires_grad mismatch. expected requires_grad=0",
     "tensor 'x' requires_grad mismatch", RECOMPILE_TENSOR},
    {"0/0: expected type of 'x' to be <class 'SEC'>", "the type of x changed", RECOMPILE_TYPE},
    {"0/0: ___check_obj_id(m, 1404), type=<class 'SEC'>", "the identity of m changed",
     RECOMPILE_OBJECT},
    {"0/0: not ___dict_contains('SEC, x', d)", "the keys of d changed", RECOMPILE_CONTENTS},
    {"0/0: ___dict_contains(SEC.A, d)", "the keys of an input changed", RECOMPILE_CONTENTS},
    {"list(L['d'].keys())[0] == 'SEC'", "the keys of d changed", RECOMPILE_CONTENTS},
    {"KeyError on L['d']['SEC']", "the keys of d[...] changed", RECOMPILE_CONTENTS},
    {"0/0: len(p) == 1", "the length of p changed", RECOMPILE_CONTENTS},
    {"0/0: GLOBAL_STATE changed: grad_mode ", "grad_mode changed", RECOMPILE_MODE},
    {"0/0: SEC in words of a later version", "a guard failed", RECOMPILE_OTHER},
    {"0/0: 'SEC' in d", "a guard failed", RECOMPILE_OTHER},
    {"", "a guard failed", RECOMPILE_OTHER},
};

static void reasons_name_the_variable_and_the_change(void **state)
{
    (void)state;
    for (size_t i = 0; i < sizeof examples / sizeof *examples; i++) {
        char reason[RECOMPILE_REASON_CAPACITY];
        enum recompile_change change = recompile_describe(examples[i].guard, reason);
        assert_string_equal(reason, examples[i].reason);
        assert_int_equal(change, examples[i].change);
    }
}

static void a_guard_cut_anywhere_shows_no_value(void **state)
{
    (void)state;
    for (size_t i = 0; i < sizeof examples / sizeof *examples; i++)
        for (size_t length = 0; length < strlen(examples[i].guard); length++) {
            char *cut = test_calloc(length + 1, 1), reason[RECOMPILE_REASON_CAPACITY];
            recompile_describe(memcpy(cut, examples[i].guard, length), reason);
            assert_null(strstr(reason, "SEC"));
            test_free(cut);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reasons_name_the_variable_and_the_change),
        cmocka_unit_test(a_guard_cut_anywhere_shows_no_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

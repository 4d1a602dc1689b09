/* Which chains of Python frames count as whole, on frames that are laid out by the test. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/peek.h"
#include "core/spool_writer.h"
#include "frames/code.h"
#include "frames/stack.h"

enum {
    FRAMES = 3000,
    FRAME_BYTES = 128,
    ANY_CODE = 0x1000,
    RETURNED = 1
};

/* Python 3.10's, whose frames say when they have returned. */
static const struct python_layout *layout;
static uint8_t thread_state[FRAME_BYTES], frames[FRAMES][FRAME_BYTES];
static unsigned codes_read;

bool codes_open(const struct python_layout *python, uintptr_t code_class)
{
    (void)python, (void)code_class;
    return true;
}

const struct code *code_read(uintptr_t address, uintptr_t frame)
{
    (void)address, (void)frame;
    codes_read++;
    return NULL;
}

unsigned spool_generation(void)
{
    return 0;
}

/* The rest is not reached, since no code can be read. */
int code_line(const struct code *code, int32_t offset)
{
    (void)code, (void)offset;
    return 0;
}

uint32_t code_site(const struct code *code, int line)
{
    (void)code, (void)line;
    return 0;
}

bool spool_append_definition(const void *record)
{
    (void)record;
    return false;
}

static void put_pointer(uint8_t *bytes, uintptr_t value)
{
    memcpy(bytes, &value, sizeof value);
}

static void set_caller(size_t frame, size_t caller)
{
    put_pointer(frames[frame] + layout->frame_caller, (uintptr_t)frames[caller]);
}

/* Of running frames, the innermost first. */
static void lay_out_chain(size_t depth)
{
    memset(frames, 0, sizeof frames);
    put_pointer(thread_state + layout->thread_frame, depth ? (uintptr_t)frames[0] : 0);
    for (size_t i = 0; i < depth; i++)
        put_pointer(frames[i] + layout->frame_code, ANY_CODE);
    for (size_t i = 1; i < depth; i++)
        set_caller(i - 1, i);
}

static bool is_torn(void)
{
    codes_read = 0;
    return stack_read((uintptr_t)thread_state).lacks_callers;
}

static void a_chain_of_running_frames_is_whole_at_any_depth(void **state)
{
    (void)state;
    static const size_t depths[] = {0, 1, 2, 40, FRAMES};
    for (size_t i = 0; i < sizeof depths / sizeof *depths; i++) {
        lay_out_chain(depths[i]);
        assert_false(is_torn());
    }
}

static void a_chain_that_loops_is_torn_and_soon_left(void **state)
{
    (void)state;
    for (size_t depth = 1; depth < 10; depth++)
        for (size_t caller = 0; caller < depth; caller++) {
            lay_out_chain(depth);
            set_caller(depth - 1, caller);
            assert_true(is_torn());
            assert_in_range(codes_read, depth, 2 * depth);
        }
}

static void a_chain_that_ends_at_a_returned_frame_is_torn(void **state)
{
    (void)state;
    lay_out_chain(3);
    frames[2][layout->frame_mark] = RETURNED;
    assert_true(is_torn());
}

static void a_chain_that_ends_at_an_overwritten_frame_is_torn(void **state)
{
    (void)state;
    lay_out_chain(3);
    memset(frames[2], 0, FRAME_BYTES);
    assert_true(is_torn());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chain_of_running_frames_is_whole_at_any_depth),
        cmocka_unit_test(a_chain_that_loops_is_torn_and_soon_left),
        cmocka_unit_test(a_chain_that_ends_at_a_returned_frame_is_torn),
        cmocka_unit_test(a_chain_that_ends_at_an_overwritten_frame_is_torn),
    };
    peek_open();
    layout = layout_find(10);
    return stacks_open(layout, 0) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}

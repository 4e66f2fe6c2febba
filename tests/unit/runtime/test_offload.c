#include "tests/unit/unit.h"

#include "runtime/base/offload.h"

static unsigned in_time;

static void do_nothing(struct offload *offload)
{
    (void)offload;
}

static void on_done(struct offload *offload, bool timed_out)
{
    (void)offload;
    in_time += !timed_out;
}

static void a_pause_of_the_loop_before_a_step_does_not_count_against_it(void **state)
{
    (void)state;
    struct offload step = {.run = do_nothing, .done = on_done, .release = do_nothing};
    /* As if the loop had last run when the machine started. */
    uv_default_loop()->time = 0;
    assert_true(offload_start(&step, uv_hrtime() / 1000000 / 2));
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    assert_int_equal(in_time, 1);
    assert_false(offload_pending());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pause_of_the_loop_before_a_step_does_not_count_against_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

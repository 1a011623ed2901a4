/* What the predictor makes of declarations and of other runs. */
#include "andreas/model/run_time.h"

#include <math.h>

#include "andreas/base/mem.h"
#include "andreas/base/rng.h"
#include "support/check.h"

static struct run_time_record records[1000];
static size_t count;

static int set_up(void **state)
{
    (void)state;
    count = 0;
    return 0;
}

static void ran(struct run_time_job job, int times, double ran_s, bool ended)
{
    for (; times--; count++)
        records[count] = (struct run_time_record){job, ran_s, ended, 1e6 * (double)(count + 1)};
}

static struct run_time_prediction predict(struct run_time_job job, double ran_s)
{
    struct run_time_history *history =
        run_time_history_new(records, count, (struct run_time_defaults){HOUR, 0.06});
    struct run_time_prediction prediction = run_time_predict(history, &job, ran_s);
    run_time_history_free(history);
    return prediction;
}

static double left_s(struct run_time_job job, double ran_s, double chance)
{
    return duration_quantile_s(duration_left(predict(job, ran_s).whole, ran_s), chance);
}

static const struct run_time_job anns = {.owner = 1, .gpus = 1}, bobs = {.owner = 2, .gpus = 1};

static void with_no_evidence_the_prior_is_wide(void **state)
{
    (void)state;
    assert_near(left_s(anns, 0, 0.5), HOUR, 0.1 * HOUR);
    assert_true(left_s(anns, 0, 0.9) > 10 * HOUR);
    assert_false(run_time_supports_waiting(&anns, predict(anns, 0).basis));
}

static void the_basis_is_the_closest_evidence(void **state)
{
    (void)state;
    ran(anns, 1, 600, true);
    assert_int_equal(predict(anns, 0).basis, RUN_TIME_UNKNOWN);
    ran(anns, 13, 600, true);
    assert_int_equal(predict(anns, 0).basis, RUN_TIME_OWNER);
    assert_int_equal(predict(anns, 0).runs, 14);
    assert_near(left_s(anns, 0, 0.5), 600, 200);
    assert_int_equal(predict(bobs, 0).basis, RUN_TIME_CLUSTER);
    assert_false(run_time_supports_waiting(&bobs, RUN_TIME_CLUSTER));
}

static void a_smoke_test_leaves_a_declaration_standing(void **state)
{
    (void)state;
    struct run_time_job job = {.owner = 1, .kind = 1, .variant = 1, .declared_s = 10 * HOUR};
    static const struct run_time_job trials[] = {
        {.owner = 1, .kind = 1, .variant = 1, .declared_s = 10 * HOUR},
        {.owner = 1, .kind = 1, .variant = 2, .declared_s = 10 * HOUR},
        {.owner = 1, .kind = 1, .variant = 2},
    };
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        count = 0;
        ran(trials[i], 1, 60, true);
        assert_in_range(left_s(job, 0, 0.5), 8 * HOUR, 10 * HOUR);
        assert_in_range(left_s(job, 0, 0.9), 10 * HOUR, 12 * HOUR);
    }
}

static void an_owners_history_corrects_a_declaration(void **state)
{
    (void)state;
    struct run_time_job job = {.owner = 1, .declared_s = HOUR};
    ran(job, 10, 2 * HOUR, true);
    job.declared_s = 3 * HOUR;
    assert_near(left_s(job, 0, 0.5), 6 * HOUR, 60);
    job.owner = 2;
    assert_near(left_s(job, 0, 0.5), 3 * HOUR, 60);
}

static void a_run_that_has_not_ended_took_at_least_so_long(void **state)
{
    (void)state;
    ran(anns, 20, 60, false);
    assert_true(left_s(anns, 0, 0.5) >= HOUR);
    ran(anns, 20, 20 * HOUR, false);
    assert_true(left_s(anns, 0, 0.5) >= 20 * HOUR);
    assert_int_equal(predict(anns, 0).runs, 0);
}

static void a_job_that_outlives_the_short_runs_is_a_long_one(void **state)
{
    (void)state;
    for (int i = 0; i < 20; i++) {
        ran(anns, 1, 10 * HOUR, true);
        ran(anns, 3, 60, true);
    }
    assert_true(left_s(anns, 0, 0.5) < HOUR / 2);
    assert_in_range(left_s(anns, HOUR, 0.5), 6 * HOUR, 12 * HOUR);
}

static void an_overrun_leaves_much_to_do_unless_there_is_a_limit(void **state)
{
    (void)state;
    assert_true(left_s((struct run_time_job){.declared_s = HOUR}, 3 * HOUR, 0.5) > HOUR);
    struct run_time_job limited = {.owner = 1, .limit_s = 4 * HOUR};
    assert_true(left_s(limited, 3 * HOUR, 0.999) <= HOUR);
    assert_true(run_time_supports_waiting(&limited, RUN_TIME_UNKNOWN));
}

/* Sweeps of like runs, each unlike the last, with several under way at once. */
static void nine_in_ten_bounds_hold(void **state)
{
    (void)state;
    struct rng rng = {1};
    double usual_s = HOUR, bounds_s[5];
    int held = 0;
    while (count < 600) {
        usual_s = rng_below(&rng, 4) ? usual_s : exp(rng_between(&rng, 4, 10));
        for (size_t i = 0; i < COUNT_OF(bounds_s); i++)
            bounds_s[i] = i ? bounds_s[0] : left_s(anns, 0, 0.9);
        for (size_t i = 0; i < COUNT_OF(bounds_s); i++) {
            ran(anns, 1, usual_s * rng_between(&rng, 0.7, 1.3), true);
            records[count - 1].bound_s = bounds_s[i];
            held += records[count - 1].ran_s <= bounds_s[i];
        }
    }
    assert_in_range(held, 0.85 * 600, 0.95 * 600);
}

#define TEST(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(with_no_evidence_the_prior_is_wide),
        TEST(the_basis_is_the_closest_evidence),
        TEST(a_smoke_test_leaves_a_declaration_standing),
        TEST(an_owners_history_corrects_a_declaration),
        TEST(a_run_that_has_not_ended_took_at_least_so_long),
        TEST(a_job_that_outlives_the_short_runs_is_a_long_one),
        TEST(an_overrun_leaves_much_to_do_unless_there_is_a_limit),
        TEST(nine_in_ten_bounds_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

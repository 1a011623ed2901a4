#include "andreas/base/mem.h"
#include "andreas/base/rng.h"
#include "andreas/model/cost.h"
#include "support/check.h"

#define HOUR 3600.0

static const struct power_curve line = {.base_watts = 400, .gpu_watts = 100};

static void the_first_busy_gpu_wakes_the_node(void **state)
{
    (void)state;
    struct power_curve table = {400, 100, (double[]){50, 350, 450}, 3};
    assert_true(power_watts(&line, 0) == 0 && power_watts(&line, 2) == 600);
    assert_true(power_marginal_watts(&line, 0, 1) == 500 &&
                power_marginal_watts(&line, 1, 2) == 200);
    assert_true(power_share_watts(&line, 4, 1) + power_share_watts(&line, 4, 3) ==
                power_watts(&line, 4));
    assert_true(power_share_watts(&line, 0, 1) == 500 && power_share_watts(&line, 0, 0) == 0);
    assert_true(power_watts(&table, 2) == 400 && power_watts(&table, 3) == 700);
}

/* 0.2 a kWh until hour 2, then -0.1; the PUE is 1.5. Every run uses one GPU for two hours. */
static void a_run_pays_for_what_it_adds(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        int busy_gpus;
        double busy_until_h, start_h, deadline_h, kwh, total;
    } cases[] = {
        {"alone", 0, 0, 0, INFINITY, 1.5, 0.3},
        {"before the first price", 0, 0, -5, INFINITY, 1.5, 0.3},
        {"beside another throughout", 1, INFINITY, 0, INFINITY, 0.3, 0.06},
        {"left alone halfway", 1, 1, 0, INFINITY, 0.9, 0.18},
        {"after the other has left", 1, -1, 0, INFINITY, 1.5, 0.3},
        {"into a negative price", 0, 0, 1, INFINITY, 1.5, 0.075},
        {"just in time", 0, 0, 0, 2, 1.5, 0.3},
        {"half an hour late", 0, 0, 0, 1.5, 1.5, 2.3},
    };
    struct tariff tariff = {0};
    tariff_add(&tariff, 0, 0.2);
    tariff_add(&tariff, 2 * HOUR, -0.1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct cost cost =
            cost_of_run(&(struct energy_prices){&tariff, 1.5},
                        &(struct cost_run){&line, 1, cases[i].busy_gpus,
                                           cases[i].busy_until_h * HOUR, cases[i].start_h * HOUR,
                                           2 * HOUR, cases[i].deadline_h * HOUR, 4 / HOUR});
        if (fabs(cost.energy_kwh - cases[i].kwh) > 1e-9 ||
            fabs(cost_total(&cost) - cases[i].total) > 1e-9)
            fail_msg("%s: %g kWh, %g", cases[i].name, cost.energy_kwh, cost_total(&cost));
    }
    tariff_clear(&tariff);
}

static void a_tariffs_integral_equals_the_sum_of_its_seconds(void **state)
{
    (void)state;
    struct rng rng = {7};
    struct tariff tariff = {0};
    double prices[100];
    for (int i = 0; i < 100; i++)
        tariff_add(&tariff, 10 * i, prices[i] = rng_between(&rng, -0.1, 0.5));
    for (int round = 0; round < 200; round++) {
        int from = (int)rng_below(&rng, 1200) - 100, to = from + (int)rng_below(&rng, 300);
        double sum = 0;
        for (int second = from; second < to; second++) {
            double price = prices[second < 0 ? 0 : second >= 1000 ? 99 : second / 10];
            assert_true(tariff_price(&tariff, second) == price);
            sum += price;
        }
        assert_near(tariff_cost_per_watt(&tariff, from, to) * JOULES_PER_KWH, sum, 1e-9);
    }
    tariff_clear(&tariff);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_busy_gpu_wakes_the_node),
        cmocka_unit_test(a_run_pays_for_what_it_adds),
        cmocka_unit_test(a_tariffs_integral_equals_the_sum_of_its_seconds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "andreas/base/mem.h"
#include "andreas/base/rng.h"
#include "andreas/model/cost.h"
#include "support/check.h"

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
        struct occupancy others = {cases[i].busy_until_h * HOUR, cases[i].busy_gpus};
        struct node_use use = {&(struct node_rates){line}, 1, 0, &others, 1};
        struct job_costs job = {cases[i].deadline_h * HOUR, 4 / HOUR};
        struct cost_run run = {cases[i].start_h * HOUR, .work = {2 * HOUR}, .nodes = &use,
                               .node_count = 1};
        struct cost cost =
            cost_of_run(&(struct energy_prices){&tariff, 1.5}, &job, &run, COST_MARGINAL);
        if (fabs(cost.energy_kwh - cases[i].kwh) > 1e-9 ||
            fabs(cost_total(&cost) - cases[i].total) > 1e-9)
            fail_msg("%s: %g kWh, %g", cases[i].name, cost.energy_kwh, cost_total(&cost));
    }
    tariff_clear(&tariff);
}

/* Two hours on two GPUs of four, at 0.2 a kWh and a rent of 3 an hour. Alone it draws 600 W. */
static void each_term_is_priced(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        enum cost_basis basis;
        struct occupancy others;
        double gpu_watts, interruptions_per_h, lead_h, ahead_h, after_h;
        struct job_costs job;
        double energy, rent, interruption, lateness, delay, gpu_wh;
    } cases[] = {
        {"alone", .job = {INFINITY}, .energy = 0.24, .rent = 6, .gpu_wh = 400},
        {"whoever wakes the node pays its rent",
         COST_MARGINAL,
         {HOUR, 1},
         .job = {INFINITY},
         .energy = 0.16,
         .rent = 3,
         .gpu_wh = 400},
        {"a bill splits it by GPUs",
         COST_SHARE,
         {INFINITY, 2},
         .job = {INFINITY},
         .energy = 0.16,
         .rent = 3,
         .gpu_wh = 400},
        {"newcomers may share its watts, and are not counted on for its rent",
         COST_MARGINAL,
         {INFINITY, 0, 0.5},
         .job = {INFINITY},
         .energy = 0.2,
         .rent = 6,
         .gpu_wh = 400},
        {"its own watts, times the node's factor", .gpu_watts = 25, .job = {INFINITY},
         .energy = 0.2, .rent = 6, .gpu_wh = 200},
        {"a restart, and work done before", .lead_h = 0.5, .ahead_h = 1.5,
         .job = {0.5 * HOUR, 4 / HOUR}, .energy = 0.12, .rent = 3, .lateness = 2, .gpu_wh = 200},
        {"delay", .job = {INFINITY, 0, 0.5 * HOUR, 2 / HOUR}, .energy = 0.24, .rent = 6, .delay = 3,
         .gpu_wh = 400},
        {"only the last run is late", .after_h = 1, .job = {HOUR, 4 / HOUR, 0, 2 / HOUR},
         .energy = 0.24, .rent = 6, .gpu_wh = 400},
        {"an interruption loses half the run", .interruptions_per_h = 0.05,
         .job = {2 * HOUR, 4 / HOUR, 2 * HOUR, 2 / HOUR}, .energy = 0.24, .rent = 6,
         .interruption = 0.312, .lateness = 0.4, .delay = 0.2, .gpu_wh = 400},
        {"or half a checkpoint interval, and a restart", .interruptions_per_h = 0.05,
         .job = {9 * HOUR, 4 / HOUR, .checkpoint_s = 0.5 * HOUR, .restart_s = 0.25 * HOUR},
         .energy = 0.24, .rent = 6, .interruption = 0.156, .gpu_wh = 400},
    };
    struct tariff tariff = {0};
    tariff_add(&tariff, 0, 0.2);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct node_rates rates = {line, 2, 4, 3 / HOUR, cases[i].interruptions_per_h / HOUR};
        struct node_use use = {&rates, 2, cases[i].gpu_watts, &cases[i].others, 1};
        struct cost_run run = {0,
                               cases[i].lead_h * HOUR,
                               {2 * HOUR},
                               cases[i].ahead_h * HOUR,
                               cases[i].after_h * HOUR,
                               &use,
                               1};
        struct cost cost =
            cost_of_run(&(struct energy_prices){&tariff, 1}, &cases[i].job, &run, cases[i].basis);
        const double got[] = {cost.energy,   cost.rent,  cost.interruption,
                              cost.lateness, cost.delay, cost.gpu_joules / HOUR};
        const double wanted[] = {cases[i].energy,   cases[i].rent,  cases[i].interruption,
                                 cases[i].lateness, cases[i].delay, cases[i].gpu_wh};
        for (size_t term = 0; term < COUNT_OF(got); term++)
            if (!(fabs(got[term] - wanted[term]) < 1e-9))
                fail_msg("%s: term %zu is %g, not %g", cases[i].name, term, got[term],
                         wanted[term]);
        assert_near(cost_total(&cost), got[0] + got[1] + got[2] + got[3] + got[4], 1e-9);
    }
    tariff_clear(&tariff);
}

static void an_uncertain_run_may_be_late_though_its_median_is_not(void **state)
{
    (void)state;
    struct cost_run run = {.start_s = 100, .work = {HOUR, 0.5}};
    struct cost cost = cost_of_run(NULL, &(struct job_costs){100 + HOUR, 2}, &run, COST_SHARE);
    assert_near(cost.miss_chance, 0.5, 1e-9);
    assert_near(cost.late_s, HOUR * (exp(0.125) * 0.6914625 - 0.5), 0.01);
    assert_near(cost.lateness, 2 * cost.late_s, 1e-9);
}

enum {
    SHARERS = 4,
    HOURS = 12
};

/* Jobs come and go at whole hours on one node, whose bill is worked out hour by hour. */
static void check_shares(uint64_t seed)
{
    struct rng rng = {seed};
    double table[9] = {50};
    for (int busy = 1; busy <= 8; busy++)
        table[busy] = table[busy - 1] + rng_between(&rng, 50, 400);
    struct node_rates rates = {seed % 2 ? line
                                        : (struct power_curve){.table = table, .table_len = 9},
                               1.1, 8, rng_unit(&rng) / HOUR};
    struct tariff tariff = {0};
    for (int hour = 0; hour < HOURS; hour++)
        tariff_add(&tariff, hour * HOUR, rng_between(&rng, -0.1, 0.5));
    struct {
        int from, to, gpus;
        double gpu_watts;
    } jobs[SHARERS];
    int busy[HOURS] = {0};
    double extra_watts[HOURS] = {0}, bill = 0, shares = 0;
    for (int j = 0; j < SHARERS; j++) {
        jobs[j].from = (int)rng_below(&rng, HOURS / 2);
        jobs[j].to = jobs[j].from + 1 + (int)rng_below(&rng, HOURS / 2);
        jobs[j].gpus = 1 + (int)rng_below(&rng, 2);
        jobs[j].gpu_watts = j % 2 ? rng_between(&rng, 50, 300) : 0;
        for (int hour = jobs[j].from; hour < jobs[j].to; hour++) {
            busy[hour] += jobs[j].gpus;
            if (jobs[j].gpu_watts)
                extra_watts[hour] +=
                    jobs[j].gpus * (1.1 * jobs[j].gpu_watts - power_gpu_watts(&rates.power));
        }
    }
    for (int hour = 0; hour < HOURS; hour++)
        bill += (power_watts(&rates.power, busy[hour]) + extra_watts[hour]) / 1000 * 1.3 *
                    tariff.steps[hour].price_per_kwh +
                (busy[hour] ? rates.rent_per_s * HOUR : 0);
    for (int j = 0; j < SHARERS; j++) {
        struct occupancy others[HOURS];
        for (int hour = 0; hour < HOURS; hour++)
            others[hour] = (struct occupancy){(hour + 1) * HOUR, busy[hour] - jobs[j].gpus};
        struct node_use use = {&rates, jobs[j].gpus, jobs[j].gpu_watts, others, HOURS};
        struct cost_run run = {jobs[j].from * HOUR, .work = {(jobs[j].to - jobs[j].from) * HOUR},
                               .nodes = &use, .node_count = 1};
        struct cost cost =
            cost_of_run(&(struct energy_prices){&tariff, 1.3}, NULL, &run, COST_SHARE);
        shares += cost_total(&cost);
    }
    tariff_clear(&tariff);
    if (!(fabs(shares - bill) < 1e-9))
        fail_msg("seed %d: shares of %g, a bill of %g", (int)seed, shares, bill);
}

static void shares_add_up_to_the_nodes_bill(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 500; seed++)
        check_shares(seed);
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
        cmocka_unit_test(each_term_is_priced),
        cmocka_unit_test(an_uncertain_run_may_be_late_though_its_median_is_not),
        cmocka_unit_test(shares_add_up_to_the_nodes_bill),
        cmocka_unit_test(a_tariffs_integral_equals_the_sum_of_its_seconds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

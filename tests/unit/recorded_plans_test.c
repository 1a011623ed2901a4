/* The plans in all statuses together stay within the GPUs that can be used. */
#include <math.h>
#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/jobs/job.h"
#include "andreas/model/holdings.h"
#include "support/small_cluster.h"

static int held_at(const struct holdings *holdings, const bool *renewed, bool wanted, int type,
                   double time_s)
{
    int gpus = 0;
    for (size_t i = 0; i < holdings->count; i++) {
        const struct gpu_holding *each = &holdings->items[i];
        if (renewed[each->job] == wanted && each->type == type && each->from_s <= time_s &&
            time_s < each->to_s)
            gpus += each->gpus;
    }
    return gpus;
}

static void a_holding_is_put_off_only_until_there_is_room(void **state)
{
    (void)state;
    struct gpu_holding items[] = {
        {0, 0, 3, 0, 10, true},   {1, 0, 2, 4, 6, false},       {2, 0, 1, 5, 7, false},
        {3, 0, 2, 10, 20, false}, {4, 1, 1, 0, INFINITY, true}, {5, 1, 2, 3, 4, false},
    };
    holdings_fit(&(struct holdings){items, COUNT_OF(items)}, (int[]){4, 2});
    assert_true(items[1].from_s == 10 && items[1].to_s == 12);
    assert_true(items[2].from_s == 5 && items[3].from_s == 10);
    assert_int_equal(items[5].gpus, 1);
}

static void only_what_is_in_the_way_is_renewed(void **state)
{
    (void)state;
    static const struct {
        double first_ends_s;
        bool second, third;
    } cases[] = {{8, false, false}, {10, false, false}, {12, true, false}, {16, true, true}};
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        double end_s = cases[c].first_ends_s;
        struct gpu_holding old[] = {{1, 0, 1, 10, 20}, {2, 0, 1, 25, 30}};
        struct gpu_holding fresh[] = {
            {0, 0, 1, 0, end_s}, {1, 0, 1, end_s, end_s + 10}, {2, 0, 1, end_s + 10, end_s + 15}};
        bool renewed[] = {true, false, false};
        holdings_reconcile(&(struct holdings){old, 2}, &(struct holdings){fresh, 3}, (int[]){1},
                           renewed);
        assert_int_equal(renewed[1], cases[c].second);
        assert_int_equal(renewed[2], cases[c].third);
    }
}

static void any_mixture_of_plans_comes_to_fit(void **state)
{
    (void)state;
    enum {
        JOBS = 40
    };
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct rng rng = {seed};
        const int capacity[] = {4, 9};
        struct holdings both[2] = {0};
        bool renewed[JOBS];
        for (size_t job = 0; job < JOBS; job++) {
            renewed[job] = !rng_below(&rng, 4);
            for (int side = 0; side < 2; side++)
                for (size_t legs = rng_below(&rng, 3); legs--;) {
                    double from_s = (double)rng_below(&rng, 100);
                    *MEM_PUSH(both[side].items, both[side].count) = (struct gpu_holding){
                        job, (int)rng_below(&rng, 2), 1 + (int)rng_below(&rng, 5), from_s,
                        from_s + (double)rng_below(&rng, 12)};
                }
        }
        holdings_fit(&both[1], capacity);
        assert_true(holdings_fit_together(&both[1], &(struct holdings){0}, capacity));
        holdings_reconcile(&both[0], &both[1], capacity, renewed);
        for (int type = 0; type < 2; type++)
            for (int time_s = 0; time_s < 500; time_s++)
                if (held_at(&both[0], renewed, false, type, time_s) +
                        held_at(&both[1], renewed, true, type, time_s) >
                    capacity[type])
                    fail_msg("seed %d: type %d is over capacity at %d", (int)seed, type, time_s);
        free(both[0].items);
        free(both[1].items);
    }
}

static void holdings_fit_together_unless_they_overlap(void **state)
{
    (void)state;
    struct gpu_holding old[] = {{0, 0, 2, 0, 10}, {1, 1, 2, 0, INFINITY}};
    static const struct {
        struct gpu_holding added;
        bool fits;
    } cases[] = {
        {{2, 0, 1, 5, 20}, true}, {{2, 0, 2, 9, 20}, false},    {{2, 0, 3, 10, 20}, true},
        {{2, 0, 9, 5, 5}, true},  {{2, 1, 1, 1e9, 2e9}, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct gpu_holding added = cases[i].added;
        assert_int_equal(holdings_fit_together(&(struct holdings){old, 2},
                                               &(struct holdings){&added, 1}, (int[]){3, 2}),
                         cases[i].fits);
    }
}

struct stored_plans {
    struct planned_legs legs; /* without those on the node that is closed */
    int stated;               /* jobs whose legs are not implied */
    int revisions;
};

static struct stored_plans read_plans(const char *closed)
{
    struct stored_plans plans = {0};
    const char *name;
    json_t *job;
    json_object_foreach (cluster.objects[KIND_JOB], name, job) {
        struct job_status *status = chaos_status(&cluster, KIND_JOB, name);
        plans.revisions += status ? status->revision : 0;
        if (status && !json_int_at(job, "status.succeeded", 0)) { /* its status says so later */
            struct planned_legs legs = job_stored_legs(&(struct object){.kind = KIND_JOB}, status);
            for (size_t i = closed && names_count(&status->nodes, closed); i < legs.count; i++)
                *MEM_PUSH(plans.legs.items, plans.legs.count) = legs.items[i];
            plans.stated += status->legs.count > 0;
            planned_legs_clear(&legs);
        }
        job_status_free(status);
    }
    return plans;
}

static int most_planned(const struct planned_legs *legs)
{
    int most = 0;
    for (size_t i = 0; i < legs->count; i++) {
        double time_s = fmax(legs->items[i].start_s, cluster.now_s);
        int gpus = 0;
        for (const struct planned_leg *leg = legs->items; leg < legs->items + legs->count; leg++)
            gpus += leg->start_s <= time_s && time_s < leg->finish_s ? leg->gpus : 0;
        most = gpus > most ? gpus : most;
    }
    return most;
}

static void submit(struct rng *rng, int number, const char *terms, bool declared)
{
    int minutes = 2 + (int)rng_below(rng, 6);
    char runtime[48] = "";
    if (declared)
        snprintf(runtime, sizeof runtime, "andreas.io/runtime: %dm,", minutes);
    assert_true(chaos_create(
        &cluster, KIND_JOB,
        yaml_object("{metadata: {namespace: team, name: job-%d, annotations: {%s %s "
                    "andreas.io/deadline: %dm}}, spec: {template: {ticks: %d, spec: "
                    "{schedulerName: andreas, restartPolicy: Never, containers: [{resources: "
                    "{limits: {" CHAOS_GPU ": '%d'}}}]}}}}",
                    number, runtime, terms, minutes * (1 + (int)rng_below(rng, 8)),
                    minutes * (10 + (int)rng_below(rng, 5)), 1 << rng_below(rng, 3))));
}

static void statuses_fit_together_as_jobs_come_and_go_and_a_node_closes(void **state)
{
    (void)state;
    enum {
        JOBS = 24,
        CORDON_TICK = 60,
    };
    static const struct {
        const char *name, *terms;
        bool declared, implied;
    } cases[] = {
        {"declared run times", "", true, true},
        {"unknown run times", "", false, false},
        {"jobs that can be stopped", "andreas.io/checkpoint-interval: 1m,", true, false},
    };
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        struct rng rng = {c + 1};
        cluster_begin("{jobs: {minRunTime: 2m, heartbeat: 1h}}");
        cluster_add_node("a", "Tesla-T4", 4, "");
        cluster_add_node("b", "Tesla-T4", 4, "");
        cluster_add_node("c", "Tesla-T4", 4, "");
        int fullest = 0, revisions = 0;
        for (int tick = 0; tick < 150; tick++) {
            if (tick < 2 * JOBS && tick % 2 == 0)
                submit(&rng, tick / 2, cases[c].terms, cases[c].declared);
            if (tick == CORDON_TICK)
                cluster_patch_node("c", "spec: {unschedulable: true}");
            cluster_pass(1);
            struct stored_plans plans = read_plans(tick >= CORDON_TICK ? "c" : NULL);
            int most = most_planned(&plans.legs), capacity = tick >= CORDON_TICK ? 8 : 12;
            if (most > capacity || (cases[c].implied && plans.stated))
                fail_msg("%s, tick %d: %d GPUs planned of %d, and %d jobs state legs",
                         cases[c].name, tick, most, capacity, plans.stated);
            fullest = most > fullest ? most : fullest;
            revisions = plans.revisions;
            planned_legs_clear(&plans.legs);
        }
        assert_int_equal(fullest, 12);
        assert_in_range(revisions, JOBS, 25 * JOBS);
        cluster_end();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(holdings_fit_together_unless_they_overlap),
        cmocka_unit_test(a_holding_is_put_off_only_until_there_is_room),
        cmocka_unit_test(only_what_is_in_the_way_is_renewed),
        cmocka_unit_test(any_mixture_of_plans_comes_to_fit),
        cmocka_unit_test(statuses_fit_together_as_jobs_come_and_go_and_a_node_closes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

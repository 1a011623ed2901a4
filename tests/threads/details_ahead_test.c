/* A plan that states so many jobs that another thread works out their details. */
#include "support/small_cluster.h"

enum {
    JOBS = 1100,
};

static const char *name_of(int job)
{
    static char name[16];
    snprintf(name, sizeof name, "job-%d", job);
    return name;
}

static bool is_planned(int job)
{
    struct job_status *status = chaos_status(&cluster, KIND_JOB, name_of(job));
    bool planned = status && status->plan.finish_s > 0;
    job_status_free(status);
    return planned;
}

static void every_job_of_a_burst_is_priced_and_has_its_alternative(void **state)
{
    (void)state;
    cluster_begin("{}");
    cluster_add_node("a", "Tesla-V100", 4, "");
    cluster_add_node("b", "Tesla-T4", 4, "");
    for (int job = 0; job < JOBS; job++)
        cluster_add_job("team", name_of(job), "andreas.io/runtime: 1h, andreas.io/deadline: 1000h",
                        job % 100 ? "" : "parallelism: 3, completions: 9");
    for (int job = 0, ticks = 0; job < JOBS; job++) {
        while (!is_planned(job)) {
            assert_true(ticks++ < 100);
            cluster_pass(1);
        }
        const struct job_status *status = cluster_status(name_of(job));
        assert_true(status->plan.kwh > 0);
        assert_true(status->alternative.kwh > 0 || job % 100 == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(every_job_of_a_burst_is_priced_and_has_its_alternative,
                                  cluster_tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

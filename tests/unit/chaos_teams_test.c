/* Seeded runs of three teams under faults (support/chaos.h). Their jobs never end, so a team gets
 * its guarantee only by taking it back. CHAOS_FIRST and CHAOS_SEEDS choose the seeds; this test
 * runs a fifth as many as chaos_test.c. */
#include "support/check.h"

#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/json.h"
#include "andreas/base/log.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "support/chaos.h"
#include "support/objects.h"

enum {
    TEAMS = 3,
    NODES = 2,
    NODE_GPUS = 4,
    JOBS = 14,
    ARRIVAL_TICKS = 12,
    FAULTY_TICKS = 20,
    /* After those. A start that has failed backs off, and a borrower runs for its minimum time. */
    SETTLING_TICKS = 40,
    CALM_TICKS = 16,
};

static const char *const policies[] = {"horizon", "horizon",  "horizon", "fifo",
                                       "edf",     "priority", "greedy",  "rg"};

struct run {
    struct chaos world;
    const char *policy;
    int guaranteed[TEAMS], wanted[TEAMS], arrivals[JOBS];
};

static struct config *configure(struct run *run, uint64_t seed)
{
    struct rng rng = {seed};
    run->policy = policies[seed % COUNT_OF(policies)];
    for (int team = 0, left = NODES * NODE_GPUS; team < TEAMS; team++)
        left -= run->guaranteed[team] = (int)rng_below(&rng, (size_t)MIN(left, 4) + 1);
    char *text =
        mem_printf("gpuTypes: [{name: V100, baseWatts: 0}]\n" /* so no job waits to share a node */
                   "jobs: {startTimeout: 20s, stopTimeout: 10s, minRunTime: 10s, restartTime: 1s}\n"
                   "planner: {policy: %s, maxSteps: 300, interval: 20s}\nfairness: {halfLife: %s}\n"
                   "teams: [{name: t0, guaranteed: {V100: %d}, weight: %d}, {name: up},\n"
                   "  {name: t1, parent: up, guaranteed: {V100: %d}}, {name: t2, %s guaranteed: "
                   "{V100: %d}}]\n",
                   run->policy, rng_below(&rng, 2) ? "1d" : "7d", run->guaranteed[0],
                   1 + (int)rng_below(&rng, 3), run->guaranteed[1],
                   rng_below(&rng, 2) ? "parent: up," : "", run->guaranteed[2]);
    struct config *config;
    struct error err;
    assert_ok(config_parse("chaos", text, strlen(text), &config, &err), &err);
    free(text);
    return config;
}

/* A gang of two may be one too many for what is left of a guarantee, so only single pods count as
 * work that fits. */
static void submit(struct run *run, int number)
{
    struct chaos *world = &run->world;
    int team = (int)rng_below(&world->rng, TEAMS), pods = chaos_chance(world, 0.25) ? 2 : 1;
    bool stoppable = chaos_chance(world, 0.7);
    run->wanted[team] += pods == 1 && stoppable;
    assert_true(chaos_create(
        world, KIND_JOB,
        yaml_object("{metadata: {namespace: t%d, name: t%d-j%d, annotations: {andreas.io/runtime: "
                    "100h, andreas.io/deadline: 1000h, "
                    "andreas.io/late-cost: '%d' %s}}, spec: {completionMode: Indexed, parallelism: "
                    "%d, completions: %d, template: {ticks: 100000, "
                    "spec: {schedulerName: andreas, restartPolicy: Never, containers: [{resources: "
                    "{limits: {" CHAOS_GPU ": '1'}}}]}}}}",
                    team, team, number, team ? 1 : 1000,
                    stoppable ? ", andreas.io/checkpoint-interval: 10m" : "", pods, pods)));
}

/* The GPUs of live pods on the node or in the namespace of that name. */
static int gpus_of(const struct chaos *world, const char *path, const char *name)
{
    int gpus = 0;
    const char *key;
    json_t *pod;
    json_object_foreach (world->objects[KIND_POD], key, pod)
        if (json_at(pod, "spec.nodeName") && chaos_pod_is_live(pod) &&
            text_equal(json_text_at(pod, path), name))
            gpus += chaos_pod_gpus(pod);
    return gpus;
}

static void tick(struct run *run)
{
    chaos_tick(&run->world);
    for (int n = 0; n < NODES; n++)
        if (gpus_of(&run->world, "spec.nodeName", (char[]){'n', (char)('0' + n), 0}) > NODE_GPUS)
            chaos_break(&run->world, "a node is over-committed");
}

/* A GPU that is idle because it is kept for a gang of the team's own counts as the team's. */
static int held(const struct run *run, int team)
{
    const struct chaos *world = &run->world;
    const char namespace[] = {'t', (char)('0' + team), 0}, *name;
    bool keeps = false;
    json_t *job;
    json_object_foreach (world->objects[KIND_JOB], name, job)
        keeps |= text_starts(name, namespace) && json_true_at(job, "spec.suspend") &&
                 json_int_at(job, "spec.parallelism", 1) > 1;
    int idle = NODES * NODE_GPUS - gpus_of(world, "spec.schedulerName", "andreas");
    return gpus_of(world, "metadata.namespace", namespace) + (keeps && idle == 1);
}

static void play(struct run *run)
{
    struct chaos *world = &run->world;
    for (int n = 0; n < NODES; n++)
        chaos_create(
            world, KIND_NODE,
            yaml_object("{metadata: {name: n%d, labels: {nvidia.com/gpu.product: Tesla-V100}}, "
                        "status: {allocatable: {" CHAOS_GPU ": '%d'}}}",
                        n, NODE_GPUS));
    chaos_run_andreas(world);
    for (int j = 0; j < JOBS; j++)
        run->arrivals[j] = (int)rng_below(&world->rng, ARRIVAL_TICKS);
    double fault_share = chaos_chance(world, 0.8) ? rng_between(&world->rng, 0.05, 0.3) : 0;
    for (int at = 0; at < FAULTY_TICKS + SETTLING_TICKS; at++) {
        world->fault_share = 0; /* a Job that misses its webhook starts by itself */
        for (int j = 0; j < JOBS; j++)
            if (run->arrivals[j] == at)
                submit(run, j);
        world->fault_share = at < FAULTY_TICKS ? fault_share : 0;
        tick(run);
    }
    /* `greedy` and `rg` swap jobs within a team at will. */
    bool swaps = text_equal(run->policy, "greedy") || text_equal(run->policy, "rg");
    double stops = chaos_metric(world, "andreas_preemptions_total");
    int most[TEAMS] = {0};
    for (int at = 0; at < CALM_TICKS; at++) {
        tick(run);
        for (int team = 0; team < TEAMS; team++)
            most[team] = MAX(swaps ? most[team] : 0, held(run, team));
    }
    for (int team = 0; team < TEAMS; team++)
        if (most[team] < MIN(run->guaranteed[team], run->wanted[team]))
            chaos_break(world, "t%d has %d GPUs of its guarantee of %d", team, most[team],
                        run->guaranteed[team]);
    if (!swaps && chaos_metric(world, "andreas_preemptions_total") != stops)
        chaos_break(world, "a job was stopped, though nothing had changed");
}

static void teams_reach_their_guarantees_and_then_rest(void **state)
{
    (void)state;
    log_set_level(chaos_setting("CHAOS_LOG", 0) ? LOG_LEVEL_DEBUG : LOG_LEVEL_OFF);
    uint64_t first = chaos_setting("CHAOS_FIRST", 1),
             seeds = (chaos_setting("CHAOS_SEEDS", 300) + 4) / 5;
    long failures = 0, restarts = 0, stops = 0;
    for (uint64_t seed = first; seed < first + seeds && failures < 10; seed++) {
        struct run run = {0};
        struct config *config = configure(&run, seed);
        chaos_init(&run.world, seed, config);
        play(&run);
        if (*run.world.broken)
            print_error("seed %llu, %s: %s\n", (unsigned long long)seed, run.policy,
                        run.world.broken);
        failures += *run.world.broken != 0;
        restarts += run.world.lives - 1;
        stops += (long)chaos_metric(&run.world, "andreas_preemptions_total");
        chaos_clear(&run.world);
        config_drop(config);
    }
    print_message("%llu seeds: %ld restarts, %ld stops\n", (unsigned long long)seeds, restarts,
                  stops);
    assert_int_equal(failures, 0);
    assert_true(seeds < 20 || (restarts && stops));
}

/* A gang takes GPUs back on two nodes, and would save by waiting for days to have one. */
static void a_job_that_took_gpus_back_is_not_paused_for_cents(void **state)
{
    (void)state;
    static const uint64_t seeds[] = {2904, 7184};
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        struct run run = {0};
        struct config *config = configure(&run, seeds[i]);
        chaos_init(&run.world, seeds[i], config);
        play(&run);
        assert_string_equal(run.world.broken, "");
        chaos_clear(&run.world);
        config_drop(config);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(teams_reach_their_guarantees_and_then_rest),
        cmocka_unit_test(a_job_that_took_gpus_back_is_not_paused_for_cents)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

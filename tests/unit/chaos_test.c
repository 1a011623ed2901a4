/* Seeded runs of a small cluster under faults (support/chaos.h). CHAOS_FIRST and CHAOS_SEEDS choose
 * the seeds, and CHAOS_LOG=1 shows what andreas does. */
#include "support/check.h"

#include <math.h>
#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/log.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/cache/assume.h"
#include "andreas/objects/ledger.h"
#include "andreas/objects/pod.h"
#include "support/chaos_cloud.h"
#include "support/objects.h"

enum {
    JOBS = 4,
    ARRIVAL_TICKS = 8,
    FAULTY_TICKS = 24,
    LAST_TICK = 400,
    HALF_STARTED_TICKS = 12, /* once the faults are over; the start's time-out is four */
    NODE_GPUS = 2,
    MAX_BROKEN_JOBS = 4,
    /* In all, for which a job may wait beside nothing but idle GPUs once passing faults are over.
     */
    IDLE_TICKS = 16,
    IDLE_TICKS_PER_BROKEN_JOB = 4, /* which holds GPUs until it is found out */
    NOTICE_TICKS = 3,              /* from a node's taint until its drain */
};

static const char configuration[] =
    "jobs: {startTimeout: 20s, stopTimeout: 10s, minRunTime: 5s, restartTime: 1s, heartbeat: 15s}\n"
    "planner: {maxSteps: 300, starvationTime: 2m}\n";

/* The namespace `guest` borrows from `team`. */
static const char teams[] = "teams: [{name: team, guaranteed: {V100: 2}}, {name: guest}]\n";

/* A run has any set of these. */
enum {
    WITH_TEAMS = 1,
    WITH_RENT = 2,
    VARIANTS = 4,
};

/* What the test itself has seen of one job. */
struct witness {
    enum chaos_job_kind kind;
    const char *namespace;
    char name[16];
    int arrival, gang;
    bool is_group, checkpoints, vanishes, created, evicted;
    bool by_pods; /* it began while andreas was away, so only its pods are planned */
    int half_started, idle_ticks;
};

struct run {
    struct chaos world;
    struct chaos_cloud cloud;
    struct witness jobs[JOBS];
    int tick;
    bool faulty;
    int broken_jobs;  /* whose writes never work, or never all of them */
    int leaving_tick; /* at which node b is tainted, or 0 */
    int evictions;
};

static json_t *node_named(const char *name, const char *product)
{
    return json_pack("{s{ss s{ss}} s{s{so ss ss}}}", "metadata", "name", name, "labels",
                     "nvidia.com/gpu.product", product, "status", "allocatable", CHAOS_GPU,
                     json_sprintf("%d", NODE_GPUS), "cpu", "8", "memory", "8Gi");
}

static void submit(struct chaos *world, struct witness *job)
{
    int ticks = 1 + (int)rng_below(&world->rng, 6),
        gpus = 1 + (int)rng_below(&world->rng, NODE_GPUS);
    json_t *pod = json_pack(
        "{si sb s{ss ss s[{so s{s{so}}}]}}", "ticks", ticks, "traps", chaos_chance(world, 0.5),
        "spec", "restartPolicy", "Never", "schedulerName", "andreas", "containers", "image",
        json_sprintf("%s", job->name), "resources", "limits", CHAOS_GPU, json_sprintf("%d", gpus));
    if (job->checkpoints && job->gang)
        json_object_set_new(pod, "resumes", json_string(job->name));
    bool urgent = chaos_chance(world, 0.5);
    json_t *annotations =
        job->is_group
            ? NULL
            : json_pack("{so ss ss ss* ss*}", "andreas.io/runtime",
                        json_sprintf("%ds", urgent ? 5 * ticks : 600), "andreas.io/deadline",
                        urgent ? "30s" : "10h", "andreas.io/late-cost", "100",
                        "andreas.io/checkpoint-interval", job->checkpoints ? "5s" : NULL,
                        "andreas.io/gpus", chaos_chance(world, 0.5) ? "1,2" : NULL);
    int pods = job->gang ? job->gang : 1 + (int)rng_below(&world->rng, 4) / 3;
    job->created =
        chaos_submit(world, &(struct chaos_job){job->kind, job->namespace, job->name, annotations,
                                                pod, pods, job->gang, job->vanishes});
}

/* They are pressing, so the plan favours them. Those that are to be unstoppable are not. */
static void submit_broken(struct run *run)
{
    struct chaos *world = &run->world;
    const struct chaos_fault *fault = &world->faults[0];
    bool runs = fault->writes == CHAOS_STOPS;
    for (int i = 0; i < run->broken_jobs; i++)
        chaos_create(
            world, KIND_JOB,
            yaml_object("{metadata: {namespace: %s, name: bad%d, annotations: {andreas.io/runtime: "
                        "%s, andreas.io/deadline: %s, andreas.io/late-cost: '1000', "
                        "andreas.io/checkpoint-interval: 5s}}, spec: {template: {ticks: 8, spec: "
                        "{schedulerName: andreas, containers: [{resources: {limits: {" CHAOS_GPU
                        ": '2'}}}]}}}}",
                        text_starts(fault->part, "team") ? "team" : "other", i, runs ? "1h" : "20s",
                        runs ? "100h" : "30s"));
}

/* The live pods on a node, or on any with NULL, whose names start with `job`. */
static int live_pods(const struct chaos *world, const char *node, const char *job, bool staying)
{
    int count = 0;
    const char *name;
    json_t *pod;
    json_object_foreach (world->objects[KIND_POD], name, pod) {
        const char *bound = json_text_at(pod, "spec.nodeName");
        count += bound && (!node || text_equal(bound, node)) && text_starts(name, job) &&
                 chaos_pod_is_live(pod) && !(staying && json_at(pod, "metadata.deletionTimestamp"));
    }
    return count;
}

static void drain(struct run *run)
{
    struct chaos *world = &run->world;
    for (struct witness *job = run->jobs; job < run->jobs + JOBS; job++) {
        struct job_status *status = chaos_status(world, KIND_JOB, job->name);
        const json_t *object = json_object_get(world->objects[KIND_JOB], job->name);
        bool stays = live_pods(world, "b", job->name, true);
        if (stays && status && job->checkpoints && !run->faulty && !world->faults[1].effect &&
            !json_int_at(object, "status.succeeded", 0) && !run->broken_jobs)
            chaos_break(world, "%s has not left its node in time", job->name);
        job->evicted |= stays;
        job_status_free(status);
    }
    json_t *pods = json_copy(world->objects[KIND_POD]), *pod;
    const char *name;
    json_object_foreach (pods, name, pod)
        if (text_equal(json_text_at(pod, "spec.nodeName"), "b") && chaos_pod_is_live(pod) &&
            !json_at(pod, "metadata.deletionTimestamp")) {
            chaos_evict(world, name);
            run->evictions++;
        }
    json_decref(pods);
}

/* As another scheduler would, to make room for a pod of its own. */
static void evict_at_random(struct run *run)
{
    struct chaos *world = &run->world;
    json_t *pods = json_copy(world->objects[KIND_POD]), *pod;
    const char *name;
    json_object_foreach (pods, name, pod)
        if (json_at(pod, "spec.nodeName") && chaos_pod_is_live(pod) &&
            !json_at(pod, "metadata.deletionTimestamp") &&
            chaos_chance(world, world->fault_share / 10)) {
            chaos_evict(world, name);
            run->evictions++;
        }
    json_decref(pods);
}

/* Node b is tainted, drained and removed, and d takes its place. */
static void disturb_nodes(struct run *run)
{
    struct chaos *world = &run->world;
    if (!json_object_get(world->objects[KIND_NODE], "b"))
        return;
    chaos_patch(
        world, KIND_NODE, "b",
        json_pack("{s{sb}}", "spec", "unschedulable", chaos_chance(world, world->fault_share / 2)));
    if (!run->leaving_tick || run->tick < run->leaving_tick)
        return;
    if (run->tick == run->leaving_tick) {
        chaos_patch(world, KIND_NODE, "b",
                    yaml_object("{spec: {taints: [{key: %s, effect: NoSchedule}]}}",
                                chaos_chance(world, 0.5)
                                    ? "ToBeDeletedByClusterAutoscaler"
                                    : "aws-node-termination-handler/spot-itn"));
    } else if (run->tick >= run->leaving_tick + NOTICE_TICKS) {
        drain(run);
        if (live_pods(world, "b", "", false))
            return;
        chaos_remove(world, KIND_NODE, "b");
        chaos_create(world, KIND_NODE, node_named("d", "Tesla-V100"));
    }
}

/* Its kube-scheduler heeds no taint. */
static void schedule_and_check(struct run *run)
{
    struct chaos *world = &run->world;
    int before = live_pods(world, "b", "", false);
    chaos_schedule(world);
    if (run->leaving_tick && run->tick >= run->leaving_tick &&
        !json_array_size(world->events[KIND_NODE]) && live_pods(world, "b", "", false) > before)
        chaos_break(world, "a pod was bound to a node that is leaving");
}

static void check_nodes(struct chaos *world)
{
    const char *node, *name;
    json_t *value, *pod;
    json_object_foreach (world->objects[KIND_NODE], node, value) {
        int used = 0;
        json_object_foreach (world->objects[KIND_POD], name, pod)
            if (text_equal(json_text_at(pod, "spec.nodeName"), node) && chaos_pod_is_live(pod))
                used += chaos_pod_gpus(pod);
        if (used > NODE_GPUS)
            chaos_break(world, "%s is over-committed", node);
    }
}

struct pod_count {
    int all, placed, succeeded, interrupted;
};

static struct pod_count pods_of(const struct chaos *world, const struct witness *job)
{
    struct pod_count count = {0};
    const char *name;
    json_t *pod;
    json_object_foreach (world->objects[KIND_POD], name, pod) {
        if (!text_starts(name, job->name))
            continue;
        if (json_at(pod, "metadata.deletionTimestamp")) {
            count.interrupted += text_equal(json_text_at(pod, "status.phase"), "Running");
            continue;
        }
        count.all++;
        count.placed += json_at(pod, "spec.nodeName") && chaos_pod_is_live(pod);
        count.succeeded += text_equal(json_text_at(pod, "status.phase"), "Succeeded");
    }
    return count;
}

/* A job that fits, and whose writes succeed, starts in bounded time. */
static void check_wait(struct run *run, struct witness *job, const struct job_status *status)
{
    struct chaos *world = &run->world;
    bool waits = !status || (!job_state_is_final(status->state) && status->retry_s < world->now_s);
    job->idle_ticks += waits && run->tick > FAULTY_TICKS && !live_pods(world, NULL, "", false);
    if (job->idle_ticks > IDLE_TICKS + IDLE_TICKS_PER_BROKEN_JOB * run->broken_jobs)
        chaos_break(world, "%s does not start, though every GPU is idle: %s", job->name,
                    status && status->message ? status->message : "");
}

/* Returns whether it is over. A group that was rolled back has lost pods, as nothing remakes them.
 */
static bool check_job(struct run *run, struct witness *job)
{
    struct chaos *world = &run->world;
    struct pod_count pods = pods_of(world, job);
    bool half = pods.placed && pods.placed + pods.succeeded < job->gang;
    job->half_started = half && run->tick > FAULTY_TICKS ? job->half_started + 1 : 0;
    if (job->half_started > HALF_STARTED_TICKS)
        chaos_break(world, "%s stays half started", job->name);
    if (job->is_group)
        return job->created && !pods.placed &&
               (pods.succeeded == job->gang || pods.all < job->gang);

    const json_t *object = json_object_get(world->objects[KIND_JOB], job->name);
    struct job_status *status = chaos_status(world, KIND_JOB, job->name);
    job->by_pods |= job->kind != CHAOS_JOB && !status && pods.placed;
    if (job->by_pods && !status)
        return chaos_has_ended(object);
    double age_s = world->now_s - json_time_at(object, "metadata.creationTimestamp", 0);
    if (status && status->accounts.run_s > age_s + 1)
        chaos_break(world, "%s is charged for longer than it has existed", job->name);
    if (status && status->released && status->attempt && (!status->plan.pods || !status->plan.gpus))
        chaos_break(world, "%s was started with no GPUs in its plan", job->name);
    /* A sweep may rest between two of its pods. */
    bool sweep = !job->gang && json_int_at(object, "spec.completions", 1) > 1;
    bool stopped = sweep ? pods.interrupted : status && status->accounts.restarts;
    if (stopped && !job->checkpoints && !job->evicted && !run->faulty)
        chaos_break(world, "%s has no checkpoints, yet was stopped", job->name);
    if (!run->faulty && (json_int_at(object, "status.failed", 0) || world->false_successes))
        chaos_break(world, "an eviction was counted by its Job");
    if (object && pods.succeeded < json_int_at(object, "spec.completions", job->gang))
        check_wait(run, job, status);
    bool over = job->created && (!object || (status && status->booked));
    job_status_free(status);
    return over;
}

/* A pod that ran before its job was known is billed under its own name. */
static bool ran_alone(const struct run *run, const char *name)
{
    for (const struct witness *job = run->jobs; job < run->jobs + JOBS; job++)
        if (job->by_pods && text_starts(name, job->name) && !text_equal(name, job->name))
            return true;
    return false;
}

static void add_ledger(const struct run *run, const char *namespace, struct ledger_day *sum,
                       double *alone_kwh)
{
    const struct chaos *world = &run->world;
    struct ledger *ledger =
        ledger_decode(json_object_get(world->objects[KIND_LEDGER], namespace), &world->key);
    for (size_t i = 0; i < ledger->day_count; i++) {
        sum->succeeded += ledger->days[i].succeeded;
        sum->kwh += ledger->days[i].kwh;
        sum->rent += ledger->days[i].rent;
    }
    for (size_t i = 0; i < ledger->charges.count; i++)
        if (ran_alone(run, ledger->charges.items[i].labels[CHARGE_JOB]))
            *alone_kwh += ledger->charges.items[i].usage.of[USAGE_KWH];
    object_drop(ledger);
}

/* The ledger holds each job once, with the figures of its status, and the counters hold no more. A
 * Job that is deleted while no andreas runs is the stated window of loss. */
static void check_ledger(struct run *run)
{
    struct chaos *world = &run->world;
    struct ledger_day sum = {0};
    double jobs_kwh = 0;
    add_ledger(run, "team", &sum, &jobs_kwh);
    add_ledger(run, "guest", &sum, &jobs_kwh);
    double succeeded = sum.succeeded, kwh = sum.kwh, least = 0, most = 0;
    /* The counters also hold the jobs that could be started but not stopped. */
    int others = world->faults[0].writes == CHAOS_STOPS ? run->broken_jobs : 0;
    bool lossless = !others, on_jobs = true;
    for (const struct witness *job = run->jobs; job < run->jobs + JOBS; job++) {
        bool losable = job->is_group || job->by_pods || (job->vanishes && run->faulty);
        least += !losable;
        most += job->is_group || job->by_pods ? job->gang : 1;
        lossless &= !losable;
        struct job_status *status = chaos_status(world, KIND_JOB, job->name);
        on_jobs &= status != NULL;
        jobs_kwh += status ? status->accounts.kwh : 0;
        job_status_free(status);
    }
    double counted_kwh = chaos_metric(world, "andreas_energy_joules_total") / JOULES_PER_KWH;
    double finished = chaos_metric(world, "andreas_jobs_finished_total{result=\"succeeded\"}");
    if (succeeded < least || succeeded > most || finished > most + others)
        chaos_break(world, "%g jobs are in the ledger and %g counted, of %g to %g", succeeded,
                    finished, least, most);
    if (lossless &&
        (counted_kwh > kwh * 1.001 + 1e-4 || (!run->faulty && counted_kwh < kwh * 0.999 - 1e-4)))
        chaos_break(world, "%g kWh are counted, and %g in the ledger", counted_kwh, kwh);
    if (on_jobs && fabs(jobs_kwh - kwh) > JOBS * 1e-6) /* stored to six decimals */
        chaos_break(world, "%g kWh are on the Jobs, and %g in the ledger", jobs_kwh, kwh);
    if (sum.rent > run->cloud.bill + 1e-5)
        chaos_break(world, "the jobs pay %g of a bill of %g", sum.rent, run->cloud.bill);
}

static bool has_unsure_pods(struct chaos *world)
{
    size_t count = 0;
    struct pod **pods = cache_unsure_pods(world->cache, &count);
    for (size_t i = 0; i < count; i++)
        object_drop(pods[i]);
    free(pods);
    return count;
}

/* False if it cannot be judged now, since it has yet to hear something or has a bind in doubt. */
static bool check_cache(struct chaos *world)
{
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (world->dead || has_unsure_pods(world) || json_array_size(world->events[kind]))
            return false;
    struct cache *fresh = cache_new(world->config, NULL);
    cache_set_key(fresh, &world->key);
    for (int kind = 0; kind < KIND_COUNT; kind++)
        chaos_fill(world, fresh, kind);
    struct buf kept = {0}, rebuilt = {0};
    cache_dump(world->cache, &kept);
    cache_dump(fresh, &rebuilt);
    size_t line = 0, at = 0;
    for (; kept.data[at] && kept.data[at] == rebuilt.data[at]; at++)
        line = kept.data[at] == '\n' ? at + 1 : line;
    if (kept.data[at] != rebuilt.data[at])
        chaos_break(world, "the cache has \"%.*s\" where one built afresh has \"%.*s\"",
                    (int)strcspn(kept.data + line, "\n"), kept.data + line,
                    (int)strcspn(rebuilt.data + line, "\n"), rebuilt.data + line);
    buf_clear(&kept);
    buf_clear(&rebuilt);
    cache_free(fresh);
    return true;
}

static void log_tick(const struct run *run)
{
    const char *name;
    json_t *object;
    fprintf(stderr, "tick %d:", run->tick);
    json_object_foreach (run->world.objects[KIND_NODE], name, object)
        fprintf(stderr, " %s", name);
    json_object_foreach (run->world.objects[KIND_POD], name, object)
        if (chaos_pod_is_live(object))
            fprintf(stderr, " %s@%s", name, json_text_or_empty(object, "spec.nodeName"));
    for (const struct witness *job = run->jobs; job < run->jobs + JOBS; job++) {
        struct job_status *status = chaos_status(&run->world, KIND_JOB, job->name);
        for (size_t i = 0; status && i < status->nodes.count; i++)
            fprintf(stderr, " %s>%s", job->name, status->nodes.items[i]);
        job_status_free(status);
    }
    fputc('\n', stderr);
}

static bool tick(struct run *run)
{
    static void (*const actors[])(struct chaos *) = {chaos_run_andreas, chaos_run_jobs,
                                                     chaos_schedule, chaos_run_pods};
    struct chaos *world = &run->world;
    world->now_s += CHAOS_TICK_S;
    if (run->tick == FAULTY_TICKS)
        world->fault_share = 0;
    disturb_nodes(run);
    chaos_cloud_run(&run->cloud, world);
    evict_at_random(run);
    if (run->tick == ARRIVAL_TICKS / 4)
        submit_broken(run);
    for (struct witness *job = run->jobs; job < run->jobs + JOBS; job++)
        if (!job->created && run->tick >= job->arrival)
            submit(world, job);
    size_t first = world->fault_share ? rng_below(&world->rng, 4) : 0;
    for (size_t i = 0; i < 4; i++) {
        if (actors[(first + i) % 4] == chaos_schedule)
            schedule_and_check(run);
        else
            actors[(first + i) % 4](world);
        check_nodes(world);
        if (actors[(first + i) % 4] == chaos_run_andreas)
            check_cache(world);
    }
    if (getenv("CHAOS_LOG"))
        log_tick(run);
    bool over = true;
    for (struct witness *job = run->jobs; job < run->jobs + JOBS; job++)
        over &= check_job(run, job);
    return over;
}

static void choose_lasting_faults(struct run *run)
{
    struct chaos *world = &run->world;
    if (chaos_chance(world, 0.1))
        world->faults[1] = (struct chaos_fault){"/team/", CHAOS_IS_SLOW};
    if (chaos_chance(world, 0.5))
        return;
    run->broken_jobs = 1 + (int)rng_below(&world->rng, MAX_BROKEN_JOBS);
    struct chaos_fault *fault = &world->faults[0];
    fault->effect = CHAOS_REFUSES + rng_below(&world->rng, CHAOS_IS_SLOW - CHAOS_REFUSES);
    fault->writes = rng_below(&world->rng, 3);
    fault->part =
        fault->writes == CHAOS_STOPS || chaos_chance(world, 0.5) ? "other/jobs/" : "team/jobs/bad";
}

static void set_up(struct run *run, uint64_t seed, struct config *config)
{
    *run = (struct run){0};
    struct chaos *world = &run->world;
    chaos_init(world, seed, config);
    chaos_create(world, KIND_NODE, node_named("a", "Tesla-V100"));
    chaos_create(world, KIND_NODE, node_named("b", "Tesla-V100"));
    if (chaos_chance(world, 0.3))
        chaos_create(world, KIND_NODE, node_named("c", "Tesla-T4"));
    chaos_run_andreas(world);
    run->faulty = chaos_chance(world, 0.85);
    choose_lasting_faults(run);
    run->leaving_tick =
        chaos_chance(world, 0.4) ? 1 + (int)rng_below(&world->rng, (size_t)2 * ARRIVAL_TICKS) : 0;
    world->fault_share = run->faulty ? rng_between(&world->rng, 0.05, 0.35) : 0;
    for (int i = 0; i < JOBS; i++) {
        struct witness *job = &run->jobs[i];
        snprintf(job->name, sizeof job->name, "job%d", i);
        job->arrival = (int)rng_below(&world->rng, ARRIVAL_TICKS);
        job->gang = chaos_chance(world, 0.45) ? 2 : 0;
        job->kind = job->gang && chaos_chance(world, 0.6)
                        ? 1 + rng_below(&world->rng, CHAOS_JOB_KINDS - 1)
                        : CHAOS_JOB;
        job->is_group = job->kind >= CHAOS_LABELLED_PODS;
        job->checkpoints = chaos_chance(world, 0.6);
        bool may_borrow = seed % VARIANTS & WITH_TEAMS && job->checkpoints && !job->is_group;
        job->namespace = may_borrow && chaos_chance(world, 0.7) ? "guest" : "team";
        job->vanishes = job->kind == CHAOS_JOB && chaos_chance(world, 0.1);
    }
}

static struct config *configure(int variant)
{
    char *text = mem_printf("%s%s%s", configuration, variant & WITH_TEAMS ? teams : "",
                            variant & WITH_RENT ? chaos_cloud_pools : "");
    struct config *config = (struct config *)decoder_for(text).config;
    free(text);
    return config;
}

static void play(struct run *run, uint64_t seed)
{
    struct chaos *world = &run->world;
    while (!tick(run) && !*world->broken)
        if (++run->tick == LAST_TICK)
            chaos_break(world, "a job is stranded");
    world->fault_share = 0;
    for (int i = 0; i < 3; i++)
        tick(run);
    chaos_run_andreas(world);
    check_ledger(run);
    /* It hears of its own last writes, and a ledger's may change a running job's forecast. */
    chaos_run_andreas(world);
    chaos_run_andreas(world);
    if (!check_cache(world))
        chaos_break(world, "the cache never settles");
    if (*world->broken)
        print_error("seed %llu, tick %d: %s\n", (unsigned long long)seed, run->tick, world->broken);
    for (int kind = KIND_POD; kind <= KIND_JOB && *world->broken && chaos_setting("CHAOS_LOG", 0);
         kind++)
        json_dumpf(world->objects[kind], stderr, JSON_INDENT(1));
}

/* Each met a rare order of events. A change to the actors may give a seed another story. */
static void invariants_hold_in_rare_cases(void **state)
{
    (void)state;
    static const uint64_t seeds[] = {
        24,     /* a PyTorchJob's pod is seen before the job */
        637,    /* a gang's pod succeeds as it is stopped */
        1571,   /* teams wait for owned GPUs beside a pool */
        2423,   /* a starting job's plan has no known end */
        3882,   /* a starting job with a succeeded pod must leave its node */
        37698,  /* a new leader bills two pods on a rented node */
        97288,  /* a RayJob is first seen after its pods were let go */
        256033, /* or after that start was given up */
        338666, /* a RayCluster's pods are seen before its RayJob */
        553452, /* a PyTorchJob is first seen after one of its pods has run */
        821255, /* slow stops meet conflicts */
        944677, /* a sweep's pod could be bound while a lower parallelism is on its way */
    };
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        struct run run;
        struct config *config = configure((int)(seeds[i] % VARIANTS));
        set_up(&run, seeds[i], config);
        play(&run, seeds[i]);
        assert_string_equal(run.world.broken, "");
        chaos_clear(&run.world);
        config_drop(config);
    }
}

static void invariants_hold_under_faults(void **state)
{
    (void)state;
    struct config *configs[VARIANTS];
    log_set_level(chaos_setting("CHAOS_LOG", 0) ? LOG_LEVEL_DEBUG : LOG_LEVEL_OFF);
    for (int variant = 0; variant < VARIANTS; variant++)
        configs[variant] = configure(variant);
    uint64_t first = chaos_setting("CHAOS_FIRST", 1), seeds = chaos_setting("CHAOS_SEEDS", 300);
    long failures = 0, restarts = 0, preemptions = 0, time_outs = 0, lasting = 0, evictions = 0;
    long rentals = 0, notices = 0;
    for (uint64_t seed = first; seed < first + seeds && failures < 10; seed++) {
        struct run run;
        struct chaos *world = &run.world;
        set_up(&run, seed, configs[seed % VARIANTS]);
        play(&run, seed);
        failures += *world->broken != 0;
        restarts += world->lives - 1;
        preemptions += (long)chaos_metric(world, "andreas_preemptions_total");
        time_outs += (long)chaos_metric(world, "andreas_start_timeouts_total");
        lasting += world->faults[0].hits;
        evictions += run.evictions;
        rentals += run.cloud.rentals;
        notices += run.cloud.interruptions;
        chaos_clear(world);
    }
    for (int variant = 0; variant < VARIANTS; variant++)
        config_drop(configs[variant]);
    print_message("%llu seeds: %ld restarts, %ld preemptions, %ld starts timed out, %ld writes of "
                  "broken jobs, %ld evictions, %ld nodes rented, %ld taken back\n",
                  (unsigned long long)seeds, restarts, preemptions, time_outs, lasting, evictions,
                  rentals, notices);
    assert_int_equal(failures, 0);
    assert_true(seeds < 100 ||
                (restarts && preemptions && time_outs && lasting && evictions && notices));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(invariants_hold_under_faults),
                                       cmocka_unit_test(invariants_hold_in_rare_cases)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

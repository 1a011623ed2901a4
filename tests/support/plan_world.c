#include "plan_world.h"

#include <stdio.h>

#include "check.h"

void world_init(struct world *world)
{
    *world = (struct world){.request.now_s = WORLD_NOW_S,
                            .quotas = {{"a"}, {"b"}, {"c"}},
                            .resources = {{"nic", 0}, {"port", 1}}};
    tariff_add(&world->tariff, 0, 0.2);
    world->snap = (struct snapshot){
        .nodes = world->nodes,
        .type_count = 2,
        .jobs = world->jobs,
        .quotas = world->quotas,
        .quota_count = WORLD_QUOTAS,
        .resources = world->resources,
        .resource_count = WORLD_RESOURCES,
        .teams = world->teams,
        .reservations = world->reservations,
        .prices = {&world->tariff, 1},
    };
    static const char *const names[WORLD_TEAMS] = {"a", "b", "c", "d"};
    for (size_t t = 0; t < WORLD_TEAMS; t++)
        world->teams[t] =
            (struct snapshot_team){names[t], .weight = 1, .max_gpus = SNAPSHOT_ANY_GPUS};
}

void world_clear(struct world *world)
{
    plan_clear(&world->plan);
    tariff_clear(&world->tariff);
}

int world_set_up(void **world)
{
    world_init(*world);
    return 0;
}

int world_tear_down(void **world)
{
    world_clear(*world);
    return 0;
}

struct snapshot_node *world_node(struct world *world, int type, int gpus)
{
    size_t n = world->snap.node_count++;
    assert_true(n < WORLD_NODES);
    snprintf(world->node_names[n], sizeof world->node_names[n], "n%u", (unsigned char)n);
    world->nodes[n].spec = (struct snapshot_node_spec){
        .name = world->node_names[n],
        .type = type,
        .gpus = gpus,
        .power = {.base_watts = 400, .gpu_watts = 200},
        .speed = 1,
    };
    return &world->nodes[n];
}

struct snapshot_job *world_job(struct world *world, int gpus, double run_s, double due_s)
{
    static uint64_t last_id;
    size_t j = world->snap.job_count++;
    assert_true(j < WORLD_JOBS);
    world->jobs[j].status = (struct snapshot_job_status){0};
    world->jobs[j].spec = (struct snapshot_job_spec){
        .name = "job",
        .id = ++last_id,
        .submit_s = world->request.now_s,
        .deadline_s = world->request.now_s + due_s,
        .late_cost_per_s = 1 / HOUR,
        .configs = world->configs[j],
        .quotas = world->job_quotas[j],
    };
    world_config(world, &world->jobs[j], 0, gpus, run_s);
    return &world->jobs[j];
}

struct snapshot_config *world_config(struct world *world, struct snapshot_job *job, int type,
                                     int gpus, double run_s)
{
    assert_true(job->spec.config_count < WORLD_CONFIGS);
    size_t c = job->spec.config_count++;
    struct snapshot_config *config = &world->configs[job - world->jobs][c];
    *world_pods(world, job, c) = (struct snapshot_pod_set){1, {gpus}};
    *config = snapshot_config_of(type, world_pods(world, job, c), (struct duration){run_s});
    return config;
}

struct snapshot_pod_set *world_pods(struct world *world, const struct snapshot_job *job,
                                    size_t config)
{
    return world->pod_sets[job - world->jobs][config];
}

struct snapshot_pod_set *world_more_pods(struct world *world, const struct snapshot_job *job,
                                         size_t config, int count, int gpus)
{
    int s = world->configs[job - world->jobs][config].pod_set_count++;
    assert_true(s < WORLD_SETS);
    world_pods(world, job, config)[s] = (struct snapshot_pod_set){count, {gpus}};
    return &world_pods(world, job, config)[s];
}

void world_quota(struct world *world, struct snapshot_job *job, size_t quota)
{
    world->job_quotas[job - world->jobs][job->spec.quota_count++] = quota;
}

void world_guarantee(struct world *world, int team, int gpus)
{
    world->guarantees[team - 1].value = gpus;
    world->teams[team - 1].guaranteed = (struct amounts){&world->guarantees[team - 1], 1};
}

void world_place(struct world *world, struct snapshot_job *job, int node)
{
    int *nodes = world->placed[job - world->jobs];
    for (int pod = 0; pod < snapshot_pod_count(job->spec.configs); pod++)
        nodes[pod] = node;
    job->status.nodes = nodes;
    job->status.has_run = true;
}

void world_price(struct world *world, double from_now_s, double price_per_kwh)
{
    tariff_add(&world->tariff, world->request.now_s + from_now_s, price_per_kwh);
}

static bool keeps(const struct snapshot_job *job, const struct plan_job *decision)
{
    if (!job->status.nodes || !decision->nodes)
        return !job->status.nodes && !decision->nodes;
    return job->status.config == decision->chosen.config &&
           !memcmp(job->status.nodes, decision->nodes,
                   snapshot_pod_count(&job->spec.configs[job->status.config]) * sizeof(int));
}

static void check_job(const struct world *world, const struct snapshot_job *job,
                      const struct plan_job *decision)
{
    double now_s = world->request.now_s;
    assert_true(keeps(job, decision) || snapshot_movable(job, now_s));
    assert_int_equal(decision->nodes != NULL, decision->reason == REASON_RUNS);
    if (decision->chosen.known) {
        assert_true(decision->chosen.start_s >= now_s);
        assert_true(decision->chosen.finish_s >= decision->chosen.start_s);
        assert_true(isfinite(cost_total(&decision->chosen.cost)));
    }
    if (!decision->nodes)
        return;
    const struct snapshot_config *config = &job->spec.configs[decision->chosen.config];
    const struct snapshot_node *first = &world->nodes[decision->nodes[0]];
    for (int pod = 0; pod < snapshot_pod_count(config); pod++) {
        const struct snapshot_node *node = &world->nodes[decision->nodes[pod]];
        assert_int_equal(node->spec.type,
                         snapshot_set_type(config, snapshot_pod_set_of(config, pod)));
        assert_false(node->spec.evacuate && snapshot_movable(job, now_s));
        if (keeps(job, decision))
            continue;
        assert_false(node->spec.closed);
        int domain = node->spec.domain[config->within];
        assert_true(!config->within || node == first ||
                    (domain && domain == first->spec.domain[config->within]));
        assert_true(snapshot_allows(snapshot_pod_set_of(config, pod), decision->nodes[pod]));
        assert_true(job->status.nodes || job->status.not_before_s <= now_s);
    }
}

/* Only where something starts: a limit may have been lowered under jobs that run. */
static void check_limits(const struct world *world)
{
    struct {
        int64_t gpus, cpu_milli, memory_bytes, resources[WORLD_RESOURCES], amount;
        bool starts;
    } used[WORLD_NODES] = {0}, quotas[WORLD_QUOTAS] = {0};
    for (size_t j = 0; j < world->snap.job_count; j++) {
        const struct snapshot_job *job = &world->jobs[j];
        const struct plan_job *decision = &world->plan.jobs[j];
        const struct snapshot_config *config = &job->spec.configs[decision->chosen.config];
        for (int pod = 0; decision->nodes && pod < snapshot_pod_count(config); pod++) {
            int n = decision->nodes[pod];
            const struct resources *each = &snapshot_pod_set_of(config, pod)->requests;
            const struct snapshot_extras *extras = snapshot_pod_set_of(config, pod)->extras;
            for (size_t r = 0; extras && r < WORLD_RESOURCES; r++)
                used[n].resources[r] += amounts_get(extras->resources, r, 0);
            used[n].gpus += each->gpus;
            used[n].cpu_milli += each->cpu_milli;
            used[n].memory_bytes += each->memory_bytes;
            used[n].starts |= !keeps(job, decision);
            for (size_t q = 0; q < job->spec.quota_count; q++) {
                quotas[job->spec.quotas[q]].gpus += each->gpus;
                quotas[job->spec.quotas[q]].amount +=
                    extras ? amounts_get(extras->charges, job->spec.quotas[q], 0) : 0;
                quotas[job->spec.quotas[q]].starts |= !keeps(job, decision);
            }
        }
    }
    for (size_t n = 0; n < world->snap.node_count; n++) {
        const struct snapshot_node *node = &world->nodes[n];
        assert_true(!used[n].starts || used[n].gpus + node->spec.held_gpus <= node->spec.gpus);
        assert_true(!used[n].starts || used[n].cpu_milli <= node->spec.cpu_milli);
        assert_true(!used[n].starts || used[n].memory_bytes <= node->spec.memory_bytes);
        for (size_t r = 0; used[n].starts && r < WORLD_RESOURCES; r++)
            assert_true(used[n].resources[r] <= snapshot_node_resource(&world->snap, (int)n, r));
    }
    for (size_t q = 0; q < WORLD_QUOTAS; q++)
        assert_true(!quotas[q].starts || (quotas[q].gpus <= world->quotas[q].gpus &&
                                          quotas[q].amount <= world->quotas[q].amount));
}

const struct plan_job *world_plan(struct world *world)
{
    struct plan previous = world->plan;
    world->request.previous = &previous;
    world->request.seed++;
    plan_build(&world->snap, &world->request, &world->plan);
    world->request.previous = NULL;
    plan_clear(&previous);
    assert_true(world->plan.replan_s > world->request.now_s);
    for (size_t j = 0; j < world->snap.job_count; j++)
        check_job(world, &world->jobs[j], &world->plan.jobs[j]);
    check_limits(world);
    return world->plan.jobs;
}

int world_follow(struct world *world)
{
    int changes = 0;
    for (size_t j = 0; j < world->snap.job_count; j++) {
        struct snapshot_job *job = &world->jobs[j];
        const struct plan_job *decision = &world->plan.jobs[j];
        if (keeps(job, decision))
            continue;
        changes++;
        job->status.nodes = NULL;
        if (!decision->nodes)
            continue;
        job->status.config = decision->chosen.config;
        job->status.nodes =
            memcpy(world->placed[j], decision->nodes,
                   snapshot_pod_count(&job->spec.configs[job->status.config]) * sizeof(int));
        double start_s = world->request.now_s + world->snap.start_delay_s;
        job->status.progress_from_s = start_s + (job->status.has_run ? job->spec.restart_s : 0);
        job->status.locked_until_s = start_s + world->snap.min_run_s;
        job->status.has_run = true;
    }
    return changes;
}

static double run_s(const struct world *world, const struct snapshot_job *job)
{
    return snapshot_run_s(&world->snap, &job->spec.configs[job->status.config], job->status.nodes);
}

static void remove_job(struct world *world, size_t j)
{
    size_t last = --world->snap.job_count;
    world->jobs[j] = world->jobs[last];
    world->jobs[j].spec.configs =
        memmove(world->configs[j], world->configs[last], sizeof world->configs[j]);
    memmove(world->pod_sets[j], world->pod_sets[last], sizeof world->pod_sets[j]);
    for (size_t c = 0; c < WORLD_CONFIGS; c++)
        world->configs[j][c].pod_sets = world->pod_sets[j][c];
    world->jobs[j].spec.quotas =
        memmove(world->job_quotas[j], world->job_quotas[last], sizeof world->job_quotas[j]);
    if (world->jobs[j].status.nodes)
        world->jobs[j].status.nodes =
            memmove(world->placed[j], world->placed[last], sizeof world->placed[j]);
}

void world_advance(struct world *world, double seconds)
{
    double from_s = world->request.now_s;
    world->request.now_s += seconds;
    for (size_t j = world->snap.job_count; j-- > 0;) {
        struct snapshot_job *job = &world->jobs[j];
        if (!job->status.nodes)
            continue;
        job->status.done +=
            fmax(0, world->request.now_s - fmax(from_s, job->status.progress_from_s)) /
            run_s(world, job);
        if ((1 - job->status.done) * run_s(world, job) < 1e-5)
            remove_job(world, j);
    }
}

double world_next_event_s(const struct world *world)
{
    double now_s = world->request.now_s, next_s = world->plan.replan_s - now_s;
    for (const struct snapshot_job *job = world->jobs; job < world->jobs + world->snap.job_count;
         job++)
        if (job->status.nodes)
            next_s = fmin(next_s, fmax(0, job->status.progress_from_s - now_s) +
                                      (1 - job->status.done) * run_s(world, job));
    return next_s;
}

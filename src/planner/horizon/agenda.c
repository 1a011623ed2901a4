#include "agenda.h"

#include <stdio.h>
#include <stdlib.h>

#include "andreas/base/mem.h"
#include "route.h"

/* A GPU of a type that is fully busy costs this many times its electricity to hold later on. */
#define SCARCITY 0.3

struct ranked_node {
    const struct snapshot_node *spec;
    int node;
    double cost;
};

static void init_host(struct host *host, const struct snapshot_node *node)
{
    int held = node->held_gpus < node->gpus ? node->held_gpus : node->gpus;
    int room = node->gpus - held;
    timeline_init(&host->timeline, (struct usage){room, node->cpu_milli, node->memory_bytes});
    host->watts = MEM_NEW(double, (size_t)room + 1);
    for (int gpus = 1; gpus <= room; gpus++)
        host->watts[gpus] = power_marginal_watts(&node->power, held, gpus);
    host->power_factor = node->power_factor > 0 ? node->power_factor : 1;
    host->full_gpu_watts = room ? host->watts[room] / room : 0;
    host->gpu_watts = node->gpus > 1
                          ? power_marginal_watts(&node->power, 1, node->gpus - 1) / (node->gpus - 1)
                      : node->power.table ? host->full_gpu_watts
                                          : node->power.gpu_watts;
    host->idle_gpus = room - node->draining_gpus;
    host->rank = -1;
}

static int compare_merit(const void *left, const void *right)
{
    const struct ranked_node *a = left, *b = right;
    if (a->spec->type != b->spec->type)
        return a->spec->type - b->spec->type;
    if (a->spec->startup_s != b->spec->startup_s)
        return a->spec->startup_s < b->spec->startup_s ? -1 : 1;
    if (a->cost != b->cost)
        return a->cost < b->cost ? -1 : 1;
    if (a->spec->faults_per_s != b->spec->faults_per_s)
        return a->spec->faults_per_s < b->spec->faults_per_s ? -1 : 1;
    return a->node - b->node;
}

static int compare_place(const void *left, const void *right)
{
    const struct ranked_node *a = left, *b = right;
    if (a->spec->type != b->spec->type)
        return a->spec->type - b->spec->type;
    for (enum span span = SPAN_BLOCK; span > SPAN_NODE; span--)
        if (a->spec->domain[span] != b->spec->domain[span])
            return a->spec->domain[span] < b->spec->domain[span] ? -1 : 1;
    return compare_merit(left, right);
}

static void add_to_pool(struct agenda *agenda, int node, int rank)
{
    const struct snapshot_node *spec = &agenda->snap->nodes[node];
    struct host *host = &agenda->hosts[node];
    struct pool *pool = &agenda->pools[spec->type];
    if (!pool->count++) {
        pool->first = rank;
        pool->least_gpu_watts = pool->full_gpu_watts = host->full_gpu_watts;
    }
    struct usage limit = host->timeline.limit, *largest = &pool->largest;
    largest->gpus = limit.gpus > largest->gpus ? limit.gpus : largest->gpus;
    largest->cpu_milli =
        limit.cpu_milli > largest->cpu_milli ? limit.cpu_milli : largest->cpu_milli;
    if (limit.memory_bytes > largest->memory_bytes)
        largest->memory_bytes = limit.memory_bytes;
    for (int gpus = 1; gpus <= limit.gpus; gpus++)
        pool->least_gpu_watts =
            lesser(pool->least_gpu_watts, host->watts[gpus] - host->watts[gpus - 1]);
    pool->top_speed = greater(pool->top_speed, spec->speed);
    host->rank = rank;
    agenda->by_merit[rank] = node;
    agenda->unbooked[rank / 64] |= UINT64_C(1) << (rank % 64);
}

static void init_pools(struct agenda *agenda)
{
    const struct snapshot *snap = agenda->snap;
    struct ranked_node *ranked = MEM_NEW(struct ranked_node, snap->node_count);
    size_t count = 0;
    for (size_t n = 0; n < snap->node_count; n++) {
        const struct snapshot_node *node = &snap->nodes[n];
        if (!node->closed && !node->evacuate && agenda->hosts[n].timeline.limit.gpus)
            ranked[count++] =
                (struct ranked_node){node, (int)n, agenda->hosts[n].full_gpu_watts / node->speed};
    }
    qsort(ranked, count, sizeof *ranked, compare_merit);
    for (size_t rank = 0; rank < count; rank++)
        add_to_pool(agenda, ranked[rank].node, (int)rank);
    qsort(ranked, count, sizeof *ranked, compare_place);
    for (size_t rank = 0; rank < count; rank++)
        agenda->by_place[rank] = ranked[rank].node;
    free(ranked);
}

static void measure_load(struct agenda *agenda)
{
    const struct snapshot *snap = agenda->snap;
    double all_gpus = 0, all_busy = 0;
    for (size_t type = 0; type < snap->type_count; type++) {
        struct pool *pool = &agenda->pools[type];
        double gpus = 0, busy = 0;
        for (int rank = pool->first; rank < pool->first + pool->count; rank++) {
            const struct host *host = &agenda->hosts[agenda->by_merit[rank]];
            gpus += host->timeline.limit.gpus;
            busy += host->timeline.limit.gpus - host->idle_gpus;
        }
        double load = gpus > 0 ? lesser(busy / gpus, 1) : 0;
        pool->load = load;
        pool->gpus = gpus;
        all_gpus += gpus;
        all_busy += load * gpus;
    }
    agenda->load = all_gpus > 0 && agenda->forecast.expects_arrivals ? all_busy / all_gpus : 0;
}

/* The share of the whole cluster's throughput that the job needs from now until it is due. */
static double needed_share(const struct agenda *agenda, const struct task *task)
{
    const struct snapshot_job *job = task->job;
    double jobs_per_s = 0;
    for (size_t c = 0; c < job->config_count; c++) {
        const struct snapshot_config *config = &job->configs[c];
        double gpu_s = task->prospects[c].run_s * config->gpus * config->pods;
        bool frugal = task->prospects[c].possible;
        for (size_t k = 0; frugal && k < job->config_count; k++) {
            const struct snapshot_config *rival = &job->configs[k];
            double rival_s = task->prospects[k].run_s * rival->gpus * rival->pods;
            frugal = rival->type != config->type || !task->prospects[k].possible ||
                     rival_s > gpu_s || (rival_s == gpu_s && k >= c);
        }
        jobs_per_s += frugal ? agenda->pools[config->type].gpus / gpu_s : 0;
    }
    return jobs_per_s > 0 ? 1 / (jobs_per_s * greater(task->deadline_s, task->shortest_s)) : 0;
}

/* What it costs newcomers that a GPU is held. A busy type always has a small price. The second term
 * sets in only as the work that is due nears the whole cluster's throughput, and grows with what is
 * at stake. Busy GPUs would be a poor sign of that, since the plan itself sets them. */
static void price_scarcity(struct agenda *agenda, double late_cost_per_s)
{
    double pressure = 0;
    for (size_t j = 0; j < agenda->snap->job_count; j++)
        pressure += needed_share(agenda, &agenda->tasks[j]);
    double overload = pow(lesser(pressure, 1), 6);
    for (struct pool *pool = agenda->pools; pool < agenda->pools + agenda->snap->type_count;
         pool++) {
        double power_per_s = pool->full_gpu_watts * agenda->forecast.price_scale;
        double stake_per_s = sqrt(power_per_s * late_cost_per_s);
        double busy = pool->load * pool->load;
        pool->scarcity = SCARCITY * busy * (power_per_s + busy * overload * stake_per_s);
    }
}

static const uint64_t *node_set(struct agenda *agenda, const bool *allowed)
{
    if (!allowed)
        return NULL;
    char key[32];
    snprintf(key, sizeof key, "%p", (const void *)allowed);
    uint64_t *set = map_get(&agenda->node_sets, key);
    if (set)
        return set;
    set = MEM_NEW(uint64_t, agenda->board.words);
    for (size_t n = 0; n < agenda->snap->node_count; n++)
        set[n / 64] |= (uint64_t)allowed[n] << (n % 64);
    map_put(&agenda->node_sets, key, set);
    return set;
}

static void init_tasks(struct agenda *agenda)
{
    const struct snapshot *snap = agenda->snap;
    size_t config_count = 0;
    double late_cost_per_s = 0;
    for (size_t j = 0; j < snap->job_count; j++) {
        const struct snapshot_job *job = &snap->jobs[j];
        config_count += job->config_count;
        if (isfinite(job->deadline_s))
            late_cost_per_s += job->late_cost_per_s / (double)snap->job_count;
        for (int pod = 0; job->nodes && pod < job->configs[job->config].pods; pod++)
            agenda->hosts[job->nodes[pod]].idle_gpus -= job->configs[job->config].gpus;
    }
    measure_load(agenda);
    struct prospect *prospects = agenda->prospects = MEM_NEW(struct prospect, config_count);
    for (size_t j = 0; j < snap->job_count; j++) {
        const struct snapshot_job *job = &snap->jobs[j];
        agenda->tasks[j] = (struct task){
            .job = job, .allowed = node_set(agenda, job->allowed_nodes), .prospects = prospects};
        task_init(agenda, &agenda->tasks[j]);
        prospects += job->config_count;
    }
    price_scarcity(agenda, late_cost_per_s);
}

void agenda_init(struct agenda *agenda, const struct snapshot *snap, double now_s, uint64_t seed,
                 struct demand demand)
{
    *agenda = (struct agenda){
        .snap = snap,
        .now_s = now_s,
        .hosts = MEM_NEW(struct host, snap->node_count),
        .pools = MEM_NEW(struct pool, snap->type_count),
        .quotas = MEM_NEW(struct timeline, snap->quota_count),
        .tasks = MEM_NEW(struct task, snap->job_count),
        .by_merit = MEM_NEW(int, snap->node_count),
        .by_place = MEM_NEW(int, snap->node_count),
        .unbooked = MEM_NEW(uint64_t, snap->node_count / 64 + 1),
        .node_numbers = MEM_NEW(int, snap->node_count),
        .rng = {seed},
    };
    forecast_init(&agenda->forecast, &snap->prices, now_s, demand);
    board_init(&agenda->board, snap);
    for (size_t n = 0; n < snap->node_count; n++) {
        init_host(&agenda->hosts[n], &snap->nodes[n]);
        agenda->node_numbers[n] = (int)n;
    }
    for (size_t q = 0; q < snap->quota_count; q++)
        timeline_init(&agenda->quotas[q], (struct usage){.gpus = snap->quotas[q].gpus});
    init_pools(agenda);
    init_tasks(agenda);
}

void agenda_clear(struct agenda *agenda)
{
    for (size_t n = 0; n < agenda->snap->node_count; n++) {
        timeline_clear(&agenda->hosts[n].timeline);
        free(agenda->hosts[n].watts);
        free(agenda->hosts[n].tasks);
    }
    for (size_t q = 0; q < agenda->snap->quota_count; q++)
        timeline_clear(&agenda->quotas[q]);
    for (size_t i = 0; i < agenda->kept_count; i++)
        free(agenda->kept_nodes[i]);
    forecast_clear(&agenda->forecast);
    board_clear(&agenda->board);
    map_clear(&agenda->node_sets, free);
    free(agenda->kept_nodes);
    free(agenda->hosts);
    free(agenda->pools);
    free(agenda->quotas);
    free(agenda->tasks);
    free(agenda->prospects);
    free(agenda->by_merit);
    free(agenda->by_place);
    free(agenda->unbooked);
    free(agenda->node_numbers);
}

const int *agenda_keep_nodes(struct agenda *agenda, const int *nodes, int pods)
{
    if (pods == 1)
        return &agenda->node_numbers[*nodes];
    return *MEM_PUSH(agenda->kept_nodes, agenda->kept_count) =
               mem_copy(nodes, (size_t)pods, sizeof *nodes);
}

/* What `gpus` more would add on the host over the leg. */
static double added_cost(const struct agenda *agenda, const struct host *host,
                         const struct snapshot_config *config, const struct leg *leg, int gpus)
{
    struct forecast_sums from = forecast_at(&agenda->forecast, leg->start_s);
    struct forecast_sums to = forecast_at(&agenda->forecast, leg->end_s);
    double extra_watts = host_extra_watts(host, config, gpus);
    double cost = (gpus * host->full_gpu_watts + extra_watts) * (to.shared - from.shared) +
                  gpus * agenda->pools[config->type].scarcity * (to.crowded - from.crowded);
    const struct timeline *timeline = &host->timeline;
    double alone = from.alone;
    for (size_t at = timeline_point_at(timeline, leg->start_s);; at++) {
        const struct timeline_point *point = &timeline->points[at];
        bool last = at + 1 == timeline->count || point[1].from_s >= leg->end_s;
        double next_alone = last ? to.alone : point[1].alone;
        cost += (host_watts(host, point->used.gpus + gpus) - host_watts(host, point->used.gpus) +
                 extra_watts) *
                (next_alone - alone);
        if (last)
            return cost;
        alone = next_alone;
    }
}

static void list_task(struct agenda *agenda, struct host *host, int task, int sign)
{
    if (sign > 0) {
        if (host->task_count == host->task_capacity) {
            host->task_capacity = 2 * host->task_capacity + 4;
            host->tasks = mem_resize(host->tasks, host->task_capacity, sizeof *host->tasks);
        }
        host->tasks[host->task_count++] = task;
    } else {
        size_t at = --host->task_count;
        while (host->tasks[at] != task)
            at--;
        host->tasks[at] = host->tasks[host->task_count];
    }
    if (host->rank >= 0 && host->task_count == (sign > 0))
        agenda->unbooked[host->rank / 64] ^= UINT64_C(1) << (host->rank % 64);
}

static double change_leg(struct agenda *agenda, const struct task *task, const struct leg *leg,
                         int sign)
{
    const struct snapshot_job *job = task->job;
    const struct snapshot_config *config = site_config(task, &leg->site);
    double cost = 0;
    for (int pod = 0, count; pod < config->pods; pod += count) {
        count = pods_together(leg->site.nodes, config->pods, pod);
        struct host *host = &agenda->hosts[leg->site.nodes[pod]];
        if (sign > 0)
            cost += added_cost(agenda, host, config, leg, count * config->gpus);
        timeline_book(&host->timeline, &agenda->forecast, leg->start_s, leg->end_s,
                      task_pods(task, config, sign * count));
        if (sign < 0)
            cost += added_cost(agenda, host, config, leg, count * config->gpus);
        list_task(agenda, host, (int)(task - agenda->tasks), sign);
        agenda->steps += 4;
    }
    if (job->quota)
        timeline_book(&agenda->quotas[job->quota - agenda->snap->quotas], &agenda->forecast,
                      leg->start_s, leg->end_s,
                      (struct usage){.gpus = sign * config->gpus * config->pods});
    if (leg->start_s == 0) {
        (sign > 0 ? board_take : board_release)(&agenda->board, job, leg->site.config,
                                                leg->site.nodes);
        agenda->pools[config->type].releases += sign < 0;
    }
    return cost;
}

static double change_route(struct agenda *agenda, const struct task *task, int sign)
{
    double cost = task->route.count ? route_penalty(agenda, task, &task->route) : 0;
    for (int leg = 0; leg < task->route.count; leg++)
        cost += change_leg(agenda, task, &task->route.legs[leg], sign);
    return cost;
}

double agenda_book(struct agenda *agenda, struct task *task, const struct route *route)
{
    task->route = *route;
    return task->cost = change_route(agenda, task, +1);
}

double agenda_withdraw(struct agenda *agenda, struct task *task)
{
    return task->cost = change_route(agenda, task, -1);
}

double agenda_earliest(const struct agenda *agenda, const struct task *task,
                       const struct site *site, double from_s, double length_s)
{
    const struct snapshot_config *config = site_config(task, site);
    const struct snapshot_quota *quota = task->job->quota;
    for (double tried_s = -1; tried_s < from_s && isfinite(from_s);) {
        tried_s = from_s;
        if (quota)
            from_s =
                timeline_earliest(&agenda->quotas[quota - agenda->snap->quotas], from_s, length_s,
                                  (struct usage){.gpus = config->gpus * config->pods});
        for (int pod = 0, count; pod < config->pods && isfinite(from_s); pod += count) {
            count = pods_together(site->nodes, config->pods, pod);
            from_s = timeline_earliest(&agenda->hosts[site->nodes[pod]].timeline, from_s, length_s,
                                       task_pods(task, config, count));
        }
    }
    return from_s;
}

#include "schedule_setup.h"

#include <stdlib.h>

#include "andreas/base/digest.h"
#include "andreas/base/mem.h"
#include "job_plan.h"
#include "node_order.h"
#include "rent.h"
#include "windows.h"

enum {
    FIRST_POINTS = 6, /* of each node's timeline */
};

/* The caller has given it room for its watts. */
static void init_node(struct schedule_node *node, const struct snapshot_node *input,
                      struct timeline_point *points)
{
    int held = input->spec.held_gpus < input->spec.gpus ? input->spec.held_gpus : input->spec.gpus;
    int room = input->spec.gpus - held;
    timeline_init_in(&node->timeline,
                     (struct resources){room, input->spec.cpu_milli, input->spec.memory_bytes},
                     points, FIRST_POINTS);
    for (int gpus = 1; gpus <= room; gpus++)
        node->watts[gpus] = power_marginal_watts(&input->spec.power, held, gpus);

    node->full_gpu_watts = room ? node->watts[room] / room : 0;
    node->gpu_watts = power_gpu_watts(&input->spec.power);
    node->idle_gpus = room - input->status.draining_gpus;
    node->rented = input->spec.rent_per_hour > 0;
    node->rank = -1;
    node->jobs = node->first_jobs;
    node->job_capacity = COUNT_OF(node->first_jobs);
}

static void init_nodes(struct schedule *schedule)
{
    const struct snapshot *snap = schedule->snap;
    size_t watts_count = 0;
    for (size_t n = 0; n < snap->node_count; n++)
        watts_count += (size_t)snap->nodes[n].spec.gpus + 1;
    double *watts = schedule->watts = MEM_NEW(double, watts_count);
    schedule->points = MEM_NEW(struct timeline_point, FIRST_POINTS * snap->node_count);
    for (size_t n = 0; n < snap->node_count; n++) {
        mem_prefetch(snap->nodes[mem_ahead(n, snap->node_count, 0)].spec.name, 1);
        schedule->nodes[n].watts = watts;
        watts += snap->nodes[n].spec.gpus + 1;
        init_node(&schedule->nodes[n], &snap->nodes[n], &schedule->points[FIRST_POINTS * n]);
        schedule->rates[n] = snapshot_node_rates(&snap->nodes[n]);
        schedule->nodes[n].rates = &schedule->rates[n];
        schedule->node_numbers[n] = (int)n;
        const char *name = snap->nodes[n].spec.name;
        schedule->node_keys[n] = name ? digest_by_words(0, name, strlen(name)) : n;
    }
}

static void add_to_pool(struct schedule *schedule, int n, int rank)
{
    const struct snapshot_node_spec *spec = &schedule->snap->nodes[n].spec;
    struct schedule_node *node = &schedule->nodes[n];
    struct pool *pool = &schedule->pools[spec->type];
    if (!pool->count++) {
        pool->first = rank;
        pool->least_gpu_watts = pool->full_gpu_watts = node->full_gpu_watts;
    }
    struct resources limit = node->timeline.limit, *largest = &pool->largest;
    largest->gpus = limit.gpus > largest->gpus ? limit.gpus : largest->gpus;
    largest->cpu_milli =
        limit.cpu_milli > largest->cpu_milli ? limit.cpu_milli : largest->cpu_milli;
    if (limit.memory_bytes > largest->memory_bytes)
        largest->memory_bytes = limit.memory_bytes;
    for (int gpus = 1; gpus <= limit.gpus; gpus++)
        pool->least_gpu_watts =
            lesser(pool->least_gpu_watts, node->watts[gpus] - node->watts[gpus - 1]);
    pool->lone_gpu_watts = greater(pool->lone_gpu_watts, node->watts[1]);
    pool->top_speed = greater(pool->top_speed, spec->speed);
    node->rank = rank;
    schedule->unbooked[rank / 64] |= UINT64_C(1) << (rank % 64);
}

static void init_pools(struct schedule *schedule)
{
    size_t count = node_order_fill(schedule);
    for (size_t rank = 0; rank < count; rank++)
        add_to_pool(schedule, schedule->by_merit[rank], (int)rank);
}

static void measure_load(struct schedule *schedule)
{
    const struct snapshot *snap = schedule->snap;
    double all_gpus = 0, all_busy = 0;
    for (size_t type = 0; type < snap->type_count; type++) {
        struct pool *pool = &schedule->pools[type];
        double gpus = 0, busy = 0;
        /* Rented GPUs come and go, so only owned ones can be crowded. */
        int count = schedule->owned ? pool->owned_count : pool->count;
        for (int rank = pool->first; rank < pool->first + count; rank++) {
            const struct schedule_node *node = &schedule->nodes[schedule->by_merit[rank]];
            gpus += node->timeline.limit.gpus;
            busy += node->timeline.limit.gpus - node->idle_gpus;
        }
        double load = gpus > 0 ? lesser(busy / gpus, 1) : 0;
        pool->load = load;
        pool->gpus = gpus;
        all_gpus += gpus;
        all_busy += load * gpus;
    }
    schedule->load = all_gpus > 0 && schedule->prices.expects_arrivals ? all_busy / all_gpus : 0;
}

static void hold_gpus(struct schedule *schedule, const struct snapshot_job *input)
{
    const struct snapshot_config *config = &input->spec.configs[input->status.config];
    for (int pod = 0, pods = snapshot_pod_count(config); pod < pods; pod++) {
        struct schedule_node *node = &schedule->nodes[input->status.nodes[pod]];
        node->idle_gpus -= snapshot_pod_set_of(config, pod)->requests.gpus;
        node->has_unstoppable |= !input->spec.preemptible;
    }
}

static void init_jobs(struct schedule *schedule)
{
    const struct snapshot *snap = schedule->snap;
    size_t config_count = 0;
    for (size_t j = 0; j < snap->job_count; j++) {
        const struct snapshot_job *input = &snap->jobs[j];
        config_count += input->spec.config_count;
        if (input->status.nodes)
            hold_gpus(schedule, input);
    }
    measure_load(schedule);
    struct prospect *prospects = schedule->prospects = MEM_UNSET(struct prospect, config_count);
    struct work_left *works = schedule->works = mem_resize(NULL, config_count, sizeof *works);
    for (size_t j = 0; j < snap->job_count; j++) {
        size_t work_count = schedule_job_work_count(&snap->jobs[j]);
        schedule->jobs[j] =
            (struct schedule_job){&snap->jobs[j], prospects, works, .one_sigma = work_count == 1};
        schedule_job_init(schedule, &schedule->jobs[j]);
        prospects += snap->jobs[j].spec.config_count;
        works += work_count;
    }
}

void schedule_init(struct schedule *schedule, const struct snapshot *snap, double now_s,
                   uint64_t seed, struct arrival_rate arrivals)
{
    *schedule = (struct schedule){
        .snap = snap,
        .now_s = now_s,
        .nodes = MEM_NEW(struct schedule_node, snap->node_count),
        .rates = MEM_NEW(struct node_rates, snap->node_count),
        .pools = MEM_NEW(struct pool, snap->type_count),
        .quotas = MEM_NEW(struct timeline, snap->quota_count),
        .extras = {snap},
        .jobs = MEM_UNSET(struct schedule_job, snap->job_count),
        .scarcity = MEM_NEW(double, snap->type_count),
        .by_merit = MEM_NEW(int, snap->node_count),
        .by_place = MEM_NEW(int, snap->node_count),
        .unbooked = MEM_NEW(uint64_t, snap->node_count / 64 + 1),
        .node_numbers = MEM_NEW(int, snap->node_count),
        .node_keys = MEM_NEW(uint64_t, snap->node_count),
        .rng = {seed},
    };
    price_curve_init(&schedule->prices, &snap->prices, now_s, arrivals, snap->job_count);
    capacity_init(&schedule->capacity, snap);
    init_nodes(schedule);
    for (size_t q = 0; q < snap->quota_count; q++)
        timeline_init(&schedule->quotas[q], snapshot_quota_cap(&snap->quotas[q]));
    init_pools(schedule);
    rent_init_pools(schedule);
    windows_book(schedule);
    init_jobs(schedule);
}

void schedule_clear(struct schedule *schedule)
{
    for (size_t n = 0; n < schedule->snap->node_count; n++) {
        timeline_clear(&schedule->nodes[n].timeline);
        if (schedule->nodes[n].jobs != schedule->nodes[n].first_jobs)
            free(schedule->nodes[n].jobs);
    }
    for (size_t q = 0; q < schedule->snap->quota_count; q++)
        timeline_clear(&schedule->quotas[q]);
    for (size_t i = 0; i < schedule->block_count; i++)
        free(schedule->blocks[i]);
    extra_timelines_clear(&schedule->extras);
    price_curve_clear(&schedule->prices);
    capacity_clear(&schedule->capacity);
    map_clear(&schedule->node_sets, free);
    free(schedule->blocks);
    mem_recycle(schedule->nodes);
    mem_recycle(schedule->rates);
    mem_recycle(schedule->points);
    mem_recycle(schedule->watts);
    free(schedule->pools);
    free(schedule->quotas);
    mem_recycle(schedule->jobs);
    mem_recycle(schedule->prospects);
    free(schedule->works);
    free(schedule->scarcity);
    free(schedule->by_merit);
    free(schedule->by_place);
    free(schedule->unbooked);
    free(schedule->owned);
    free(schedule->price_ends);
    free(schedule->node_numbers);
    free(schedule->node_keys);
}

#include "route.h"

#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"

/* Shares of a job's electricity. The first is charged for using up all of its slack, so that of
 * two equal routes the earlier wins; the second for a stop, so that noise moves nothing. */
#define HASTE 0.02
#define MOVE_FEE 0.002
/* A stop also costs this many times the electricity of its restart. */
#define RESTART_FEE 2
/* On a full cluster, a start that lies ahead may slip by this share of the run. */
#define SLIP 0.3
/* A route that ends just in time allows for this share of the error in its run time. */
#define MARGIN 0.95
/* A job that should have ended is expected to need at least this share of its work more. */
#define OVERRUN 0.01

/* The mean of max(0, x) for x uniform within `spread` of `mean`. */
static double mean_excess(double mean, double spread)
{
    if (mean >= spread)
        return mean;
    return mean <= -spread ? 0 : (mean + spread) * (mean + spread) / (4 * spread);
}

static void estimate_work(const struct agenda *agenda, struct task *task)
{
    const struct snapshot_job *job = task->job;
    double most = 1 + job->runtime_error - job->done;
    task->work = snapshot_work_left(job);
    if (most <= 0)
        task->work = fmax(task->work, OVERRUN);
    task->spread = most > 0 ? fmax(0, most - task->work) : task->work;
    if (job->nodes)
        task->lost_work =
            job->lost_s / snapshot_run_s(agenda->snap, &job->configs[job->config], job->nodes);
}

static void weigh_configs(const struct agenda *agenda, struct task *task)
{
    const struct snapshot_job *job = task->job;
    double least_joules = INFINITY, least_energy = INFINITY, least_lateness = INFINITY;
    task->shortest_s = task->fair_cost = INFINITY;
    for (size_t c = 0; c < job->config_count; c++) {
        const struct snapshot_config *config = &job->configs[c];
        const struct pool *pool = &agenda->pools[config->type];
        struct prospect *prospect = &task->prospects[c];
        int gpus = config->gpus * config->pods;
        prospect->cheap_start_s = NAN;
        prospect->possible =
            pool->count &&
            usage_fits((struct usage){0}, task_pods(task, config, 1), pool->largest) &&
            gpus <= (int64_t)pool->count * pool->largest.gpus &&
            (!job->quota || gpus <= job->quota->gpus);
        if (!prospect->possible)
            continue;
        double run_s = prospect->run_s = task->work * config->run_s / pool->top_speed;
        double lateness = job->late_cost_per_s *
                          mean_excess(run_s - task->deadline_s, run_s * task->spread / task->work);
        double price = agenda->forecast.lowest_price;
        double least_watts = config->gpu_watts > 0 ? 0 : pool->least_gpu_watts;
        /* At a negative price there is no bound; this is far enough below any gain. */
        prospect->least_energy =
            price * gpus * run_s * (price < 0 ? 100 * pool->full_gpu_watts : least_watts);
        prospect->least_cost = lateness + prospect->least_energy;
        least_energy = fmin(least_energy, prospect->least_energy);
        least_lateness = fmin(least_lateness, lateness);
        double watts = fmax(pool->full_gpu_watts, 1e-3) * gpus;
        task->fair_cost =
            fmin(task->fair_cost, lateness + watts * forecast_price(&agenda->forecast, 0, run_s));
        task->shortest_s = fmin(task->shortest_s, run_s);
        if (watts * run_s < least_joules) {
            least_joules = watts * run_s;
            task->money_per_s = watts * agenda->forecast.price_scale;
            task->move_fee = MOVE_FEE * task->money_per_s * config->run_s;
        }
    }
    if (isinf(task->shortest_s))
        task->shortest_s = task->fair_cost = 0;
    else
        task->least_cost = least_energy + least_lateness;
}

static int compare_nodes(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static struct site current_site(struct agenda *agenda, const struct task *task)
{
    const struct snapshot_job *job = task->job;
    int pods = job->configs[job->config].pods;
    int *nodes = (int *)agenda_keep_nodes(agenda, job->nodes, pods);
    if (pods > 1)
        qsort(nodes, (size_t)pods, sizeof *nodes, compare_nodes);
    struct site site = site_at(agenda, task, job->config, nodes);
    site.stays = true;
    return site;
}

void task_init(struct agenda *agenda, struct task *task)
{
    const struct snapshot_job *job = task->job;
    task->release_s = fmax(0, job->not_before_s - agenda->now_s);
    task->deadline_s = job->deadline_s - agenda->now_s;
    task->pinned = !snapshot_movable(job, agenda->now_s);
    task->eager = isinf(job->deadline_s);
    task->blocked_since_s = INFINITY;
    if (job->nodes)
        task->current = current_site(agenda, task);
    estimate_work(agenda, task);
    weigh_configs(agenda, task);
    /* A job whose lateness is free must still end some day. */
    task->late_cost_per_s =
        job->late_cost_per_s > 0 ? job->late_cost_per_s : task->money_per_s / 10;
    task->wait_cost_per_s = task->eager ? task->money_per_s
                                        : HASTE * task->money_per_s * task->shortest_s /
                                              fmax(task->deadline_s, task->shortest_s + SLIVER_S);
    task->move_fee += agenda->snap->min_saving + RESTART_FEE * task->money_per_s * job->restart_s;
}

struct site site_at(const struct agenda *agenda, const struct task *task, size_t config,
                    const int *nodes)
{
    const struct snapshot *snap = agenda->snap;
    const struct snapshot_config *shape = &task->job->configs[config];
    struct site site = {
        .config = config,
        .nodes = nodes,
        .run_s = shape->pods == 1 ? shape->run_s * (1 + shape->span_penalty[SPAN_NODE]) /
                                        snap->nodes[*nodes].speed
                                  : snapshot_run_s(snap, shape, nodes),
        .ready_s = task->job->nodes ? snap->stop_delay_s : 0,
    };
    for (int pod = 0, count; pod < shape->pods; pod += count) {
        count = pods_together(nodes, shape->pods, pod);
        const struct snapshot_node *node = &snap->nodes[nodes[pod]];
        int missing = count * shape->gpus - agenda->hosts[nodes[pod]].idle_gpus;
        site.ready_s = greater(site.ready_s, node->startup_s);
        if (missing > 0 && node->draining_gpus)
            site.ready_s = greater(site.ready_s, node->drained_s - agenda->now_s);
        if (missing > node->draining_gpus)
            site.ready_s = greater(site.ready_s, snap->stop_delay_s);
        site.faults_per_s += node->faults_per_s;
    }
    return site;
}

double route_lead_s(const struct agenda *agenda, const struct task *task, const struct route *route,
                    int leg)
{
    const struct snapshot_job *job = task->job;
    const struct leg *own = &route->legs[leg];
    if (own->site.stays)
        return greater(0, job->progress_from_s - agenda->now_s);
    double ready_s = own->site.ready_s;
    if (leg)
        ready_s = greater(ready_s, route->legs[0].end_s + agenda->snap->stop_delay_s);
    return greater(0, ready_s - own->start_s) + agenda->snap->start_delay_s +
           (leg || job->has_run ? job->restart_s : 0);
}

double route_last_work(const struct agenda *agenda, const struct task *task,
                       const struct route *route)
{
    const struct leg *first = &route->legs[0];
    if (route->count == 1)
        return task->work + (first->site.stays ? 0 : task->lost_work);
    double progress_s = first->end_s - first->start_s - route_lead_s(agenda, task, route, 0);
    return task->work + task->lost_work - greater(0, progress_s) / first->site.run_s;
}

void route_time(const struct agenda *agenda, const struct task *task, struct route *route)
{
    struct leg *last = &route->legs[route->count - 1];
    double run_s = route_last_work(agenda, task, route) * last->site.run_s;
    last->end_s = last->start_s + route_lead_s(agenda, task, route, route->count - 1) +
                  greater(run_s, 4 * SLIVER_S);
}

static double slip_s(const struct agenda *agenda, const struct task *task, double start_s)
{
    return SLIP * agenda->load * lesser(start_s, task->shortest_s);
}

double route_safe_finish_s(const struct agenda *agenda, const struct task *task,
                           const struct site *site)
{
    return task->deadline_s - MARGIN * task->spread * site->run_s - slip_s(agenda, task, INFINITY);
}

double route_expected_late_s(const struct task *task, const struct route *route)
{
    const struct leg *last = &route->legs[route->count - 1];
    return mean_excess(last->end_s - task->deadline_s, task->spread * last->site.run_s);
}

/* A fault costs the work since the last checkpoint and a restart, and may make the job late. */
static double fault_cost(const struct task *task, const struct leg *leg, double finish_s)
{
    double length_s = leg->end_s - leg->start_s, interval_s = task->job->checkpoint_interval_s;
    double loss_s = (interval_s > 0 ? lesser(interval_s, length_s) : length_s) / 2;
    double delay_s = loss_s + task->job->restart_s, over_s = finish_s - task->deadline_s;
    double late_s = mean_excess(over_s + delay_s, loss_s) - greater(0, over_s);
    return leg->site.faults_per_s * length_s *
           (delay_s * task->money_per_s + late_s * task->late_cost_per_s);
}

double route_penalty(const struct agenda *agenda, const struct task *task,
                     const struct route *route)
{
    const struct leg *first = &route->legs[0], *last = &route->legs[route->count - 1];
    double spread_s = task->spread * last->site.run_s + slip_s(agenda, task, last->start_s);
    double penalty = task->late_cost_per_s * mean_excess(last->end_s - task->deadline_s, spread_s);
    double idle_s =
        first->start_s + (first->site.stays ? 0 : greater(0, first->site.ready_s - first->start_s));
    if (route->count == 2) {
        idle_s += last->start_s - first->end_s;
        penalty += task->move_fee;
    }
    penalty += task->wait_cost_per_s * idle_s;
    if (first->start_s > 0)
        penalty += agenda->snap->min_saving;
    if (task->job->nodes && !first->site.stays)
        penalty += task->move_fee;
    for (int leg = 0; leg < route->count; leg++)
        if (route->legs[leg].site.faults_per_s > 0)
            penalty += fault_cost(task, &route->legs[leg], last->end_s);
    return penalty;
}

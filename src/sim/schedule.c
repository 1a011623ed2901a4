#include "schedule.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "andreas/base/csv.h"
#include "andreas/base/mem.h"

#define LATE_TOLERANCE_S 2e-3

/* A run starts or ends. */
struct change {
    double time_s;
    size_t run;
    int node;
    int gpus; /* negative at an end */
};

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    if (a->node != b->node)
        return a->node - b->node;
    if (a->time_s != b->time_s)
        return a->time_s < b->time_s ? -1 : 1;
    if (a->gpus != b->gpus)
        return a->gpus - b->gpus;
    return a->run < b->run ? -1 : 1;
}

static int compare_runs(const void *left, const void *right)
{
    const struct sim_run *a = left, *b = right;
    if (a->start_s != b->start_s)
        return a->start_s < b->start_s ? -1 : 1;
    if (a->job != b->job)
        return a->job < b->job ? -1 : 1;
    return a->node != b->node ? a->node - b->node : a->pod_set - b->pod_set;
}

/* `start` is the run's start among the sorted changes, when `busy` GPUs of its node were taken. */
static struct cost bill_run(const struct instance *instance, const struct sim_run *run,
                            const struct change *start, int busy)
{
    size_t count = 1;
    while (start[count].run != start->run)
        count++;
    struct occupancy *others = MEM_NEW(struct occupancy, count);
    for (size_t i = 0; i < count; i++) {
        others[i] = (struct occupancy){.until_s = start[i + 1].time_s, .gpus = busy};
        busy += start[i + 1].gpus;
    }
    const struct instance_workload *workload =
        &instance->workloads[instance->jobs[run->job].workload];
    struct node_rates rates = snapshot_node_rates(&instance->nodes[run->node]);
    struct node_use use = {&rates, run->gpus, workload->configs[run->config].gpu_watts, others,
                           count};
    struct cost cost = cost_of_run(&(struct energy_prices){&instance->tariff, instance->pue}, NULL,
                                   &(struct cost_run){.start_s = run->start_s,
                                                      .work.median_s = run->end_s - run->start_s,
                                                      .nodes = &use,
                                                      .node_count = 1},
                                   COST_SHARE);
    free(others);
    return cost;
}

static struct sim_team *team_of(const struct instance *instance, const struct sim_result *result,
                                size_t job)
{
    return &result->teams[instance->jobs[job].spec.team];
}

static void bill_runs(const struct instance *instance, struct sim_result *result)
{
    size_t count = 2 * result->run_count;
    struct change *changes = MEM_NEW(struct change, count);
    for (size_t i = 0; i < result->run_count; i++) {
        const struct sim_run *run = &result->runs[i];
        changes[2 * i] = (struct change){run->start_s, i, run->node, run->gpus};
        changes[2 * i + 1] = (struct change){run->end_s, i, run->node, -run->gpus};
    }
    qsort(changes, count, sizeof *changes, compare_changes);
    int busy = 0;
    for (const struct change *change = changes; change < changes + count; change++) {
        const struct snapshot_node_spec *node = &instance->nodes[change->node].spec;
        if (change->gpus > 0) {
            struct cost cost =
                bill_run(instance, &result->runs[change->run], change, node->held_gpus + busy);
            cost_add(&result->cost, &cost);
            cost_add(&team_of(instance, result, result->runs[change->run].job)->cost, &cost);
        }
        busy += change->gpus;
        assert(busy >= 0 && node->held_gpus + busy <= node->gpus);
    }
    free(changes);
}

/* Delay counts from when the job would truly have ended, not from when it was expected to. */
static struct cost bill_finish(const struct instance *instance, const struct instance_job *job,
                               double finish_s)
{
    const struct instance_workload *workload = &instance->workloads[job->workload];
    struct snapshot_config fastest = {.run.median_s = INFINITY};
    for (size_t c = 0; c < workload->config_count; c++)
        fastest.run.median_s = fmin(fastest.run.median_s, workload->configs[c].run.median_s);
    fastest.run = duration_times(fastest.run, job->epochs * job->actual_factor);
    struct snapshot_job truth = {.spec = job->spec};
    truth.spec.endless = false;
    truth.spec.configs = &fastest;
    truth.spec.config_count = 1;
    struct job_costs costs = snapshot_job_costs(&truth);
    return cost_of_run(NULL, &costs, &(struct cost_run){.start_s = finish_s}, COST_SHARE);
}

static void count_runs(const struct instance *instance, struct sim_result *result)
{
    result->start_s = mem_copy(result->finish_s, instance->job_count, sizeof *result->start_s);
    for (size_t r = 0; r < result->run_count; r++) {
        const struct sim_run *run = &result->runs[r];
        double gpu_seconds = run->gpus * (run->end_s - run->start_s);
        result->start_s[run->job] = fmin(result->start_s[run->job], run->start_s);
        team_of(instance, result, run->job)->gpu_seconds += gpu_seconds;
        result->all.gpu_seconds += gpu_seconds;
    }
}

struct job_time {
    int team;
    double seconds;
};

static int compare_times(const void *left, const void *right)
{
    const struct job_time *a = left, *b = right;
    if (a->team != b->team)
        return a->team - b->team;
    return (a->seconds > b->seconds) - (a->seconds < b->seconds);
}

/* Of sorted times. */
static struct sim_spread spread_of(const struct job_time *times, size_t count)
{
    if (!count)
        return (struct sim_spread){0};
    double sum_s = 0;
    for (size_t i = 0; i < count; i++)
        sum_s += times[i].seconds;
    return (struct sim_spread){sum_s / (double)count,
                               (times[(count - 1) / 2].seconds + times[count / 2].seconds) / 2,
                               times[(19 * count - 1) / 20].seconds, times[count - 1].seconds};
}

/* Sets the waits of all jobs and of each team, or else their turnarounds. */
static void count_times(const struct instance *instance, struct sim_result *result, bool waits)
{
    size_t count = instance->job_count;
    struct job_time *times = MEM_NEW(struct job_time, count);
    for (size_t j = 0; j < count; j++)
        times[j] = (struct job_time){instance->jobs[j].spec.team,
                                     (waits ? result->start_s : result->finish_s)[j] -
                                         fmax(instance->jobs[j].spec.submit_s, 0)};
    qsort(times, count, sizeof *times, compare_times);
    for (size_t t = 0, first = 0; t <= instance->team_count; first += result->teams[t++].jobs) {
        struct sim_team *team = &result->teams[t];
        *(waits ? &team->wait : &team->turnaround) = spread_of(times + first, team->jobs);
    }
    for (size_t j = 0; j < count; j++)
        times[j].team = 0;
    qsort(times, count, sizeof *times, compare_times);
    *(waits ? &result->all.wait : &result->all.turnaround) = spread_of(times, count);
    free(times);
}

void schedule_settle(const struct instance *instance, double rent, struct sim_result *result)
{
    if (result->run_count)
        qsort(result->runs, result->run_count, sizeof *result->runs, compare_runs);
    result->teams = MEM_NEW(struct sim_team, instance->team_count + 1);
    bill_runs(instance, result);
    result->idle_rent = fmax(rent - result->cost.rent, 0);
    result->cost.rent = rent;
    count_runs(instance, result);
    for (size_t j = 0; j < instance->job_count; j++) {
        struct cost cost = bill_finish(instance, &instance->jobs[j], result->finish_s[j]);
        cost_add(&result->cost, &cost);
        struct sim_team *team = team_of(instance, result, j);
        cost_add(&team->cost, &cost);
        team->jobs++;
        team->late_jobs += cost.late_s > LATE_TOLERANCE_S;
        result->late_jobs += cost.late_s > LATE_TOLERANCE_S;
        result->end_s = fmax(result->end_s, result->finish_s[j]);
    }
    result->all.jobs = instance->job_count;
    result->all.late_jobs = result->late_jobs;
    result->all.cost = result->cost;
    count_times(instance, result, true);
    count_times(instance, result, false);
}

const char *sim_result_name(const struct sim_result *result)
{
    return result->recorded ? "recorded" : policy_name(result->policy);
}

double sim_share_within_bound(const struct sim_result *result)
{
    return result->all.jobs ? (double)result->within_bound / (double)result->all.jobs : 1;
}

void sim_write_schedule(const struct instance *instance, const struct sim_result *result,
                        struct buf *out)
{
    buf_text(out, "job,node,gpus,start_s,end_s\n");
    struct table_writer writer = {.out = out};
    for (size_t i = 0; i < result->run_count; i++) {
        const struct sim_run *run = &result->runs[i];
        table_write_text(&writer, instance->jobs[run->job].spec.name);
        table_write_text(&writer, instance->nodes[run->node].spec.name);
        table_write_number(&writer, run->gpus, 15);
        table_write_number(&writer, run->start_s, 15);
        table_write_number(&writer, run->end_s, 15);
        table_end_row(&writer);
    }
}

void sim_result_clear(struct sim_result *result)
{
    free(result->runs);
    free(result->start_s);
    free(result->finish_s);
    free(result->teams);
    *result = (struct sim_result){0};
}

#include "schedule.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "andreas/base/csv.h"
#include "andreas/base/mem.h"

#define LATE_TOLERANCE_S 2e-3

struct change {
    double time_s;
    int node;
    int gpus;
};

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    if (a->node != b->node)
        return a->node - b->node;
    if (a->time_s != b->time_s)
        return a->time_s < b->time_s ? -1 : 1;
    return a->gpus - b->gpus;
}

static int compare_runs(const void *left, const void *right)
{
    const struct sim_run *a = left, *b = right;
    if (a->start_s != b->start_s)
        return a->start_s < b->start_s ? -1 : 1;
    if (a->job != b->job)
        return a->job < b->job ? -1 : 1;
    return a->node - b->node;
}

static void add_energy(const struct instance *instance, struct sim_result *result)
{
    size_t count = 2 * result->run_count;
    struct change *changes = MEM_NEW(struct change, count);
    for (size_t i = 0; i < result->run_count; i++) {
        const struct sim_run *run = &result->runs[i];
        changes[2 * i] = (struct change){run->start_s, run->node, run->gpus};
        changes[2 * i + 1] = (struct change){run->end_s, run->node, -run->gpus};
    }
    qsort(changes, count, sizeof *changes, compare_changes);
    struct energy_prices prices = {&instance->tariff, instance->pue};
    int busy = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        busy += changes[i].gpus;
        assert(busy >= 0 && busy <= instance->nodes[changes[i].node].gpus);
        if (busy)
            cost_add_energy(&result->cost, &prices,
                            instance_node_watts(instance, changes[i].node, busy), changes[i].time_s,
                            changes[i + 1].time_s);
    }
    free(changes);
}

void schedule_settle(const struct instance *instance, struct sim_result *result)
{
    if (result->run_count)
        qsort(result->runs, result->run_count, sizeof *result->runs, compare_runs);
    add_energy(instance, result);
    for (size_t j = 0; j < instance->job_count; j++) {
        const struct instance_job *job = &instance->jobs[j];
        cost_add_lateness(&result->cost, result->finish_s[j], job->deadline_s, job->weight_per_s);
        result->late_jobs += result->finish_s[j] > job->deadline_s + LATE_TOLERANCE_S;
        result->end_s = fmax(result->end_s, result->finish_s[j]);
    }
}

void sim_write_schedule(const struct instance *instance, const struct sim_result *result,
                        struct buf *out)
{
    buf_text(out, "job,node,gpus,start_s,end_s\n");
    struct table_writer writer = {.out = out};
    for (size_t i = 0; i < result->run_count; i++) {
        const struct sim_run *run = &result->runs[i];
        table_write_text(&writer, instance->jobs[run->job].name);
        table_write_text(&writer, instance->nodes[run->node].name);
        table_write_number(&writer, run->gpus, 15);
        table_write_number(&writer, run->start_s, 15);
        table_write_number(&writer, run->end_s, 15);
        table_end_row(&writer);
    }
}

void sim_result_clear(struct sim_result *result)
{
    free(result->runs);
    free(result->finish_s);
    *result = (struct sim_result){0};
}

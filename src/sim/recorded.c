/* What really happened, priced like a replay. A pod goes on its recorded node. Without one, or if
 * that is full, it goes where it leaves the fewest GPUs free; and if no node has room, which the
 * real scheduler must have had, it is split, and at last gets a node that the instance lacks. */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/sim/sim.h"
#include "rentals.h"
#include "schedule.h"

struct recorded_event {
    double time_s;
    size_t job;
    bool starts;
};

struct recorded_site {
    struct instance instance; /* borrows all but its array of nodes */
    size_t listed_nodes;      /* the rest were added */
    int *free_gpus;
    struct recorded_runs {
        size_t first, count;
    } * runs; /* by job */
    struct rentals rentals;
    struct sim_result *result;
};

static int compare_events(const void *left, const void *right)
{
    const struct recorded_event *a = left, *b = right;
    if (a->time_s != b->time_s)
        return a->time_s < b->time_s ? -1 : 1;
    if (a->starts != b->starts)
        return a->starts - b->starts;
    return a->job < b->job ? -1 : 1;
}

static int add_node(struct recorded_site *site, struct snapshot_node node)
{
    struct instance *instance = &site->instance;
    node.spec.interruptions_per_day = 0; /* those that happened are in the history */
    site->free_gpus = mem_grow(site->free_gpus, instance->node_count, sizeof *site->free_gpus);
    site->free_gpus[instance->node_count] = node.spec.gpus - node.spec.held_gpus;
    *MEM_PUSH(instance->nodes, instance->node_count) = node;
    return (int)instance->node_count - 1;
}

static int add_unlisted_node(struct recorded_site *site, int type)
{
    struct snapshot_node largest = {0};
    for (size_t n = 0; n < site->listed_nodes; n++)
        if (site->instance.nodes[n].spec.type == type &&
            site->instance.nodes[n].spec.gpus > largest.spec.gpus)
            largest = site->instance.nodes[n];
    largest.spec.held_gpus = 0;
    largest.spec.rent_per_hour = 0;
    return add_node(site, largest);
}

static bool suits_better(const struct recorded_site *site, int node, int other, int gpus)
{
    int room = site->free_gpus[node], other_room = site->free_gpus[other];
    if (room < gpus || other_room < gpus)
        return room > other_room;
    const struct snapshot_node_spec *a = &site->instance.nodes[node].spec;
    const struct snapshot_node_spec *b = &site->instance.nodes[other].spec;
    return a->rent_per_hour != b->rent_per_hour ? a->rent_per_hour < b->rent_per_hour
                                                : room < other_room;
}

/* It has at least one free GPU. */
static int choose_node(struct recorded_site *site, int recorded, int type, int gpus)
{
    const struct snapshot_node *nodes = site->instance.nodes;
    if (recorded >= 0 && nodes[recorded].spec.type == type && site->free_gpus[recorded] >= gpus)
        return recorded;
    int best = -1;
    for (int n = 0; n < (int)site->instance.node_count; n++)
        if (nodes[n].spec.type == type && site->free_gpus[n] &&
            (best < 0 || suits_better(site, n, best, gpus)))
            best = n;
    return best < 0 ? add_unlisted_node(site, type) : best;
}

/* A configuration that fits no node may stand first in an instance that was written by hand. */
static bool has_type(const struct recorded_site *site, int type)
{
    for (size_t n = 0; n < site->listed_nodes; n++)
        if (site->instance.nodes[n].spec.type == type && site->instance.nodes[n].spec.gpus)
            return true;
    return false;
}

static void place_pod(struct recorded_site *site, struct sim_run run, int type)
{
    int recorded = run.node;
    for (int left = has_type(site, type) ? run.gpus : 0; left; left -= run.gpus) {
        run.node = choose_node(site, recorded, type, left);
        run.gpus = MIN(left, site->free_gpus[run.node]);
        site->free_gpus[run.node] -= run.gpus;
        *MEM_PUSH(site->result->runs, site->result->run_count) = run;
        if ((size_t)run.node < site->listed_nodes)
            rentals_take(&site->rentals, run.node,
                         run.start_s - site->instance.nodes[run.node].spec.startup_s);
    }
}

static void start_job(struct recorded_site *site, size_t index)
{
    const struct instance_job *job = &site->instance.jobs[index];
    const struct snapshot_config *config = site->instance.workloads[job->workload].configs;
    double end_s = site->result->finish_s[index];
    site->runs[index].first = site->result->run_count;
    for (int s = 0, pod = 0; s < config->pod_set_count; s++) {
        const struct snapshot_pod_set *set = &config->pod_sets[s];
        for (int end = pod + set->count; pod < end; pod++)
            place_pod(site,
                      (struct sim_run){index, job->recorded_nodes ? job->recorded_nodes[pod] : -1,
                                       set->requests.gpus, 0, s, job->recorded_start_s, end_s},
                      snapshot_set_type(config, set));
    }
    site->runs[index].count = site->result->run_count - site->runs[index].first;
}

static void end_job(struct recorded_site *site, size_t index)
{
    for (size_t r = 0; r < site->runs[index].count; r++) {
        const struct sim_run *run = &site->result->runs[site->runs[index].first + r];
        const struct snapshot_node_spec *node = &site->instance.nodes[run->node].spec;
        site->free_gpus[run->node] += run->gpus;
        if ((size_t)run->node < site->listed_nodes &&
            site->free_gpus[run->node] == node->gpus - node->held_gpus)
            rentals_release(&site->rentals, run->node, run->end_s);
    }
}

static void place_jobs(struct recorded_site *site)
{
    const struct instance *instance = &site->instance;
    size_t count = 2 * instance->job_count;
    struct recorded_event *events = MEM_NEW(struct recorded_event, count);
    for (size_t j = 0; j < instance->job_count; j++) {
        site->result->finish_s[j] = instance_recorded_end_s(instance, &instance->jobs[j]);
        events[2 * j] = (struct recorded_event){instance->jobs[j].recorded_start_s, j, true};
        events[2 * j + 1] = (struct recorded_event){site->result->finish_s[j], j, false};
    }
    qsort(events, count, sizeof *events, compare_events);
    for (const struct recorded_event *event = events; event < events + count; event++)
        (event->starts ? start_job : end_job)(site, event->job);
    free(events);
}

void sim_recorded(const struct instance *instance, struct sim_result *out)
{
    *out = (struct sim_result){.recorded = true, .finish_s = MEM_NEW(double, instance->job_count)};
    struct recorded_site site = {.instance = *instance,
                                 .listed_nodes = instance->node_count,
                                 .free_gpus = MEM_NEW(int, 1),
                                 .runs = MEM_NEW(struct recorded_runs, instance->job_count),
                                 .result = out};
    site.instance.nodes = MEM_NEW(struct snapshot_node, 1);
    site.instance.node_count = 0;
    for (size_t n = 0; n < instance->node_count; n++)
        add_node(&site, instance->nodes[n]);
    rentals_init(&site.rentals, &site.instance, 0);
    place_jobs(&site);
    size_t all_nodes = site.instance.node_count;
    site.instance.node_count = site.listed_nodes;
    double rent = rentals_finish(&site.rentals);
    site.instance.node_count = all_nodes;
    schedule_settle(&site.instance, rent, out);
    free(site.instance.nodes);
    free(site.free_gpus);
    free(site.runs);
}

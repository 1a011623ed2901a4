#include "memory.h"

#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "route.h"
#include "scout.h"

/* A finish that drifts by less than this share of the job's run is no news. */
#define DRIFT 0.05

enum {
    ARRIVALS = 32,
    FEWEST_ARRIVALS = 8, /* from which to expect more */
};

struct arrival {
    double submit_s;
    double run_s;
};

struct history {
    struct arrival arrivals[ARRIVALS]; /* the latest, oldest first */
    size_t count;
};

/* Times here are absolute. */
struct saved_leg {
    int gpus, pods;
    size_t first_node; /* in the memory's list of nodes */
    double start_s, end_s;
};

struct saved_job {
    uint64_t id;
    double blocked_since_s;
    double unbroken_end_s; /* if it went on where it was to run; NAN if it was to wait */
    bool leaves;           /* it ran, and was to stop at once */
    int leg_count;
    struct saved_leg legs[2];
};

struct saved_node {
    uint64_t key;
    int index; /* a first guess */
};

struct plan_memory {
    uint64_t digest;
    double made_s;
    double replan_s;
    struct history history;
    size_t job_count;
    struct saved_job jobs[]; /* by id; the nodes of their legs follow */
};

static struct saved_node *saved_nodes(const struct plan_memory *memory)
{
    return (struct saved_node *)(memory->jobs + memory->job_count);
}

static int compare_ids(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static const struct saved_job *find_job(const struct plan_memory *memory, uint64_t id)
{
    return memory ? bsearch(&id, memory->jobs, memory->job_count, sizeof *memory->jobs, compare_ids)
                  : NULL;
}

static uint64_t mix(uint64_t digest, uint64_t value)
{
    return rng_next(&(struct rng){digest ^ value});
}

static uint64_t mix_number(uint64_t digest, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return mix(digest, bits);
}

static uint64_t node_key(const struct snapshot *snap, int node)
{
    const char *name = snap->nodes[node].name;
    uint64_t key = name ? 0 : (uint64_t)node;
    for (; name && *name; name++)
        key = (key ^ (unsigned char)*name) * 0x100000001b3U + 1;
    return key;
}

static uint64_t digest_job(const struct snapshot *snap, const struct task *task)
{
    const struct snapshot_job *job = task->job;
    uint64_t digest = mix_number(mix_number(job->id, job->deadline_s), job->late_cost_per_s);
    digest = mix(mix(digest, job->preemptible), job->config_count);
    digest = mix(mix(digest, (uint64_t)job->cpu_milli), (uint64_t)job->memory_bytes);
    digest = mix(digest, job->quota ? (uint64_t)job->quota->gpus + 1 : 0);
    for (size_t c = 0; c < job->config_count; c++)
        digest = mix_number(mix(digest, (uint64_t)job->configs[c].gpus), job->configs[c].run_s);
    for (size_t word = 0; task->allowed && word * 64 < snap->node_count; word++)
        digest = digest * 31 + task->allowed[word];
    return mix(digest, 0);
}

/* Leaves out what changes by itself or by following the plan: progress, places, locks, drains and
 * fading fault rates. Sums do not depend on the order of jobs or nodes. */
static uint64_t digest_of(const struct agenda *agenda)
{
    const struct snapshot *snap = agenda->snap;
    uint64_t digest = mix_number(mix_number(0, snap->min_saving), snap->prices.pue);
    const struct tariff *tariff = snap->prices.tariff;
    for (size_t i = tariff_step_at(tariff, agenda->now_s), end = i + 256;
         i < tariff->count && i < end; i++)
        digest =
            mix_number(mix_number(digest, tariff->steps[i].price_per_kwh),
                       tariff->steps[i].start_s > agenda->now_s ? tariff->steps[i].start_s : 0);
    for (size_t n = 0; n < snap->node_count; n++) {
        const struct snapshot_node *node = &snap->nodes[n];
        uint64_t own = mix(node_key(snap, (int)n), (uint64_t)node->type);
        own = mix(mix(own, (uint64_t)node->gpus), (uint64_t)node->held_gpus);
        own = mix(mix(own, (uint64_t)node->cpu_milli), (uint64_t)node->memory_bytes);
        own = mix_number(mix_number(own, round(node->speed * 100)),
                         round(agenda->hosts[n].full_gpu_watts));
        digest += mix(own, 2U * node->closed + node->evacuate);
    }
    for (size_t j = 0; j < snap->job_count; j++)
        digest += digest_job(snap, &agenda->tasks[j]);
    return digest;
}

static void add_arrival(struct history *history, const struct snapshot_job *job)
{
    struct arrival arrival = {job->submit_s, 0};
    int fewest = 0;
    /* Its run on the fewest GPUs, which is the likeliest way for it to run. */
    for (size_t c = 0; c < job->config_count; c++) {
        const struct snapshot_config *config = &job->configs[c];
        int gpus = config->gpus * config->pods;
        if (!c || gpus < fewest || (gpus == fewest && config->run_s < arrival.run_s)) {
            fewest = gpus;
            arrival.run_s = config->run_s;
        }
    }
    if (history->count == ARRIVALS) {
        if (arrival.submit_s <= history->arrivals[0].submit_s)
            return;
        memmove(history->arrivals, history->arrivals + 1, --history->count * sizeof arrival);
    }
    size_t at = history->count++;
    for (; at && history->arrivals[at - 1].submit_s > arrival.submit_s; at--)
        history->arrivals[at] = history->arrivals[at - 1];
    history->arrivals[at] = arrival;
}

static struct history history_with(const struct plan_memory *memory, const struct snapshot *snap)
{
    struct history history = memory ? memory->history : (struct history){0};
    for (size_t j = 0; j < snap->job_count; j++)
        if (!find_job(memory, snap->jobs[j].id))
            add_arrival(&history, &snap->jobs[j]);
    return history;
}

struct demand memory_demand(const struct plan_memory *memory, const struct snapshot *snap,
                            double now_s)
{
    struct history history = history_with(memory, snap);
    if (history.count < FEWEST_ARRIVALS)
        return (struct demand){0};
    double count = (double)history.count, run_s = 0;
    for (size_t i = 0; i < history.count; i++)
        run_s += history.arrivals[i].run_s / count;
    /* One burst says little of the next. */
    double span_s = fmax(now_s - history.arrivals[0].submit_s, run_s / 4);
    return span_s > 0 ? (struct demand){(count - 1) / span_s, run_s} : (struct demand){0};
}

struct recall {
    const struct plan_memory *memory;
    struct agenda *agenda;
    struct saved_node *index; /* today's nodes by key; NULL until a guess fails */
};

static int find_node(struct recall *recall, struct saved_node saved)
{
    const struct snapshot *snap = recall->agenda->snap;
    if ((size_t)saved.index < snap->node_count && node_key(snap, saved.index) == saved.key)
        return saved.index;
    if (!recall->index) {
        recall->index = MEM_NEW(struct saved_node, snap->node_count);
        for (int n = 0; (size_t)n < snap->node_count; n++)
            recall->index[n] = (struct saved_node){node_key(snap, n), n};
        qsort(recall->index, snap->node_count, sizeof saved, compare_ids);
    }
    const struct saved_node *found =
        bsearch(&saved.key, recall->index, snap->node_count, sizeof saved, compare_ids);
    return found ? found->index : -1;
}

static int compare_nodes(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static size_t find_config(const struct snapshot_job *job, const struct saved_leg *saved, int type)
{
    size_t c = 0;
    while (c < job->config_count &&
           (job->configs[c].type != type || job->configs[c].gpus != saved->gpus ||
            job->configs[c].pods != saved->pods))
        c++;
    return c;
}

static bool recall_site(struct recall *recall, const struct task *task,
                        const struct saved_leg *saved, bool may_stay, int *nodes, struct site *out)
{
    struct agenda *agenda = recall->agenda;
    const struct snapshot_job *job = task->job;
    for (int pod = 0; pod < saved->pods; pod++)
        if ((nodes[pod] = find_node(
                 recall, saved_nodes(recall->memory)[saved->first_node + (size_t)pod])) < 0)
            return false;
    qsort(nodes, (size_t)saved->pods, sizeof *nodes, compare_nodes);
    size_t config = find_config(job, saved, agenda->snap->nodes[nodes[0]].type);
    if (may_stay && job->nodes && config == job->config &&
        !memcmp(nodes, task->current.nodes, (size_t)saved->pods * sizeof *nodes)) {
        *out = task->current;
        return true;
    }
    if (config == job->config_count || !task->prospects[config].possible)
        return false;
    for (int pod = 0, count; pod < saved->pods; pod += count)
        if (!scout_suits(agenda, task, &job->configs[config], nodes[pod],
                         count = pods_together(nodes, saved->pods, pod)))
            return false;
    *out = site_at(agenda, task, config, agenda_keep_nodes(agenda, nodes, saved->pods));
    return true;
}

static void recall_route(struct recall *recall, struct task *task, const struct saved_job *saved)
{
    double now_s = recall->agenda->now_s;
    struct route *route = &task->route;
    int first = saved->leg_count == 2 && saved->legs[0].end_s - now_s <= SLIVER_S;
    task->due_to_leave = first || (saved->leaves && now_s == recall->memory->made_s);
    for (int i = first; i < saved->leg_count; i++) {
        struct leg *leg = &route->legs[route->count];
        double start_s = saved->legs[i].start_s - now_s;
        leg->start_s = start_s > SLIVER_S ? start_s : 0;
        leg->end_s = saved->legs[i].end_s - now_s;
        int *nodes = MEM_NEW(int, (size_t)saved->legs[i].pods);
        bool found = recall_site(recall, task, &saved->legs[i], !route->count && leg->start_s == 0,
                                 nodes, &leg->site);
        free(nodes);
        if (!found)
            return;
        route->count++;
    }
}

void memory_recall(const struct plan_memory *memory, struct agenda *agenda)
{
    struct recall recall = {memory, agenda, NULL};
    for (size_t j = 0; j < agenda->snap->job_count; j++) {
        struct task *task = &agenda->tasks[j];
        const struct snapshot_job *job = task->job;
        const struct saved_job *saved = find_job(memory, job->id);
        if (saved) {
            task->blocked_since_s = saved->blocked_since_s;
            recall_route(&recall, task, saved);
        } else if (!job->nodes && (task->eager || task->deadline_s < task->shortest_s)) {
            /* Nothing else would have kept such a job waiting. */
            task->blocked_since_s = fmax(job->submit_s, job->not_before_s);
        }
    }
    free(recall.index);
}

bool memory_still_holds(const struct plan_memory *memory, const struct agenda *agenda)
{
    return memory && agenda->now_s >= memory->made_s &&
           agenda->now_s < memory->replan_s - SLIVER_S && memory->digest == digest_of(agenda);
}

static double unbroken_end_s(const struct agenda *agenda, const struct task *task,
                             const struct site *site)
{
    struct route route = {1, {{.site = *site}}};
    route_time(agenda, task, &route);
    return agenda->now_s + route.legs[0].end_s;
}

bool memory_has_drifted(const struct plan_memory *memory, const struct agenda *agenda)
{
    const struct snapshot *snap = agenda->snap;
    for (const struct task *task = agenda->tasks; task < agenda->tasks + snap->job_count; task++) {
        const struct saved_job *saved = find_job(memory, task->job->id);
        const struct site *site = &task->current;
        if (!saved || !task->job->nodes || isnan(saved->unbroken_end_s) ||
            !task->route.legs[0].site.stays)
            continue;
        if (fabs(unbroken_end_s(agenda, task, site) - saved->unbroken_end_s) >
            DRIFT * site->run_s + snap->start_delay_s + snap->stop_delay_s + site->ready_s)
            return true;
    }
    return false;
}

struct plan_memory *memory_save(const struct plan_memory *previous, const struct agenda *agenda,
                                double replan_s)
{
    const struct snapshot *snap = agenda->snap;
    size_t pods = 0;
    for (const struct task *task = agenda->tasks; task < agenda->tasks + snap->job_count; task++)
        for (int i = 0; i < task->route.count; i++)
            pods += (size_t)site_config(task, &task->route.legs[i].site)->pods;
    struct plan_memory *memory =
        mem_array(1, sizeof *memory + snap->job_count * sizeof *memory->jobs +
                         pods * sizeof(struct saved_node));
    *memory = (struct plan_memory){digest_of(agenda), agenda->now_s, replan_s,
                                   history_with(previous, snap), snap->job_count};
    pods = 0;
    for (size_t j = 0; j < snap->job_count; j++) {
        const struct task *task = &agenda->tasks[j];
        struct saved_job *saved = &memory->jobs[j];
        *saved = (struct saved_job){task->job->id, task->blocked_since_s,
                                    route_starts_now(&task->route)
                                        ? unbroken_end_s(agenda, task, &task->route.legs[0].site)
                                        : NAN,
                                    .leaves = task->job->nodes && !task->route.legs[0].site.stays,
                                    .leg_count = task->route.count};
        for (int i = 0; i < task->route.count; i++) {
            const struct leg *leg = &task->route.legs[i];
            const struct snapshot_config *config = site_config(task, &leg->site);
            saved->legs[i] =
                (struct saved_leg){config->gpus, config->pods, pods, agenda->now_s + leg->start_s,
                                   agenda->now_s + leg->end_s};
            for (int pod = 0; pod < config->pods; pod++)
                saved_nodes(memory)[pods++] =
                    (struct saved_node){node_key(snap, leg->site.nodes[pod]), leg->site.nodes[pod]};
        }
    }
    qsort(memory->jobs, snap->job_count, sizeof *memory->jobs, compare_ids);
    return memory;
}

#include "warm_start.h"

#include <stdlib.h>
#include <string.h>

#include "../job_ids.h"
#include "andreas/base/mem.h"
#include "andreas/base/members_digest.h"
#include "andreas/base/sort.h"
#include "andreas/planner/snapshot_members.h"
#include "candidates.h"
#include "job_plan.h"
#include "settling.h"

/* A finish that drifts by less than this share of the job's run is no news. */
#define DRIFT 0.05

enum {
    ARRIVALS = 32,
    FEWEST_ARRIVALS = 8, /* from which to expect more */
};

struct arrival {
    double submit_s;
    double run_s;
    double slack_s;
};

struct arrival_history {
    struct arrival arrivals[ARRIVALS]; /* the latest, oldest first */
    size_t count;
};

/* Times here are absolute. */
struct saved_run {
    uint64_t shape; /* see shape_key() */
    int pods;
    unsigned first_node; /* in saved_nodes() */
    double start_s, end_s;
};

struct saved_job {
    uint64_t digest;
    double settled_until_s;
    double excess; /* of its cost over its fair cost */
    double blocked_since_s;
    double unbroken_end_s; /* if it went on where it was to run; NAN if it was to wait */
    bool leaves;           /* it ran, and was to stop at once */
    uint8_t reason;
    int run_count;
    struct saved_run runs[2];
};

struct warm_start {
    uint64_t digest, shared_digest;
    double made_s;
    double replan_s;
    struct arrival_history history;
    size_t job_count;
    struct saved_job jobs[]; /* in the snapshot's order; saved_nodes() follow */
};

/* Each has a node's key, and its index as a first guess. */
static struct sort_item *saved_nodes(const struct warm_start *warm)
{
    return (struct sort_item *)(warm->jobs + warm->job_count);
}

static const struct saved_job *find_job(const struct last_plan *last, size_t job)
{
    return last->warm && last->indices[job] != JOB_IDS_NONE ? &last->warm->jobs[last->indices[job]]
                                                            : NULL;
}

/* Finds a configuration again when the job's list has changed. The type is that of its nodes. */
static uint64_t shape_key(const struct snapshot_config *config)
{
    uint64_t key = 0;
    for (int s = 0; s < config->pod_set_count; s++)
        key = members_digest(key, snapshot_pod_set_members, &config->pod_sets[s]);
    return key;
}

static void add_arrival(struct arrival_history *history, const struct snapshot_job *input)
{
    struct arrival arrival = {.submit_s = input->spec.submit_s};
    if (history->count == ARRIVALS && arrival.submit_s <= history->arrivals[0].submit_s)
        return;
    int fewest = 0;
    double fastest_s = INFINITY;
    /* Its run on the fewest GPUs, which is the likeliest way for it to run. */
    for (size_t c = 0; c < input->spec.config_count; c++) {
        const struct snapshot_config *config = &input->spec.configs[c];
        int gpus = snapshot_requests(config).gpus;
        fastest_s = lesser(fastest_s, config->run.median_s);
        if (!c || gpus < fewest || (gpus == fewest && config->run.median_s < arrival.run_s)) {
            fewest = gpus;
            arrival.run_s = config->run.median_s;
        }
    }
    if (isfinite(input->spec.deadline_s) && input->spec.delay_cost_per_s <= 0)
        arrival.slack_s = greater(input->spec.deadline_s - arrival.submit_s - fastest_s, 0);
    if (history->count == ARRIVALS)
        memmove(history->arrivals, history->arrivals + 1, --history->count * sizeof arrival);
    size_t at = history->count++;
    for (; at && history->arrivals[at - 1].submit_s > arrival.submit_s; at--)
        history->arrivals[at] = history->arrivals[at - 1];
    history->arrivals[at] = arrival;
}

static struct arrival_history history_with(const struct last_plan *last,
                                           const struct snapshot *snap)
{
    struct arrival_history history = last->warm ? last->warm->history : (struct arrival_history){0};
    for (size_t j = 0; j < snap->job_count; j++)
        if (!find_job(last, j) && !snap->jobs[j].spec.part)
            add_arrival(&history, &snap->jobs[j]);
    return history;
}

static double lower_quartile_slack_s(const struct arrival_history *history)
{
    double least_s = INFINITY;
    for (size_t i = 0; i < history->count; i++) {
        size_t no_more = 0;
        for (size_t k = 0; k < history->count; k++)
            no_more += history->arrivals[k].slack_s <= history->arrivals[i].slack_s;
        if (4 * no_more >= history->count)
            least_s = lesser(least_s, history->arrivals[i].slack_s);
    }
    return least_s;
}

struct arrival_rate warm_start_arrivals(const struct last_plan *last, const struct snapshot *snap,
                                        double now_s)
{
    struct arrival_history history = history_with(last, snap);
    if (history.count < FEWEST_ARRIVALS)
        return (struct arrival_rate){0};
    double count = (double)history.count, run_s = 0;
    for (size_t i = 0; i < history.count; i++)
        run_s += history.arrivals[i].run_s / count;
    /* One burst says little of the next. */
    double span_s = fmax(now_s - history.arrivals[0].submit_s, run_s / 4);
    return span_s > 0 ? (struct arrival_rate){(count - 1) / span_s, run_s,
                                              lower_quartile_slack_s(&history)}
                      : (struct arrival_rate){0};
}

struct recall {
    const struct warm_start *warm;
    struct schedule *schedule;
    struct sort_item *index; /* today's nodes by key; NULL until a guess fails */
};

static int find_node(struct recall *recall, struct sort_item saved)
{
    size_t count = recall->schedule->snap->node_count;
    if (saved.index < count && recall->schedule->node_keys[saved.index] == saved.key)
        return (int)saved.index;
    if (!recall->index) {
        recall->index = MEM_NEW(struct sort_item, count);
        for (size_t n = 0; n < count; n++)
            recall->index[n] = (struct sort_item){recall->schedule->node_keys[n], n};
        sort_items(recall->index, count);
    }
    const struct sort_item *found = sort_find(recall->index, count, saved.key);
    return found ? (int)found->index : -1;
}

static size_t find_config(const struct snapshot_job *input, const struct saved_run *saved, int type)
{
    size_t c = 0;
    while (c < input->spec.config_count &&
           (input->spec.configs[c].type != type ||
            snapshot_pod_count(&input->spec.configs[c]) != saved->pods ||
            shape_key(&input->spec.configs[c]) != saved->shape))
        c++;
    return c;
}

static bool nodes_suit(const struct schedule *schedule, const struct snapshot_config *config,
                       const int *nodes)
{
    for (int pod = 0, pods = snapshot_pod_count(config); pod < pods; pod++)
        if (!snapshot_allows(snapshot_pod_set_of(config, pod), nodes[pod]) ||
            schedule->snap->nodes[nodes[pod]].spec.type !=
                snapshot_set_type(config, snapshot_pod_set_of(config, pod)))
            return false;
    for (struct node_cursor at = node_cursor_of(config, nodes); node_cursor_next(&at);)
        if (!node_offers(schedule, at.node, schedule->snap->nodes[at.node].spec.type, at.used))
            return false;
    return snapshot_keeps_within(schedule->snap, config, nodes);
}

static bool recall_assignment(struct recall *recall, const struct schedule_job *job,
                              const struct saved_run *saved, bool may_stay,
                              struct node_assignment *out)
{
    struct schedule *schedule = recall->schedule;
    const struct snapshot_job *input = job->input;
    int only_node = 0,
        *nodes = saved->pods > 1 ? schedule_new_nodes(schedule, saved->pods) : &only_node;
    for (int pod = 0; pod < saved->pods; pod++)
        if ((nodes[pod] =
                 find_node(recall, saved_nodes(recall->warm)[saved->first_node + (size_t)pod])) < 0)
            return false;

    size_t config = find_config(input, saved, schedule->snap->nodes[nodes[0]].spec.type);
    if (config == input->spec.config_count)
        return false;
    pod_sets_sort(&input->spec.configs[config], nodes);
    if (may_stay && input->status.nodes && config == input->status.config &&
        !memcmp(nodes, job->current.nodes, (size_t)saved->pods * sizeof *nodes)) {
        *out = job->current;
        return true;
    }
    if (!job_can_use(job, config) || !nodes_suit(schedule, &input->spec.configs[config], nodes))
        return false;
    *out = assignment_at(schedule, job, config,
                         saved->pods > 1 ? nodes : &schedule->node_numbers[*nodes]);
    return true;
}

static bool recall_run(struct recall *recall, const struct schedule_job *job,
                       const struct saved_run *saved, bool first, struct run_span *run)
{
    double start_s = saved->start_s - recall->schedule->now_s;
    run->start_s = start_s > SLIVER_S ? start_s : 0;
    run->end_s = saved->end_s - recall->schedule->now_s;
    return recall_assignment(recall, job, saved, first && run->start_s == 0, &run->assignment);
}

static void recall_plan(struct recall *recall, struct schedule_job *job,
                        const struct saved_job *saved)
{
    double now_s = recall->schedule->now_s;
    struct job_plan *plan = &job->plan;
    int first = saved->run_count == 2 && saved->runs[0].end_s - now_s <= SLIVER_S;
    job->due_to_leave = first || (saved->leaves && now_s == recall->warm->made_s);
    for (int i = first; i < saved->run_count && recall_run(recall, job, &saved->runs[i], i == first,
                                                           &plan->runs[i - first]);
         i++)
        plan->count++;
}

static void recall_settled(struct schedule_job *job, const struct saved_job *saved)
{
    job->settled = true;
    job->settled_until_s = saved->settled_until_s;
    job->reason = saved->reason;
    job->cost = job->fair_cost + saved->excess;
}

static void mark_left_nodes(struct recall *recall, const bool *remains)
{
    const struct warm_start *warm = recall->warm;
    for (size_t j = 0; j < warm->job_count; j++)
        for (int i = 0; !remains[j] && i < warm->jobs[j].run_count; i++) {
            const struct saved_run *run = &warm->jobs[j].runs[i];
            for (int pod = 0; pod < run->pods; pod++) {
                int node = find_node(recall, saved_nodes(warm)[run->first_node + (size_t)pod]);
                if (node >= 0)
                    recall->schedule->nodes[node].was_left = true;
            }
        }
}

void warm_start_recall(const struct last_plan *last, const struct snapshot_digest *digest,
                       struct schedule *schedule)
{
    const struct warm_start *warm = last->warm;
    struct recall recall = {warm, schedule, NULL};
    bool may_settle = warm && warm->shared_digest == digest->shared && settling_applies(schedule) &&
                      schedule->now_s >= warm->made_s;
    bool *remains = MEM_NEW(bool, warm ? warm->job_count : 0);
    for (size_t j = 0; j < schedule->snap->job_count; j++) {
        struct schedule_job *job = &schedule->jobs[j];
        const struct snapshot_job *input = job->input;
        const struct saved_job *saved = find_job(last, j);
        if (saved) {
            remains[saved - warm->jobs] = true;
            job->blocked_since_s = saved->blocked_since_s;
            recall_plan(&recall, job, saved);
            if (may_settle && saved->digest == digest->jobs[j] &&
                job->plan.count == saved->run_count &&
                schedule->now_s < saved->settled_until_s - SLIVER_S)
                recall_settled(job, saved);
        } else if (!input->status.nodes &&
                   (job->eager || job->costs.deadline_s < job->shortest_s)) {
            /* Nothing else would have kept such a job waiting. */
            job->blocked_since_s = fmax(input->spec.submit_s, input->status.not_before_s);
        }
    }
    if (may_settle)
        mark_left_nodes(&recall, remains);
    free(remains);
    free(recall.index);
}

/* As after an eviction, or a start that has failed. */
static bool a_job_has_lost_its_gpus(const struct last_plan *last, const struct snapshot *snap)
{
    for (size_t j = 0; j < snap->job_count; j++) {
        const struct saved_job *saved = find_job(last, j);
        if (saved && !isnan(saved->unbroken_end_s) && !snap->jobs[j].status.nodes)
            return true;
    }
    return false;
}

bool warm_start_still_holds(const struct last_plan *last, const struct snapshot *snap,
                            uint64_t digest, double now_s)
{
    const struct warm_start *warm = last->warm;
    if (!warm || warm->digest != digest)
        return false;
    return now_s == warm->made_s || (now_s > warm->made_s && now_s < warm->replan_s - SLIVER_S &&
                                     !a_job_has_lost_its_gpus(last, snap));
}

static double unbroken_end_s(const struct schedule *schedule, const struct schedule_job *job,
                             const struct node_assignment *assignment)
{
    struct job_plan plan = {1, {{.assignment = *assignment}}};
    job_plan_time(schedule, job, &plan);
    return schedule->now_s + plan.runs[0].end_s;
}

bool warm_start_has_drifted(const struct last_plan *last, const struct schedule *schedule)
{
    const struct snapshot *snap = schedule->snap;
    for (const struct schedule_job *job = schedule->jobs; job < schedule->jobs + snap->job_count;
         job++) {
        const struct saved_job *saved = find_job(last, (size_t)(job - schedule->jobs));
        const struct node_assignment *assignment = &job->current;
        if (!saved || !job->input->status.nodes || isnan(saved->unbroken_end_s) ||
            !job->plan.runs[0].assignment.stays)
            continue;
        if (fabs(unbroken_end_s(schedule, job, assignment) - saved->unbroken_end_s) >
            DRIFT * assignment->run_s + snap->start_delay_s + snap->stop_delay_s +
                assignment->ready_s)
            return true;
    }
    return false;
}

static size_t count_pods(const struct schedule_job *job)
{
    int pods = 0;
    for (int i = 0; i < job->plan.count; i++)
        pods += snapshot_pod_count(assignment_config(job, &job->plan.runs[i].assignment));
    return (size_t)pods;
}

/* Its nodes go to saved_nodes() from *pods on. */
static struct saved_run save_run(struct warm_start *warm, const struct schedule *schedule,
                                 const struct schedule_job *job, const struct run_span *run,
                                 unsigned *pods)
{
    const struct snapshot_config *config = assignment_config(job, &run->assignment);
    struct saved_run saved = {shape_key(config), snapshot_pod_count(config), *pods,
                              schedule->now_s + run->start_s, schedule->now_s + run->end_s};
    for (int pod = 0; pod < saved.pods; pod++)
        saved_nodes(warm)[(*pods)++] = (struct sort_item){
            schedule->node_keys[run->assignment.nodes[pod]], (size_t)run->assignment.nodes[pod]};
    return saved;
}

struct warm_start *warm_start_save(const struct last_plan *last, const struct schedule *schedule,
                                   const struct snapshot_digest *digest, double replan_s)
{
    const struct snapshot *snap = schedule->snap;
    size_t pods = 0;
    for (size_t j = 0; j < snap->job_count; j++)
        pods += count_pods(&schedule->jobs[j]);
    struct warm_start *warm = mem_unset(1, sizeof *warm + snap->job_count * sizeof *warm->jobs +
                                               pods * sizeof(struct sort_item));
    *warm = (struct warm_start){digest->whole, digest->shared,           schedule->now_s,
                                replan_s,      history_with(last, snap), snap->job_count};
    unsigned saved_pods = 0;
    for (size_t j = 0; j < snap->job_count; j++) {
        const struct schedule_job *job = &schedule->jobs[j];
        const struct job_plan *plan = &job->plan;
        struct saved_job *saved = &warm->jobs[j];
        *saved = (struct saved_job){
            .digest = digest->jobs[j],
            .settled_until_s = job->settled_until_s,
            .excess = job->cost - job->fair_cost,
            .blocked_since_s = job->blocked_since_s,
            .unbroken_end_s = job_plan_starts_now(plan)
                                  ? unbroken_end_s(schedule, job, &plan->runs[0].assignment)
                                  : NAN,
            .leaves = job->input->status.nodes && !plan->runs[0].assignment.stays,
            .reason = (uint8_t)job->reason,
            .run_count = plan->count};
        for (int i = 0; i < plan->count; i++)
            saved->runs[i] = save_run(warm, schedule, job, &plan->runs[i], &saved_pods);
    }
    return warm;
}

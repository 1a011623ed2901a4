#include "rent.h"

#include "andreas/base/mem.h"

/* Interruptions may take this share of the chance of lateness that a job's confidence leaves. */
#define SHARE_OF_DOUBT 0.25
#define USUAL_CONFIDENCE 0.95

enum {
    MOST_SETBACKS = 64
};

static bool priced_alike(const struct snapshot_node *a, const struct snapshot_node *b)
{
    return a->spec.type == b->spec.type && a->spec.rent_per_hour == b->spec.rent_per_hour &&
           a->spec.interruptions_per_day == b->spec.interruptions_per_day &&
           (a->spec.rent_per_hour == 0 || a->spec.gpus == b->spec.gpus);
}

static void init_pool(struct schedule *schedule, struct pool *pool)
{
    const struct snapshot_node *nodes = schedule->snap->nodes;
    int end = pool->first + pool->count;
    pool->gpu_rent_per_s = pool->count ? INFINITY : 0;
    pool->all_spot = pool->count;
    for (int rank = end; rank-- > pool->first;) {
        int n = schedule->by_merit[rank], gpus = schedule->nodes[n].timeline.limit.gpus;
        double rent_per_s = schedule->rates[n].rent_per_s;
        bool goes_on =
            rank + 1 < end && priced_alike(&nodes[n], &nodes[schedule->by_merit[rank + 1]]);
        schedule->price_ends[rank] = goes_on ? schedule->price_ends[rank + 1] : rank + 1;
        pool->gpu_rent_per_s = lesser(pool->gpu_rent_per_s, rent_per_s / nodes[n].spec.gpus);
        pool->node_rent_per_s = greater(pool->node_rent_per_s, rent_per_s);
        pool->all_spot &= nodes[n].spec.interruptions_per_day > 0;
        if (rent_per_s > 0)
            continue;
        schedule->owned[n / 64] |= UINT64_C(1) << (n % 64);
        pool->owned_count++;
        pool->owned_gpus += gpus;
        pool->widest_owned = gpus > pool->widest_owned ? gpus : pool->widest_owned;
    }
}

void rent_init_pools(struct schedule *schedule)
{
    const struct snapshot *snap = schedule->snap;
    size_t n = 0;
    while (n < snap->node_count && snap->nodes[n].spec.rent_per_hour <= 0)
        n++;
    if (n == snap->node_count)
        return;
    schedule->owned = MEM_NEW(uint64_t, schedule->capacity.words);
    schedule->price_ends = MEM_NEW(int, snap->node_count);
    for (size_t type = 0; type < snap->type_count; type++)
        init_pool(schedule, &schedule->pools[type]);
}

static bool allows_an_owned_node(struct schedule *schedule, const struct snapshot_pod_set *set,
                                 int type)
{
    const uint64_t *allowed = schedule_node_set(schedule, set->allowed_nodes);
    const struct pool *pool = &schedule->pools[type];
    for (int rank = pool->first; rank < pool->first + pool->owned_count; rank++) {
        int n = schedule->by_merit[rank];
        if (!allowed || allowed[n / 64] >> (n % 64) & 1)
            return true;
    }
    return false;
}

bool rent_is_avoidable(struct schedule *schedule, const struct snapshot_config *config)
{
    for (int s = 0; schedule->owned && s < config->pod_set_count; s++) {
        const struct snapshot_pod_set *set = &config->pod_sets[s];
        int type = snapshot_set_type(config, set);
        const struct pool *pool = &schedule->pools[type];
        if (set->requests.gpus > pool->widest_owned ||
            snapshot_gpus_of(config, type) > pool->owned_gpus ||
            !allows_an_owned_node(schedule, set, type))
            return false;
    }
    return true;
}

/* As many interruptions as there may well be, each at the worst moment. */
double rent_setbacks_s(const struct schedule_job *job, double interruptions_per_s,
                       double replacement_s, double length_s)
{
    double confidence =
        job->input->spec.confidence > 0 ? job->input->spec.confidence : USUAL_CONFIDENCE;
    double expected = interruptions_per_s * length_s, chance = exp(-expected), more = 1 - chance;
    int count = 0;
    while (more > SHARE_OF_DOUBT * (1 - confidence) && count < MOST_SETBACKS)
        more -= chance *= expected / ++count;
    double lost_s =
        job->costs.checkpoint_s > 0 ? lesser(job->costs.checkpoint_s, length_s) : length_s;
    return greater(count, expected) * (count > 0) * (lost_s + job->costs.restart_s + replacement_s);
}

void rent_time_assignment(const struct schedule *schedule, const struct schedule_job *job,
                          struct node_assignment *assignment)
{
    double per_day = 0, replacement_s = 0;
    for (struct node_cursor at = assignment_cursor(job, assignment); node_cursor_next(&at);) {
        const struct snapshot_node *node = &schedule->snap->nodes[at.node];
        const struct schedule_node *booked = &schedule->nodes[at.node];
        per_day += node->spec.interruptions_per_day;
        replacement_s = greater(replacement_s, node->spec.replacement_s);
        /* One that no job keeps up will be gone by a later start. */
        if (node->spec.rent_per_hour > 0 && booked->idle_gpus == node->spec.gpus)
            assignment->startup_s = greater(
                assignment->startup_s, greater(node->spec.startup_s, node->spec.replacement_s));
    }
    if (per_day > 0)
        assignment->setbacks_s = rent_setbacks_s(job, per_day / SECONDS_PER_DAY, replacement_s,
                                                 assignment_left_s(job, assignment));
}

/* As cost_unpaid_s() in model/cost.c. */
static double unpaid_s(const struct schedule *schedule, int n, double from_s, double to_s)
{
    const struct timeline *timeline = &schedule->nodes[n].timeline;
    const struct node_rates *rates = &schedule->rates[n];
    double sum_s = 0, paid_s = greater(from_s, rates->paid_until_s - schedule->now_s);
    for (size_t at = timeline_point_at(timeline, from_s - rates->linger_s);
         at + 1 < timeline->count && timeline->points[at].from_s < to_s; at++)
        if (timeline->points[at].used.gpus > 0) {
            sum_s += greater(timeline->points[at].from_s - paid_s, 0);
            paid_s = greater(paid_s, timeline->points[at + 1].from_s + rates->linger_s);
        }
    return sum_s + greater(to_s - paid_s, 0);
}

double rent_added_on(const struct schedule *schedule, int node, double from_s, double to_s)
{
    const struct node_rates *rates = &schedule->rates[node];
    return rates->rent_per_s > 0
               ? rates->rent_per_s * unpaid_s(schedule, node, from_s, to_s + rates->linger_s)
               : 0;
}

static bool uses_node(const struct schedule_job *job, const struct run_span *run, int node)
{
    for (struct node_cursor at = assignment_cursor(job, &run->assignment); node_cursor_next(&at);)
        if (at.node == node)
            return true;
    return false;
}

double rent_added(const struct schedule *schedule, const struct schedule_job *job,
                  const struct run_span *run, const struct run_span *head)
{
    double rent = 0;
    for (struct node_cursor at = assignment_cursor(job, &run->assignment); node_cursor_next(&at);) {
        double from_s = run->start_s;
        if (head && head->assignment.rents && uses_node(job, head, at.node))
            from_s = greater(from_s, head->end_s + schedule->rates[at.node].linger_s);
        rent += rent_added_on(schedule, at.node, from_s, run->end_s);
    }
    return rent;
}

double rent_risk(const struct schedule *schedule, const struct schedule_job *job,
                 const struct job_plan *plan)
{
    double risk = 0;
    for (const struct run_span *run = plan->runs; run < plan->runs + plan->count; run++)
        for (struct node_cursor at = assignment_cursor(job, &run->assignment);
             run->assignment.rents && node_cursor_next(&at);)
            risk += at.used.gpus * cost_rent_risk_per_s(&schedule->rates[at.node]) *
                    (run->end_s - run->start_s);
    return job->bias.rent_risk * risk;
}

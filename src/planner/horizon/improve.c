#include "improve.h"

#include <assert.h>
#include <stdlib.h>

#include "andreas/base/mem.h"
#include "booking.h"
#include "job_plan.h"
#include "rent.h"
#include "settling.h"

/* Of all moves, those in which a job is denied its own choice. */
#define FORCED_SHARE 0.5

enum {
    USUAL_STEPS = 20000,
    VAGUE_STEPS = 3000,  /* in their place, since such a schedule is soon out of date */
    MOST_PLACES = 64,    /* of an ordered queue; the jobs behind them keep their order */
    PATIENCE = 100,      /* failed moves in a row */
    MOST_EFFORT = 10,    /* times both of those */
    FEW_LATE_JOBS = 16,  /* with more, teams get less effort: their quotas make steps slow */
    MOST_MOVED = 6,      /* jobs at once, unless the seed is wide */
    MOST_IN_A_MOVE = 32, /* even then */
};

struct move {
    struct schedule_job *jobs[MOST_IN_A_MOVE]; /* the first is the seed */
    struct job_plan before[MOST_IN_A_MOVE];
    size_t count;
    struct candidate_hints cleared;
};

void improve_job(struct schedule *schedule, struct job_search *search, struct schedule_job *job)
{
    if (job->pinned && !job->input->spec.preemptible)
        return;
    struct job_plan kept = job->plan, found;
    double kept_cost = schedule_withdraw(schedule, job);
    double cost = job_search_find(search, job, JOB_SEARCH_BEST, NULL, &found);
    schedule_book(schedule, job,
                  job_search_prefers(job, &found, cost, &kept, kept_cost) ? &found : &kept);
}

static bool can_move(const struct schedule_job *job)
{
    return !job->pinned && job->plan.count && job->place <= MOST_PLACES;
}

/* What a better place might save. */
static double regret(const struct schedule_job *job)
{
    return greater(job->cost - job->fair_cost, 0) + 0.02 * job->money_per_s * job->shortest_s;
}

/* A job at random, by the square root of its regret. `sums` is the running total of that. */
static struct schedule_job *draw_seed(struct schedule *schedule, const double *sums)
{
    size_t low = 0, high = schedule->snap->job_count - 1;
    double drawn = rng_unit(&schedule->rng) * sums[high];
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (sums[middle] > drawn)
            high = middle;
        else
            low = middle + 1;
    }
    return &schedule->jobs[low];
}

static void include(const struct schedule *schedule, struct move *move, struct schedule_job *job,
                    size_t most)
{
    if (terms_of_job(schedule->snap, job->input).account !=
        terms_of_job(schedule->snap, move->jobs[0]->input).account)
        return;
    /* A starved job keeps its place, and an eager one without a deadline stops no other. */
    if (move->count >= most || !can_move(job) || job->starved ||
        (job->input->status.nodes && isinf(move->jobs[0]->costs.deadline_s) &&
         move->jobs[0]->eager))
        return;
    for (size_t i = 0; i < move->count; i++)
        if (move->jobs[i] == job)
            return;
    move->jobs[move->count++] = job;
}

/* Includes jobs of the node that begin before until_s, from a random one on. */
static void clear_node(struct schedule *schedule, struct move *move, int n, double until_s,
                       size_t most)
{
    const struct schedule_node *node = &schedule->nodes[n];
    if (move->cleared.count < COUNT_OF(move->cleared.nodes))
        move->cleared.nodes[move->cleared.count++] = n;
    size_t first = rng_below(&schedule->rng, node->job_count);
    for (size_t i = 0; i < node->job_count && move->count < most; i++) {
        struct schedule_job *job = &schedule->jobs[node->jobs[(first + i) % node->job_count]];
        if (job->plan.runs[0].start_s <= until_s)
            include(schedule, move, job, most);
    }
    schedule->steps += node->job_count / 8;
}

/* Clears nodes that the seed could use, in one of its better configurations. */
static void clear_rival_nodes(struct schedule *schedule, struct move *move, double until_s,
                              size_t most)
{
    const struct schedule_job *seed = move->jobs[0];
    size_t config = seed->plan.runs[0].assignment.config;
    for (int draw = 0, found = 0; draw < 8 && found < 2; draw++) {
        size_t c = rng_below(&schedule->rng, seed->input->spec.config_count);
        if (job_can_use(seed, c) &&
            (!found++ || seed->prospects[c].least_cost < seed->prospects[config].least_cost))
            config = c;
    }
    const struct snapshot_config *shape = &seed->input->spec.configs[config];
    const struct pool *pool = &schedule->pools[shape->type];
    int at = (int)rng_below(&schedule->rng, (size_t)pool->count);
    int gpus = snapshot_requests(shape).gpus, most_tries = 64 + snapshot_pod_count(shape);
    for (int tries = 0; tries < pool->count && tries < most_tries && gpus > 0; tries++) {
        int node = schedule->by_place[pool->first + (at + tries) % pool->count], s = 0;
        while (s < shape->pod_set_count && !node_suits_pods(schedule, shape, s, node, 1))
            s++;
        if (s == shape->pod_set_count)
            continue;
        clear_node(schedule, move, node, until_s, most);
        int room = schedule->nodes[node].timeline.limit.gpus;
        gpus -= room - room % shape->pod_sets[s].requests.gpus;
    }
}

static bool share_a_quota(const struct snapshot_job_spec *a, const struct snapshot_job_spec *b)
{
    for (size_t i = 0; i < a->quota_count; i++)
        for (size_t k = 0; k < b->quota_count; k++)
            if (a->quotas[i] == b->quotas[k])
                return true;
    return false;
}

/* Jobs of one quota compete even if they share no node. */
static void clear_quota(struct schedule *schedule, struct move *move, double until_s, size_t most)
{
    size_t count = schedule->snap->job_count, first = rng_below(&schedule->rng, count);
    for (size_t i = 0; i < count && i < 256 && move->count < most; i++) {
        struct schedule_job *job = &schedule->jobs[(first + i) % count];
        if (share_a_quota(&job->input->spec, &move->jobs[0]->input->spec) &&
            job->plan.runs[0].start_s <= until_s)
            include(schedule, move, job, most);
    }
}

static void choose_jobs(struct schedule *schedule, struct move *move, struct schedule_job *seed)
{
    *move = (struct move){.jobs = {seed}, .count = 1};
    const struct run_span *last = &seed->plan.runs[seed->plan.count - 1];
    const struct snapshot_config *shape = assignment_config(seed, &last->assignment);
    size_t most = 2 + rng_below(&schedule->rng, MOST_MOVED - 1);
    double until_s = last->end_s * (rng_below(&schedule->rng, 2) ? 2 : rng_unit(&schedule->rng));
    /* A wide job needs many narrow ones out of its way at once. */
    if (!rng_below(&schedule->rng, 4))
        most += (size_t)snapshot_requests(shape).gpus;
    most = most < MOST_IN_A_MOVE ? most : MOST_IN_A_MOVE;
    if (seed->input->spec.quota_count && !rng_below(&schedule->rng, 3))
        clear_quota(schedule, move, until_s, most);
    size_t kind = rng_below(&schedule->rng, 3);
    const struct node_assignment *own =
        &seed->plan.runs[rng_below(&schedule->rng, (size_t)seed->plan.count)].assignment;
    for (int pod = 0; kind != 0 && pod < snapshot_pod_count(assignment_config(seed, own)); pod++)
        clear_node(schedule, move, own->nodes[pod], until_s, kind == 1 ? most : (most + 1) / 2);
    if (kind != 1 || move->count == 1)
        clear_rival_nodes(schedule, move, until_s, most);
}

static void order_jobs(struct schedule *schedule, struct move *move)
{
    size_t first = move->jobs[0]->starved || rng_below(&schedule->rng, 3);
    bool by_slack = rng_below(&schedule->rng, 2);
    for (size_t i = first; i + 1 < move->count; i++) {
        size_t next = by_slack ? i : i + rng_below(&schedule->rng, move->count - i);
        assert(next < move->count);
        for (size_t k = i + 1; by_slack && k < move->count; k++)
            if (move->jobs[k]->costs.deadline_s - move->jobs[k]->shortest_s <
                move->jobs[next]->costs.deadline_s - move->jobs[next]->shortest_s)
                next = k;
        struct schedule_job *job = move->jobs[next];
        move->jobs[next] = move->jobs[i];
        move->jobs[i] = job;
    }
}

/* A job that picks first takes what suits itself. Now and then it is made to take a configuration
 * at random or to start at once, which may suit the others better. */
static bool plan_again(struct schedule *schedule, struct job_search *search, struct move *move,
                       size_t at, struct job_plan *out)
{
    struct schedule_job *job = move->jobs[at];
    if (at + 1 < move->count && !job->starved &&
        rng_unit(&schedule->rng) * (double)(move->count - 1) < FORCED_SHARE) {
        move->cleared.config = rng_below(&schedule->rng, job->input->spec.config_count);
        enum job_search_mode mode = rng_below(&schedule->rng, 4) ? JOB_SEARCH_ONLY : JOB_SEARCH_NOW;
        if (isfinite(job_search_find(search, job, mode, &move->cleared, out)))
            return true;
    }
    return isfinite(job_search_find(search, job, JOB_SEARCH_BEST, &move->cleared, out));
}

static bool try_move(struct schedule *schedule, struct job_search *search, struct move *move)
{
    double gain = 0, still_to_pay = 0, least_gain = 0, costs[MOST_IN_A_MOVE] = {0};
    for (size_t i = 0; i < move->count; i++) {
        struct schedule_job *job = move->jobs[i];
        move->before[i] = job->plan;
        costs[i] = job->cost;
        gain += schedule_withdraw(schedule, job);
        still_to_pay += job->least_cost;
        least_gain += 1e-6 * job->money_per_s * job->shortest_s;
    }
    size_t booked = 0;
    for (; booked < move->count && gain - still_to_pay > least_gain; booked++) {
        struct schedule_job *job = move->jobs[booked];
        struct job_plan plan;
        if (!plan_again(schedule, search, move, booked, &plan))
            break;
        gain -= schedule_book(schedule, job, &plan);
        still_to_pay -= job->least_cost;
    }
    if (booked == move->count && gain > least_gain) {
        for (size_t i = 0; i < move->count; i++)
            move->jobs[i]->settled = false;
        return true;
    }
    while (booked-- > 0)
        schedule_lift(schedule, move->jobs[booked]);
    for (size_t i = 0; i < move->count; i++) {
        move->jobs[i]->plan = move->before[i];
        schedule_put_back(schedule, move->jobs[i]);
        move->jobs[i]->cost = costs[i];
    }
    return false;
}

/* How many times the usual effort the schedule is worth: more when lateness or rent that a better
 * plan might avoid is large beside the electricity. */
static double effort(const struct schedule *schedule)
{
    double avoidable = 0, electricity = 0, late_jobs = 0;
    for (const struct schedule_job *job = schedule->jobs;
         job < schedule->jobs + schedule->snap->job_count; job++) {
        if (!can_move(job))
            continue;
        electricity += job->money_per_s * job->shortest_s;
        if (job_plan_rents(&job->plan) && !job->needs_rent)
            avoidable += greater(job->cost - job->fair_cost, 0);
        if (job->vague || !job_plan_may_be_late(job, &job->plan))
            continue;
        double late_s = job_plan_timing(schedule, job, &job->plan).late_s -
                        greater(0, job->shortest_s - job->costs.deadline_s);
        avoidable += job_overdue_per_s(job) * greater(0, late_s);
        late_jobs += late_s > 0 && schedule->snap->team_count > 1;
    }
    double most = (MOST_EFFORT - 1) * FEW_LATE_JOBS / greater(late_jobs, FEW_LATE_JOBS);
    return avoidable > 0 ? 1 + most * avoidable / (avoidable + electricity / 5) : 1;
}

bool improve_together(struct schedule *schedule, struct job_search *search, size_t steps)
{
    double worth = effort(schedule) - 1 + settling_effort(schedule);
    size_t until_steps =
        schedule->steps +
        (steps ? steps : (size_t)(worth * (schedule->vague ? VAGUE_STEPS : USUAL_STEPS)));
    size_t count = schedule->snap->job_count, movable = 0;
    double *sums = MEM_NEW(double, count), sum = 0;
    for (size_t j = 0; j < count; j++) {
        bool moves = can_move(&schedule->jobs[j]);
        movable += moves;
        sums[j] = sum += moves ? sqrt(regret(&schedule->jobs[j])) : 0;
    }
    size_t patience = movable < 2 ? 0 : (size_t)(worth * PATIENCE), failures = 0;
    while (failures < patience && schedule->steps < until_steps) {
        struct schedule_job *seed = draw_seed(schedule, sums);
        failures++;
        if (!can_move(seed))
            continue;
        struct move move;
        choose_jobs(schedule, &move, seed);
        order_jobs(schedule, &move);
        if (move.count > 1 && try_move(schedule, search, &move))
            failures = 0;
    }
    free(sums);
    return failures >= patience;
}

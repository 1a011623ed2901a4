/* First the best single run: on each assignment, a run that begins or ends where room, watts or
 * prices change, or just in time. Then, for a job that may be stopped, pairs of runs: a head that
 * starts now, and a tail that takes over when the deadline calls for another speed, when the head
 * must make way, when the tail's assignment comes free, or after a peak in the price.
 *
 * Say a job needs 10 h on one GPU or 6 h on two, and is due in 8 h. One run is late or wasteful; a
 * head of 5 h on one GPU and a tail of 3 h on two ends on time. */
#include "job_search.h"

#include <stdlib.h>

#include "andreas/base/mem.h"
#include "config_order.h"
#include "cost_curve.h"
#include "job_plan.h"
#include "rent.h"
#include "windows.h"

/* A first run is at least this share of the job's run. */
#define SHORTEST_RUN 0.01

enum {
    HURRIED_CONFIGS = 2,
    KEPT_ANSWERS = 4,
    MOST_CURVES = 96,
    MOST_HEADS = 3,
    MOST_TAILS = 6,
    MOST_OPENINGS = 6, /* of a tail's cost curve, to switch at */
};

/* A cost curve that might be one of two runs, with its cost for all the work. */
struct pick {
    const struct cost_curve *curve;
    double cost;
};

/* A quota's timeline is long, and the cost curves of one configuration ask the same of it. */
struct quota_answer {
    int type, gpus;
    const struct snapshot_config *charged; /* the configuration, if it has extras or two types */
    double length_s, from_s, start_s;
};

struct job_search {
    size_t hurry_steps;
    struct quota_answer answers[KEPT_ANSWERS];
    size_t answer_count;
    struct schedule *schedule;
    struct schedule_job *job;
    enum job_search_mode mode;
    struct job_plan best;
    double best_cost;
    struct cost_curve curves[MOST_CURVES + 1]; /* the last is for assignments that are not kept */
    size_t curve_count;
    size_t most_configs;
    bool saw_room; /* now, on an assignment of the configuration in hand */
    struct candidates candidates;
};

struct job_search *job_search_new(struct schedule *schedule)
{
    struct job_search *search = mem_resize(NULL, 1, sizeof *search);
    search->schedule = schedule;
    search->most_configs = search->hurry_steps = SIZE_MAX;
    return search;
}

void job_search_free(struct job_search *search)
{
    free(search);
}

void job_search_hurry_after(struct job_search *search, size_t steps)
{
    search->hurry_steps = search->schedule->steps + steps;
}

bool job_search_prefers(const struct schedule_job *job, const struct job_plan *plan, double cost,
                        const struct job_plan *other, double other_cost)
{
    if (!plan->count || !other->count)
        return plan->count;
    bool now = job_plan_starts_now(plan);
    if (job->eager && now != job_plan_starts_now(other) &&
        !rent_is_at_stake(job, now ? plan : other, now ? other : plan))
        return now;
    return cost < other_cost - 1e-9 * job->money_per_s * job->shortest_s;
}

static double quota_earliest(struct job_search *search, const struct node_assignment *assignment,
                             double from_s, double length_s)
{
    if (!search->job->input->spec.quota_count)
        return from_s;
    const struct snapshot_config *config = assignment_config(search->job, assignment);
    int gpus = snapshot_requests(config).gpus,
        type = search->schedule->snap->terms ? config->type : 0;
    const struct snapshot_config *charged =
        extras_in(config) || snapshot_mixes_types(config) ? config : NULL;
    for (size_t i = 0; i < search->answer_count && i < KEPT_ANSWERS; i++) {
        const struct quota_answer *kept = &search->answers[i];
        if (kept->type == type && kept->gpus == gpus && kept->charged == charged &&
            fabs(kept->length_s - length_s) < SLIVER_S / 100 && kept->from_s <= from_s &&
            from_s <= kept->start_s)
            return kept->start_s;
    }
    double start_s =
        schedule_quota_earliest(search->schedule, search->job, config, from_s, length_s);
    search->answers[search->answer_count++ % KEPT_ANSWERS] =
        (struct quota_answer){type, gpus, charged, length_s, from_s, start_s};
    return start_s;
}

/* For all that no cost curve shows. Only a result of from_s is sure to have room. */
static double limits_earliest(struct job_search *search, const struct node_assignment *assignment,
                              double from_s, double length_s)
{
    const struct snapshot_config *config = assignment_config(search->job, assignment);
    from_s = quota_earliest(search, assignment, from_s, length_s);
    return extras_in(config) ? extra_timelines_earliest(&search->schedule->extras, config,
                                                        assignment->nodes, from_s, length_s)
                             : from_s;
}

static bool beats_best(const struct job_search *search, const struct job_plan *plan, double cost)
{
    return job_search_prefers(search->job, plan, cost, &search->best, search->best_cost);
}

/* Prices the plan with its last run on the cost curve from start_s. False if there is no room. */
static bool try_last_run(struct job_search *search, struct job_plan *plan, double head_cost,
                         const struct cost_curve *curve, double start_s)
{
    struct schedule *schedule = search->schedule;
    struct run_span *run = &plan->runs[plan->count - 1];
    run->start_s = start_s;
    job_plan_time(schedule, search->job, plan);
    schedule->steps++;
    const struct cost_piece *first = cost_curve_piece_at(curve, start_s);
    if (!cost_piece_has_room(first, start_s, run->end_s))
        return false;
    schedule->steps += 2;
    if (!beats_best(search, plan, job_plan_least_cost(search->job, plan)))
        return true;
    double energy = head_cost + cost_curve_until(curve, &schedule->prices, run->end_s) -
                    cost_piece_until(curve, first, &schedule->prices, start_s);
    /* No penalty is negative, and most plans lose without theirs. */
    if (!beats_best(search, plan, energy))
        return true;
    if (run->assignment.rents)
        energy += rent_added(schedule, search->job, run, plan->count == 2 ? plan->runs : NULL);
    if (!beats_best(search, plan, energy + job_plan_least_penalty(search->job, plan)))
        return true;
    double cost = energy + job_plan_penalty(schedule, search->job, plan);
    if (!beats_best(search, plan, cost))
        return true;
    if (limits_earliest(search, &run->assignment, start_s, run->end_s - start_s) > start_s)
        return false;
    search->best = *plan;
    search->best_cost = cost;
    return true;
}

static double length_from(const struct job_search *search, struct job_plan *plan, double start_s)
{
    struct run_span *run = &plan->runs[plan->count - 1];
    run->start_s = start_s;
    job_plan_time(search->schedule, search->job, plan);
    return run->end_s - start_s;
}

/* The first start from from_s on with room on the cost curve and in the quotas. */
static double first_start(struct job_search *search, const struct cost_curve *curve, double from_s,
                          double length_s)
{
    const struct cost_piece *end = curve->pieces + curve->count;
    for (;;) {
        const struct cost_piece *piece = cost_curve_piece_at(curve, from_s);
        while (piece->room_until_s <= from_s ||
               piece->room_until_s < from_s + length_s - SLIVER_S) {
            if (++piece == end)
                return INFINITY;
            from_s = piece->from_s;
        }
        double quota_s = limits_earliest(search, &curve->assignment, from_s, length_s);
        if (quota_s == from_s || isinf(quota_s))
            return quota_s;
        from_s = quota_s;
    }
}

/* Tries the starts of the plan's last run, from from_s on, that can be the best. */
static void try_starts(struct job_search *search, struct job_plan *plan, double head_cost,
                       const struct cost_curve *curve, double from_s)
{
    const struct schedule_job *job = search->job;
    double first_s = first_start(search, curve, from_s, length_from(search, plan, from_s));
    if (isinf(first_s))
        return;
    try_last_run(search, plan, head_cost, curve, first_s);
    double length_s = length_from(search, plan, greater(first_s, curve->assignment.ready_s));
    double last_s = job_plan_safe_finish_s(job, &curve->assignment) - length_s;
    if (job->eager || job->in_the_way || last_s <= first_s)
        return;
    /* So short a wait is not worth a timer. */
    double soonest_s = greater(first_s, SHORTEST_RUN * job->shortest_s);
    double cheap_s = plan->count == 1 ? job->prospects[curve->assignment.config].cheap_start_s
                                      : price_curve_cheapest_start(&search->schedule->prices,
                                                                   first_s, last_s, length_s);
    if (cheap_s > first_s && !try_last_run(search, plan, head_cost, curve, cheap_s) &&
        (cheap_s = first_start(search, curve, cheap_s, length_s)) <= last_s)
        try_last_run(search, plan, head_cost, curve, cheap_s);
    if (last_s > soonest_s)
        try_last_run(search, plan, head_cost, curve, last_s);
    const struct cost_piece *piece = cost_curve_piece_at(curve, first_s) + 1;
    for (; piece < curve->pieces + curve->count && piece->from_s <= last_s + length_s; piece++) {
        bool room = piece->room_until_s > piece->from_s;
        bool had_room = piece[-1].room_until_s > piece[-1].from_s;
        bool better = room && (!had_room || piece->watts < piece[-1].watts ||
                               piece->empty_rentals < piece[-1].empty_rentals);
        double start_s = better ? piece->from_s : piece->from_s - length_s;
        if (start_s > (better ? first_s : soonest_s) && start_s <= last_s)
            try_last_run(search, plan, head_cost, curve, start_s);
    }
}

/* As a single run from from_s on, if that is finite, and later as one of two. */
static void try_assignment(struct job_search *search, const struct node_assignment *assignment,
                           double from_s)
{
    struct cost_curve *curve = &search->curves[search->curve_count];
    cost_curve_init(curve, search->schedule, search->job, assignment);
    search->curve_count += search->curve_count < MOST_CURVES;
    search->saw_room |= curve->pieces[0].room_until_s > 0;
    if (isinf(from_s))
        return;
    struct job_plan plan = {1, {{.assignment = *assignment}}};
    if (assignment->stays || search->mode == JOB_SEARCH_NOW)
        try_last_run(search, &plan, 0, curve, 0);
    else
        try_starts(search, &plan, 0, curve, from_s);
}

static void find_cheap_start(struct job_search *search, size_t config)
{
    const struct schedule *schedule = search->schedule;
    const struct schedule_job *job = search->job;
    struct prospect *prospect = &job->prospects[config];
    if (!isnan(prospect->cheap_start_s) || job->eager || job->in_the_way)
        return;
    struct job_plan plan = {
        1,
        {{.assignment = {.config = config,
                         .run_s = job->input->spec.configs[config].run.median_s}}}};
    double length_s = length_from(search, &plan, 0);
    double last_s = job_plan_safe_finish_s(job, &plan.runs[0].assignment) - length_s;
    prospect->cheap_start_s =
        price_curve_cheapest_start(&schedule->prices, job->release_s, last_s, length_s);
    search->schedule->steps += schedule->prices.flat ? 0 : 32;
}

static bool beaten(const struct job_search *search, double least_cost, double start_s)
{
    return search->best.count && least_cost >= search->best_cost &&
           (!search->job->eager || start_s > 0 || job_plan_starts_now(&search->best));
}

/* No single run in the configuration starts before this. INFINITY if none can be the best. */
static double first_hopeful_start(struct job_search *search, size_t config)
{
    const struct schedule_job *job = search->job;
    const struct prospect *prospect = &job->prospects[config];
    if (job->pinned || beaten(search, prospect->least_cost, job->release_s))
        return INFINITY;
    if (!job->input->spec.quota_count)
        return job->release_s;
    double run_s = job_least_run_s(search->schedule, job, config);
    double from_s =
        quota_earliest(search, &(struct node_assignment){.config = config}, job->release_s, run_s);
    if (search->mode == JOB_SEARCH_NOW && from_s > 0)
        return INFINITY;
    double least_cost = prospect->least_energy + job->bias.idle_per_s * from_s +
                        job_overdue_per_s(job) * greater(0, from_s + run_s - job->costs.deadline_s);
    return beaten(search, least_cost, from_s) ? INFINITY : from_s;
}

static bool is_open(const struct job_search *search, const struct candidate_hints *hints,
                    size_t config)
{
    if (search->mode == JOB_SEARCH_OTHER)
        return config != search->job->plan.runs[0].assignment.config;
    return search->mode != JOB_SEARCH_ONLY || (hints && config == hints->config);
}

static void try_configs(struct job_search *search, const struct candidate_hints *hints,
                        bool may_split)
{
    struct schedule_job *job = search->job;
    struct config_order order = {search->schedule, job,
                                 .needs_room = search->mode == JOB_SEARCH_NOW};
    for (size_t c, tried = 0; config_order_next(&order, search->best.count, &c);) {
        if (!may_split &&
            (job->pinned || beaten(search, job->prospects[c].least_cost, job->release_s)))
            return;
        if (!is_open(search, hints, c))
            continue;
        if (tried++ >= search->most_configs && search->best.count &&
            search->mode == JOB_SEARCH_OTHER)
            return;
        double from_s = first_hopeful_start(search, c);
        if (isinf(from_s) && !(may_split && job->prospects[c].least_energy < search->best_cost))
            continue;
        find_cheap_start(search, c);
        candidates_find(search->schedule, job, c, hints, search->mode == JOB_SEARCH_NOW,
                        &search->candidates);
        search->saw_room = false;
        for (size_t i = 0; i < search->candidates.count; i++)
            try_assignment(search, &search->candidates.assignments[i], from_s);
        order.with_room += search->saw_room && (!job->eager || job_plan_starts_now(&search->best));
    }
}

/* Keeps the `most` cheapest picks, and at most `alike` of one configuration. */
static size_t add_pick(struct pick *picks, size_t count, size_t most, size_t alike,
                       struct pick pick)
{
    size_t at = count, same = 0, worst_same = count;
    for (size_t i = 0; i < count; i++)
        if (picks[i].curve->assignment.config == pick.curve->assignment.config &&
            !picks[i].curve->assignment.stays) {
            same++;
            worst_same = i;
        }
    if (same >= alike && !pick.curve->assignment.stays)
        at = worst_same;
    else if (count == most)
        at = count - 1;
    if (at < count && picks[at].cost <= pick.cost)
        return count;
    count += at == count;
    for (; at && picks[at - 1].cost > pick.cost; at--)
        picks[at] = picks[at - 1];
    picks[at] = pick;
    return count;
}

static double rent_between(const struct job_search *search, const struct cost_curve *curve,
                           double from_s, double to_s)
{
    return curve->assignment.rents
               ? rent_added(search->schedule, search->job,
                            &(struct run_span){curve->assignment, from_s, to_s}, NULL)
               : 0;
}

static double shortest_head_s(const struct job_search *search,
                              const struct node_assignment *assignment)
{
    const struct schedule_job *job = search->job;
    const struct schedule *schedule = search->schedule;
    double lead_s =
        job_plan_lead_s(schedule, job, &(struct job_plan){1, {{.assignment = *assignment}}}, 0);
    double locked_s = assignment->stays ? job->input->status.locked_until_s - schedule->now_s
                                        : lead_s + schedule->snap->min_run_s;
    return greater(locked_s, lead_s + greater(SHORTEST_RUN * job->shortest_s, 100 * SLIVER_S));
}

static size_t pick_heads(const struct job_search *search, struct pick *heads)
{
    const struct schedule_job *job = search->job;
    size_t count = 0;
    for (const struct cost_curve *curve = search->curves;
         curve < search->curves + search->curve_count; curve++) {
        const struct node_assignment *assignment = &curve->assignment;
        double until_s =
            lesser(curve->pieces[0].room_until_s, assignment_left_s(job, assignment) / 2);
        if (until_s <= 0 || (!assignment->stays && (job->pinned || job->release_s > 0)) ||
            curve->pieces[0].room_until_s < shortest_head_s(search, assignment))
            continue;
        double cost = (cost_curve_until(curve, &search->schedule->prices, until_s) +
                       rent_between(search, curve, 0, until_s)) /
                      until_s * assignment->run_s;
        count = add_pick(heads, count, MOST_HEADS, 1,
                         (struct pick){curve, assignment->stays ? -INFINITY : cost});
    }
    return count;
}

/* Cost curves with room shortly before the job is due, by the cost of work then; failing that, cost
 * curves by how soon they can finish it. */
static size_t pick_tails(struct job_search *search, const struct cost_curve *head,
                         struct pick *tails)
{
    const struct schedule_job *job = search->job;
    const struct price_curve *prices = &search->schedule->prices;
    double head_end_s =
        lesser(head->pieces[0].room_until_s, assignment_left_s(job, &head->assignment));
    double due_s = greater(job->costs.deadline_s, job->shortest_s);
    size_t count = 0;
    for (const struct cost_curve *curve = search->curves;
         curve < search->curves + search->curve_count; curve++) {
        if (curve->assignment.stays)
            continue;
        double length_s = assignment_left_s(job, &curve->assignment) / 3;
        double from_s = greater(0, lesser(head_end_s, due_s - length_s));
        double start_s = first_start(search, curve, from_s, length_s);
        if (isinf(start_s))
            continue;
        double cost = 3 * (cost_curve_until(curve, prices, start_s + length_s) -
                           cost_curve_until(curve, prices, start_s) +
                           rent_between(search, curve, start_s, start_s + length_s));
        double both_s = lesser(assignment_left_s(job, &head->assignment),
                               assignment_left_s(job, &curve->assignment));
        cost += job_overdue_per_s(job) *
                (greater(0, start_s + length_s - due_s) + greater(0, both_s - due_s));
        count = add_pick(tails, count, MOST_TAILS, 2, (struct pick){curve, cost});
    }
    search->schedule->steps += 2 * search->curve_count;
    return count;
}

struct pair {
    const struct cost_curve *head, *tail;
    double first_s, last_s; /* between which the head may end */
    bool displaced;         /* the head must make way before the job is done, */
    double room_s;          /* at this time */
};

static void try_switch(struct job_search *search, const struct pair *pair, double switch_s,
                       bool may_pause)
{
    if (switch_s < pair->first_s || switch_s > pair->last_s ||
        limits_earliest(search, &pair->head->assignment, 0, switch_s) > 0)
        return;
    struct job_plan plan = {
        2, {{pair->head->assignment, 0, switch_s}, {.assignment = pair->tail->assignment}}};
    double head_cost = cost_curve_until(pair->head, &search->schedule->prices, switch_s) +
                       rent_between(search, pair->head, 0, switch_s);
    if (may_pause)
        try_starts(search, &plan, head_cost, pair->tail, switch_s);
    else
        try_last_run(search, &plan, head_cost, pair->tail, switch_s);
}

/* The switch at which the job ends at finish_s. The end is linear in it. */
static double switch_to_finish(const struct job_search *search, const struct pair *pair,
                               double finish_s)
{
    struct job_plan plan = {
        2, {{pair->head->assignment, 0, pair->first_s}, {.assignment = pair->tail->assignment}}};
    double end_s = pair->first_s + length_from(search, &plan, pair->first_s);
    return pair->first_s +
           (finish_s - end_s) / (1 - pair->tail->assignment.run_s / pair->head->assignment.run_s);
}

static void try_pair(struct job_search *search, const struct pair *pair)
{
    const struct schedule_job *job = search->job;
    const struct cost_curve *head = pair->head, *tail = pair->tail;

    if (pair->displaced)
        try_switch(search, pair, pair->room_s, true);
    if (head->assignment.rents && head->count > 1 &&
        head->pieces[1].empty_rentals > head->pieces[0].empty_rentals)
        try_switch(search, pair, head->pieces[1].from_s, true); /* it leaves with the others */
    if (head->assignment.config == tail->assignment.config && !job->eager)
        try_switch(search, pair,
                   price_curve_next_peak_s(&search->schedule->prices, pair->first_s, pair->last_s),
                   true);
    if (head->assignment.run_s != tail->assignment.run_s && !job->eager) {
        double safe_s = job_plan_safe_finish_s(job, &tail->assignment);
        double switch_s = switch_to_finish(search, pair, safe_s);
        bool slows = tail->assignment.run_s > head->assignment.run_s;
        try_switch(search, pair, slows ? greater(switch_s, pair->first_s) : switch_s, false);
        if (job->pinned)
            try_switch(search, pair, pair->first_s, false);
    }
    int tries = 0;
    for (const struct cost_piece *piece = tail->pieces + 1;
         piece < tail->pieces + tail->count && piece->from_s <= pair->last_s &&
         tries < MOST_OPENINGS;
         piece++)
        if (piece->room_until_s > piece->from_s && piece[-1].room_until_s <= piece[-1].from_s) {
            try_switch(search, pair, piece->from_s, false);
            tries++;
        }
}

/* With no tail yet. */
static struct pair pair_of(const struct job_search *search, const struct cost_curve *head)
{
    struct job_plan alone = {1, {{.assignment = head->assignment}}};
    double whole_s = length_from(search, &alone, 0),
           room_s = lesser(
               head->pieces[0].room_until_s,
               windows_first_block_s(search->schedule, search->job, &head->assignment, whole_s));
    return (struct pair){head,
                         NULL,
                         shortest_head_s(search, &head->assignment),
                         lesser(room_s, whole_s - SLIVER_S),
                         room_s < whole_s,
                         room_s};
}

static void try_pairs(struct job_search *search)
{
    struct pick heads[MOST_HEADS], tails[MOST_TAILS];
    size_t head_count = pick_heads(search, heads);
    for (size_t h = 0; h < head_count; h++) {
        struct pair pair = pair_of(search, heads[h].curve);
        size_t count = pick_tails(search, pair.head, tails);
        for (size_t t = 0; t < count && pair.first_s <= pair.last_s; t++) {
            pair.tail = tails[t].curve;
            try_pair(search, &pair);
        }
    }
}

bool job_search_may_start(const struct schedule *schedule, const struct schedule_job *job)
{
    const struct capacity *capacity = &schedule->capacity;
    if (job->release_s > 0 || !capacity_has_node_for(capacity, job->narrowest_gpus))
        return false;
    for (size_t c = 0; c < job->input->spec.config_count; c++)
        if (capacity_within_quota(capacity, job->input, c) &&
            capacity_may_fit(capacity, &job->input->spec.configs[c]))
            return true;
    return false;
}

double job_search_find(struct job_search *search, struct schedule_job *job,
                       enum job_search_mode mode, const struct candidate_hints *hints,
                       struct job_plan *out)
{
    const struct snapshot_job *input = job->input;
    if (search->schedule->steps > search->hurry_steps)
        search->most_configs = HURRIED_CONFIGS;
    search->job = job;
    search->mode = mode;
    search->best = (struct job_plan){0};
    search->best_cost = INFINITY;
    search->curve_count = search->answer_count = 0;
    bool may_split = input->spec.preemptible && !input->spec.restartable &&
                     mode == JOB_SEARCH_BEST && !job->starved;
    bool may_stay =
        input->status.nodes && (job->pinned || !snapshot_must_leave(search->schedule->snap, input));
    may_split &= may_stay || job_search_may_start(search->schedule, job);
    if (may_stay && (mode == JOB_SEARCH_BEST || job->release_s == 0) &&
        is_open(search, hints, input->status.config))
        try_assignment(search, &job->current, 0);
    if (mode != JOB_SEARCH_NOW || job->release_s == 0)
        try_configs(search, hints, may_split);
    if (may_split)
        try_pairs(search);
    *out = search->best;
    return search->best_cost;
}

struct job_plan job_search_start_now(struct job_search *search, struct schedule_job *job)
{
    struct job_plan now = {0};
    if (job->input->status.nodes || job_search_may_start(search->schedule, job))
        job_search_find(search, job, JOB_SEARCH_NOW, NULL, &now);
    return now;
}

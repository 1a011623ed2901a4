#include "claims.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "../policies.h"
#include "andreas/base/mem.h"
#include "claim_queue.h"
#include "reclaim.h"

enum {
    MOST_FAILURES = 64
};

/* A search that has failed, and so would for anything larger. */
struct failed_search {
    int leaf; /* -1 for one among the free GPUs */
    bool later;
    const struct snapshot_config *config;
};

struct settlement {
    struct draft *draft;
    const struct demands *demands;
    struct standing *standing;
    struct claim *claims;
    bool may_defer;
    bool borrowing;           /* the second round */
    struct capacity capacity; /* less the jobs that run and the claims that are granted */
    struct capacity lasting;  /* less only the jobs that will never leave */
    struct reclaim reclaim;
    struct demand_option *options;
    int *nodes;
    int *lowest_running; /* priority, by leaf */
    int turns;
    struct failed_search failures[MOST_FAILURES];
    size_t failure_count; /* ever; the oldest are overwritten */
};

static bool has_failed(const struct settlement *settlement, struct failed_search search)
{
    const struct snapshot_pod_set *set = search.config->pod_sets;
    for (size_t i = 0; i < settlement->failure_count && i < MOST_FAILURES; i++) {
        const struct failed_search *failed = &settlement->failures[i];
        const struct snapshot_pod_set *other = failed->config->pod_sets;
        if (failed->leaf == search.leaf && failed->later >= search.later &&
            failed->config->type == search.config->type &&
            (!failed->config->within || failed->config->within == search.config->within) &&
            other->allowed_nodes == set->allowed_nodes && other->extras == set->extras &&
            other->count <= set->count && resources_fit(other->requests, set->requests))
            return true;
    }
    return false;
}

static void note_failure(struct settlement *settlement, struct failed_search search)
{
    if (search.config->pod_set_count == 1)
        settlement->failures[settlement->failure_count++ % MOST_FAILURES] = search;
}

static const struct snapshot_config *config_of(const struct settlement *settlement, size_t job,
                                               size_t config)
{
    return &settlement->draft->jobs[job].spec.configs[config];
}

/* Whether it would leave every guarantee within reach of its owner. */
static bool has_firm_room(const struct settlement *settlement, size_t job, size_t config)
{
    const struct snapshot_config *shape = config_of(settlement, job, config);
    for (int s = 0; s < shape->pod_set_count && !settlement->draft->jobs[job].spec.preemptible;
         s++) {
        int type = snapshot_set_type(shape, &shape->pod_sets[s]);
        if (snapshot_gpus_of(shape, type) >
            standing_firm_room(settlement->standing, settlement->standing->leaves[job], type))
            return false;
    }
    return true;
}

/* Whether this round has that many GPUs for its team. */
static bool is_due(const struct settlement *settlement, size_t job, size_t config)
{
    const struct standing *standing = settlement->standing;
    const struct snapshot_config *shape = config_of(settlement, job, config);
    for (int s = 0; s < shape->pod_set_count; s++) {
        int type = snapshot_set_type(shape, &shape->pod_sets[s]);
        const struct team_share *share =
            standing_of(standing, settlement->borrowing ? 0 : standing->leaves[job], type);
        int most = settlement->borrowing ? standing->gpus[type] : share->due;
        int awaited = standing_awaited(standing_of(standing, standing->leaves[job], type),
                                       settlement->draft->jobs[job].spec.priority);
        if (share->used + awaited + snapshot_gpus_of(shape, type) > most)
            return false;
    }
    return true;
}

static void record(struct settlement *settlement, size_t job, size_t config,
                   enum claim_outcome outcome)
{
    struct claim *claim = &settlement->claims[job];
    *claim = (struct claim){outcome, config, ++settlement->turns, claim->deferred};
    if (claim_is_met(claim) && !settlement->draft->jobs[job].spec.preemptible)
        standing_take_firm(settlement->standing, settlement->standing->leaves[job],
                           config_of(settlement, job, config));
}

static bool grant_free(struct settlement *settlement, size_t job, size_t config)
{
    const struct snapshot_job *input = &settlement->draft->jobs[job];
    struct failed_search search = {-1, false, config_of(settlement, job, config)};
    if (!is_due(settlement, job, config) ||
        !capacity_may_fit(&settlement->capacity, search.config) ||
        !has_firm_room(settlement, job, config) ||
        !capacity_within_quota(&settlement->capacity, input, config) ||
        (!input->status.nodes && has_failed(settlement, search)))
        return false;
    if (!capacity_fit(&settlement->capacity, search.config, settlement->nodes)) {
        note_failure(settlement, search);
        return false;
    }
    /* One that runs keeps its place until the policy moves it. */
    if (input->status.nodes)
        capacity_take(&settlement->capacity, input, input->status.config, input->status.nodes);
    else
        capacity_take(&settlement->capacity, input, config, settlement->nodes);
    standing_grant(settlement->standing, settlement->standing->leaves[job], search.config, false);
    record(settlement, job, config, CLAIM_GRANTED);
    return true;
}

/* In place of its own team's jobs, which may leave the team with more only if that is its due. */
static bool find_own_victims(struct settlement *settlement, struct reclaim_request *request)
{
    const struct snapshot_config *shape = config_of(settlement, request->job, request->config);
    const struct team_share *share =
        standing_of(settlement->standing, settlement->standing->leaves[request->job], shape->type);
    int before = share->used;
    request->from_others = false;
    if (!reclaim_outranks(&settlement->reclaim, request->job) ||
        !reclaim_find(&settlement->reclaim, request))
        return false;
    if (share->used + snapshot_gpus_of(shape, shape->type) <= before ||
        is_due(settlement, request->job, request->config))
        return true;
    reclaim_undo(&settlement->reclaim);
    return false;
}

static bool find_victims(struct settlement *settlement, struct reclaim_request *request)
{
    request->from_others = true;
    for (request->grounds = 0; request->grounds < GROUNDS_COUNT && !settlement->borrowing;
         request->grounds++)
        if (reclaim_find(&settlement->reclaim, request))
            return true;
    return find_own_victims(settlement, request);
}

static bool may_rather_wait(const struct settlement *settlement, size_t job)
{
    const struct snapshot_job_spec *spec = &settlement->draft->jobs[job].spec;
    const struct job_demand *demand = &settlement->demands->jobs[job];
    return settlement->may_defer && !demand->memory && !demand->best.late && !spec->prompt &&
           isfinite(spec->deadline_s);
}

static bool grant_reclaimed(struct settlement *settlement, size_t job, size_t config, bool later)
{
    const struct snapshot_job *input = &settlement->draft->jobs[job];
    struct reclaim_request request = {.job = job, .config = config, .later = later};
    struct failed_search search = {settlement->standing->leaves[job], later,
                                   config_of(settlement, job, config)};
    if (input->spec.never_preempts || input->status.not_before_s > settlement->draft->now_s ||
        settlement->claims[job].deferred || !has_firm_room(settlement, job, config))
        return false;
    size_t steps = settlement->reclaim.steps;
    if (has_failed(settlement, search) || !find_victims(settlement, &request)) {
        if (settlement->reclaim.steps > steps &&
            capacity_within_quota(&settlement->capacity, input, config))
            note_failure(settlement, search);
        return false;
    }
    if (may_rather_wait(settlement, job)) {
        reclaim_undo(&settlement->reclaim);
        settlement->claims[job].deferred = true;
        return false;
    }
    reclaim_commit(&settlement->reclaim, &request);
    record(settlement, job, config, CLAIM_GRANTED);
    settlement->failure_count = 0;
    return true;
}

/* Free GPUs on which it is in time are best. If it is late anyway, speed is worth a stop. */
static bool grant(struct settlement *settlement, size_t job, size_t count)
{
    const struct demand_option *options = settlement->options;
    for (size_t i = 0; i < count && !options[i].late; i++)
        if (grant_free(settlement, job, options[i].config))
            return true;
    for (size_t i = 0; i < count; i++)
        if ((options[i].late && grant_free(settlement, job, options[i].config)) ||
            grant_reclaimed(settlement, job, options[i].config, false))
            return true;
    return false;
}

static bool starves(const struct settlement *settlement, size_t job, int type)
{
    const struct draft *draft = settlement->draft;
    const struct job_memory *memory = settlement->demands->jobs[job].memory;
    if (!memory || draft->snap.starvation_s <= 0 ||
        standing_of(settlement->standing, settlement->standing->leaves[job], type)->used)
        return false;
    draft_replan(settlement->draft, memory->blocked_since_s + draft->snap.starvation_s);
    return memory->blocked_since_s + draft->snap.starvation_s <= draft->now_s;
}

static bool can_come_to_run(struct settlement *settlement, size_t job, size_t config)
{
    return has_firm_room(settlement, job, config) &&
           capacity_within_quota(&settlement->capacity, &settlement->draft->jobs[job], config) &&
           capacity_holds(&settlement->lasting, config_of(settlement, job, config));
}

static void put_next(struct settlement *settlement, size_t job, const struct demand_option *option)
{
    int leaf = settlement->standing->leaves[job],
        priority = settlement->draft->jobs[job].spec.priority;
    struct team_share *share = standing_of(settlement->standing, leaf, option->type);
    if (settlement->draft->snap.one_pool || priority <= settlement->lowest_running[leaf] ||
        (share->awaited && priority < share->awaited_priority) ||
        share->awaited + option->gpus > share->due ||
        !can_come_to_run(settlement, job, option->config))
        return;
    share->awaited += option->gpus;
    share->awaited_priority = priority;
    record(settlement, job, option->config, CLAIM_NEXT);
}

/* For a job that cannot start now. */
static bool promise(struct settlement *settlement, size_t job, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (grant_reclaimed(settlement, job, settlement->options[i].config, true))
            return true;
    for (size_t i = 0; i < count; i++) {
        size_t config = settlement->options[i].config;
        if (is_due(settlement, job, config) && can_come_to_run(settlement, job, config)) {
            standing_grant(settlement->standing, settlement->standing->leaves[job],
                           config_of(settlement, job, config), true);
            record(settlement, job, config, CLAIM_KEPT);
            return true;
        }
    }
    const struct demand_option *best = settlement->options;
    if (count && starves(settlement, job, best->type) &&
        can_come_to_run(settlement, job, best->config))
        record(settlement, job, best->config, CLAIM_STARVED);
    else if (count)
        put_next(settlement, job, best);
    return false;
}

static bool settle_growth(struct settlement *settlement, size_t job, size_t count)
{
    const struct snapshot_job *input = &settlement->draft->jobs[job];
    const struct snapshot_config *current = config_of(settlement, job, input->status.config);
    int leaf = settlement->standing->leaves[job];
    capacity_release(&settlement->capacity, input, input->status.config, input->status.nodes);
    standing_use(settlement->standing, leaf, current, -1);
    settlement->reclaim.spared[job] = true;
    if (grant(settlement, job, count))
        return true;
    settlement->reclaim.spared[job] = false;
    capacity_take(&settlement->capacity, input, input->status.config, input->status.nodes);
    standing_use(settlement->standing, leaf, current, +1);
    return false;
}

/* How many of its options come before one that would only add rent. */
static size_t count_needed(const struct demand_option *options, size_t count)
{
    size_t owned = 0;
    while (owned < count && !options[owned].late && !options[owned].rents)
        owned++;
    return owned && owned < count && !options[owned].late ? owned : count;
}

/* The policy may well have it wait instead, so it gets no turn with which to book owned GPUs. */
static bool grant_rented(struct settlement *settlement, size_t job, size_t first, size_t count)
{
    for (size_t i = first; i < count && !settlement->options[i].late; i++)
        if (grant_free(settlement, job, settlement->options[i].config)) {
            settlement->claims[job].turn = 0;
            return true;
        }
    return false;
}

/* Returns whether the claim is met. */
static bool settle(struct settlement *settlement, size_t job)
{
    const struct draft *draft = settlement->draft;
    if (settlement->reclaim.spared[job])
        return true; /* it has become a victim */
    size_t count = demand_options(settlement->demands, job, settlement->options);
    if (settlement->claims[job].outcome == CLAIM_NONE)
        settlement->claims[job] =
            (struct claim){CLAIM_DENIED, .config = settlement->demands->jobs[job].best.config};
    if (draft->jobs[job].status.nodes)
        return !snapshot_movable(&draft->jobs[job], draft->now_s) ||
               settle_growth(settlement, job, count);
    size_t needed = count_needed(settlement->options, count);
    if (grant(settlement, job, needed))
        return true;
    if (!settlement->borrowing)
        return promise(settlement, job, needed);
    return settlement->claims[job].outcome == CLAIM_DENIED &&
           grant_rented(settlement, job, needed, count);
}

static void take_running(struct settlement *settlement)
{
    const struct snapshot *snap = &settlement->draft->snap;
    for (size_t leaf = 0; leaf < settlement->standing->count; leaf++)
        settlement->lowest_running[leaf] = INT_MAX;
    for (size_t j = 0; j < snap->job_count; j++) {
        const struct snapshot_job *job = &snap->jobs[j];
        int *lowest = &settlement->lowest_running[settlement->standing->leaves[j]];
        if (!job->status.nodes)
            continue;
        *lowest = MIN(*lowest, job->spec.priority);
        capacity_take(&settlement->capacity, job, job->status.config, job->status.nodes);
        if (job->spec.endless && !job->spec.preemptible)
            capacity_take(&settlement->lasting, job, job->status.config, job->status.nodes);
    }
}

void claims_settle(struct draft *draft, const struct demands *demands, struct standing *standing,
                   bool may_defer, struct claim *out)
{
    const struct snapshot *snap = &draft->snap;
    struct settlement settlement = {
        draft,
        demands,
        standing,
        out,
        may_defer,
        .options = MEM_NEW(struct demand_option, demands->most_options),
        .nodes = MEM_NEW(int, plan_most_pods(snap)),
        .lowest_running = MEM_NEW(int, standing->count),
    };
    capacity_init(&settlement.capacity, snap);
    capacity_init(&settlement.lasting, snap);
    take_running(&settlement);
    reclaim_init(&settlement.reclaim, draft, standing, &settlement.capacity);
    struct claim_queue queue;
    claim_queue_init(&queue, standing, demands);
    for (int round = 0; round < 2; round++) {
        settlement.borrowing = round;
        settlement.failure_count = 0;
        for (size_t job; claim_queue_next(&queue, &job);)
            claim_queue_done(&queue, settle(&settlement, job));
        claim_queue_rewind(&queue);
    }
    claim_queue_clear(&queue);
    reclaim_clear(&settlement.reclaim);
    capacity_clear(&settlement.capacity);
    capacity_clear(&settlement.lasting);
    free(settlement.options);
    free(settlement.nodes);
    free(settlement.lowest_running);
}

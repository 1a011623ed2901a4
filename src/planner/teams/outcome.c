#include "outcome.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "../wait_reason.h"
#include "andreas/base/mem.h"

/* For a wait to count as a choice: of meeting the deadline, and of its electricity. */
#define LEAST_CHANCE 0.9
#define LEAST_SAVING 0.01

struct judge {
    const struct draft *draft;
    const struct demands *demands;
    const struct standing *standing;
    const struct claim *claims;
    const struct plan *plan;
    struct capacity capacity;     /* for the draft's quotas, as the plan leaves them */
    struct empty_cluster cluster; /* of the true snapshot */
    bool contested;               /* jobs of several accounts have been planned */
    int *top_priority;            /* by leaf, of the jobs that hold GPUs or are owed some */
    bool *overdrawn;              /* by type: some team has more than its share */
};

/* The policy took it to be running. */
static void restore_start(const struct job_edit *edit, struct plan_job *planned)
{
    planned->chosen.start_s = planned->chosen.legs[0].start_s = edit->start_s;
    planned->alternative = (struct plan_outlook){0};
    if (!edit->waits)
        return;
    free(planned->nodes);
    planned->nodes = NULL;
    planned->reason = edit->reason;
}

/* The first of the job's quotas that has a reason to give, and no room now. */
static const struct quota_cause *full_quota(const struct judge *judge,
                                            const struct snapshot_job *job, size_t config,
                                            enum plan_reason given)
{
    for (size_t i = 0; i < job->spec.quota_count; i++) {
        size_t q = job->spec.quotas[i];
        const struct quota_cause *cause = &judge->draft->causes[q];
        if (cause->reason != REASON_RUNS &&
            (cause->reason != REASON_QUOTA || given == REASON_QUOTA) &&
            !resources_fit(terms_quota_use(&judge->draft->snap, &job->spec.configs[config], q),
                           judge->capacity.quota_left[q]))
            return cause;
    }
    return NULL;
}

/* 1 + the reservation at whose end it is to start, or 0. */
static int awaited_reservation(const struct snapshot *snap, const struct snapshot_job *job,
                               const struct plan_outlook *outlook)
{
    for (size_t r = 0; r < snap->reservation_count && outlook->known; r++)
        if (job->spec.reservation != (int)r + 1 &&
            outlook->start_s > snap->reservations[r].to_s - 1 &&
            outlook->start_s < snap->reservations[r].to_s + snap->start_delay_s + 1)
            return (int)r + 1;
    return 0;
}

/* Borrowers fill the time until its start, so the policy sees no room before. Yet it would not
 * want the GPUs back now. */
static bool saves_by_waiting(const struct judge *judge, size_t j,
                             const struct plan_outlook *outlook)
{
    const struct snapshot *snap = &judge->draft->snap;
    const struct snapshot_job_spec *spec = &snap->jobs[j].spec;
    const struct job_memory *memory = judge->demands->jobs[j].memory;
    bool had_choice = claim_is_met(&judge->claims[j]) || (memory && memory->by_choice);
    if (!judge->contested || !had_choice || !outlook->known || spec->prompt ||
        isinf(spec->deadline_s) || outlook->on_time_chance < fmax(spec->confidence, LEAST_CHANCE))
        return false;
    plan_price(judge->plan, j);
    double now_s = judge->draft->now_s, length_s = outlook->finish_s - outlook->start_s;
    double saved_per_kwh =
        (tariff_cost_per_watt(snap->prices.tariff, now_s, now_s + length_s) -
         tariff_cost_per_watt(snap->prices.tariff, outlook->start_s, outlook->finish_s)) *
        JOULES_PER_KWH / length_s;
    return saved_per_kwh * outlook->cost.energy_kwh >
           fmax(snap->min_saving, LEAST_SAVING * fabs(outlook->cost.energy));
}

static enum plan_reason reason_of_claim(const struct judge *judge, size_t j, int type)
{
    const struct standing *standing = judge->standing;
    enum claim_outcome outcome = judge->claims[j].outcome;
    int leaf = standing->leaves[j];
    const struct team_share *share = standing_of(standing, leaf, type);
    if (outcome == CLAIM_KEPT && judge->overdrawn[type] && share->used <= ceil(share->high))
        return REASON_RECLAIM;
    if (claim_is_met(&judge->claims[j]) || !judge->contested)
        return REASON_NO_ROOM;
    if (judge->draft->edits[j].stop != STOP_PRIORITY &&
        standing_of(standing, 0, type)->used > share->used)
        return REASON_SHARE;
    return judge->top_priority[leaf] > judge->draft->jobs[j].spec.priority ? REASON_PRIORITY
                                                                           : REASON_NO_ROOM;
}

static void give_reason(struct judge *judge, size_t j, struct plan_job *planned)
{
    const struct draft *draft = judge->draft;
    const struct snapshot_job *job = &draft->jobs[j], *source = &draft->source->jobs[j];
    const struct job_edit *edit = &draft->edits[j];
    if (plan_reason_is_choice(planned->reason) || planned->reason == REASON_RENT ||
        source->status.not_before_s > draft->now_s || !job->spec.config_count)
        return;
    if (planned->reason == REASON_NEVER_FITS &&
        (!edit->reservation || wait_reason_of(&judge->cluster, &judge->capacity, source,
                                              draft->now_s) == REASON_NEVER_FITS))
        return;
    size_t config = planned->chosen.known ? planned->chosen.config : judge->claims[j].config;
    const struct quota_cause *cause = full_quota(judge, job, config, planned->reason);
    bool own_quota =
        planned->reason == REASON_QUOTA && source->spec.quota_count == job->spec.quota_count;
    bool barred = edit->reservation &&
                  (planned->reason == REASON_NEVER_FITS || planned->reason == REASON_NOT_BEFORE ||
                   edit->stop == STOP_RESERVATION);
    planned->reservation = barred  ? edit->reservation
                           : cause ? cause->reservation
                                   : awaited_reservation(&draft->snap, job, &planned->chosen);
    planned->reason = planned->reservation ? REASON_RESERVATION
                      : cause              ? cause->reason
                      : own_quota          ? REASON_QUOTA
                      : saves_by_waiting(judge, j, &planned->chosen)
                          ? REASON_CHEAPER_POWER
                          : reason_of_claim(judge, j, job->spec.configs[config].type);
}

static void give_reasons(const struct draft *draft, const struct demands *demands,
                         const struct standing *standing, const struct claim *claims,
                         struct plan *plan)
{
    const struct snapshot *snap = &draft->snap;
    struct judge judge = {draft,
                          demands,
                          standing,
                          claims,
                          plan,
                          .cluster.snap = draft->source,
                          .top_priority = MEM_NEW(int, standing->count),
                          .overdrawn = MEM_NEW(bool, snap->type_count)};
    capacity_init(&judge.capacity, snap);
    for (int n = 0; n < (int)standing->count; n++) {
        judge.top_priority[n] = INT_MIN;
        for (int type = 0; n && type < (int)snap->type_count; type++)
            judge.overdrawn[type] |=
                standing_of(standing, n, type)->used > ceil(standing_of(standing, n, type)->high);
    }
    for (size_t j = 0; j < snap->job_count; j++) {
        judge.contested |= draft->terms.jobs[j].account != draft->terms.jobs[0].account;
        int *top = &judge.top_priority[standing->leaves[j]];
        if (plan->jobs[j].nodes && snap->jobs[j].spec.quota_count)
            capacity_take(&judge.capacity, &snap->jobs[j], plan->jobs[j].chosen.config,
                          plan->jobs[j].nodes);
        if ((plan->jobs[j].nodes || claims[j].turn) && !snap->one_pool)
            *top = MAX(*top, snap->jobs[j].spec.priority);
    }
    for (size_t j = 0; j < snap->job_count; j++)
        if (!plan->jobs[j].nodes && !draft->edits[j].waits)
            give_reason(&judge, j, &plan->jobs[j]);
    capacity_clear(&judge.capacity);
    empty_cluster_clear(&judge.cluster);
    free(judge.top_priority);
    free(judge.overdrawn);
}

static void count_job(const struct draft *draft, const struct job_demand *demand, size_t j,
                      struct plan *plan)
{
    const struct snapshot *snap = &draft->snap;
    const struct snapshot_job *job = &snap->jobs[j];
    const struct plan_job *planned = &plan->jobs[j];
    if (!job->spec.config_count || planned->reason == REASON_NEVER_FITS ||
        plan_reason_is_choice(planned->reason))
        return;
    bool owed = planned->reason == REASON_NO_ROOM || plan_reason_is_turn(planned->reason);
    const struct snapshot_config *config =
        &job->spec.configs[planned->nodes || !demand->wants ? planned->chosen.config
                                                            : demand->best.config];
    for (const struct snapshot_pod_set *set = config->pod_sets;
         set < config->pod_sets + config->pod_set_count; set++)
        for (int team = job->spec.team; team; team = snap->teams[team - 1].parent) {
            struct plan_share *share = &plan->shares[(size_t)(team - 1) * snap->type_count +
                                                     (size_t)snapshot_set_type(config, set)];
            *(planned->nodes ? &share->used : &share->waiting) += set->count * set->requests.gpus;
            int gpus = snapshot_gpus_of(config, snapshot_set_type(config, set));
            if (owed && (!share->least_waiting || gpus < share->least_waiting))
                share->least_waiting = gpus;
        }
}

void outcome_write(const struct draft *draft, const struct demands *demands,
                   const struct standing *standing, const struct claim *claims, struct plan *plan)
{
    const struct snapshot *snap = &draft->snap;
    for (size_t j = 0; j < snap->job_count; j++) {
        plan->jobs[j].stop = draft->edits[j].stop;
        if (plan->jobs[j].stop == STOP_RESERVATION)
            plan->jobs[j].reservation = draft->edits[j].reservation;
        if (draft->edits[j].start_s == 0)
            continue;
        plan_weigh_alternative(plan, j);
        restore_start(&draft->edits[j], &plan->jobs[j]);
    }
    give_reasons(draft, demands, standing, claims, plan);
    plan->replan_s = fmin(plan->replan_s, draft->replan_s);
    plan->shares = MEM_NEW(struct plan_share, snap->team_count * snap->type_count);
    for (size_t i = 0; i < snap->team_count * snap->type_count; i++) {
        const struct team_share *share = &standing->shares[snap->type_count + i];
        plan->shares[i] =
            (struct plan_share){.guaranteed = share->promised, .share = share->target};
    }
    for (size_t j = 0; j < snap->job_count; j++)
        count_job(draft, &demands->jobs[j], j, plan);
}

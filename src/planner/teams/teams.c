/* The first tier of a plan: how many GPUs each team may have, and who must give some back. It edits
 * a copy of the snapshot, and the policy, the second tier, plans that by cost. So late costs move
 * no GPUs between teams under any policy. */
#include <math.h>
#include <stdlib.h>

#include "../job_ids.h"
#include "../policies.h"
#include "accounts.h"
#include "andreas/base/mem.h"
#include "outcome.h"
#include "reservations.h"

/* After a plan that has changed what the next one knows of the teams' wants, it looks again
 * in this share of the minimum run time, or in a second. */
#define SECOND_LOOK 0.1

bool teams_matter(const struct snapshot *snap)
{
    bool ranked = false;
    for (size_t j = 0; j < snap->job_count && !snap->one_pool; j++)
        ranked |= snap->jobs[j].spec.priority || snap->jobs[j].spec.never_preempts;
    return ranked || snap->team_count || snap->reservation_count;
}

static void cap_teams(struct draft *draft)
{
    const struct snapshot *snap = &draft->snap;
    size_t *quotas = MEM_NEW(size_t, snap->team_count);
    for (size_t t = 0; t < snap->team_count; t++)
        if (snap->teams[t].max_gpus < SNAPSHOT_ANY_GPUS)
            quotas[t] = 1 + draft_add_quota(draft, snap->teams[t].max_gpus, (struct quota_terms){0},
                                            (struct quota_cause){.reason = REASON_TEAM_CAP});
    for (size_t j = 0; j < snap->job_count; j++)
        for (int team = snap->jobs[j].spec.team; team; team = snap->teams[team - 1].parent)
            if (quotas[team - 1])
                draft_charge(draft, j, quotas[team - 1] - 1);
    free(quotas);
}

/* Whether any team but the first job's, and those above it, is guaranteed a GPU. */
static bool others_have_guarantees(const struct standing *standing)
{
    const struct snapshot *snap = &standing->draft->snap;
    for (int n = 1; n < (int)standing->count && snap->job_count; n++) {
        int node = standing->leaves[0];
        while (node > 0 && node != n)
            node = standing->parents[node];
        for (int type = 0; node != n && type < (int)snap->type_count; type++)
            if (standing_of(standing, n, type)->guaranteed >= 1)
                return true;
    }
    return false;
}

/* Whether a job that was taken to want GPUs waits by choice, or the reverse, while others wait. */
static bool misjudged(const struct demands *demands, const struct plan *plan)
{
    bool any = false, contested = false;
    for (size_t j = 0; j < plan->job_count; j++) {
        enum plan_reason reason = plan->jobs[j].reason;
        const struct job_memory *memory = demands->jobs[j].memory;
        bool chose = memory && memory->by_choice;
        any |= !plan->jobs[j].nodes && chose != plan_reason_is_choice(reason);
        contested |= reason == REASON_SHARE || reason == REASON_PRIORITY ||
                     (chose && reason == REASON_NO_ROOM);
    }
    return any && contested;
}

/* Other jobs have lost work for these. If the policy paused one to save cents, it would take GPUs
 * back again, and so on for ever. */
static void keep_takers_running(struct draft *draft, const struct demands *demands)
{
    for (size_t j = 0; j < draft->snap.job_count; j++) {
        const struct job_memory *memory = demands->jobs[j].memory;
        if (draft->jobs[j].status.nodes && memory && memory->taken_gpus)
            draft->jobs[j].spec.prompt = true;
    }
}

/* Returns whether a job that it could have taken GPUs back for turned out to want them now. */
static bool plan_once(const struct snapshot *snap, const struct plan_request *request,
                      const struct plan *previous, bool may_defer, struct plan *out)
{
    struct draft *draft = out->draft = MEM_NEW(struct draft, 1);
    struct demands demands;
    struct standing standing;
    struct claim *claims = MEM_NEW(struct claim, snap->job_count);
    draft_init(draft, snap, request->now_s);
    cap_teams(draft);
    reservations_apply(draft);
    demands_init(&demands, draft, out->ids, previous);
    standing_init(&standing, draft, &demands);
    size_t accounts = accounts_assign(draft, &standing);
    if (accounts > 1 || others_have_guarantees(&standing)) {
        claims_settle(draft, &demands, &standing, may_defer, claims);
        accounts_limit(draft, &demands, &standing, claims, accounts);
    }
    keep_takers_running(draft, &demands);
    struct plan_request with_outlooks = *request;
    with_outlooks.detail = PLAN_ON_DEMAND;
    policy_plan(&draft->snap, &with_outlooks, out);
    outcome_write(draft, &demands, &standing, claims, out);
    out->team_memory = MEM_UNSET(struct job_memory, snap->job_count);
    for (size_t j = 0; j < snap->job_count; j++)
        out->team_memory[j] = job_memory_of(demands.jobs[j].memory, draft, j, &out->jobs[j]);
    if (accounts > 1 && misjudged(&demands, out))
        out->replan_s =
            fmin(out->replan_s, request->now_s + fmax(SECOND_LOOK * snap->min_run_s, 1));
    bool again = false;
    for (size_t j = 0; j < snap->job_count; j++)
        again |= claims[j].deferred && !out->jobs[j].nodes &&
                 !plan_reason_is_choice(out->jobs[j].reason);
    mem_recycle(claims);
    standing_clear(&standing);
    demands_clear(&demands);
    return again;
}

void teams_plan(const struct snapshot *snap, const struct plan_request *request, struct plan *out)
{
    const struct tariff *tariff = snap->prices.tariff;
    bool may_defer = request->policy == POLICY_HORIZON &&
                     tariff_step_at(tariff, request->now_s) + 1 < tariff->count;
    if (!plan_once(snap, request, request->previous, may_defer, out))
        return;
    struct plan first = *out;
    plan_clear_jobs(&first);
    *out = (struct plan){.ids = job_ids_of(snap)};
    plan_once(snap, request, &first, false, out);
    plan_clear(&first);
}

void teams_free_draft(struct draft *draft)
{
    if (draft)
        draft_clear(draft);
    free(draft);
}

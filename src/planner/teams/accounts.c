#include "accounts.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/base/sort.h"
#include "andreas/planner/shares.h"

/* A share is never expected to rise sooner than this. */
#define SOONEST_RISE_S 60

/* By leaf, then by falling priority. Jobs that wait and may stop no other are apart. */
static uint64_t account_key(const struct snapshot *snap, const struct snapshot_job *job, int leaf)
{
    int64_t priority = snap->one_pool ? 0 : job->spec.priority;
    bool apart = !snap->one_pool && job->spec.never_preempts && !job->status.nodes;
    return (uint64_t)leaf << 33 | (uint64_t)(INT32_MAX - priority) << 1 | apart;
}

size_t accounts_assign(struct draft *draft, const struct standing *standing)
{
    const struct snapshot *snap = &draft->snap;
    struct sort_item *keys = MEM_NEW(struct sort_item, snap->job_count);
    for (size_t j = 0; j < snap->job_count; j++)
        keys[j] = (struct sort_item){account_key(snap, &snap->jobs[j], standing->leaves[j]), j};
    sort_items(keys, snap->job_count);
    size_t count = 0;
    for (size_t i = 0; i < snap->job_count; i++) {
        count += !i || keys[i - 1].key != keys[i].key;
        draft->terms.jobs[keys[i].index].account = (int)count - 1;
    }
    free(keys);
    return count;
}

/* What an account, or the unstoppable jobs of a team, have of one type. */
struct holding {
    int leaf, priority;
    int gpus; /* held, granted or kept */
    int next; /* the most of a job that is owed a turn, though nothing is kept for it */
    int most; /* that its jobs could use together */
    bool waits, claims;
    bool backlog;                  /* some of its claims get no GPUs now */
    double gpu_seconds, longest_s; /* of work left */
    double granted_s; /* the longest of those that have yet to start on what they are granted */
    size_t quota;     /* 1 + its index, or 0 */
};

struct limiter {
    struct draft *draft;
    const struct demands *demands;
    const struct standing *standing;
    const struct claim *claims;
    size_t count;
    struct holding *accounts;
    struct holding *firm; /* by node of the standing */
    int *most;            /* by job */
};

static void add_holding(const struct limiter *limiter, size_t j, int type, struct holding *holding)
{
    const struct snapshot_job *job = &limiter->draft->jobs[j];
    const struct claim *claim = &limiter->claims[j];
    const struct snapshot_config *config =
        &job->spec.configs[job->status.nodes ? job->status.config : claim->config];
    int gpus = snapshot_gpus_of(config, type),
        claimed = snapshot_gpus_of(&job->spec.configs[claim->config], type);
    holding->priority = job->spec.priority;
    holding->leaf = limiter->standing->leaves[j];
    holding->gpus += MAX(job->status.nodes ? gpus : 0, claim_is_met(claim) ? claimed : 0);
    holding->most = MIN(holding->most + limiter->most[j], SNAPSHOT_ANY_GPUS);
    holding->waits |= !job->status.nodes;
    holding->claims |= claim->outcome != CLAIM_NONE;
    holding->backlog |=
        !job->status.nodes && claim->outcome != CLAIM_NONE && claim->outcome != CLAIM_GRANTED;
    if (claim->turn && !claim_is_met(claim))
        holding->next = MAX(holding->next, claimed);
    if (gpus && (job->status.nodes || claim->outcome != CLAIM_NONE)) {
        double left_s = job->spec.endless
                            ? SNAPSHOT_ENDLESS_S
                            : limiter->demands->jobs[j].mean_work * config->run.median_s;
        holding->gpu_seconds += left_s * gpus;
        holding->longest_s = fmax(holding->longest_s, left_s);
        if (!job->status.nodes && claim->outcome == CLAIM_GRANTED)
            holding->granted_s = fmax(holding->granted_s, left_s);
    }
}

static void count_holdings(const struct limiter *limiter, int type)
{
    const struct draft *draft = limiter->draft;
    for (size_t a = 0; a < limiter->count; a++)
        limiter->accounts[a] = (struct holding){0};
    for (size_t n = 0; n < limiter->standing->count; n++)
        limiter->firm[n] = (struct holding){0};
    for (size_t j = 0; j < draft->snap.job_count; j++) {
        const struct snapshot_job_spec *spec = &draft->jobs[j].spec;
        limiter->most[j] = 0;
        for (size_t c = 0; c < spec->config_count; c++)
            limiter->most[j] = MAX(limiter->most[j], snapshot_gpus_of(&spec->configs[c], type));
        if (limiter->most[j])
            add_holding(limiter, j, type, &limiter->accounts[draft->terms.jobs[j].account]);
        if (limiter->most[j] && !spec->preemptible)
            add_holding(limiter, j, type, &limiter->firm[limiter->standing->leaves[j]]);
    }
}

/* What nobody is guaranteed, or a parent has beyond its children, is split among the teams that
 * might take it, so that together they cannot take more. */
static void limit_firm(const struct limiter *limiter, int type)
{
    const struct standing *standing = limiter->standing;
    int *takers = MEM_NEW(int, standing->count);
    bool guarantees = false;
    for (int n = 1; n < (int)standing->count; n++) {
        guarantees |= standing_of(standing, n, type)->guaranteed >= 1;
        for (int node = n; node >= 0 && limiter->firm[n].waits; node = standing->parents[node])
            takers[node]++;
    }
    for (int n = 1; n < (int)standing->count && guarantees; n++) {
        struct holding *firm = &limiter->firm[n];
        int cap = firm->gpus;
        for (int node = n; node >= 0 && firm->waits; node = standing->parents[node])
            cap += MAX(standing_of(standing, node, type)->firm_spare, 0) / MAX(takers[node], 1);
        if (firm->waits && cap < MIN(firm->most, standing->gpus[type]))
            firm->quota =
                1 + draft_add_quota(limiter->draft, cap, (struct quota_terms){.type = type + 1},
                                    (struct quota_cause){.reason = REASON_NO_BORROWING});
    }
    free(takers);
}

static double drained_s(const struct holding *holding)
{
    return holding->gpus && holding->backlog
               ? fmax(holding->gpu_seconds / holding->gpus, holding->longest_s)
               : holding->granted_s;
}

/* A quota keeps room for other accounts' claims, and is expected to hold until those with a backlog
 * have worked it off, and the others have run what they are granted. A job that counted on more
 * before then would book the very GPUs that they are to start on. */
static void limit_accounts(const struct limiter *limiter, int type)
{
    const struct standing *standing = limiter->standing;
    double last_s = 0, next_to_last_s = 0;
    int claimants = 0;
    for (size_t a = 0; a < limiter->count; a++) {
        double own_s = drained_s(&limiter->accounts[a]);
        next_to_last_s = fmax(next_to_last_s, fmin(own_s, last_s));
        last_s = fmax(last_s, own_s);
        claimants += limiter->accounts[a].claims;
    }
    int idle = standing->gpus[type] - standing_of(standing, 0, type)->used;
    for (struct holding *account = limiter->accounts; account < limiter->accounts + limiter->count;
         account++) {
        const struct team_share *share = standing_of(standing, account->leaf, type);
        int room = MAX(idle, shares_whole_gpus(share->nominal) - share->used) -
                   standing_awaited(share, account->priority);
        int cap = account->gpus + MAX(room, account->next);
        double to_s = fmax(drained_s(account) == last_s ? next_to_last_s : last_s, SOONEST_RISE_S);
        if (claimants > account->claims && cap < MIN(account->most, standing->gpus[type]))
            account->quota =
                1 + draft_add_quota(limiter->draft, cap, (struct quota_terms){type + 1, 0, to_s},
                                    (struct quota_cause){0});
    }
}

static void limit_type(const struct limiter *limiter, int type)
{
    struct draft *draft = limiter->draft;
    count_holdings(limiter, type);
    limit_firm(limiter, type);
    limit_accounts(limiter, type);
    for (size_t j = 0; j < draft->snap.job_count; j++) {
        size_t firm = limiter->firm[limiter->standing->leaves[j]].quota;
        size_t own = limiter->accounts[draft->terms.jobs[j].account].quota;
        if (limiter->most[j] && firm && !draft->jobs[j].spec.preemptible)
            draft_charge(draft, j, firm - 1);
        if (limiter->most[j] && own)
            draft_charge(draft, j, own - 1);
    }
}

/* A team that has its part, and a queue behind it, fills what it is granted in the policy's order.
 */
static bool needs_turn(const struct limiter *limiter, size_t j, const bool *denied)
{
    const struct snapshot_job *job = &limiter->draft->jobs[j];
    const struct claim *claim = &limiter->claims[j];
    if (job->status.nodes || !claim->turn || limiter->count == 1)
        return false;
    const struct team_share *share = standing_of(limiter->standing, limiter->standing->leaves[j],
                                                 job->spec.configs[claim->config].type);
    return !denied[limiter->draft->terms.jobs[j].account] || !claim_is_met(claim) ||
           job->spec.priority ||
           share->used - share->pending <
               shares_whole_gpus(fmax(share->guaranteed, fmin(share->nominal, share->target)));
}

/* An account goes by the first of its claims that was met. */
static void give_turns(const struct limiter *limiter)
{
    struct draft *draft = limiter->draft;
    int *numbers = MEM_NEW(int, limiter->count), last = (int)draft->snap.job_count * 2;
    for (size_t a = 0; a < limiter->count; a++)
        numbers[a] = last + 1 + (int)a;
    bool *denied = MEM_NEW(bool, limiter->count);
    for (size_t j = 0; j < draft->snap.job_count; j++)
        denied[draft->terms.jobs[j].account] |= limiter->claims[j].outcome == CLAIM_DENIED;
    for (size_t j = 0; j < draft->snap.job_count; j++) {
        int turn = limiter->claims[j].turn, *number = &numbers[draft->terms.jobs[j].account];
        *number = turn ? MIN(*number, turn) : *number;
        if (needs_turn(limiter, j, denied))
            draft->terms.jobs[j].turn = turn;
    }
    for (size_t j = 0; j < draft->snap.job_count; j++)
        draft->terms.jobs[j].account = numbers[draft->terms.jobs[j].account];
    free(numbers);
    free(denied);
}

void accounts_limit(struct draft *draft, const struct demands *demands,
                    const struct standing *standing, const struct claim *claims, size_t count)
{
    struct limiter limiter = {draft,
                              demands,
                              standing,
                              claims,
                              count,
                              MEM_NEW(struct holding, count),
                              MEM_NEW(struct holding, standing->count),
                              MEM_NEW(int, draft->snap.job_count)};
    for (int type = 0; type < (int)draft->snap.type_count; type++)
        limit_type(&limiter, type);
    give_turns(&limiter);
    free(limiter.accounts);
    free(limiter.firm);
    free(limiter.most);
}

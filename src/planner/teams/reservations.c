#include "reservations.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/digest.h"
#include "andreas/base/map.h"
#include "andreas/base/mem.h"

/* "Very likely", unless a job's own confidence is higher. */
#define LEAST_CONFIDENCE 0.95

/* A pod set's allowed nodes, less those of a reservation. */
struct other_nodes {
    const bool *flags;
    int gpus[]; /* by type */
};

struct keeper {
    struct draft *draft;
    const struct snapshot_reservation *reservation;
    int number;      /* as a job names it */
    double begins_s; /* from now; when jobs must be told to stop */
    double ends_s;
    struct map remainders; /* by the address of the allowed nodes */
    const bool *last_allowed;
    const struct other_nodes *last_remainder;
};

static double begins_s(const struct draft *draft, const struct snapshot_reservation *reservation)
{
    double ahead_s = reservation->from_s - draft->snap.stop_delay_s - draft->now_s;
    return ahead_s > 1e-3 ? ahead_s : 0;
}

/* Whether the job, if it ran in that configuration as soon as it can, might still hold its GPUs
 * when the reservation begins. */
static bool overstays(const struct keeper *keeper, const struct snapshot_job *job, size_t config)
{
    const struct draft *draft = keeper->draft;
    bool stays = job->status.nodes && job->status.config == config;
    double start_s =
        stays ? 0 : fmax(job->status.not_before_s - draft->now_s, 0) + draft->snap.start_delay_s;
    double locked_s =
        stays ? job->status.locked_until_s - draft->now_s : start_s + draft->snap.min_run_s;
    if (keeper->begins_s == 0 || (job->spec.preemptible && locked_s <= keeper->begins_s))
        return keeper->begins_s == 0;
    const struct snapshot_config *shape = &job->spec.configs[config];
    double left = duration_quantile_s(snapshot_work_left(job, shape),
                                      fmax(job->spec.confidence, LEAST_CONFIDENCE));
    double run_s =
        stays ? snapshot_run_s(&draft->snap, shape, job->status.nodes) : shape->run.median_s;
    double lead_s = stays ? fmax(job->status.progress_from_s - draft->now_s, 0)
                          : job->status.has_run * job->spec.restart_s;
    return draft->now_s + start_s + lead_s + left * run_s > keeper->reservation->from_s;
}

static const struct other_nodes *remainder_of(struct keeper *keeper, const bool *allowed)
{
    if (keeper->last_remainder && keeper->last_allowed == allowed)
        return keeper->last_remainder;
    const struct snapshot *snap = &keeper->draft->snap;
    struct map_key key = map_key_of((uintptr_t)allowed);
    struct other_nodes *remainder = map_get(&keeper->remainders, key.text);
    if (!remainder) {
        bool *flags = draft_own(keeper->draft, MEM_NEW(bool, snap->node_count));
        remainder = mem_array(1, sizeof *remainder + snap->type_count * sizeof *remainder->gpus);
        remainder->flags = flags;
        for (size_t n = 0; n < snap->node_count; n++) {
            const struct snapshot_node_spec *node = &snap->nodes[n].spec;
            flags[n] = (!allowed || allowed[n]) && !keeper->reservation->nodes[n];
            remainder->gpus[node->type] += flags[n] && !node->closed ? node->gpus : 0;
        }
        map_put(&keeper->remainders, key.text, remainder);
    }
    keeper->last_allowed = allowed;
    return keeper->last_remainder = remainder;
}

static bool fits_elsewhere(struct keeper *keeper, const struct snapshot_config *config)
{
    for (const struct snapshot_pod_set *set = config->pod_sets;
         set < config->pod_sets + config->pod_set_count; set++)
        if (remainder_of(keeper, set->allowed_nodes)->gpus[snapshot_set_type(config, set)] <
            set->count * set->requests.gpus)
            return false;
    return true;
}

static void set_allowed(struct draft *draft, size_t job, size_t config, int set, const bool *flags)
{
    ((struct snapshot_pod_set *)draft_configs(draft, job)[config].pod_sets)[set].allowed_nodes =
        flags;
}

static bool runs_on(const struct snapshot_job *job, const bool *nodes)
{
    int pods = job->status.nodes ? snapshot_pod_count(&job->spec.configs[job->status.config]) : 0;
    while (pods > 0 && !nodes[job->status.nodes[pods - 1]])
        pods--;
    return pods > 0;
}

static void stop_for(const struct keeper *keeper, size_t job)
{
    draft_stop(keeper->draft, job, STOP_RESERVATION);
    keeper->draft->edits[job].reservation = keeper->number;
}

/* `closed` is set if the policy itself keeps all starts off the nodes. */
static void keep_job_off(struct keeper *keeper, size_t j, bool closed)
{
    struct draft *draft = keeper->draft;
    struct snapshot_job *job = &draft->jobs[j];
    const struct snapshot_reservation *reservation = keeper->reservation;
    if (keeper->begins_s == 0 && runs_on(job, reservation->nodes) &&
        snapshot_movable(job, draft->now_s))
        stop_for(keeper, j);
    if (job->status.nodes && !job->spec.preemptible)
        return;
    bool confined = true, in_time = false;
    for (size_t c = 0; c < job->spec.config_count && confined; c++)
        confined = !fits_elsewhere(keeper, &job->spec.configs[c]);
    for (size_t c = 0; c < job->spec.config_count && confined && !in_time; c++)
        in_time = !overstays(keeper, job, c);
    if (confined && !in_time && !job->status.nodes) {
        job->status.not_before_s = fmax(job->status.not_before_s, reservation->to_s);
        draft->edits[j].reservation = keeper->number;
        return;
    }
    /* Waiting for cheap power, it could miss its last chance. */
    job->spec.prompt |=
        confined && isfinite(job->spec.deadline_s) && job->spec.deadline_s > reservation->from_s;
    for (size_t c = 0; c < job->spec.config_count && !closed; c++) {
        if (!overstays(keeper, job, c))
            continue;
        for (int s = 0; s < job->spec.configs[c].pod_set_count; s++)
            set_allowed(
                draft, j, c, s,
                remainder_of(keeper, job->spec.configs[c].pod_sets[s].allowed_nodes)->flags);
        draft->edits[j].reservation = keeper->number;
    }
}

static void keep_nodes(struct keeper *keeper)
{
    struct draft *draft = keeper->draft;
    bool named = false;
    for (size_t j = 0; j < draft->snap.job_count; j++)
        named |= draft->jobs[j].spec.reservation == keeper->number;
    if (!named)
        *MEM_PUSH(draft->terms.closures, draft->terms.closure_count) =
            (struct closure){keeper->reservation->nodes, keeper->begins_s, keeper->ends_s};
    for (size_t j = 0; j < draft->snap.job_count; j++)
        if (draft->jobs[j].spec.reservation != keeper->number)
            keep_job_off(keeper, j, !named && keeper->begins_s == 0);
    map_clear(&keeper->remainders, free);
}

struct leaver {
    size_t job;
    int gpus;
    double loss;
};

static int compare_leavers(const void *left, const void *right)
{
    const struct leaver *a = left, *b = right;
    double order = a->loss / a->gpus - b->loss / b->gpus;
    if (order == 0)
        order = a->gpus - b->gpus;
    return order != 0 ? (order < 0 ? -1 : 1) : a->job < b->job ? -1 : 1;
}

static int running_gpus(const struct snapshot_job *job, int type)
{
    return job->status.nodes ? snapshot_gpus_of(&job->spec.configs[job->status.config], type) : 0;
}

/* Stops outsiders, with the least loss, until they hold no more than `most`. */
static void thin_out(const struct keeper *keeper, const bool *outsiders, int type, int most)
{
    struct draft *draft = keeper->draft;
    struct leaver *leavers = MEM_NEW(struct leaver, draft->snap.job_count);
    size_t count = 0, taken = 0;
    int excess = -most;
    for (size_t j = 0; j < draft->snap.job_count; j++) {
        int gpus = outsiders[j] ? running_gpus(&draft->jobs[j], type) : 0;
        excess += gpus;
        if (gpus && snapshot_movable(&draft->jobs[j], draft->now_s))
            leavers[count++] = (struct leaver){j, gpus, draft_loss(&draft->jobs[j])};
    }
    qsort(leavers, count, sizeof *leavers, compare_leavers);
    while (taken < count && excess > 0)
        excess -= leavers[taken++].gpus;
    while (taken-- > 0)
        if (excess + leavers[taken].gpus <= 0)
            excess += leavers[taken].gpus;
        else
            stop_for(keeper, leavers[taken].job);
    free(leavers);
}

/* Whether it would overstay in every way to run on the type. If only in some, those are barred. */
static bool must_overstay(const struct keeper *keeper, size_t j, int type, const bool *nowhere)
{
    const struct snapshot_job *job = &keeper->draft->jobs[j];
    if (running_gpus(job, type) && overstays(keeper, job, job->status.config))
        return true;
    size_t ways = 0, late = 0;
    for (size_t c = 0; c < job->spec.config_count; c++)
        if (snapshot_gpus_of(&job->spec.configs[c], type)) {
            ways++;
            late += overstays(keeper, job, c);
        }
    bool all = late == ways && !running_gpus(job, type);
    for (size_t c = 0; late && !all && c < job->spec.config_count; c++)
        if (snapshot_gpus_of(&job->spec.configs[c], type) && overstays(keeper, job, c))
            set_allowed(keeper->draft, j, c, 0, nowhere);
    return ways && all;
}

static bool may_use(const struct snapshot_job *job, int type)
{
    for (size_t c = 0; c < job->spec.config_count; c++)
        if (snapshot_gpus_of(&job->spec.configs[c], type))
            return true;
    return false;
}

/* The outsiders may hold `most` until ends_s. Those that would overstay count from now on. */
static void cap_outsiders(const struct keeper *keeper, const bool *outsiders, int type, int most,
                          double ends_s)
{
    struct draft *draft = keeper->draft;
    struct quota_cause cause = {REASON_RESERVATION, keeper->number};
    size_t during = draft_add_quota(
        draft, most, (struct quota_terms){type + 1, keeper->begins_s, ends_s}, cause);
    size_t before = draft_add_quota(draft, most, (struct quota_terms){type + 1, 0, ends_s}, cause);
    const bool *nowhere = draft_own(draft, MEM_NEW(bool, draft->snap.node_count));
    if (keeper->begins_s == 0)
        thin_out(keeper, outsiders, type, MAX(most, 0));
    for (size_t j = 0; j < draft->snap.job_count; j++) {
        if (!outsiders[j] || !may_use(&draft->jobs[j], type))
            continue;
        if (keeper->begins_s > 0 && must_overstay(keeper, j, type, nowhere))
            draft_charge(draft, j, before);
        draft_charge(draft, j, during);
    }
}

static bool holds_at(const struct draft *draft, const struct snapshot_reservation *reservation,
                     double time_s)
{
    return begins_s(draft, reservation) <= time_s && time_s < reservation->to_s - draft->now_s;
}

/* Writes by type the GPUs that no reservation has at that time. */
static void count_unreserved(const struct draft *draft, double time_s, int *gpus)
{
    const struct snapshot *snap = &draft->snap;
    const struct snapshot_reservation *end = snap->reservations + snap->reservation_count;
    bool *shut = MEM_NEW(bool, snap->node_count);
    for (const struct snapshot_reservation *each = snap->reservations; each < end; each++)
        for (size_t n = 0; each->nodes && n < snap->node_count && holds_at(draft, each, time_s);
             n++)
            shut[n] |= each->nodes[n];
    draft_count_gpus(draft, shut, gpus);
    for (const struct snapshot_reservation *each = snap->reservations; each < end; each++)
        for (size_t i = 0; i < each->gpus.count && holds_at(draft, each, time_s); i++) {
            int *left = &gpus[each->gpus.items[i].of];
            *left = (int)MAX(*left - each->gpus.items[i].value, 0);
        }
    free(shut);
}

/* Caps the jobs that do not name it. If other reservations hold as it begins, it also caps those
 * that name none of them, to what all leave together. */
static void keep_gpus(const struct keeper *keeper, const int *all_gpus)
{
    struct draft *draft = keeper->draft;
    const struct snapshot *snap = &draft->snap;
    bool *outsiders = MEM_NEW(bool, snap->job_count), *counted = MEM_NEW(bool, snap->type_count);
    for (size_t j = 0; j < snap->job_count; j++)
        outsiders[j] = snap->jobs[j].spec.reservation != keeper->number;
    struct amounts own = keeper->reservation->gpus;
    for (const struct amount *each = own.items; each < own.items + own.count; each++)
        cap_outsiders(keeper, outsiders, (int)each->of, all_gpus[each->of] - (int)each->value,
                      keeper->ends_s);

    size_t together = 0;
    double ends_s = INFINITY;
    for (size_t r = 0; r < snap->reservation_count; r++) {
        const struct snapshot_reservation *other = &snap->reservations[r];
        if (!holds_at(draft, other, keeper->begins_s))
            continue;
        together++;
        ends_s = fmin(ends_s, other->to_s - draft->now_s);
        for (size_t i = 0; i < other->gpus.count; i++)
            counted[other->gpus.items[i].of] = true;
        for (size_t j = 0; j < snap->job_count; j++)
            outsiders[j] &= snap->jobs[j].spec.reservation != (int)r + 1;
    }
    int *left = MEM_NEW(int, snap->type_count);
    if (together > 1)
        count_unreserved(draft, keeper->begins_s, left);
    for (size_t type = 0; type < snap->type_count && together > 1; type++)
        if (counted[type])
            cap_outsiders(keeper, outsiders, (int)type, left[type], ends_s);
    free(left);
    free(counted);
    free(outsiders);
}

static void note_reserved(const struct keeper *keeper)
{
    const struct snapshot *snap = &keeper->draft->snap;
    const struct snapshot_reservation *reservation = keeper->reservation;
    int *reserved = &keeper->draft->reserved[(size_t)(keeper->number - 1) * snap->type_count];
    for (size_t i = 0; i < reservation->gpus.count; i++)
        reserved[reservation->gpus.items[i].of] = (int)reservation->gpus.items[i].value;
    for (size_t n = 0; reservation->nodes && n < snap->node_count; n++) {
        const struct snapshot_node_spec *node = &snap->nodes[n].spec;
        reserved[node->type] +=
            reservation->nodes[n] && !node->closed ? node->gpus - node->held_gpus : 0;
    }
}

void reservations_apply(struct draft *draft)
{
    const struct snapshot *snap = &draft->snap;
    for (size_t r = 0; r < snap->reservation_count; r++) {
        const struct snapshot_reservation *reservation = &snap->reservations[r];
        struct keeper keeper = {draft, reservation, (int)r + 1, begins_s(draft, reservation),
                                .ends_s = reservation->to_s - draft->now_s};
        if (keeper.ends_s <= 0)
            continue;
        if (reservation->nodes)
            keep_nodes(&keeper);
        keep_gpus(&keeper, draft->gpus);
        if (keeper.begins_s == 0)
            note_reserved(&keeper);
        draft_replan(draft, draft->now_s + keeper.begins_s);
        draft_replan(draft, reservation->to_s);
        const double facts[] = {reservation->from_s, reservation->to_s, keeper.begins_s == 0};
        draft->terms.digest +=
            digest_bytes(digest_numbers(0, facts, COUNT_OF(facts)), reservation->nodes,
                         reservation->nodes ? snap->node_count : 0);
    }
    if (snap->reservation_count)
        count_unreserved(draft, 0, draft->gpus);
}

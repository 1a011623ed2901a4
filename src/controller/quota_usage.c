#include "quota_usage.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/policy.h"
#include "withdraw.h"

/* How far one watch may lag another. */
static const double watch_lag_s = 2;

static const struct quota *find_quota(const struct cycle *cycle, const char *namespace,
                                      const char *name)
{
    const struct objects *quotas = map_get(&cycle->quotas, namespace);
    size_t at = 0;
    while (!text_equal(quotas->items[at]->name, name))
        at++;
    return (const struct quota *)quotas->items[at];
}

static struct quota_usage *open_usage(struct cycle *cycle, const struct shared_needs *needs,
                                      const struct quota_charge *charge)
{
    /* Pods that have this kind of GPU beside the one that is planned are counted apart. */
    bool beside = !charge->of_gpus && text_starts(charge->key, "requests.") &&
                  requests_of(&needs->pod.requests, charge->key + strlen("requests."));
    char *name =
        mem_printf("%s/%s/%s%s", needs->namespace, charge->quota, charge->key, beside ? "+" : "");
    struct quota_usage *usage = map_get(&cycle->controller->quota_usages, name);
    if (!usage) {
        usage = mem_array(1, sizeof *usage + strlen(name) + 1);
        usage->name = memcpy(usage + 1, name, strlen(name));
        map_put(&cycle->controller->quota_usages, name, usage);
    }
    free(name);
    if (usage->seen_cycle == cycle->controller->cycles)
        return usage;
    usage->seen_cycle = cycle->controller->cycles;
    usage->index = cycle->quota_usage_count;
    *MEM_PUSH(cycle->quota_usages, cycle->quota_usage_count) = usage;
    usage->charge = charge;
    usage->quota = find_quota(cycle, needs->namespace, charge->quota);
    int64_t used = resource_quantity(usage->quota->used, charge->key);
    usage->used = MAX(used, 0);
    usage->own = usage->gated = usage->promised = usage->pending = 0;
    return usage;
}

static void open_all(struct cycle *cycle)
{
    for (size_t i = 0; i < cycle->needs_count; i++) {
        struct shared_needs *needs = cycle->needs[i];
        if (needs->pod.charge_count)
            needs->usage =
                mem_resize(needs->usage, needs->pod.charge_count, sizeof(struct quota_usage *));
        for (size_t c = 0; c < needs->pod.charge_count; c++)
            needs->usage[c] = open_usage(cycle, needs, &needs->pod.charges[c]);
    }
    MAP_FOREACH (entry, &cycle->controller->quota_usages)
        if (((const struct quota_usage *)map_value(entry))->seen_cycle != cycle->controller->cycles)
            free(map_remove(&cycle->controller->quota_usages, map_key(entry)));
}

/* Some pods of one set. */
struct pod_tally {
    int pods;
    int gpus;
};

static int64_t charged(const struct quota_charge *charge, struct pod_tally tally)
{
    return charge->of_gpus ? tally.gpus : amount_add(0, charge->amount, tally.pods);
}

static struct pod_tally slots_of(const struct managed_job *managed, size_t set)
{
    struct pod_tally slots = {0};
    for (size_t slot = 0; slot < managed->status.nodes.count; slot++)
        if (managed_job_slot_set(managed, slot) == set) {
            slots.pods++;
            slots.gpus += managed_job_slot(managed, slot).gpus;
        }
    return slots;
}

/* Pods that are not bound are taken to fill the slots of each set in turn. */
static void count_set(const struct cycle *cycle, const struct managed_job *managed, size_t set,
                      int *unbound)
{
    const struct job *job = managed->job;
    const struct shared_needs *needs = managed->needs[set].shared;
    bool made = managed->status.released || !job->kind->makes_pods;
    struct pod_tally slots = slots_of(managed, set), present = {0}, leaving = {0};
    for (size_t i = 0; i < managed->pods.bound_count; i++) {
        const struct pod *pod = managed->pods.bound[i];
        bool leaves = inventory_pod_is_leaving(&cycle->inventory, pod);
        if (job->kind->pod_set_of(job, pod) != (int)set ||
            (!leaves && (pod->object.deleted_s || !made || present.pods == slots.pods)))
            continue;
        struct pod_tally *tally = leaves ? &leaving : &present;
        tally->pods++;
        tally->gpus += requests_of(&pod->requests, managed_job_resource(managed));
    }
    int waiting = made ? MIN(*unbound, slots.pods - present.pods) : 0;
    *unbound -= waiting;
    present = (struct pod_tally){present.pods + waiting,
                                 present.gpus + waiting * (slots.gpus / MAX(slots.pods, 1))};
    bool gated = !job->kind->makes_pods && !slots.pods && managed->pods.unbound;
    for (size_t c = 0; c < needs->pod.charge_count; c++) {
        const struct quota_charge *charge = &needs->pod.charges[c];
        struct quota_usage *usage = needs->usage[c];
        usage->own = amount_add(usage->own, charged(charge, present) + charged(charge, leaving), 1);
        usage->gated = amount_add(usage->gated, charge->amount, gated);
        usage->promised = amount_add(usage->promised, charged(charge, slots), 1);
        usage->pending = amount_add(
            usage->pending, MAX(charged(charge, slots) - charged(charge, present), 0), made);
    }
}

static bool is_live(const struct managed_job *managed)
{
    return !job_state_is_final(managed->status.state) &&
           (!managed->status.released || managed_job_pods_wanted(managed));
}

static void count_job(const struct cycle *cycle, const struct managed_job *managed)
{
    int unbound = managed->pods.unbound;
    for (size_t set = 0; is_live(managed) && set < managed->job->pod_set_count; set++)
        if (managed->needs[set].shared->pod.charge_count)
            count_set(cycle, managed, set, &unbound);
}

/* A pod is charged before it is seen, and is seen to end before it is let off. */
static void settle(struct cycle *cycle, struct quota_usage *usage)
{
    int64_t most = MAX(usage->used - usage->own, 0);
    int64_t others = usage->version ? MIN(MAX(usage->others, most - usage->pending), most) : most;
    bool doubted = usage->version && usage->version == usage->quota->object.version &&
                   MAX(others, usage->gated) != usage->others;
    usage->doubted_s = !doubted ? 0 : usage->doubted_s ? usage->doubted_s : cycle->now_s;
    if (doubted && !cycle_due(cycle, usage->doubted_s + watch_lag_s))
        others = usage->others;
    others = MAX(others, usage->gated);
    cycle->replan |= others != usage->others;
    usage->others = others;
    usage->version = usage->quota->object.version;
}

bool quota_usage_exceeds(const struct managed_job *managed)
{
    for (size_t set = 0; set < managed->job->pod_set_count; set++) {
        const struct shared_needs *needs = managed->needs[set].shared;
        for (size_t c = 0; c < needs->pod.charge_count; c++)
            if (quota_usage_is_overdrawn(needs->usage[c]))
                return true;
    }
    return false;
}

/* Adds the job's slots to what is promised, or to what is pending. */
static void shift(const struct managed_job *managed, int promised, int pending)
{
    for (size_t set = 0; set < managed->job->pod_set_count; set++) {
        const struct shared_needs *needs = managed->needs[set].shared;
        struct pod_tally slots =
            needs->pod.charge_count ? slots_of(managed, set) : (struct pod_tally){0};
        for (size_t c = 0; c < needs->pod.charge_count; c++) {
            needs->usage[c]->promised += promised * charged(&needs->pod.charges[c], slots);
            needs->usage[c]->pending += pending * charged(&needs->pod.charges[c], slots);
        }
    }
}

void quota_usage_update(struct cycle *cycle)
{
    open_all(cycle);
    if (!cycle->quota_usage_count)
        return;
    for (size_t i = 0; i < cycle->job_count; i++)
        count_job(cycle, cycle->jobs[i]);
    for (size_t i = 0; i < cycle->quota_usage_count; i++)
        settle(cycle, cycle->quota_usages[i]);
    for (size_t i = cycle->job_count; i-- > 0;) {
        struct managed_job *managed = cycle->jobs[i];
        if (!is_live(managed) || !managed->job->kind->makes_pods || managed->status.released ||
            !managed->status.nodes.count || managed->writes.under_way ||
            !quota_usage_exceeds(managed))
            continue;
        shift(managed, -1, 0);
        withdraw(cycle, managed, EVENT_WITHDRAWN);
    }
}

static int64_t gpuless_charge(const struct managed_job *managed, const struct quota_usage *usage)
{
    const struct job *job = managed->job;
    int64_t sum = 0;
    for (size_t set = job->pod_set_count; set < job_set_count(job); set++) {
        const struct shared_needs *needs = managed->needs[set].shared;
        for (size_t c = 0; c < needs->pod.charge_count; c++)
            if (needs->usage[c] == usage && !needs->pod.charges[c].of_gpus)
                sum = amount_add(sum, needs->pod.charges[c].amount, job->pod_sets[set].count);
    }
    return sum;
}

const char *quota_usage_lacking(const struct managed_job *managed)
{
    const char *lacking = NULL;
    shift(managed, 0, 1);
    for (size_t set = managed->job->pod_set_count; set < job_set_count(managed->job); set++) {
        const struct shared_needs *needs = managed->needs[set].shared;
        for (size_t c = 0; c < needs->pod.charge_count; c++) {
            const struct quota_usage *usage = needs->usage[c];
            int64_t more = gpuless_charge(managed, usage);
            if (more && usage->used + usage->pending + more > needs->pod.charges[c].hard)
                lacking = needs->pod.charges[c].quota;
        }
    }
    shift(managed, 0, -1);
    return lacking;
}

bool quota_usage_take(const struct managed_job *managed)
{
    if (!managed->job->kind->makes_pods)
        return true;
    bool fits = true;
    shift(managed, 0, 1);
    for (size_t set = 0; set < managed->job->pod_set_count; set++) {
        const struct shared_needs *needs = managed->needs[set].shared;
        for (size_t c = 0; c < needs->pod.charge_count; c++)
            fits &= needs->usage[c]->used + needs->usage[c]->pending <= needs->pod.charges[c].hard;
    }
    if (!fits)
        shift(managed, 0, -1);
    return fits;
}

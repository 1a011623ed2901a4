#include "observe.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "accounts.h"
#include "andreas/base/digest.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "assumed_gpus.h"
#include "configs.h"
#include "groups.h"
#include "jobs_sync.h"
#include "leaving_nodes.h"
#include "mishaps.h"
#include "missed_defaults.h"
#include "operator_pods.h"
#include "out_of_memory.h"
#include "plan_status.h"
#include "quota_usage.h"
#include "rented_pools.h"
#include "run_times.h"
#include "setbacks.h"
#include "sweep.h"
#include "unprepared_claims.h"
#include "unwritable.h"
#include "withdraw.h"

enum {
    /* Without webhooks, how long the verbs get to place a new Job's pods. */
    VERBS_FIRST_S = 3,
    /* The Job controller notes the end of a Job within this time of its last pod's. */
    END_NOTED_S = 30,
    /* How far the watch of pods may lag that of Jobs before a Job is booked without it. */
    POD_LAG_S = 2,
};

static void finish(struct cycle *cycle, struct managed_job *managed)
{
    struct job_status *status = &managed->status;
    bool succeeded = managed->job->outcome == STATE_SUCCEEDED;
    double noted_s = managed->job->ended_s ? managed->job->ended_s : cycle->now_s;
    double seen_s = managed->meter.last_running_s;
    double ended_s = succeeded && fabs(noted_s - seen_s) < END_NOTED_S ? seen_s : noted_s;
    if (status->state != STATE_HELD && (succeeded || status->first_start_s))
        accounts_close(cycle, managed, ended_s);
    if (managed_job_counts_pods(managed))
        sweep_count_finished(cycle, managed);
    if (succeeded)
        progress_report(&status->progress, 1);
    status->alternative = (struct planned_run){0};
    status->later_deadline_s = status->later_saving = 0;
    bool failed = managed->job->outcome == STATE_FAILED && !managed->deleted_alive;
    lifecycle_apply(status,
                    succeeded ? EVENT_SUCCEEDED
                    : failed  ? EVENT_FAILED
                              : EVENT_DELETED,
                    ended_s);
    plan_status_ended(cycle, managed);
    cycle->replan = true;
}

static struct names slots_of(const struct managed_job *managed)
{
    const struct job_status *status = &managed->status;
    struct names nodes = {0};
    for (size_t i = 0; i < managed->pods.bound_count; i++)
        if (managed_job_keeps(managed, managed->pods.bound[i]))
            names_add(&nodes, managed->pods.bound[i]->node);
    int wanted = managed_job_pods_wanted(managed);
    bool *taken = (int)nodes.count < wanted ? names_pair(&status->nodes, &nodes) : NULL;
    for (size_t i = 0; taken && i < status->nodes.count && (int)nodes.count < wanted; i++)
        if (!taken[i])
            names_add(&nodes, status->nodes.items[i]);
    free(taken);
    return nodes;
}

/* Its nodes become those of its pods, plus as many of the planned ones as it still needs. */
static void follow_pods(struct cycle *cycle, struct managed_job *managed)
{
    struct job_status *status = &managed->status;
    bool unequal = managed->job->pod_set_count > 1;
    struct names nodes = unequal ? operator_pods_slots(managed) : slots_of(managed);
    bool alike = names_alike(&nodes, &status->nodes);
    /* The nodes of a Job that is only waiting to be called complete stay on its status. */
    if (!nodes.count || (alike && !unequal)) {
        names_clear(&nodes);
        return;
    }
    names_clear(&status->nodes);
    status->nodes = nodes;
    if (!alike)
        managed->edited = cycle->replan = true;
}

/* Its pods were bound with no decision, and stay where they are. */
static void adopt_running(struct cycle *cycle, struct managed_job *managed)
{
    struct job_status *status = &managed->status;
    const struct pod *pod = managed->pods.bound[0];
    const struct gpu_node *gpu_node =
        inventory_find(&cycle->inventory, pod->node, managed_job_resource(managed));
    status->plan = (struct planned_run){.gpus = requests_gpus(&pod->requests),
                                        .pods = job_parallelism(managed->job)};
    TEXT_SET(status->plan.gpu_type,
             gpu_node ? cycle->inventory.types[gpu_node->type].hardware.type->name : "unknown");
    lifecycle_apply(status, EVENT_ADOPTED, cycle->now_s);
    status->failed_pods = managed->job->failed_pods;
    pod_set_assignments_clear(&status->pod_sets);
    status->reason[0] = '\0';
    names_clear(&status->nodes);
    cycle->replan = true;
}

/* For what was not held at admission. Returns whether andreas takes charge of it. */
static bool adopt(struct cycle *cycle, struct managed_job *managed)
{
    const struct controller_options *options = cycle->options;
    const struct job *job = managed->job;
    if (job->suspended || managed->status.revision || *managed->status.reason ||
        managed->status.released)
        return true;
    bool stranded =
        managed->pods.unschedulable ||
        (!managed->pods.unbound && cycle_due(cycle, managed->first_seen_s + VERBS_FIRST_S));
    bool missed_webhook = options->webhooks && job->kind->suspend;
    if (!managed->pods.staying && !missed_webhook && !job->roles && !options->dry_run && !stranded)
        return false;
    if (managed->pods.staying)
        adopt_running(cycle, managed);
    const struct gpu_claims *claims = requests_claims(job_requests(job));
    bool shared = claims && claims->shared; /* so its GPUs may have been another's until now */
    if (shared && managed->pods.staying)
        managed_job_announce(managed, false, "SharedClaim",
                             "It is billed for the GPUs of its ResourceClaim from now on, as the "
                             "first of the pods that use them");
    if (missed_webhook && !shared) {
        stats_count(options->stats, COUNT_ADOPTIONS);
        managed_job_announce(managed, true, "MissedWebhook",
                             "The %s was admitted without andreas's webhook; %s", job->kind->kind,
                             managed->pods.staying ? "its bound pods stay where they are"
                                                   : "it is suspended now, and will be planned");
    }
    return true;
}

static void mark_running(struct cycle *cycle, struct managed_job *managed)
{
    struct job_status *status = &managed->status;
    if (status->first_start_s)
        status->accounts.restarts++;
    else
        stats_wait(cycle->options->stats, cycle->now_s - managed->created_s);
    cycle_apply(cycle, managed, EVENT_PODS_READY);
    setbacks_end(managed);
    free(status->interruption);
    status->interruption = NULL;
    cycle->replan = true;
}

static void watch_start(struct cycle *cycle, struct managed_job *managed)
{
    struct job_status *status = &managed->status;
    const struct pod_counts *pods = &managed->pods;
    const struct group *group = managed->group;
    if (operator_pods_prepare(managed)) {
        managed->short_s = INFINITY; /* its clock starts once a pod is due */
        return;
    }
    managed->short_s = isinf(managed->short_s) ? cycle->now_s : managed->short_s;
    int wanted = operator_pods_expected(managed);
    bool whole = operator_pods_has_gpuless(managed) &&
                 (wanted || !managed_job_pods_wanted(managed) || status->running_s) &&
                 pods->staying >= (managed->job->sweep ? MIN(wanted, 1) : wanted) &&
                 (!group || status->whole || group->placed + group->succeeded >= status->plan.pods);
    bool enough = managed->job->gang ? whole && pods->running >= wanted : pods->running > 0;
    if (whole)
        cycle_apply(cycle, managed, EVENT_PODS_BOUND);
    if (enough && wanted && !status->running_s)
        mark_running(cycle, managed);
    bool stalled = managed->job->kind->suspend && pods->stalled && !status->running_s;
    if (whole && !stalled) {
        managed->short_s = 0;
        return;
    }
    if (!managed->short_s) /* a new leader does not start the clock again */
        managed->short_s = status->whole ? cycle->now_s : status->since_s;
    double *pods_after_s = &managed->mishaps.pods_after_s;
    if (pods->staying || pods->unbound)
        *pods_after_s = fmin(*pods_after_s, cycle->now_s);
    const struct config_pool *pool = assumed_gpus_pool(cycle, managed);
    double timeout_s = cycle->config->jobs.start_timeout_s + (pool ? 2 * pool->startup_s : 0);
    if (!cycle_due(cycle, fmax(managed->short_s, *pods_after_s) + timeout_s))
        return;
    if (operator_pods_shrink(cycle, managed))
        return;
    /* A gang that has run and has no checkpoints keeps its pods while it waits for one that failed.
     */
    bool evicted = managed->mishaps.lacks_evicted && !managed->job->succeeded_pods;
    bool rolls_back = managed->job->gang && status->attempt &&
                      (!status->running_s || managed_job_can_stop(managed) || evicted);
    if (rolls_back && pods->staying && !managed->job->kind->makes_pods) {
        managed->doomed = true;
    } else if (!pods->staying || stalled || rolls_back) {
        setbacks_time_out(cycle, managed, timeout_s);
    }
}

/* Kubernetes enforces activeDeadlineSeconds itself, but counts afresh at each start. */
static void watch_time_limit(struct cycle *cycle, struct managed_job *managed)
{
    const struct job *job = managed->job;
    const struct accounts *accounts = &managed->status.accounts;
    double limit_s =
        accounts->restarts ? job_time_limit_s(job) : job->spec->annotations.time_limit_s;
    bool told = job->active_deadline_s == 1;
    if (limit_s && !told && managed->pods.bound_count)
        managed->expired = cycle_due(cycle, cycle->now_s + limit_s - accounts->run_s);
}

static void observe_released(struct cycle *cycle, struct managed_job *managed)
{
    const struct job *job = managed->job;
    /* A list that was slow to arrive may show it as it was before it was admitted. */
    bool outdated = (job->status ? job->status->revision : 0) < managed->status.revision;
    if (job->kind->makes_pods && !outdated && (job->suspended || !job_parallelism(job))) {
        withdraw(cycle, managed, EVENT_WITHDRAWN);
        return;
    }
    if (mishaps_answer(cycle, managed) || setbacks_check_crash(cycle, managed))
        return;
    bool outgrown = job_pods_wanted(job, job->succeeded_pods) > managed->status.plan.pods &&
                    managed->status.attempt && !job->sweep;
    if (outgrown && !managed->outgrown)
        managed_job_announce(
            managed, true, "ParallelismRaised",
            "It runs %d pods at once, as planned; the higher parallelism applies from "
            "its next start",
            managed->status.plan.pods);
    managed->outgrown = outgrown;
    follow_pods(cycle, managed);
    watch_start(cycle, managed);
    unprepared_claims_check(cycle, managed);
    watch_time_limit(cycle, managed);
    if (managed->status.released && !managed->expired)
        leaving_nodes_check(cycle, managed);
}

/* Pods that are overdue on a lost node will never be seen to end, and no longer count. Returns
 * whether any is left. */
static bool watch_stop(struct cycle *cycle, struct managed_job *managed)
{
    bool was_stuck = managed->stuck, lingering = false;
    managed->stuck = false;
    for (size_t i = 0; i < managed->pods.bound_count; i++) {
        const struct pod *pod = managed->pods.bound[i];
        const struct gpu_node *gpu_node =
            inventory_find(&cycle->inventory, pod->node, managed_job_resource(managed));
        double due_s = pod->object.deleted_s
                           ? pod->object.deleted_s
                           : managed->status.since_s + managed->job->spec->grace_s;
        bool overdue = cycle_due(cycle, due_s + cycle->config->jobs.stop_timeout_s);
        bool lost = !gpu_node || gpu_node->lost;
        lingering |= !(overdue && lost);
        managed->stuck |= overdue && !lost;
    }
    if (managed->stuck && !was_stuck) {
        stats_count(cycle->options->stats, COUNT_STOP_TIMEOUTS);
        cycle->replan = true;
    }
    return lingering;
}

static const char *why_held(const struct cycle *cycle, const struct job *job)
{
    if (job->hold)
        return job->hold;
    if (job->spec->annotations.hold)
        return "Held until " ANNOTATION_PREFIX "hold is removed";
    if (missed_defaults_are_due(cycle, job))
        return "Held until it has its Namespace's defaults";
    return job_pods_wanted(job, job->succeeded_pods) ? NULL : "It asks for no pods";
}

static void observe_waiting(struct cycle *cycle, struct managed_job *managed)
{
    struct job_status *status = &managed->status;
    enum job_state before = status->state;
    const char *held = why_held(cycle, managed->job);
    if (watch_stop(cycle, managed)) {
        cycle_apply(cycle, managed, EVENT_PODS_LINGER);
    } else if (status->state == STATE_STOPPING) {
        cycle_apply(cycle, managed, EVENT_PODS_GONE);
        if (status->nodes.count)
            cycle_apply(cycle, managed, EVENT_RESERVED);
    }
    managed->held = held || managed->stuck;
    if (managed->held && status->nodes.count)
        withdraw(cycle, managed, EVENT_WITHDRAWN);
    if (managed->stuck) {
        char *text = mem_printf(
            "A pod is still there after its grace period, so its GPUs stay counted and the %s "
            "cannot start again",
            managed->job->kind->kind);
        managed_job_say(managed, "StopOverdue", text);
        free(text);
    } else if (held) {
        cycle_apply(cycle, managed, EVENT_HELD);
        plan_status_unplanned(managed, "Held", held);
    } else if (status->state == STATE_HELD) {
        cycle_apply(cycle, managed, EVENT_UNHELD);
    }
    if (!managed->held)
        unwritable_hold(cycle, managed);
    cycle->replan |= status->state != before;
}

static void read_annotations(struct cycle *cycle, struct managed_job *managed)
{
    const struct job_spec *spec = managed->job->spec;
    struct job_status *status = &managed->status;
    const struct profile *profile = configs_profile(cycle, managed);
    const char *flaw = !spec->annotations.profile ? NULL
                       : profile                  ? profile->problem
                                                  : "there is none";
    uint64_t problem = spec->problem || flaw ? digest_text(digest_text(0, spec->problem), flaw) : 0;
    if (problem != managed->problem && spec->problem)
        managed_job_announce(managed, true, "InvalidAnnotation", "%s. Its default is used",
                             spec->problem);
    if (problem != managed->problem && flaw)
        managed_job_announce(managed, true, "NoProfile", "WorkloadProfile %s is not used: %s",
                             spec->annotations.profile, flaw);
    managed->problem = problem;

    double deadline_s = managed_job_costs(managed, cycle->config).deadline_s;
    deadline_s = isfinite(deadline_s) ? deadline_s : 0;
    if (fabs(deadline_s - status->deadline_s) > 1 && status->revision &&
        status->state != STATE_HELD)
        status->reason[0] = '\0';
    status->deadline_s = deadline_s;
    if (spec->annotations.progress > 0 && !managed_job_counts_pods(managed))
        progress_report(&status->progress, spec->annotations.progress);
}

/* Its pods say how long a Job ran, so word of their end is worth a short wait. */
static bool awaits_pods(struct cycle *cycle, struct managed_job *managed)
{
    if (managed->gone || managed->job->outcome != STATE_SUCCEEDED ||
        !managed->job->kind->makes_pods || !managed->status.released || managed->pods.succeeded)
        return false;
    managed->podless_s = managed->podless_s ? managed->podless_s : cycle->now_s;
    return !cycle_due(cycle, managed->podless_s + POD_LAG_S);
}

static void observe_job(struct cycle *cycle, struct managed_job *managed)
{
    const struct job *job = managed->job;
    struct job_status *status = &managed->status;
    managed->held = managed->doomed = managed->expired = false;
    if (job_state_is_final(status->state))
        return;
    managed->deleted_alive |= job->object.deleted_s && !job_has_ended(job);
    read_annotations(cycle, managed);
    if (awaits_pods(cycle, managed))
        return;
    if (managed->gone || job_has_ended(job) || job->abandoned) {
        finish(cycle, managed);
        return;
    }
    setbacks_expire(cycle, managed);
    managed->left_alone = !adopt(cycle, managed);
    if (!job->kind->suspend && !job->suspended && managed->pods.bound_count && !status->released)
        adopt_running(cycle, managed); /* started by Kueue, or just as it was withdrawn */
    out_of_memory_answer(cycle, managed);
    if (status->released && !job->object.deleted_s)
        observe_released(cycle, managed);
    if (!status->released && !managed->left_alone)
        observe_waiting(cycle, managed);
}

void observe(struct cycle *cycle)
{
    rented_pools_observe(cycle);
    jobs_sync(cycle);
    needs_update(cycle);
    unwritable_check(cycle);
    mishaps_gather(cycle);
    run_times_update(cycle);
    for (size_t i = 0; i < cycle->job_count; i++) {
        accounts_accrue(cycle, cycle->jobs[i]);
        observe_job(cycle, cycle->jobs[i]);
        accounts_meter(cycle, cycle->jobs[i]);
    }
    assumed_gpus_check(cycle);
    rented_pools_meter(cycle);
    for (size_t i = 0; i < cycle->job_count; i++)
        if (cycle->jobs[i]->job->sweep && !job_state_is_final(cycle->jobs[i]->status.state))
            sweep_observe(cycle, cycle->jobs[i]);
    quota_usage_update(cycle);
    groups_list_waiting(cycle);
}

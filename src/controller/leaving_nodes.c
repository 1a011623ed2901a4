#include "leaving_nodes.h"

#include "disruption_budgets.h"
#include "rented_pools.h"
#include "sweep.h"
#include "withdraw.h"

#define LONGEST_NOTICE_S 120 /* that a cloud gives of a spot interruption */

/* Of the nodes that its pods stay on, one that will not wait if there is one. Or NULL. */
static const struct gpu_node *leaving_node_of(const struct cycle *cycle,
                                              const struct managed_job *managed)
{
    const struct gpu_node *found = NULL;
    for (size_t i = 0; cycle->inventory.has_removals && i < managed->pods.bound_count; i++) {
        const struct pod *pod = managed->pods.bound[i];
        const struct gpu_node *gpu_node = map_get(&cycle->inventory.by_name, pod->node);
        if (gpu_node && gpu_node->removal && !pod->object.deleted_s &&
            !(found && found->removal->notice_s))
            found = gpu_node;
    }
    return found;
}

bool leaving_nodes_announce_stop(const struct cycle *cycle, struct managed_job *managed)
{
    const struct gpu_node *leaving = leaving_node_of(cycle, managed);
    if (!leaving)
        return false;
    managed_job_announce(
        managed, true, "Evacuated", "Stopped because %s is removing its node %s%s; it %s",
        leaving->removal->by, leaving->name,
        rented_pools_interrupted(cycle, leaving->name)
            ? ", a spot node that is interrupted. This spends no retry"
            : "",
        !managed->status.running_s                              ? "starts elsewhere"
        : managed->job->spec->annotations.checkpoint_interval_s ? "resumes from its checkpoint"
                                                                : "runs again from its beginning");
    return true;
}

static const struct gpu_node *leaving_under(const struct cycle *cycle, const struct pod *pod)
{
    const struct gpu_node *gpu_node = map_get(&cycle->inventory.by_name, pod->node);
    return gpu_node && gpu_node->removal ? gpu_node : NULL;
}

/* A sweep's other pods go on. False if it has none. */
static bool stop_some_pods(struct cycle *cycle, struct managed_job *managed)
{
    const struct pod_counts *pods = &managed->pods;
    bool goes_on = false;
    for (size_t i = 0; managed->job->sweep && managed->status.attempt && i < pods->bound_count; i++)
        goes_on |=
            managed_job_keeps(managed, pods->bound[i]) && !leaving_under(cycle, pods->bound[i]);
    for (size_t i = 0;
         goes_on && i < pods->bound_count && cycle_due(cycle, managed->sweep.stop_after_s); i++) {
        const struct pod *pod = pods->bound[i];
        const struct gpu_node *leaving = leaving_under(cycle, pod);
        if (!leaving || !managed_job_keeps(managed, pod))
            continue;
        managed_job_announce(managed, true, "Evacuated",
                             "Pod %s: Stopped because %s is removing its node %s", pod->object.name,
                             leaving->removal->by, leaving->name);
        sweep_stop_pod(cycle, managed, pod);
        cycle->replan = true;
    }
    return goes_on;
}

/* It loses its work either way. Stopped now, it gets its grace period and starts again sooner. */
static bool is_doomed(const struct cycle *cycle, const struct managed_job *managed,
                      const struct gpu_node *leaving)
{
    const struct job *job = managed->job;
    double notice_s = leaving->removal->notice_s ? leaving->removal->notice_s : LONGEST_NOTICE_S;
    double finish_s = managed->status.plan.finish_s;
    bool may_end =
        finish_s > cycle->now_s && finish_s < cycle->now_s + notice_s / cycle->config->speedup;
    return job->kind->suspend && !job->sweep && !managed_job_succeeded(managed) && !may_end;
}

void leaving_nodes_check(struct cycle *cycle, struct managed_job *managed)
{
    const struct gpu_node *leaving = leaving_node_of(cycle, managed);
    if (!leaving || cycle->options->dry_run || managed->writes.pinned)
        return;
    bool unstarted =
        managed->job->kind->suspend && !managed->status.running_s && !managed->pods.succeeded;
    bool interrupted = rented_pools_interrupted(cycle, leaving->name);
    if (!unstarted && !managed_job_can_stop(managed) &&
        !(interrupted && is_doomed(cycle, managed, leaving))) {
        if (!managed->mishaps.warned_of_removal)
            managed_job_announce(managed, true, "NodeLeaving",
                                 "Its node %s is being removed by %s. It cannot be stopped, so it "
                                 "runs there for as long as it may",
                                 leaving->name, leaving->removal->by);
        managed->mishaps.warned_of_removal = true;
        return;
    }
    if (!unstarted && !interrupted && !leaving->removal->notice_s &&
        disruption_budgets_cover(cycle, managed))
        return;
    if (stop_some_pods(cycle, managed))
        return;
    leaving_nodes_announce_stop(cycle, managed);
    if (managed->status.running_s)
        stats_count(cycle->options->stats, COUNT_PREEMPTIONS);
    managed->writes.chose_stop = true;
    withdraw(cycle, managed, EVENT_PREEMPTED);
}

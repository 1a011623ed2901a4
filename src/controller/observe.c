#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/digest.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "explain.h"

enum {
    MAX_AVOIDED = 16,
    FIRST_BACKOFF_S = 10, /* as the Job controller's */
    MAX_BACKOFF_S = 600,
    /* Without webhooks, how long the verbs get to place a new Job's pods. */
    VERBS_FIRST_S = 3,
    /* The Job controller notes the end of a Job within this time of its last pod's. */
    END_NOTED_S = 30,
    /* How far the watch of pods may lag that of Jobs before a Job is booked without it. */
    POD_LAG_S = 2,
};

static double backoff_s(double first_s, int failures)
{
    return fmin(first_s * exp2(MIN(failures, 20) - 1), MAX_BACKOFF_S);
}

void observe_withdraw(struct step *step, struct task *task)
{
    struct record *record = &task->record;
    if (record->running_s)
        accounts_lose_work(step, task);
    if (record->released)
        record->since_s = step->now_s;
    names_clear(&record->nodes);
    record->released = record->whole = record->trial = false;
    record->running_s = 0;
    record->state = task->muster.bound_count ? STATE_STOPPING : STATE_WAITING;
    record->reason[0] = '\0';
    task->usage.pace = task->short_s = 0;
    task->edited = step->replan = true;
}

static void set_back(struct step *step, struct task *task, double delay_s, char *why)
{
    observe_withdraw(step, task);
    free(task->record.setback);
    task->record.setback = why;
    task->record.retry_s = step->now_s + delay_s;
}

static void finish(struct step *step, struct task *task)
{
    struct record *record = &task->record;
    bool succeeded =
        task->job ? task->job->outcome == STATE_SUCCEEDED : task->pod->phase == POD_SUCCEEDED;
    double noted_s = task->job ? task->job->ended_s : task->pod->ended_s;
    double seen_s = task->usage.last_running_s;
    noted_s = noted_s ? noted_s : step->now_s;
    record->ended_s = succeeded && fabs(noted_s - seen_s) < END_NOTED_S ? seen_s : noted_s;
    if (record->state != STATE_HELD && record->deadline_s && (succeeded || record->first_start_s)) {
        record->accounts.late_s = fmax(record->ended_s - record->deadline_s, 0);
        record->accounts.late_cost =
            record->accounts.late_s *
            work_late_cost_per_s(task->work, task->object->namespace, step->config) /
            (task->pod ? MAX(record->plan.pods, 1) : 1);
    }
    if (succeeded)
        progress_report(&record->progress, 1);
    record->released = false;
    record->alternative = (struct outlook){0};
    record->state = succeeded ? STATE_SUCCEEDED : STATE_FAILED;
    explain_end(step, task);
    step->replan = true;
}

/* Its nodes become those of its pods, plus as many of the planned ones as it still needs. */
static void follow_pods(struct step *step, struct task *task)
{
    struct record *record = &task->record;
    struct names nodes = {0};
    for (size_t i = 0; i < task->muster.bound_count; i++)
        if (!task->muster.bound[i]->object.deleted_s)
            names_add(&nodes, task->muster.bound[i]->node);
    for (size_t i = 0; i < record->nodes.count && (int)nodes.count < task_pods_wanted(task); i++) {
        const char *name = record->nodes.items[i];
        if (names_count(&nodes, name) < names_count(&record->nodes, name))
            names_add(&nodes, name);
    }
    /* The nodes of a Job that is only waiting to be called complete stay on its record. */
    if (!nodes.count || names_alike(&nodes, &record->nodes)) {
        names_clear(&nodes);
        return;
    }
    names_clear(&record->nodes);
    record->nodes = nodes;
    task->edited = step->replan = true;
}

/* Its pods were bound with no decision, and stay where they are. */
static void adopt_running(struct step *step, struct task *task)
{
    struct record *record = &task->record;
    const struct pod *pod = task->muster.bound[0];
    const struct berth *berth = fleet_find(&step->fleet, pod->node, task_resource(task));
    record->plan = (struct outlook){.gpus = demand_gpus(&pod->demand),
                                    .pods = task->job ? task->job->parallelism : 1};
    TEXT_SET(record->plan.gpu_type,
             berth ? step->fleet.types[berth->type].hardware.type->name : "unknown");
    record->released = true;
    record->attempt = 0;
    record->since_s = step->now_s;
    record->failed_pods = task->job ? task->job->failed_pods : 0;
    record->state = STATE_STARTING;
    record->reason[0] = '\0';
    names_clear(&record->nodes);
    step->replan = true;
}

/* For what was not held at admission. Returns whether andreas takes charge of it. */
static bool adopt(struct step *step, struct task *task)
{
    const struct controller_options *options = step->options;
    bool held = task->job ? task->job->suspended : task->pod->gated;
    if (held || task->record.revision || *task->record.reason || task->record.released)
        return true;
    bool stranded = task->muster.unschedulable ||
                    (!task->muster.unbound && step_due(step, task->first_seen_s + VERBS_FIRST_S));
    bool at_once = (options->webhooks && task->job) || options->dry_run;
    if (!task->muster.staying && !at_once && !stranded)
        return false;
    if (task->muster.staying)
        adopt_running(step, task);
    if (options->webhooks && task->job) {
        stats_count(options->stats, COUNT_ADOPTIONS);
        task_announce(task, true, "MissedWebhook",
                      "The Job was admitted without andreas's webhook; %s",
                      task->muster.staying ? "its bound pods stay where they are"
                                           : "it is suspended now, and will be planned");
    }
    return true;
}

static void mark_running(struct step *step, struct task *task)
{
    struct record *record = &task->record;
    if (record->first_start_s)
        record->accounts.restarts++;
    else
        stats_wait(step->options->stats, step->now_s - task->created_s);
    record->first_start_s = record->first_start_s ? record->first_start_s : step->now_s;
    record->running_s = step->now_s;
    record->state = STATE_RUNNING;
    record->setbacks = 0;
    record->retry_s = 0;
    record->reason[0] = '\0';
    free(record->setback);
    record->setback = NULL;
    names_clear(&record->avoid);
    task->edited = step->replan = true;
}

static void time_out(struct step *step, struct task *task, double timeout_s)
{
    struct record *record = &task->record;
    const struct muster *muster = &task->muster;
    if (task->pod && muster->staying) {
        task->doomed = true;
        return;
    }
    for (size_t i = 0; muster->unbound && i < record->nodes.count; i++)
        if (record->avoid.count < MAX_AVOIDED &&
            !names_count(&record->avoid, record->nodes.items[i]))
            names_add(&record->avoid, record->nodes.items[i]);
    char *why = muster->unschedulable ? mem_printf("kube-scheduler could not place its pod: %s",
                                                   muster->unschedulable)
                : muster->stalled ? mem_printf("a container could not start (%s)", muster->stalled)
                : muster->unbound ? mem_string("its pods were not all bound")
                                  : mem_string("a pod was not created; see its FailedCreate Events "
                                               "for the ResourceQuota or webhook that refused it");
    task_announce(task, true, "StartTimedOut",
                  "The start was given up after %s and its GPUs freed: %s",
                  timefmt_duration(timeout_s).text, why);
    stats_count(step->options->stats, COUNT_START_TIMEOUTS);
    set_back(step, task, backoff_s(fmin(FIRST_BACKOFF_S, timeout_s), ++record->setbacks), why);
}

static void watch_start(struct step *step, struct task *task)
{
    struct record *record = &task->record;
    const struct muster *muster = &task->muster;
    const struct group *group = task->group;
    int wanted = task_pods_wanted(task);
    bool whole = muster->staying >= wanted &&
                 (!group || record->whole || group->placed + group->succeeded >= record->plan.pods);
    bool enough = task_is_gang(task) ? whole && muster->running >= wanted : muster->running > 0;
    record->whole |= whole;
    if (enough && wanted && !record->running_s)
        mark_running(step, task);
    bool stalled = task->job && muster->stalled && !record->running_s;
    if (whole && !stalled) {
        task->short_s = 0;
        return;
    }
    if (!task->short_s) /* a new leader does not start the clock again */
        task->short_s = record->whole ? step->now_s : record->since_s;
    const struct config_pool *pool = claims_pool(step, task);
    double timeout_s = step->config->jobs.start_timeout_s + (pool ? 2 * pool->startup_s : 0);
    if (!step_due(step, task->short_s + timeout_s))
        return;
    /* A gang that has run and has no checkpoints keeps its pods while it waits for the missing one.
     */
    bool rolls_back =
        task_is_gang(task) && record->attempt && (!record->running_s || task_can_stop(task));
    if (!muster->staying || stalled || rolls_back) {
        time_out(step, task, timeout_s);
    } else if (!task_is_gang(task) && (int)record->nodes.count > muster->staying) {
        names_clear(&record->nodes);
        follow_pods(step, task);
    }
}

static bool has_crashed(struct step *step, struct task *task)
{
    struct record *record = &task->record;
    if (!task->job || task->job->failed_pods <= record->failed_pods)
        return false;
    record->failed_pods = task->job->failed_pods;
    if (task->muster.staying || !task_pods_wanted(task))
        return false; /* its other pods, or a replacement, carry on */
    task_announce(task, true, "PodFailed", "A pod failed, so the Job is planned again");
    set_back(step, task, backoff_s(FIRST_BACKOFF_S, record->failed_pods),
             mem_string("its last pod failed"));
    return true;
}

static void observe_released(struct step *step, struct task *task)
{
    const struct job *job = task->job;
    if (job && (job->suspended || !job->parallelism)) {
        observe_withdraw(step, task);
        return;
    }
    if (has_crashed(step, task))
        return;
    bool outgrown = job && job_pods_wanted(job, job->succeeded_pods) > task->record.plan.pods &&
                    task->record.attempt;
    if (outgrown && !task->outgrown)
        task_announce(task, true, "ParallelismRaised",
                      "It runs %d pods at once, as planned; the higher parallelism applies from "
                      "its next start",
                      task->record.plan.pods);
    task->outgrown = outgrown;
    follow_pods(step, task);
    watch_start(step, task);
    if (job && job->active_deadline_s > 1 && task->muster.bound_count)
        task->doomed =
            step_due(step, step->now_s + job->active_deadline_s - task->record.accounts.run_s) &&
            task->record.accounts.restarts > 0;
}

/* Pods that are overdue on a lost node will never be seen to end, and no longer count. */
static void watch_stop(struct step *step, struct task *task)
{
    bool was_stuck = task->stuck;
    task->stuck = false;
    task->muster.lingering = 0;
    for (size_t i = 0; i < task->muster.bound_count; i++) {
        const struct pod *pod = task->muster.bound[i];
        const struct berth *berth = fleet_find(&step->fleet, pod->node, task_resource(task));
        double due_s = pod->object.deleted_s ? pod->object.deleted_s
                                             : task->record.since_s + task->work->grace_s;
        bool overdue = step_due(step, due_s + step->config->jobs.stop_timeout_s);
        bool lost = !berth || berth->lost;
        task->muster.lingering += !(overdue && lost);
        task->stuck |= overdue && !lost;
    }
    if (task->stuck && !was_stuck) {
        stats_count(step->options->stats, COUNT_STOP_TIMEOUTS);
        step->replan = true;
    }
}

static const char *why_held(const struct task *task)
{
    if (task_is_suspended_by_owner(task))
        return "Suspended by its owner; andreas plans it once it is resumed";
    if (task->work->terms.hold)
        return "Held until " ANNOTATION_PREFIX "hold is removed";
    if (task->job && !job_pods_wanted(task->job, task->job->succeeded_pods))
        return "It asks for no pods";
    return task->pod && task->pod->other_gates ? "Held by another scheduling gate" : NULL;
}

static void observe_waiting(struct step *step, struct task *task)
{
    struct record *record = &task->record;
    watch_stop(step, task);
    const char *held = why_held(task);
    if ((held || task->stuck) && record->nodes.count)
        observe_withdraw(step, task);
    if (task->stuck) {
        task_say(
            task, STATE_STOPPING, "StopOverdue",
            "A pod is still there after its grace period, so its GPUs stay counted and the Job "
            "cannot start again");
    } else if (held) {
        record->plan = record->alternative = (struct outlook){0};
        task_say(task, task->muster.lingering ? STATE_STOPPING : STATE_HELD, "Held", "%s", held);
    } else if (record->state == STATE_HELD ||
               (record->state == STATE_STOPPING && !task->muster.lingering)) {
        record->state = record->nodes.count ? STATE_STARTING : STATE_WAITING;
        record->reason[0] = '\0';
        task->edited = step->replan = true;
    }
    task->held = held || task->stuck;
}

static void read_annotations(struct step *step, struct task *task)
{
    const struct work *work = task->work;
    struct record *record = &task->record;
    const struct profile *profile = choices_forecast(step, task, 1).profile;
    const char *trouble = !work->terms.profile ? NULL
                          : profile            ? profile->problem
                                               : "there is none";
    uint64_t problem =
        work->problem || trouble ? digest_text(digest_text(0, work->problem), trouble) : 0;
    if (problem != task->problem && work->problem)
        task_announce(task, true, "InvalidAnnotation", "%s. Its default is used", work->problem);
    if (problem != task->problem && trouble)
        task_announce(task, true, "NoProfile", "WorkloadProfile %s is not used: %s",
                      work->terms.profile, trouble);
    task->problem = problem;

    double deadline_s = isfinite(task_deadline_s(task)) ? task_deadline_s(task) : 0;
    if (fabs(deadline_s - record->deadline_s) > 1 && record->revision &&
        record->state != STATE_HELD)
        record->reason[0] = '\0';
    record->deadline_s = deadline_s;
    int rounds = choices_rounds(task, record->plan.pods);
    if (rounds > 1)
        progress_report(&record->progress,
                        floor((double)task->job->succeeded_pods / record->plan.pods) / rounds);
    else if (work->terms.progress > 0)
        progress_report(&record->progress, work->terms.progress);
}

/* Its pods say how long a Job ran, so word of their end is worth a short wait. */
static bool awaits_pods(struct step *step, struct task *task)
{
    if (task->gone || !task->job || task->job->outcome != STATE_SUCCEEDED ||
        !task->record.released || task->muster.succeeded)
        return false;
    task->podless_s = task->podless_s ? task->podless_s : step->now_s;
    return !step_due(step, task->podless_s + POD_LAG_S);
}

void observe(struct step *step, struct task *task)
{
    struct record *record = &task->record;
    task->held = task->doomed = false;
    if (job_state_is_final(record->state))
        return;
    read_annotations(step, task);
    if (awaits_pods(step, task))
        return;
    if (task->gone ||
        (task->job ? task->job->ended_s || task->object->deleted_s
                   : pod_has_ended(task->pod) || (task->object->deleted_s && !task->pod->node))) {
        finish(step, task);
        return;
    }
    task->left_alone = !adopt(step, task);
    if (task->pod && task->pod->node && !record->released)
        adopt_running(step, task); /* bound just as its start was withdrawn */
    if (record->released && !(task->pod && task->object->deleted_s))
        observe_released(step, task);
    if (!record->released && !task->left_alone)
        observe_waiting(step, task);
}

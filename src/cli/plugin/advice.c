#include "advice.h"

#include <stdlib.h>
#include <string.h>

#include "andreas/base/buf.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "columns.h"

struct adviser {
    const struct entry *entry;
    const json_t *object;
    const char *kind;
    struct names *out;
};

#define ADVISE(adviser, ...) keep((adviser)->out, mem_printf(__VA_ARGS__))

static void keep(struct names *out, char *sentence)
{
    names_add(out, sentence);
    free(sentence);
}

static const char *annotation(const struct adviser *adviser, const char *key)
{
    const char *own = json_text_of(json_at(adviser->object, "metadata.annotations"), key);
    return own ? own : job_template_annotation(adviser->entry->kind, adviser->object, key);
}

static void advise_on_saving(const struct adviser *adviser)
{
    const struct entry *entry = adviser->entry;
    const struct planned_run *plan = &entry->status->plan, *sooner = &entry->status->alternative;
    struct buf price = {0};
    if (*sooner->gpu_type && sooner->start_s < plan->start_s &&
        planned_run_bill(sooner) > planned_run_bill(plan))
        buf_printf(
            &price, "; starting now costs %s more",
            cell_money(planned_run_bill(sooner) - planned_run_bill(plan), entry->currency).text);
    ADVISE(adviser, "It waits only because it has time to%s: kubectl andreas start -n %s %s/%s",
           buf_string(&price), entry->namespace, adviser->kind, entry->name);
    buf_clear(&price);
}

static void advise_on_rent(const struct adviser *adviser)
{
    const struct entry *entry = adviser->entry;
    const struct job_status *status = entry->status;
    struct buf price = {0};
    if (*status->alternative.gpu_type && status->alternative.rent > status->accounts.rent)
        buf_printf(
            &price, ", for about %s",
            cell_money(status->alternative.rent - status->accounts.rent, entry->currency).text);
    ADVISE(adviser, "Rent GPUs now%s: kubectl andreas start -n %s %s/%s", buf_string(&price),
           entry->namespace, adviser->kind, entry->name);
    ADVISE(adviser, "Raise andreas.io/%s: it rents as soon as waiting would cost more than that.",
           status->deadline_s ? "late-cost" : "delay-cost");
    buf_clear(&price);
}

static void advise_on_room(const struct adviser *adviser, double now_s)
{
    const struct job_status *status = adviser->entry->status;
    if (!*status->plan.gpu_type)
        ADVISE(adviser,
               "No start is planned, so nothing is promised. `kubectl andreas nodes` shows "
               "where GPUs are held; andreas does not know when the pods of a Deployment "
               "or of another scheduler will end.");
    else if (!status->deadline_s)
        ADVISE(adviser,
               "Set andreas.io/deadline: a job without one gives way to jobs that have one.");
    else if (!job_status_is_at_risk(status, now_s))
        ADVISE(adviser,
               "Give it an earlier andreas.io/deadline: it is expected to meet the present "
               "one, so more urgent jobs go first.");
    else if (status->capped)
        ADVISE(adviser,
               "Ask an administrator to raise this namespace's maxLateCostPerHour: it caps "
               "the late cost, by which jobs go first when not every deadline can be met.");
    else
        ADVISE(adviser, "Raise andreas.io/late-cost: when not every deadline can be met, the job "
                        "whose lateness costs most goes first. Only running jobs that have "
                        "checkpoints can be stopped for it.");
    const char *runtime = annotation(adviser, ANNOTATION_PREFIX "runtime");
    if (runtime && strchr(runtime, '='))
        ADVISE(adviser, "List more GPU types in andreas.io/runtime: it may use only those named "
                        "there. `kubectl andreas nodes` shows what is free.");
    if (!adviser->entry->kind->makes_pods)
        return;
    if (status->plan.gpus > 1 && !adviser->entry->kind->custom &&
        !annotation(adviser, ANNOTATION_PREFIX "gpus"))
        ADVISE(adviser, "If it can run on fewer GPUs, say so with andreas.io/gpus=1-%d.",
               status->plan.gpus);
    if (!annotation(adviser, ANNOTATION_PREFIX "checkpoint-interval"))
        ADVISE(adviser,
               "If it resumes from checkpoints, set andreas.io/checkpoint-interval: it can "
               "then use gaps that are shorter than its run.");
}

static void advise_on_hold(const struct adviser *adviser)
{
    const struct entry *entry = adviser->entry;
    if (job_is_on_hold(entry->kind, adviser->object) ||
        (entry->kind->makes_pods && json_int_at(adviser->object, "spec.parallelism", 1)))
        ADVISE(adviser, "Resume it: kubectl andreas resume -n %s %s/%s", entry->namespace,
               adviser->kind, entry->name);
    else if (entry->kind->makes_pods)
        ADVISE(adviser, "Raise its parallelism above 0.");
    else
        ADVISE(adviser, "Remove its other scheduling gates.");
}

static const struct {
    const char *reason, *advice;
} remedies[] = {
    {"Quota", "Let other jobs of this namespace end, ask for less, or have an administrator raise "
              "the limit."},
    {WAITS_FOR_SHARE, "`kubectl andreas teams` shows what each team has. A late cost or a "
                      "PriorityClass moves it ahead only within its own team."},
    {WAITS_FOR_RECLAIM,
     "Nothing needs doing. It starts once the borrowers can be stopped, or have ended."},
    {WAITS_FOR_PRIORITY, "Submit it with a higher priorityClassName, if your team agrees."},
    {"TeamLimit",
     "Let other jobs of the team end, ask for fewer GPUs, or have an administrator raise maxGpus."},
    {"CannotBorrow",
     "If it resumes from checkpoints, set andreas.io/checkpoint-interval; if it may run again from "
     "its beginning, andreas.io/restartable. It can then borrow idle GPUs."},
    {"Reservation", "Until a reservation begins, a job may use its GPUs if it can be stopped, or "
                    "if andreas.io/runtime or andreas.io/time-limit shows that it will end in "
                    "time. `kubectl andreas teams` lists the reservations."},
    {"BackOff", "It is tried again by itself. `kubectl describe` shows why its last start failed."},
    {"CanNeverFit", "Change what the message names, in the job or in the cluster. `kubectl andreas "
                    "nodes` lists the GPUs that the cluster has."},
    {"Room", "Lower the requests of that role, or let it use more nodes with its tolerations and "
             "nodeSelector."},
    {"Volume", "Create the claim, or see with `kubectl describe pvc` why it has no volume."},
    {"ResourceClaim", "Create the claim or template that the message names, or make room under the "
                      "quota. `kubectl get resourceclaims` lists the namespace's claims."},
    {"Group", "Create the remaining pods of its group, and remove any hold on them."},
    {"StopOverdue", "Find out what keeps its old pod from ending: a finalizer, or a process that "
                    "ignores signals."},
};

struct names advice_for(const struct entry *entry, const json_t *object, double now_s)
{
    struct names advice = {0};
    struct adviser adviser = {entry, object, entry->kind->noun, &advice};
    const struct job_status *status = entry->status;
    if (!entry->status_json || entry->ended || status->nodes.count)
        return advice;
    for (size_t i = 0; i < COUNT_OF(remedies); i++)
        if (text_equal(status->reason, remedies[i].reason))
            names_add(&advice, remedies[i].advice);
    if (text_equal(status->reason, "Held"))
        advise_on_hold(&adviser);
    else if (text_equal(status->reason, "CheaperPower") || text_equal(status->reason, "SharedNode"))
        advise_on_saving(&adviser);
    else if (text_equal(status->reason, "Rent"))
        advise_on_rent(&adviser);
    else if (text_equal(status->reason, WAITS_FOR_ROOM) ||
             text_equal(status->reason, WAITS_FOR_EVER))
        advise_on_room(&adviser, now_s);
    return advice;
}

#include "explain.h"

#include <math.h>
#include <sys/param.h>

#include "andreas/base/text.h"

enum {
    MAX_NAMED_NODES = 4,
    MAX_NEWS_DELAY_S = 60, /* of a deadline coming into or out of danger, or a job fitting at all */
};

struct phrase {
    char text[48];
};

static struct phrase money(const struct step *step, double amount)
{
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.*f %s",
             amount != 0 && fabs(amount) < 0.0995 ? 3 : 2, amount, step->config->currency);
    return phrase;
}

static struct time_text when(const struct step *step, double time_s)
{
    return prices_time_text(round(time_s), step->config->speedup > 1);
}

/* As long as it would be without the simulation's speed-up. */
static struct time_text how_long(const struct step *step, double seconds)
{
    return timefmt_duration(round(seconds * step->config->speedup));
}

static void add_shape(struct buf *text, const struct outlook *outlook)
{
    if (outlook->pods > 1)
        buf_printf(text, "%d pods of ", outlook->pods);
    buf_printf(text, "%d x %s", outlook->gpus, outlook->gpu_type);
}

static void add_nodes(struct buf *text, const struct names *nodes)
{
    size_t distinct = 0;
    for (size_t i = 0; i < nodes->count; i++)
        if (!names_count(&(struct names){nodes->items, i}, nodes->items[i]) &&
            distinct++ < MAX_NAMED_NODES)
            buf_printf(text, "%s%s", i ? ", " : " (", nodes->items[i]);
    if (distinct > MAX_NAMED_NODES)
        buf_printf(text, " and %zu more", distinct - MAX_NAMED_NODES);
    buf_text(text, distinct ? ")" : "");
}

static void add_plan(struct buf *text, const struct step *step, const struct record *record)
{
    add_shape(text, &record->plan);
    add_nodes(text, &record->nodes);
    buf_printf(text, ", ends about %s, %s", when(step, record->plan.finish_s).text,
               money(step, record->plan.cost).text);
}

static void add_risk(struct buf *text, const struct step *step, const struct record *record)
{
    if (record->deadline_s && record->plan.finish_s > record->deadline_s + 1)
        buf_printf(text,
                   ". Its deadline is at risk: it ends about %s late, which is %s of that cost",
                   how_long(step, record->plan.finish_s - record->deadline_s).text,
                   money(step, record->plan.late_cost).text);
}

struct outlook outlook_of(const struct step *step, const struct task *task,
                          const struct verdict *verdict, const struct plan_outlook *outlook)
{
    if (!outlook->known)
        return (struct outlook){0};
    const struct snapshot_config *config = &verdict->job->configs[outlook->config];
    const struct accounts *spent = &task->record.accounts;
    struct outlook result = {
        .gpus = task->job ? config->gpus : demand_gpus(task->demand),
        .pods = config->pods,
        .start_s = outlook->start_s,
        .finish_s = outlook->finish_s,
        .kwh = spent->kwh + outlook->cost.energy_kwh / verdict->sharers,
        .cost = spent->energy_cost + cost_total(&outlook->cost) / verdict->sharers,
        .late_cost = outlook->cost.lateness / verdict->sharers,
    };
    TEXT_SET(result.gpu_type, step->fleet.types[config->type].hardware.type->name);
    return result;
}

static bool same_shape(const struct outlook *a, const struct outlook *b)
{
    return a->gpus == b->gpus && a->pods == b->pods && text_equal(a->gpu_type, b->gpu_type);
}

static bool has_moved(const struct step *step, double old_s, double new_s)
{
    return fabs(new_s - old_s) >
           0.1 * fabs(old_s - step->now_s) + fmax(60 / step->config->speedup, 1.5);
}

/* Forecasts move all the time in a busy cluster. Each rewrite doubles the wait for the next, so
 * their number grows only with the logarithm of a job's life. */
static bool is_worth_saying(struct step *step, struct task *task, const char *reason,
                            const struct outlook *plan)
{
    const struct record *record = &task->record;
    if (!*record->reason) {
        task->forecasts = 0;
    } else {
        double due_s = record->deadline_s ? record->deadline_s + 1 : INFINITY;
        bool news = (round(plan->finish_s) > due_s) != (round(record->plan.finish_s) > due_s) ||
                    !*plan->gpu_type != !*record->plan.gpu_type;
        bool changed = news || !text_equal(reason, record->reason) ||
                       !same_shape(plan, &record->plan) ||
                       has_moved(step, record->plan.start_s, plan->start_s) ||
                       has_moved(step, record->plan.finish_s, plan->finish_s);
        double soon_s = news ? task->written_s + MAX_NEWS_DELAY_S : INFINITY;
        if (!changed || !step_replan_due(step, fmin(task->forecast_after_s, soon_s)))
            return false;
    }
    task->forecast_after_s = step->now_s + exp2(task->forecasts++);
    task->edited = true;
    return true;
}

static const char *why_never(const struct step *step, const struct task *task,
                             const struct verdict *verdict)
{
    const struct snapshot_job *job = verdict->job;
    bool has_resource = false, wide_enough = false, allowed = false, roomy = false,
         under_quota = false;
    int fewest = task->work->terms.gpus.count && task->job ? task->work->terms.gpus.values[0]
                                                           : demand_gpus(task->demand);
    for (size_t i = 0; i < step->fleet.berth_count; i++) {
        const struct berth *berth = &step->fleet.berths[i];
        if (!text_equal(step->fleet.types[berth->type].resource, task_resource(task)))
            continue;
        has_resource = true;
        wide_enough |= berth->gpus >= fewest;
        for (size_t c = 0; c < job->config_count; c++) {
            const struct snapshot_config *config = &job->configs[c];
            bool fits = config->type == berth->type && config->gpus <= berth->gpus &&
                        job->allowed_nodes[i] && !berth_is_closed(berth);
            allowed |= fits;
            roomy |= fits && berth_holds(berth, task_load(task, config->gpus));
            under_quota |= !job->quota || config->gpus * config->pods <= job->quota->gpus;
        }
    }
    return !has_resource        ? "no node offers the GPU resource that it requests"
           : !wide_enough       ? "no node has as many GPUs as one of its pods needs"
           : !job->config_count ? "no node with enough GPUs has a type that its " ANNOTATION_PREFIX
                                  "runtime or its profile allows"
           : !allowed ? "every node with the right GPUs is cordoned, unhealthy, or ruled out by "
                        "its nodeSelector, affinity or tolerations"
           : !roomy   ? "no node with the right GPUs has enough CPU and memory"
           : !under_quota ? "it needs more GPUs than its namespace may use"
                          : "the nodes that it may use cannot hold all its pods at once";
}

static const struct {
    const char *reason, *opening;
} waits[] = {
    [REASON_RUNS] = {WAITS_FOR_ROOM, "Waits for GPUs"},
    [REASON_CHEAPER_POWER] = {"CheaperPower", "Waits for cheaper power"},
    [REASON_SHARED_NODE] = {"SharedNode", "Waits to share a node that is awake anyway"},
    [REASON_NO_ROOM] = {WAITS_FOR_ROOM, "Waits for GPUs that other jobs hold or need more"},
    [REASON_QUOTA] = {"Quota", "Waits for room under its namespace's GPU limit"},
    [REASON_NOT_BEFORE] = {"BackOff", "Backs off"},
    [REASON_NEVER_FITS] = {"CanNeverFit", "It can never fit on the cluster as it is"},
};

void explain_waiting(struct step *step, struct task *task, const struct verdict *verdict)
{
    struct record *record = &task->record;
    enum plan_reason why = verdict->planned->reason;
    struct outlook plan = outlook_of(step, task, verdict, &verdict->planned->chosen);
    if (why == REASON_QUOTA && !*plan.gpu_type)
        why = REASON_NEVER_FITS;
    if (!is_worth_saying(step, task, waits[why].reason, &plan))
        return;
    record->plan = plan;
    record->alternative = outlook_of(step, task, verdict, &verdict->planned->alternative);
    const struct outlook *other = &record->alternative;
    struct buf text = {0};
    buf_text(&text, verdict->planned->nodes ? "Would start now" : waits[why].opening);
    if (why == REASON_NEVER_FITS)
        buf_printf(&text, ": %s", why_never(step, task, verdict));
    if (*plan.gpu_type) {
        buf_printf(&text, ": starts %s on ", when(step, plan.start_s).text);
        add_plan(&text, step, record);
    }
    if (*plan.gpu_type && *other->gpu_type && other->start_s < plan.start_s &&
        other->cost > plan.cost)
        buf_printf(&text, "; starting now would cost %s, so waiting saves %s",
                   money(step, other->cost).text, money(step, other->cost - plan.cost).text);
    add_risk(&text, step, record);
    task_say(task,
             task->muster.lingering     ? STATE_STOPPING
             : why == REASON_NEVER_FITS ? STATE_UNFITTABLE
                                        : STATE_WAITING,
             waits[why].reason, "%s", text.data);
    buf_clear(&text);
}

void explain_placed(struct step *step, struct task *task, const struct verdict *verdict)
{
    struct record *record = &task->record;
    const char *reason = record->running_s ? "Running" : "Starting";
    struct outlook seen = outlook_of(step, task, verdict, &verdict->planned->chosen);
    struct outlook plan = record->plan;
    plan.start_s = record->running_s ? record->running_s : plan.start_s;
    if (*seen.gpu_type) {
        plan.finish_s = seen.finish_s;
        plan.kwh = seen.kwh;
        plan.cost = seen.cost;
        plan.late_cost = seen.late_cost;
    }
    if ((!record->running_s && *record->reason) || !is_worth_saying(step, task, reason, &plan))
        return;
    record->plan = plan;
    if (verdict->planned->alternative.known)
        record->alternative = outlook_of(step, task, verdict, &verdict->planned->alternative);
    const struct outlook *other = &record->alternative;
    struct buf text = {0};
    buf_text(&text, record->running_s       ? "Runs on "
                    : record->first_start_s ? "Resumes on "
                                            : "Starts now on ");
    add_plan(&text, step, record);
    if (record->trial) {
        buf_text(&text, "; this is a short trial to learn its speed");
    } else if (!record->running_s && *other->gpu_type && other->cost > plan.cost) {
        buf_text(&text, "; the next best, ");
        add_shape(&text, other);
        if (has_moved(step, plan.start_s, other->start_s))
            buf_printf(&text, " from %s", when(step, other->start_s).text);
        buf_printf(&text, ", would cost %s", money(step, other->cost).text);
    }
    add_risk(&text, step, record);
    task_say(task,
             record->running_s        ? STATE_RUNNING
             : task->muster.lingering ? STATE_STOPPING
                                      : STATE_STARTING,
             reason, "%s", text.data);
    buf_clear(&text);
}

void explain_stop(struct task *task, const struct verdict *verdict, const struct task *successor)
{
    const char *namespace = task->object->namespace;
    if (snapshot_must_leave(verdict->snapshot, verdict->job))
        task_announce(
            task, true, "Evacuated",
            "Stopped because its node is faulty or not ready; it resumes from its checkpoint");
    else if (successor && text_equal(successor->object->namespace, namespace))
        task_announce(task, false, "Preempted",
                      "Stopped to make room for %s; it resumes from its checkpoint",
                      successor->object->name);
    else if (successor)
        task_announce(
            task, false, "Preempted",
            "Stopped to make room for a job of another namespace; it resumes from its checkpoint");
    else if (verdict->planned->nodes)
        task_announce(task, false, "Moved",
                      "Stopped to resume from its checkpoint on other GPUs, which lowers the cost");
    else
        task_announce(task, false, "Paused",
                      "Stopped because running later costs less; it resumes from its checkpoint");
}

void explain_end(const struct step *step, struct task *task)
{
    const struct record *record = &task->record;
    const struct accounts *accounts = &record->accounts;
    bool measured = accounts->measured_gpu_joules > 0;
    struct buf text = {0};
    buf_printf(&text, "%s after running for %s: %.3g kWh and %s, %s", job_state_name(record->state),
               how_long(step, accounts->run_s).text,
               measured ? accounts->measured_kwh : accounts->kwh,
               money(step, measured ? accounts->measured_cost : accounts->energy_cost).text,
               measured ? "measured" : "modelled");
    if (accounts->predicted_run_s > 0)
        buf_printf(&text, " (predicted: %.3g kWh and %s)", accounts->predicted_kwh,
                   money(step, accounts->predicted_cost).text);
    if (accounts->late_s > 0)
        buf_printf(&text, "; %s late, which costs %s", how_long(step, accounts->late_s).text,
                   money(step, accounts->late_cost).text);
    else if (record->deadline_s && record->state == STATE_SUCCEEDED)
        buf_text(&text, "; deadline met");
    task_say(task, record->state, "Finished", "%s", text.data);
    buf_clear(&text);
}

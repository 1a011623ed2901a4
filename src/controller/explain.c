#include "explain.h"

#include <math.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "configs.h"

#define UNKNOWN "no run time known"

enum {
    MAX_NAMED_NODES = 4
};

static const double least_shown = 0.0005; /* of money */

struct phrase {
    char text[48];
};

static struct phrase money(const struct cycle *cycle, double amount)
{
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.*f %s",
             amount != 0 && fabs(amount) < 0.0995 ? 3 : 2, amount, cycle->config->currency);
    return phrase;
}

static struct time_text when(const struct cycle *cycle, double time_s)
{
    const struct time_zone *zone = cycle->config->time_zone;
    if (cycle->config->speedup > 1 || !(time_s >= 60 && time_s < 1e12))
        return time_zone_text(zone, time_s, cycle->config->speedup > 1);
    int64_t minute = llround(time_s) / 60;
    struct worded_minute *known = &cycle->minutes[minute % CYCLE_MINUTES];
    if (known->minute != minute)
        *known = (struct worded_minute){minute, time_zone_text(zone, time_s, false)};
    return known->text;
}

/* As long as it would be without the simulation's speed-up. */
static struct time_text how_long(const struct cycle *cycle, double seconds)
{
    return timefmt_duration(round(seconds * cycle->config->speedup));
}

/* "4 pods of 2 x V100", or "1 pod of 8 and 3 pods of 2 x V100". */
static void add_shape(struct buf *text, const struct job_status *status,
                      const struct planned_run *run)
{
    const struct pod_set_assignments *sets = &status->pod_sets;
    for (size_t i = 0; i < sets->count; i++)
        buf_printf(text, "%s%d pod%s of %d%s%s",
                   !i                    ? ""
                   : i + 1 < sets->count ? ", "
                                         : " and ",
                   sets->items[i].pods, sets->items[i].pods > 1 ? "s" : "", sets->items[i].gpus,
                   *sets->items[i].gpu_type ? " x " : "", sets->items[i].gpu_type);
    if (!sets->count && run->pods > 1)
        buf_printf(text, "%d pods of ", run->pods);
    if (!sets->count)
        buf_printf(text, "%d", run->gpus);
    if (!sets->count || !*sets->items[0].gpu_type)
        BUF_JOIN(text, " x ", run->gpu_type);
}

static void add_nodes(struct buf *text, const struct names *nodes)
{
    size_t distinct = 0;
    for (size_t i = 0; i < nodes->count; i++)
        if (!names_count(&(struct names){nodes->items, i}, nodes->items[i]) &&
            distinct++ < MAX_NAMED_NODES)
            BUF_JOIN(text, i ? ", " : " (", nodes->items[i]);
    if (distinct > MAX_NAMED_NODES)
        buf_printf(text, " and %zu more", distinct - MAX_NAMED_NODES);
    buf_text(text, distinct ? ")" : "");
}

struct planned_run verdict_leg(const struct cycle *cycle, const struct verdict *verdict, int leg)
{
    const struct plan_leg *planned = &verdict->planned->chosen.legs[leg];
    const struct snapshot_config *config = &verdict->job->spec.configs[planned->config];
    struct planned_run run = {.gpus = config->pod_sets[0].requests.gpus,
                              .pods = snapshot_pod_count(config),
                              .start_s = planned->start_s,
                              .finish_s = planned->end_s};
    TEXT_SET(run.gpu_type, cycle->inventory.types[config->type].hardware.type->name);
    return run;
}

static void add_later_legs(struct buf *text, const struct cycle *cycle,
                           const struct job_status *status, const struct verdict *verdict)
{
    const struct plan_outlook *chosen = &verdict->planned->chosen;
    for (int leg = 1; chosen->known && leg < chosen->leg_count; leg++) {
        struct planned_run run = verdict_leg(cycle, verdict, leg);
        buf_printf(text, " until %s, then ", when(cycle, chosen->legs[leg - 1].end_s).text);
        if (explain_has_moved(cycle, chosen->legs[leg - 1].end_s, run.start_s))
            buf_printf(text, "from %s ", when(cycle, run.start_s).text);
        buf_text(text, "on ");
        add_shape(text, status, &run);
    }
}

static void add_plan(struct buf *text, const struct cycle *cycle, const struct job_status *status,
                     const struct verdict *verdict)
{
    add_shape(text, status, &status->plan);
    add_nodes(text, &status->nodes);
    add_later_legs(text, cycle, status, verdict);
    if (!status->plan.finish_s) {
        buf_text(text, verdict->job->spec.endless ? ", until it is deleted"
                                                  : "; andreas cannot tell when it will end");
        return;
    }
    double bill = planned_run_bill(&status->plan);
    BUF_JOIN(text, ", ends about ", when(cycle, status->plan.finish_s).text, ", ",
             money(cycle, bill).text);
    if (status->plan.rent > 0 && bill - status->plan.rent < least_shown)
        buf_text(text, " of rent");
    else if (status->plan.rent > 0)
        buf_printf(text, ", of which %s is rent", money(cycle, status->plan.rent).text);
}

static void add_risk(struct buf *text, const struct cycle *cycle, const struct job_status *status)
{
    const struct planned_run *plan = &status->plan;
    if (!status->deadline_s || !plan->finish_s)
        return;
    struct chance_text chance = planned_run_chance(plan);
    if (plan->finish_s > status->deadline_s + 1)
        buf_printf(text, ". Its deadline is at risk: it ends about %s late, which is weighed at %s",
                   how_long(cycle, plan->finish_s - status->deadline_s).text,
                   money(cycle, plan->late_cost).text);
    else if (planned_run_is_at_risk(plan, status->deadline_s))
        BUF_JOIN(text, ". Its deadline is at risk: the chance of meeting it is ", chance.text);
    else
        BUF_JOIN(text, ". The chance of meeting its deadline is ", chance.text);
}

static void add_interruption(struct buf *text, const struct job_status *status)
{
    if (status->interruption)
        buf_printf(text, ". %s", status->interruption);
}

static void add_doubt(struct buf *text, const struct cycle *cycle, const struct job_status *status)
{
    if (!status->plan.finish_p90_s || !status->evidence)
        return;
    BUF_JOIN(text, ". It ends by ", when(cycle, status->plan.finish_p90_s).text, " 9 times in 10");
    if (text_starts(status->evidence, UNKNOWN))
        BUF_JOIN(text, " (", status->evidence, ")");
    else
        BUF_JOIN(text, ", judging by ", status->evidence);
}

static char *last_runs(const char *before, int runs, const char *after)
{
    return runs == 1 ? mem_printf("%syour last run%s", before, after)
                     : mem_printf("%syour last %d runs%s", before, runs, after);
}

char *explain_evidence(const struct cycle *cycle, const struct managed_job *managed)
{
    if (managed->job->endless)
        return NULL;
    struct evidence evidence = configs_evidence(cycle, managed);
    switch (evidence.source) {
    case EVIDENCE_REPORTS:
        return mem_string("its progress so far");
    case EVIDENCE_PROFILE:
        return mem_printf("WorkloadProfile %s", managed->job->spec->annotations.profile);
    case EVIDENCE_OUTLASTED:
        return mem_string("how far it has outlasted its declared run time");
    case EVIDENCE_DECLARED:
        return evidence.runs ? last_runs("its declared run time and ", evidence.runs, "")
                             : mem_string("its declared run time");
    case EVIDENCE_KIND:
        return last_runs("", evidence.runs, " of this kind");
    case EVIDENCE_OWNER:
        return last_runs("", evidence.runs, "");
    case EVIDENCE_LIMIT:
        return mem_string(UNKNOWN ", only its time limit");
    case EVIDENCE_CLUSTER:
        return mem_string(UNKNOWN "; a guess from other jobs in the cluster");
    default:
        return mem_string(UNKNOWN);
    }
}

bool explain_has_moved(const struct cycle *cycle, double old_s, double new_s)
{
    return fabs(new_s - old_s) >
           0.1 * fabs(old_s - cycle->now_s) + fmax(60 / cycle->config->speedup, 1.5);
}

static const struct {
    const char *reason, *opening;
} waits[] = {
    [REASON_RUNS] = {WAITS_FOR_ROOM, "Waits for GPUs"},
    [REASON_CHEAPER_POWER] = {"CheaperPower", "Waits for cheaper power"},
    [REASON_SHARED_NODE] = {"SharedNode", "Waits to share a node that is awake anyway"},
    [REASON_NO_ROOM] = {WAITS_FOR_ROOM, "Waits for GPUs that other jobs hold or need more"},
    [REASON_QUOTA] = {"Quota", "Waits for room under its namespace's GPU limit"},
    [REASON_RENT] = {"Rent", "Waits in order to save rent"},
    [REASON_NOT_BEFORE] = {"BackOff", "Backs off"},
    [REASON_NEVER_FITS] = {"CanNeverFit", "It can never fit on the cluster as it is"},
    [REASON_SHARE] = {WAITS_FOR_SHARE, "Waits for its team's share of the GPUs"},
    [REASON_RECLAIM] = {WAITS_FOR_RECLAIM,
                        "Waits for its team's share to come back from teams that have borrowed it"},
    [REASON_PRIORITY] = {WAITS_FOR_PRIORITY,
                         "Waits behind jobs of its team that have a higher PriorityClass"},
    [REASON_TEAM_CAP] = {"TeamLimit",
                         "Waits for room under the maxGpus of its team, or of one above that"},
    [REASON_NO_BORROWING] = {"CannotBorrow",
                             "Waits for its team's own GPUs, since a job that cannot be stopped "
                             "does not borrow those guaranteed to other teams"},
    [REASON_RESERVATION] = {"Reservation", "Waits for a reservation to end"},
};

/* The pods that hold its GPUs have no known end, and may yet go at any time. So it is in trouble
 * only when half of the time that it had to spare is gone. */
static bool is_out_of_patience(const struct cycle *cycle, const struct verdict *verdict)
{
    const struct snapshot_job *job = verdict->job;
    if (verdict->planned->chosen.known ||
        (verdict->planned->reason != REASON_NO_ROOM && verdict->planned->reason != REASON_QUOTA &&
         !plan_reason_is_turn(verdict->planned->reason)))
        return false;
    double run_s = INFINITY;
    for (size_t i = 0; i < job->spec.config_count; i++) {
        const struct snapshot_config *config = &job->spec.configs[i];
        run_s = fmin(run_s, duration_quantile_s(snapshot_work_left(job, config), 0.5) *
                                config->run.median_s);
    }
    return cycle->now_s > (job->spec.submit_s + job->spec.deadline_s - run_s) / 2;
}

const char *explain_reason(const struct cycle *cycle, const struct verdict *verdict)
{
    return is_out_of_patience(cycle, verdict) ? WAITS_FOR_EVER
                                              : waits[verdict->planned->reason].reason;
}

const char *explain_obstacle(const struct managed_job *managed, const struct verdict *verdict)
{
    return managed->obstacle.reason == verdict->planned->reason ? managed->obstacle.text : NULL;
}

void explain_waiting(struct buf *text, const struct cycle *cycle, const struct managed_job *managed,
                     const struct verdict *verdict)
{
    const struct job_status *status = &managed->status;
    const struct planned_run *plan = &status->plan, *other = &status->alternative;
    enum plan_reason why = verdict->planned->reason;
    const char *cause = explain_obstacle(managed, verdict);
    buf_text(text, verdict->planned->nodes ? "Would start now"
                   : cause                 ? cause
                                           : waits[why].opening);
    if (why != REASON_NEVER_FITS && !verdict->planned->chosen.known)
        buf_text(text, ": andreas cannot tell when it will start");
    if (is_out_of_patience(cycle, verdict))
        buf_text(text, ". Its deadline is at risk");
    if (*plan->gpu_type) {
        BUF_JOIN(text, ": starts ", when(cycle, plan->start_s).text, " on ");
        add_plan(text, cycle, status, verdict);
    }
    if (*plan->gpu_type && *other->gpu_type && other->start_s < plan->start_s &&
        planned_run_bill(other) > planned_run_bill(plan)) {
        bool now = !explain_has_moved(cycle, cycle->now_s, other->start_s);
        bool rents = other->rent > status->accounts.rent;
        buf_printf(text, "; starting %s%s would %s %s, so waiting saves %s", now ? "now" : "at ",
                   now ? "" : when(cycle, other->start_s).text,
                   rents ? "rent GPUs and cost" : "cost",
                   money(cycle, planned_run_bill(other)).text,
                   money(cycle, planned_run_bill(other) - planned_run_bill(plan)).text);
    }
    add_doubt(text, cycle, status);
    add_risk(text, cycle, status);
    add_interruption(text, status);
}

void explain_placed(struct buf *text, const struct cycle *cycle, const struct managed_job *managed,
                    const struct verdict *verdict)
{
    const struct job_status *status = &managed->status;
    const struct planned_run *plan = &status->plan, *other = &status->alternative;
    buf_text(text, status->running_s       ? "Runs on "
                   : status->first_start_s ? "Resumes on "
                                           : "Starts now on ");
    add_plan(text, cycle, status, verdict);
    if (status->trial) {
        buf_text(text, "; this is a short trial to learn its speed");
    } else if (!status->running_s && *other->gpu_type && other->cost > plan->cost) {
        buf_text(text, "; the next best, ");
        add_shape(text, status, other);
        if (explain_has_moved(cycle, plan->start_s, other->start_s))
            buf_printf(text, " from %s", when(cycle, other->start_s).text);
        buf_printf(text, ", would cost %s", money(cycle, planned_run_bill(other)).text);
        if (other->late_cost > plan->late_cost + least_shown)
            buf_text(text, " and risk more lateness");
    }
    add_doubt(text, cycle, status);
    add_risk(text, cycle, status);
    add_interruption(text, status);
}

struct announcement explain_stop(const struct job *job, const struct verdict *verdict,
                                 const struct job *successor)
{
    const char *then = job->sweep && !verdict->job->status.has_run ? "resumes with its next pod"
                       : job->spec->annotations.checkpoint_interval_s
                           ? "resumes from its checkpoint"
                           : "runs again from its beginning";
    if (snapshot_must_leave(verdict->snapshot, verdict->job))
        return (struct announcement){
            true, "Evacuated",
            mem_printf("Stopped because its node is faulty or not ready; it %s", then)};
    if (verdict->planned->stop == STOP_RECLAIMED)
        return (struct announcement){
            false, "Reclaimed",
            mem_printf("Stopped to give GPUs back to another team, since team %s had more than its "
                       "share; it %s",
                       verdict->snapshot->teams[verdict->job->spec.team - 1].name, then)};
    if (verdict->planned->stop == STOP_RESERVATION)
        return (struct announcement){
            false, "Reserved",
            mem_printf("Stopped because reservation %s has begun; it %s",
                       verdict->snapshot->reservations[verdict->planned->reservation - 1].name,
                       then)};
    if (verdict->planned->stop == STOP_PRIORITY)
        return (struct announcement){
            false, "Preempted",
            mem_printf(
                "Stopped to make room for a job of its team with a higher PriorityClass; it %s",
                then)};
    if (successor) {
        bool may_be_named = text_equal(successor->object.namespace, job->object.namespace);
        return (struct announcement){
            false, "Preempted",
            mem_printf("Stopped to make room for %s; it %s",
                       may_be_named ? successor->object.name : "a job of another namespace", then)};
    }
    if (verdict->planned->nodes)
        return (struct announcement){
            false, "Moved",
            mem_printf(
                "Stopped because other GPUs are better for cost and time together; it %s there",
                then)};
    return (struct announcement){
        false, "Paused", mem_printf("Stopped because running later costs less; it %s", then)};
}

char *explain_end(const struct cycle *cycle, const struct job_status *status)
{
    const struct accounts *accounts = &status->accounts;
    bool measured = accounts->measured_gpu_joules > 0;
    struct buf text = {0};
    buf_printf(&text, "%s after running for %s: %.3g kWh and %s, %s", job_state_name(status->state),
               how_long(cycle, accounts->run_s).text,
               measured ? accounts->measured_kwh : accounts->kwh,
               money(cycle, measured ? accounts->measured_cost : accounts->energy_cost).text,
               measured ? "measured" : "modelled");
    if (accounts->predicted_run_s > 0)
        buf_printf(&text, " (predicted: %.3g kWh and %s)", accounts->predicted_kwh,
                   money(cycle, accounts->predicted_cost).text);
    if (accounts->rent > 0)
        buf_printf(&text, "; %s of rent", money(cycle, accounts->rent).text);
    if (accounts->late_s > 0)
        buf_printf(&text, "; %s late, which is weighed at %s",
                   how_long(cycle, accounts->late_s).text, money(cycle, accounts->late_cost).text);
    else if (status->deadline_s && status->state == STATE_SUCCEEDED)
        buf_text(&text, "; deadline met");
    return buf_take(&text);
}

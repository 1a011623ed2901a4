#include "plan_status.h"

#include <math.h>
#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/base/shared_text.h"
#include "andreas/base/text.h"
#include "configs.h"

enum {
    USUAL_MESSAGE_BYTES = 400
};

/* Before a deadline coming into or out of danger is told, or a job fitting at all. */
static const double most_delay_s = 60;
/* The ratio of the 9-in-10 run time to the median from which a mean cost could mislead. */
static const double wide_spread = 2.5;
static const double notable_cut_off_chance = 0.25;

/* A member of a group pays for its GPUs, and an equal part of the lateness. */
static double energy_share(const struct managed_job *managed, const struct verdict *verdict,
                           const struct snapshot_config *config)
{
    return verdict->member_count > 1
               ? (double)requests_gpus(job_requests(managed->job)) / snapshot_requests(config).gpus
               : 1;
}

/* Where the roles of a group are on different types, each member has one pod. */
static const char *type_name(const struct cycle *cycle, const struct snapshot_config *config,
                             size_t member)
{
    int type = snapshot_mixes_types(config)
                   ? snapshot_set_type(config, snapshot_pod_set_of(config, (int)member))
                   : config->type;
    return cycle->inventory.types[type].hardware.type->name;
}

/* That it reaches its time limit before it is done. */
static double cut_off_chance(const struct cycle *cycle, const struct managed_job *managed,
                             const struct verdict *verdict, const struct plan_outlook *outlook)
{
    if (!outlook->known || !verdict->job->spec.configs[outlook->config].run.limit_s ||
        !configs_may_foresee_limit(cycle, managed))
        return 0;
    if (managed->job->sweep) { /* its lanes were each cut short, so only their end can tell */
        double run_s = managed->status.accounts.run_s + outlook->likely_finish_s -
                       fmax(outlook->start_s, cycle->now_s);
        return run_s > 0.99 * job_time_limit_s(managed->job);
    }
    struct duration left =
        snapshot_work_left(verdict->job, &verdict->job->spec.configs[outlook->config]);
    return left.limit_s > 0
               ? duration_chance_over((struct duration){left.median_s, left.sigma, 0}, left.limit_s)
               : 0;
}

/* With no end, and no cost but what is spent. */
static struct planned_run shape_of(const struct cycle *cycle, const struct managed_job *managed,
                                   const struct verdict *verdict, size_t index, double start_s)
{
    const struct snapshot_config *config = &verdict->job->spec.configs[index];
    const struct accounts *spent = &managed->status.accounts;
    struct planned_run run = {
        .gpus = verdict->member_count > 1 ? requests_gpus(job_requests(managed->job))
                                          : config->pod_sets[0].requests.gpus,
        .pods = snapshot_pod_count(config),
        .start_s = start_s,
        .kwh = spent->kwh,
        .cost = accounts_bill(spent),
        .rent = spent->rent,
    };
    size_t member = 0;
    while (snapshot_mixes_types(config) && verdict->members[member] != managed)
        member++;
    TEXT_SET(run.gpu_type, type_name(cycle, config, member));
    return run;
}

/* Few jobs are restated at any one plan, so the planner works this out only for those. */
static void add_details(const struct verdict *verdict)
{
    if (verdict->plan)
        plan_weigh_alternative(verdict->plan, (size_t)(verdict->planned - verdict->plan->jobs));
}

/* Its costs mean nothing until the verdict has been priced. */
static struct planned_run run_of(const struct cycle *cycle, const struct managed_job *managed,
                                 const struct verdict *verdict, const struct plan_outlook *outlook)
{
    if (!outlook->known)
        return (struct planned_run){0};
    struct planned_run run = shape_of(cycle, managed, verdict, outlook->config, outlook->start_s);
    if (managed->job->endless) /* what is spent is all that can be said */
        return run;
    const struct cost *cost = &outlook->cost;
    double share = energy_share(managed, verdict, &verdict->job->spec.configs[outlook->config]);
    run.finish_s = outlook->likely_finish_s;
    run.finish_p90_s = outlook->finish_p90_s;
    run.miss_chance =
        fmax(1 - outlook->on_time_chance,
             managed->status.deadline_s ? cut_off_chance(cycle, managed, verdict, outlook) : 0);
    run.late_cost = cost->lateness / (double)verdict->member_count;
    run.kwh += cost->energy_kwh * share;
    run.cost += cost_bill(cost) * share + run.late_cost;
    run.rent += cost_billed_rent(cost) * share;
    return run;
}

struct planned_run plan_status_run(const struct cycle *cycle, const struct managed_job *managed,
                                   const struct verdict *verdict)
{
    if (verdict->plan)
        plan_price(verdict->plan, (size_t)(verdict->planned - verdict->plan->jobs));
    return run_of(cycle, managed, verdict, &verdict->planned->chosen);
}

/* Sets with the same GPUs in each pod are stated as one, under the first one's name. */
static void set_pod_sets(const struct cycle *cycle, struct job_status *status,
                         const struct verdict *verdict)
{
    struct pod_set_assignments *sets = &status->pod_sets;
    pod_set_assignments_clear(sets);
    if (verdict->shape) {
        *sets = pod_set_assignments_copy(verdict->shape);
        return;
    }
    if (verdict->member_count == 1 && verdict->members[0]->job->pod_set_count == 1)
        return;
    const struct plan_outlook *chosen = &verdict->planned->chosen;
    const struct snapshot_config *config = chosen->known || verdict->planned->nodes
                                               ? &verdict->job->spec.configs[chosen->config]
                                               : NULL;
    for (size_t member = 0; member < verdict->member_count; member++) {
        const struct job *job = verdict->members[member]->job;
        const char *type =
            config && snapshot_mixes_types(config) ? type_name(cycle, config, member) : "";
        for (const struct pod_set *set = job->pod_sets; set < job->pod_sets + job->pod_set_count;
             set++) {
            int gpus = requests_gpus(set->requests);
            if (!sets->count || sets->items[sets->count - 1].gpus != gpus ||
                !text_equal(sets->items[sets->count - 1].gpu_type, type)) {
                struct pod_set_assignment *next = MEM_PUSH(sets->items, sets->count);
                TEXT_SET(next->name, verdict->member_count > 1 ? job->object.name : set->name);
                TEXT_SET(next->gpu_type, type);
                next->gpus = gpus;
            }
            sets->items[sets->count - 1].pods += set->count;
        }
    }
    if (sets->count == 1)
        pod_set_assignments_clear(sets);
}

/* Adds what the plan's times and cost do not show. */
static void say_of_plan(const struct cycle *cycle, struct managed_job *managed,
                        const struct verdict *verdict, const char *reason,
                        __typeof__(explain_waiting) *explain)
{
    const struct plan_outlook *chosen = &verdict->planned->chosen;
    struct buf text = {0};
    buf_reserve(&text, USUAL_MESSAGE_BYTES);
    explain(&text, cycle, managed, verdict);
    if (chosen->known && managed->status.plan.finish_s) {
        struct duration left =
            snapshot_work_left(verdict->job, &verdict->job->spec.configs[chosen->config]);
        if (duration_quantile_s(left, 0.9) > wide_spread * duration_quantile_s(left, 0.5))
            buf_text(&text, ". The cost is not that of the likely run, but an average that allows "
                            "for far longer ones");
    }
    double cut_off = cut_off_chance(cycle, managed, verdict, chosen);
    if (cut_off > notable_cut_off_chance)
        BUF_JOIN(&text, ". It ", cut_off > 0.5 ? "will likely" : "may",
                 " reach its time limit before it is done");
    if (!managed->status.nodes.count && job_pin(managed->job) == PIN_ON)
        buf_text(&text, ". andreas pinned it to a few nodes for an earlier start; created anew, it "
                        "could use any");
    managed_job_say(managed, reason, buf_string(&text));
    buf_clear(&text);
}

static bool same_shape(const struct planned_run *a, const struct planned_run *b)
{
    return a->gpus == b->gpus && a->pods == b->pods && text_equal(a->gpu_type, b->gpu_type);
}

/* Forecasts move all the time in a busy cluster. Each rewrite doubles the wait for the next, so
 * their number grows only with the logarithm of a job's life. */
static bool is_worth_saying(struct cycle *cycle, struct managed_job *managed, const char *reason,
                            const char *cause, const struct planned_run *plan)
{
    const struct job_status *status = &managed->status;
    if (!*status->reason) {
        managed->forecasts = 0;
    } else {
        bool urgent =
            planned_run_is_at_risk(plan, status->deadline_s) !=
                planned_run_is_at_risk(&status->plan, status->deadline_s) ||
            !*plan->gpu_type != !*status->plan.gpu_type ||
            text_equal(reason, WAITS_FOR_EVER) != text_equal(status->reason, WAITS_FOR_EVER);
        bool reworded = cause && !(status->message && text_starts(status->message, cause));
        urgent |= reworded && !*plan->gpu_type;
        bool changed =
            urgent || reworded || !text_equal(reason, status->reason) ||
            !same_shape(plan, &status->plan) ||
            explain_has_moved(cycle, status->plan.start_s, plan->start_s + managed->put_off_s) ||
            explain_has_moved(cycle, status->plan.finish_s, plan->finish_s + managed->put_off_s) ||
            explain_has_moved(cycle, status->plan.finish_p90_s,
                              fmax(plan->finish_p90_s, plan->finish_s + managed->put_off_s));
        double soon_s =
            urgent ? managed->written_s + fmax(most_delay_s / cycle->config->speedup, 1) : INFINITY;
        if (!changed || !cycle_replan_due(cycle, fmin(managed->forecast_after_s, soon_s)))
            return false;
    }
    managed->forecast_after_s = cycle->now_s + exp2(managed->forecasts++);
    return true;
}

static void set_plan(const struct cycle *cycle, struct managed_job *managed,
                     const struct verdict *verdict, const struct planned_run *plan)
{
    managed->status.plan = *plan;
    managed->restated = managed->edited = true;
    managed->put_off_s = 0;
    planned_legs_clear(&managed->status.legs);
    managed->status.later_deadline_s = ceil(verdict->planned->later_deadline_s);
    managed->status.later_saving = verdict->planned->later_saving;
    shared_text_drop(managed->status.evidence);
    managed->status.evidence = shared_text_take(explain_evidence(cycle, managed));
}

/* The verdict must have its details. */
static void state_waiting(const struct cycle *cycle, struct managed_job *managed,
                          const struct verdict *verdict, struct planned_run plan)
{
    struct job_status *status = &managed->status;
    set_plan(cycle, managed, verdict, &plan);
    status->alternative = run_of(cycle, managed, verdict, &verdict->planned->alternative);
    set_pod_sets(cycle, status, verdict);
    say_of_plan(cycle, managed, verdict, explain_reason(cycle, verdict), explain_waiting);
}

static void restate_waiting(const struct cycle *cycle, struct managed_job *managed,
                            const struct verdict *verdict)
{
    add_details(verdict);
    state_waiting(cycle, managed, verdict, plan_status_run(cycle, managed, verdict));
}

void plan_status_waiting(struct cycle *cycle, struct managed_job *managed,
                         const struct verdict *verdict)
{
    managed->status.spared_rent |= verdict->planned->reason == REASON_RENT;
    struct planned_run plan = run_of(cycle, managed, verdict, &verdict->planned->chosen);
    if (is_worth_saying(cycle, managed, explain_reason(cycle, verdict),
                        explain_obstacle(managed, verdict), &plan))
        restate_waiting(cycle, managed, verdict);
}

/* Notes what is expected at its first start, to be compared with what happens. */
static void predict(const struct cycle *cycle, struct managed_job *managed,
                    const struct verdict *verdict)
{
    const struct plan_outlook *chosen = &verdict->planned->chosen;
    struct accounts *accounts = &managed->status.accounts;
    if (!chosen->known || managed->job->endless ||
        (managed->status.first_start_s && accounts->predicted_run_s))
        return;
    add_details(verdict);
    const struct snapshot_config *config = &verdict->job->spec.configs[chosen->config];
    double share = energy_share(managed, verdict, config);
    accounts->predicted_kwh = chosen->cost.energy_kwh * share;
    accounts->predicted_cost = chosen->cost.energy * share;
    accounts->predicted_run_s =
        fmax(chosen->likely_finish_s - fmax(chosen->start_s, cycle->now_s), 0);
    accounts->predicted_finish_p90_s = ceil(chosen->finish_p90_s);
    struct job_baseline baseline =
        configs_baseline(cycle, managed, snapshot_pod_count(config),
                         managed->status.spared_rent || chosen->cost.rent > 0);
    accounts->baseline_cost = baseline.cost;
    accounts->baseline_bill = baseline.bill;
    accounts->baseline_work_s = baseline.work_s;
}

/* It keeps its GPUs and its start. */
static struct planned_run placed_run(const struct cycle *cycle, const struct managed_job *managed,
                                     const struct verdict *verdict)
{
    const struct job_status *status = &managed->status;
    struct planned_run seen = run_of(cycle, managed, verdict, &verdict->planned->chosen);
    struct planned_run plan = status->plan;
    plan.start_s = status->running_s ? status->running_s : plan.start_s;
    if (*seen.gpu_type) {
        plan.finish_s = seen.finish_s;
        plan.finish_p90_s = seen.finish_p90_s;
        plan.miss_chance = seen.miss_chance;
        plan.kwh = seen.kwh;
        plan.cost = seen.cost;
        plan.late_cost = seen.late_cost;
        plan.rent = seen.rent;
    }
    return plan;
}

static const char *placed_reason(const struct job_status *status)
{
    return status->running_s ? "Running" : "Starting";
}

static void state_placed(const struct cycle *cycle, struct managed_job *managed,
                         const struct verdict *verdict)
{
    add_details(verdict);
    struct planned_run plan = placed_run(cycle, managed, verdict);
    set_plan(cycle, managed, verdict, &plan);
    if (verdict->planned->alternative.known)
        managed->status.alternative =
            run_of(cycle, managed, verdict, &verdict->planned->alternative);
    say_of_plan(cycle, managed, verdict, placed_reason(&managed->status), explain_placed);
}

void plan_status_placed(struct cycle *cycle, struct managed_job *managed,
                        const struct verdict *verdict)
{
    const struct job_status *status = &managed->status;
    if (!status->accounts.predicted_run_s)
        predict(cycle, managed, verdict);
    struct planned_run plan = placed_run(cycle, managed, verdict);
    if ((status->running_s || !*status->reason) &&
        is_worth_saying(cycle, managed, placed_reason(status), NULL, &plan))
        state_placed(cycle, managed, verdict);
}

static struct planned_run fresh_run(const struct cycle *cycle, const struct managed_job *managed,
                                    const struct verdict *verdict)
{
    return managed->status.nodes.count ? placed_run(cycle, managed, verdict)
                                       : run_of(cycle, managed, verdict, &verdict->planned->chosen);
}

void plan_status_restate(struct cycle *cycle, struct managed_job *managed,
                         const struct verdict *verdict)
{
    if (managed->status.nodes.count)
        state_placed(cycle, managed, verdict);
    else
        restate_waiting(cycle, managed, verdict);
}

void plan_status_put_off(struct cycle *cycle, struct managed_job *managed,
                         const struct verdict *verdict, double delay_s)
{
    const struct job_status *status = &managed->status;
    struct planned_run plan = status->plan;
    plan.start_s += delay_s;
    plan.finish_s += plan.finish_s ? delay_s : 0;
    plan.finish_p90_s = plan.finish_p90_s ? fmax(plan.finish_p90_s, plan.finish_s) : 0;
    double most_s = status->plan.start_s - cycle->now_s + most_delay_s / cycle->config->speedup;
    if (verdict->planned->chosen.leg_count > 1 || delay_s > fmax(most_s, 1) ||
        planned_run_is_at_risk(&plan, status->deadline_s) !=
            planned_run_is_at_risk(&status->plan, status->deadline_s))
        return;
    state_waiting(cycle, managed, verdict, plan);
    managed->put_off_s = (float)delay_s;
}

static void add_later_legs(const struct cycle *cycle, const struct verdict *verdict,
                           struct planned_legs *legs)
{
    const struct plan_outlook *chosen = &verdict->planned->chosen;
    for (size_t i = 0; i < legs->count; i++)
        legs->items[i].finish_s = chosen->legs[0].end_s;
    for (const struct plan_leg *leg = chosen->legs + 1; leg < chosen->legs + chosen->leg_count;
         leg++) {
        const struct snapshot_config *config = &verdict->job->spec.configs[leg->config];
        for (const struct snapshot_pod_set *set = config->pod_sets;
             set < config->pod_sets + config->pod_set_count; set++)
            planned_legs_add(legs, cycle->inventory.types[snapshot_set_type(config, set)].name,
                             set->count * set->requests.gpus, leg->start_s,
                             isfinite(leg->end_s) ? leg->end_s : 0);
    }
}

struct planned_legs plan_status_legs(const struct cycle *cycle, const struct managed_job *managed,
                                     const struct verdict *verdict)
{
    const struct plan_outlook *chosen = &verdict->planned->chosen;
    struct job_status fresh = {.plan = fresh_run(cycle, managed, verdict)};
    if (managed->status.nodes.count)
        fresh.pod_sets = pod_set_assignments_copy(&managed->status.pod_sets);
    else if (verdict->member_count == 1)
        set_pod_sets(cycle, &fresh, verdict);
    struct planned_legs legs = job_stored_legs(&managed->job->object, &fresh);
    if (chosen->known && chosen->leg_count > 1 && verdict->member_count == 1)
        add_later_legs(cycle, verdict, &legs);
    pod_set_assignments_clear(&fresh.pod_sets);
    return legs;
}

void plan_status_reserved(struct cycle *cycle, struct managed_job *managed,
                          const struct verdict *verdict)
{
    struct job_status *status = &managed->status;
    const struct plan_outlook *chosen = &verdict->planned->chosen;
    /* One that is to make way for a job that never ends has no known end either. */
    status->plan = chosen->known ? plan_status_run(cycle, managed, verdict)
                                 : shape_of(cycle, managed, verdict, chosen->config, cycle->now_s);
    status->alternative = (struct planned_run){0};
    status->reason[0] = '\0';
    set_pod_sets(cycle, status, verdict);
    predict(cycle, managed, verdict);
    if (managed->group)
        status->plan.pods += managed->group->under_way + managed->group->succeeded;
    plan_status_placed(cycle, managed, verdict);
}

void plan_status_unplanned(struct managed_job *managed, const char *reason, const char *message)
{
    managed->status.plan = managed->status.alternative = (struct planned_run){0};
    managed->status.later_deadline_s = managed->status.later_saving = 0;
    pod_set_assignments_clear(&managed->status.pod_sets);
    planned_legs_clear(&managed->status.legs);
    managed_job_say(managed, reason, message);
}

void plan_status_ended(const struct cycle *cycle, struct managed_job *managed)
{
    char *text = explain_end(cycle, &managed->status);
    managed_job_say(managed, "Finished", text);
    free(text);
}

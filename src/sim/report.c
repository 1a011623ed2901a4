#include "andreas/sim/report.h"

#include <math.h>

#include "andreas/base/json.h"

static double within_bound(const struct report *report, const struct sim_result *result)
{
    size_t jobs = report->instance->job_count;
    return jobs ? (double)result->within_bound / (double)jobs : 1;
}

/* The sums of all teams. */
static struct sim_team all_jobs(const struct instance *instance, const struct sim_result *result)
{
    struct sim_team all = {0};
    for (const struct sim_team *team = result->teams; team <= result->teams + instance->team_count;
         team++) {
        all.jobs += team->jobs;
        all.gpu_seconds += team->gpu_seconds;
        all.total_wait_s += team->total_wait_s;
        all.longest_wait_s = fmax(all.longest_wait_s, team->longest_wait_s);
    }
    return all;
}

static double mean_wait_s(const struct sim_team *team)
{
    return team->jobs ? team->total_wait_s / (double)team->jobs : 0;
}

static bool has_rent(const struct instance *instance)
{
    for (size_t n = 0; n < instance->node_count; n++)
        if (instance->nodes[n].spec.rent_per_hour > 0)
            return true;
    return false;
}

static void add_summary(const struct instance *instance, const struct sim_result *result,
                        struct buf *out)
{
    struct sim_team all = all_jobs(instance, result);
    buf_printf(out, "\nOnly %s. TOTAL adds the notional price of time, to compare policies by.\n",
               has_rent(instance) ? "ENERGY and RENT are paid" : "ENERGY is paid");
    buf_printf(out, "Under %s: %.1f GPU-hours; jobs waited %.2fh on average and %.2fh at most\n",
               policy_name(result->policy), all.gpu_seconds / SECONDS_PER_HOUR,
               mean_wait_s(&all) / SECONDS_PER_HOUR, all.longest_wait_s / SECONDS_PER_HOUR);
    if (has_rent(instance))
        buf_printf(
            out,
            "The bill is %.3f, with %.3f for rented nodes that stood empty; %zu interruptions\n",
            cost_bill(&result->cost), result->idle_rent, result->interruptions);
}

static const char *team_name(const struct instance *instance, size_t number)
{
    return number ? instance->teams[number - 1].name : "";
}

static void add_teams_text(const struct instance *instance, const struct sim_result *result,
                           struct buf *out)
{
    buf_printf(out, "\nUnder %s:\n%6s %11s%s %11s %11s %10s %10s %10s %11s  TEAM\n",
               policy_name(result->policy), "JOBS", "ENERGY",
               has_rent(instance) ? "        RENT" : "", "LATENESS", "DELAY", "LATE JOBS",
               "MEAN WAIT", "MAX WAIT", "GPU-HOURS");
    for (size_t t = 0; t <= instance->team_count; t++) {
        const struct sim_team *team = &result->teams[t];
        if (!team->jobs)
            continue;
        buf_printf(out, "%6zu %11.3f", team->jobs, team->cost.energy);
        if (has_rent(instance))
            buf_printf(out, " %11.3f", team->cost.rent);
        buf_printf(out, " %11.3f %11.3f %10zu %9.2fh %9.2fh %11.1f  ", team->cost.lateness,
                   team->cost.delay, team->late_jobs,
                   team->total_wait_s / (double)team->jobs / SECONDS_PER_HOUR,
                   team->longest_wait_s / SECONDS_PER_HOUR, team->gpu_seconds / SECONDS_PER_HOUR);
        buf_printable(out, t ? team_name(instance, t) : "(none)");
        buf_text(out, "\n");
    }
}

static json_t *teams_json(const struct instance *instance, const struct sim_result *result)
{
    json_t *teams = json_object();
    for (size_t t = 0; t <= instance->team_count; t++) {
        const struct sim_team *team = &result->teams[t];
        if (team->jobs)
            json_object_set_new(
                teams, team_name(instance, t),
                json_pack("{s:I,s:f,s:f,s:f,s:f,s:f,s:I,s:f,s:f,s:f}", "jobs",
                          (json_int_t)team->jobs, "rent", team->cost.rent, "energy",
                          team->cost.energy, "lateness", team->cost.lateness, "delay",
                          team->cost.delay, "total", cost_total(&team->cost), "late_jobs",
                          (json_int_t)team->late_jobs, "mean_wait_s",
                          team->total_wait_s / (double)team->jobs, "max_wait_s",
                          team->longest_wait_s, "gpu_hours", team->gpu_seconds / SECONDS_PER_HOUR));
    }
    return teams;
}

void report_text(const struct report *report, struct buf *out)
{
    const struct instance *instance = report->instance;
    buf_printable(out, instance->name);
    buf_printf(out, ": %zu jobs on %zu nodes\n\n", instance->job_count, instance->node_count);
    bool delays = false, predicted = false, rents = has_rent(instance);
    for (size_t j = 0; j < instance->job_count; j++) {
        delays |= instance->jobs[j].spec.delay_cost_per_s > 0;
        predicted |= instance_job_is_predicted(&instance->jobs[j]);
    }
    buf_printf(out, "%-11s %11s%s %11s%s %11s %10s %9s %9s\n", "POLICY", "ENERGY",
               rents ? "        RENT" : "", "LATENESS", delays ? "       DELAY" : "", "TOTAL",
               "KWH", "LATE JOBS", "RESTARTS");
    for (size_t i = 0; i < report->result_count; i++) {
        const struct sim_result *result = &report->results[i];
        buf_printf(out, "%-11s %11.3f", policy_name(result->policy), result->cost.energy);
        if (rents)
            buf_printf(out, " %11.3f", result->cost.rent);
        buf_printf(out, " %11.3f", result->cost.lateness);
        if (delays)
            buf_printf(out, " %11.3f", result->cost.delay);
        buf_printf(out, " %11.3f %10.1f %9zu %9zu\n", cost_total(&result->cost),
                   result->cost.energy_kwh, result->late_jobs, result->restarts);
    }
    if (isnan(report->lower_bound))
        buf_text(out, "lower bound: none, since a price or a job's draw is negative\n");
    else
        buf_printf(out, "%-*s %11.3f\n", 35 + 12 * (delays + rents), "lower bound",
                   report->lower_bound);
    add_summary(instance, &report->results[0], out);
    if (predicted)
        buf_printf(out, "\n%.1f%% of jobs ran no longer than the 90%% bound given at their start\n",
                   100 * within_bound(report, &report->results[0]));
    if (instance->team_count)
        add_teams_text(instance, &report->results[0], out);
}

static json_t *result_json(const struct report *report, const struct sim_result *result)
{
    json_t *item = json_pack("{s:s,s:f,s:f,s:f,s:f,s:f,s:I,s:I,s:I,s:I,s:f,s:f}", "policy",
                             policy_name(result->policy), "energy", result->cost.energy, "lateness",
                             result->cost.lateness, "delay", result->cost.delay, "total",
                             cost_total(&result->cost), "energy_kwh", result->cost.energy_kwh,
                             "late_jobs", (json_int_t)result->late_jobs, "restarts",
                             (json_int_t)result->restarts, "faulted_runs",
                             (json_int_t)result->faulted_runs, "plans", (json_int_t)result->plans,
                             "end_s", result->end_s, "within_bound", within_bound(report, result));
    struct sim_team all = all_jobs(report->instance, result);
    json_object_update_new(item, json_pack("{s:f,s:f,s:f,s:I,s:f,s:f,s:f}", "rent",
                                           result->cost.rent, "idle_rent", result->idle_rent,
                                           "bill", cost_bill(&result->cost), "interruptions",
                                           (json_int_t)result->interruptions, "gpu_hours",
                                           all.gpu_seconds / SECONDS_PER_HOUR, "mean_wait_s",
                                           mean_wait_s(&all), "max_wait_s", all.longest_wait_s));
    if (report->instance->team_count)
        json_object_set_new(item, "teams", teams_json(report->instance, result));
    return item;
}

void report_json(const struct report *report, struct buf *out)
{
    json_t *root = result_json(report, &report->results[0]);
    json_object_set_new(root, "instance", json_mended_string(report->instance->name));
    json_object_set_new(root, "jobs", json_integer((json_int_t)report->instance->job_count));
    json_object_set_new(root, "lower_bound",
                        isnan(report->lower_bound) ? json_null() : json_real(report->lower_bound));
    if (report->result_count > 1) {
        json_t *policies = json_array();
        for (size_t i = 0; i < report->result_count; i++)
            json_array_append_new(policies, result_json(report, &report->results[i]));
        json_object_set_new(root, "policies", policies);
    }
    json_append(out, root);
    buf_text(out, "\n");
    json_decref(root);
}

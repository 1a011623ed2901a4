#include <math.h>

#include "andreas/base/json.h"
#include "andreas/sim/report.h"

static json_t *team_json(const struct sim_team *team)
{
    const struct cost *cost = &team->cost;
    const struct sim_spread *wait = &team->wait, *turnaround = &team->turnaround;
    json_t *item =
        json_pack("{s:I,s:f,s:f,s:f,s:f,s:f,s:f,s:f,s:I,s:f}", "jobs", (json_int_t)team->jobs,
                  "rent", cost->rent, "energy", cost->energy, "bill", cost_bill(cost), "lateness",
                  cost->lateness, "delay", cost->delay, "total", cost_total(cost), "energy_kwh",
                  cost->energy_kwh, "late_jobs", (json_int_t)team->late_jobs, "gpu_hours",
                  team->gpu_seconds / SECONDS_PER_HOUR);
    json_object_update_new(
        item, json_pack("{s:f,s:f,s:f,s:f,s:f,s:f,s:f,s:f}", "mean_wait_s", wait->mean_s,
                        "median_wait_s", wait->median_s, "p95_wait_s", wait->p95_s, "max_wait_s",
                        wait->longest_s, "mean_turnaround_s", turnaround->mean_s,
                        "median_turnaround_s", turnaround->median_s, "p95_turnaround_s",
                        turnaround->p95_s, "max_turnaround_s", turnaround->longest_s));
    return item;
}

static json_t *teams_json(const struct instance *instance, const struct sim_result *result)
{
    json_t *teams = json_object();
    for (size_t t = 0; t <= instance->team_count; t++)
        if (result->teams[t].jobs)
            json_object_set_new(teams, t ? instance->teams[t - 1].name : "",
                                team_json(&result->teams[t]));
    return teams;
}

static json_t *result_json(const struct report *report, const struct sim_result *result)
{
    json_t *item = team_json(&result->all);
    json_object_update_new(
        item, json_pack("{s:f,s:f}", "idle_rent", result->idle_rent, "end_s", result->end_s));
    if (!result->recorded)
        json_object_update_new(
            item, json_pack("{s:s,s:I,s:I,s:I,s:I,s:f}", "policy", policy_name(result->policy),
                            "restarts", (json_int_t)result->restarts, "faulted_runs",
                            (json_int_t)result->faulted_runs, "interruptions",
                            (json_int_t)result->interruptions, "plans", (json_int_t)result->plans,
                            "within_bound", sim_share_within_bound(result)));
    if (report->instance->team_count)
        json_object_set_new(item, "teams", teams_json(report->instance, result));
    return item;
}

static void add_history(const struct report *report, json_t *root)
{
    const struct instance_history *history = report->instance->history;
    struct names assumptions = {0};
    report_assumptions(report, &assumptions);
    json_object_update_new(
        root,
        json_pack("{s:o,s:f,s:o,s:o,s:o}", "recorded", result_json(report, report->recorded),
                  "saving", cost_bill(&report->recorded->cost) - cost_bill(&report->results->cost),
                  "warnings", names_to_json(&history->warnings), "assumptions",
                  names_to_json(&assumptions), "left_out", names_to_json(&history->left_out)));
    names_clear(&assumptions);
}

void report_json(const struct report *report, struct buf *out)
{
    json_t *root = result_json(report, &report->results[0]);
    json_object_set_new(root, "instance", json_mended_string(report->instance->name));
    json_object_set_new(root, "lower_bound",
                        isnan(report->lower_bound) ? json_null() : json_real(report->lower_bound));
    if (report->instance->currency)
        json_object_set_new(root, "currency", json_mended_string(report->instance->currency));
    if (report->recorded)
        add_history(report, root);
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

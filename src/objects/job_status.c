#include "andreas/objects/job_status.h"

#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/members.h"
#include "andreas/base/packed_names.h"
#include "andreas/base/shared_text.h"
#include "andreas/base/text.h"
#include "andreas/model/recent_use.h"
#include "andreas/objects/signed.h"

enum {
    STATUS_VERSION = 1,
    /* All of an object's annotations share 256 KiB. */
    MAX_NODES_BYTES = 128 << 10,
    MAX_AVOID_BYTES = 48 << 10,
};

static const double risky_miss_chance = 0.25;

static const char *const state_names[STATE_COUNT] = {"Waiting",   "Starting", "Running",
                                                     "Stopping",  "Held",     "Unfittable",
                                                     "Succeeded", "Failed",   "Cancelled"};

static const struct member planned_run_members[] = {
    MEMBER_TEXT(struct planned_run, gpu_type, "gpuType"),
    MEMBER(struct planned_run, gpus, "gpus"),
    MEMBER(struct planned_run, pods, "pods"),
    MEMBER_TIME(struct planned_run, start_s, "start"),
    MEMBER_TIME(struct planned_run, finish_s, "finish"),
    MEMBER_TIME(struct planned_run, finish_p90_s, "finish90"),
    MEMBER(struct planned_run, miss_chance, "missChance"),
    MEMBER_ALWAYS(struct planned_run, kwh, "kWh"),
    MEMBER_ALWAYS(struct planned_run, cost, "cost"),
    MEMBER(struct planned_run, late_cost, "lateCost"),
    MEMBER(struct planned_run, rent, "rent"),
    {0},
};

static const struct member summary_members[] = {
    MEMBER_TEXT(struct job_status, reason, "reason"),
    MEMBER_STRING(struct job_status, message, "message"),
    MEMBER_STRING(struct job_status, evidence, "evidence"),
    MEMBER_STRING(struct job_status, hindrance, "hindrance"),
    MEMBER_TIME(struct job_status, deadline_s, "deadline"),
    MEMBER_TIME(struct job_status, later_deadline_s, "laterDeadline"),
    MEMBER(struct job_status, later_saving, "laterDeadlineSaves"),
    MEMBER_STRING(struct job_status, interruption, "interruption"),
    MEMBER(struct job_status, capped, "capped"),
    MEMBER(struct job_status, cap_per_hour, "capPerHour"),
    MEMBER_TEXT(struct job_status, currency, "currency"),
    MEMBER_INSTANT(struct job_status, first_start_s, "started"),
    MEMBER_INSTANT(struct job_status, ended_s, "ended"),
    {0},
};

static const struct member control_members[] = {
    MEMBER(struct job_status, revision, "revision"),
    MEMBER(struct job_status, writer, "writer"),
    MEMBER(struct job_status, attempt, "attempt"),
    MEMBER(struct job_status, released, "released"),
    MEMBER_INSTANT(struct job_status, since_s, "since"),
    MEMBER_INSTANT(struct job_status, running_s, "running"),
    MEMBER(struct job_status, setbacks, "setbacks"),
    MEMBER_STRING(struct job_status, setback, "setback"),
    MEMBER(struct job_status, failed_pods, "failedPods"),
    MEMBER(struct job_status, booked, "booked"),
    MEMBER(struct job_status, trial, "trial"),
    MEMBER(struct job_status, trials, "trials"),
    MEMBER(struct job_status, declared_pods, "declaredPods"),
    MEMBER(struct job_status, chosen_pods, "chosenPods"),
    MEMBER(struct job_status, whole, "whole"),
    MEMBER_INSTANT(struct job_status, retry_s, "retry"),
    MEMBER_INSTANT(struct job_status, avoid_until_s, "avoidUntil"),
    MEMBER(struct job_status, crashes, "crashes"),
    MEMBER(struct job_status, outgrown_gib, "outgrownGiB"),
    MEMBER(struct job_status, spared_rent, "sparedRent"),
    MEMBER(struct job_status, progress.report, "report"),
    MEMBER(struct job_status, progress.anchor, "anchor"),
    MEMBER(struct job_status, progress.worked_s, "worked"),
    MEMBER(struct job_status, progress.bound_s, "bound"),
    {0},
};

static const struct member former_cost_members[] = {
    MEMBER_TEXT(struct former_cost, currency, "currency"),
    MEMBER_ALWAYS(struct former_cost, energy_cost, "energyCost"),
    MEMBER(struct former_cost, rent, "rent"),
    MEMBER(struct former_cost, charge, "charge"),
    {0},
};

static const struct member segment_members[] = {
    MEMBER_TEXT(struct segment, gpu_type, "gpuType"),
    MEMBER(struct segment, layout.nodes, "nodes"),
    MEMBER(struct segment, layout.gpus, "gpus"),
    MEMBER(struct segment, layout.crosses_switches, "crossesSwitches"),
    MEMBER(struct segment, expected_s, "expectedSeconds"),
    MEMBER(struct segment, seconds, "seconds"),
    MEMBER(struct segment, known_s, "knownSeconds"),
    MEMBER(struct segment, known_share, "knownShare"),
    {0},
};

json_t *planned_run_to_json(const struct planned_run *run)
{
    return members_write(planned_run_members, run);
}

struct planned_run planned_run_from_json(const json_t *json)
{
    struct planned_run run = {0};
    members_read(planned_run_members, json, &run);
    return run;
}

const char *job_state_name(enum job_state state)
{
    return state_names[state];
}

bool job_state_is_final(enum job_state state)
{
    return state >= STATE_SUCCEEDED;
}

/* A list of nodes, which is packed if it is too long to be plain. */
struct node_list {
    const char *key, *packed_key;
    size_t most_bytes;
};

static const struct node_list planned_nodes = {"nodes", "packedNodes", MAX_NODES_BYTES};
static const struct node_list avoided_nodes = {"avoid", "packedAvoid", MAX_AVOID_BYTES};

static struct names read_nodes(const json_t *json, const struct node_list *list)
{
    const char *packed = json_text_of(json, list->packed_key);
    return packed ? names_unpack(packed) : names_from_json(json_object_get(json, list->key));
}

/* Returns how many are left out. */
static size_t write_nodes(json_t *json, const struct node_list *list, const struct names *nodes)
{
    size_t omitted = 0;
    if (names_json_bytes(nodes) <= list->most_bytes) {
        json_object_set_new(json, list->key, names_to_json(nodes));
    } else {
        char *packed = names_pack(nodes, list->most_bytes, &omitted);
        json_object_set_new(json, list->packed_key, json_string(packed));
        free(packed);
    }
    return omitted;
}

struct job_status *job_status_from_json(const json_t *json)
{
    if (json_int_at(json, "version", 0) != STATUS_VERSION)
        return NULL;
    struct job_status *status = MEM_NEW(struct job_status, 1);
    for (int state = 0; state < STATE_COUNT; state++)
        if (text_equal(json_text_at(json, "state"), state_names[state]))
            status->state = (enum job_state)state;
    members_read(summary_members, json, status);
    status->message = shared_text_take((char *)status->message);
    status->evidence = shared_text_take((char *)status->evidence);
    members_read(control_members, json_at(json, "control"), status);
    members_read(planned_run_members, json_at(json, "plan"), &status->plan);
    members_read(planned_run_members, json_at(json, "alternative"), &status->alternative);
    status->accounts = accounts_read(json);
    status->usages = type_usages_read(json_at(json, "byGpuType"));
    status->pod_sets = pod_set_assignments_read(json_at(json, "plan"));
    status->legs = planned_legs_read(json_at(json, "plan"));
    status->nodes = read_nodes(json_at(json, "plan"), &planned_nodes);
    status->omitted_nodes = json_int_at(json, "plan.omittedNodes", 0);
    status->avoid = read_nodes(json_at(json, "control"), &avoided_nodes);
    struct progress *progress = &status->progress;
    size_t index;
    const json_t *item;
    json_array_foreach (json_at(json, "formerCosts"), index, item)
        members_read(former_cost_members, item,
                     MEM_PUSH(status->former_costs, status->former_cost_count));
    json_array_foreach (json_at(json, "control.stints"), index, item)
        if (index < PROGRESS_MAX_SEGMENTS && json_number_at(item, "expectedSeconds", 0) > 0)
            members_read(segment_members, item,
                         MEM_PUSH(progress->segments, progress->segment_count));
    return status;
}

struct job_status *job_status_read(const char *text, const struct sign_key *key, const char *uid)
{
    json_t *json = signed_read(key, "status", uid, text);
    struct job_status *status = job_status_from_json(json);
    json_decref(json);
    return status;
}

json_t *job_status_to_json(const struct job_status *status, const char *currency)
{
    json_t *json =
        json_pack("{si ss}", "version", STATUS_VERSION, "state", state_names[status->state]);
    json_object_update_new(json, members_write(summary_members, status));
    if (!*status->currency)
        json_object_set_new(json, "currency", json_mended_string(currency));
    double done =
        status->state == STATE_SUCCEEDED ? 1 : fmin(progress_shown(&status->progress), 0.999);
    json_object_set_new(json, "progress", json_real(round(done * 1000) / 1000));
    if (*status->plan.gpu_type) {
        json_t *plan = members_write(planned_run_members, &status->plan);
        size_t omitted = write_nodes(plan, &planned_nodes, &status->nodes);
        if (omitted)
            json_object_set_new(plan, "omittedNodes", json_integer((json_int_t)omitted));
        pod_set_assignments_write(&status->pod_sets, plan);
        planned_legs_write(&status->legs, plan);
        json_object_set_new(json, "plan", plan);
    }
    if (*status->alternative.gpu_type)
        json_object_set_new(json, "alternative",
                            members_write(planned_run_members, &status->alternative));

    accounts_write(&status->accounts, json);
    if (status->usages.count)
        json_object_set_new(json, "byGpuType", type_usages_to_json(&status->usages));
    json_t *former = status->former_cost_count ? json_array() : NULL;
    for (size_t i = 0; i < status->former_cost_count; i++)
        json_array_append_new(former, members_write(former_cost_members, &status->former_costs[i]));
    if (former)
        json_object_set_new(json, "formerCosts", former);
    json_t *control = members_write(control_members, status), *segments = json_array();
    for (size_t i = 0; i < status->progress.segment_count; i++)
        json_array_append_new(segments,
                              members_write(segment_members, &status->progress.segments[i]));
    if (status->progress.segment_count)
        json_object_set(control, "stints", segments);
    json_decref(segments);
    if (status->avoid.count)
        write_nodes(control, &avoided_nodes, &status->avoid);
    json_object_set_new(json, "control", control);
    return json;
}

char *job_status_write(const struct job_status *status, const struct decoder *decoder,
                       const char *uid)
{
    return signed_write(&decoder->key, "status", uid,
                        job_status_to_json(status, decoder->config->currency));
}

bool job_status_change_currency(struct job_status *status, const char *currency)
{
    struct accounts *accounts = &status->accounts;
    bool changes = *status->currency && !text_equal(status->currency, currency);
    if (changes && (accounts->energy_cost != 0 || accounts->rent > 0 || accounts->charge > 0)) {
        struct former_cost *former = MEM_PUSH(status->former_costs, status->former_cost_count);
        TEXT_SET(former->currency, status->currency);
        former->energy_cost = accounts->energy_cost;
        former->rent = accounts->rent;
        former->charge = accounts->charge;
    }
    if (changes)
        accounts->energy_cost = accounts->credit = accounts->predicted_cost =
            accounts->baseline_cost = accounts->baseline_bill = accounts->rent = accounts->charge =
                0;
    for (size_t i = 0; changes && i < status->usages.count; i++)
        for (int figure = USAGE_ENERGY_COST; figure < USAGE_FIGURES; figure++)
            status->usages.items[i].usage.of[figure] = 0;
    TEXT_SET(status->currency, currency);
    return changes;
}

struct chance_text planned_run_chance(const struct planned_run *run)
{
    struct chance_text chance;
    int percent = (int)floor(100 * (1 - fmin(fmax(run->miss_chance, 0), 1)) + 0.05);
    snprintf(chance.text, sizeof chance.text, "%s%d%%",
             percent >= 99 ? "over "
             : percent < 1 ? "under "
                           : "",
             MIN(MAX(percent, 1), 99));
    return chance;
}

bool planned_run_is_at_risk(const struct planned_run *run, double deadline_s)
{
    return deadline_s &&
           (round(run->finish_s) > deadline_s + 1 || run->miss_chance > risky_miss_chance);
}

bool job_status_is_at_risk(const struct job_status *status, double now_s)
{
    return status->deadline_s && status->state != STATE_HELD &&
           !job_state_is_final(status->state) &&
           (now_s > status->deadline_s + 1 ||
            planned_run_is_at_risk(&status->plan, status->deadline_s) ||
            status->state == STATE_UNFITTABLE || text_equal(status->reason, WAITS_FOR_EVER));
}

double job_status_recent_gpus(const struct job_status *status, double now_s, double half_life_s)
{
    if (status->accounts.gpu_s <= 0)
        return 0;
    double end_s = status->ended_s ? status->ended_s : now_s;
    double span_s = fmax(
        fmax(status->first_start_s ? end_s - status->first_start_s : 0, status->accounts.run_s),
        1e-3);
    return recent_use_faded(recent_use_of(status->accounts.gpu_s / span_s, span_s, half_life_s),
                            now_s - end_s, half_life_s);
}

struct job_status job_status_copy(const struct job_status *status)
{
    struct job_status copy = *status;
    copy.message = shared_text_keep(status->message);
    copy.evidence = shared_text_keep(status->evidence);
    copy.hindrance = status->hindrance ? mem_string(status->hindrance) : NULL;
    if (status->former_costs)
        copy.former_costs =
            mem_copy(status->former_costs, status->former_cost_count, sizeof(struct former_cost));
    copy.setback = status->setback ? mem_string(status->setback) : NULL;
    copy.interruption = status->interruption ? mem_string(status->interruption) : NULL;
    copy.usages = type_usages_copy(&status->usages);
    copy.nodes = names_copy(&status->nodes);
    copy.pod_sets = pod_set_assignments_copy(&status->pod_sets);
    copy.legs = planned_legs_copy(&status->legs);
    copy.avoid = names_copy(&status->avoid);
    copy.progress = progress_copy(&status->progress);
    return copy;
}

void job_status_clear(struct job_status *status)
{
    shared_text_drop(status->message);
    shared_text_drop(status->evidence);
    free(status->hindrance);
    free(status->former_costs);
    free(status->setback);
    free(status->interruption);
    planned_legs_clear(&status->legs);
    type_usages_clear(&status->usages);
    names_clear(&status->nodes);
    pod_set_assignments_clear(&status->pod_sets);
    names_clear(&status->avoid);
    progress_clear(&status->progress);
    *status = (struct job_status){0};
}

void job_status_free(struct job_status *status)
{
    if (status)
        job_status_clear(status);
    free(status);
}

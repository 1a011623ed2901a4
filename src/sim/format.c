#include "format.h"

#include <assert.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "andreas/planner/snapshot_members.h"
#include "andreas/sim/instance.h"

enum rule_unit {
    UNIT_TIMELESS,
    UNIT_SECONDS,
    UNIT_PER_SECOND,
    UNIT_TIME, /* with a lower limit of 0 where all past times mean the same */
};

enum rule_presence {
    KEY_OPTIONAL,
    KEY_ALWAYS_WRITTEN,
    KEY_REQUIRED,
    KEY_LEFT_TO_CALLER,
};

struct rule {
    const char *member; /* its key in the member table */
    double low, high;
    enum rule_unit unit;
    enum rule_presence presence;
    const char *key; /* in a file, where that is another */
};

struct format_table {
    const struct member *members;
    const struct rule *rules; /* one for each member that is a number or a flag */
};

#define FLAG .high = 1
#define SECONDS .high = FORMAT_MAX_TIME_S, .unit = UNIT_SECONDS
#define TIME_AHEAD .high = FORMAT_MAX_TIME_S, .unit = UNIT_TIME
#define MONEY_PER_SECOND .high = 1e12, .unit = UNIT_PER_SECOND
#define PENALTY .high = 1000, .presence = KEY_LEFT_TO_CALLER
#define MAX_CPU_MILLI 1e9
#define MAX_MEMORY_BYTES 1e15

const struct format_table format_node_spec = {
    snapshot_node_spec_members,
    (const struct rule[]){
        {"type", .high = INFINITY, .presence = KEY_LEFT_TO_CALLER},
        {"gpus", .high = INSTANCE_MAX_GPUS, .presence = KEY_REQUIRED},
        {"held_gpus", .high = INSTANCE_MAX_GPUS},
        {"cpu_milli", .high = MAX_CPU_MILLI},
        {"memory_bytes", .high = MAX_MEMORY_BYTES},
        {"base_watts", .high = FORMAT_MAX_FIGURE},
        {"gpu_watts", .high = FORMAT_MAX_FIGURE},
        {"power_factor", .low = 0.01, .high = 100},
        {"speed", .low = 0.01, .high = 100},
        {"startup_s", SECONDS},
        {"rent_per_hour", .high = FORMAT_MAX_FIGURE, .unit = UNIT_PER_SECOND},
        {"linger_s", SECONDS},
        {"replacement_s", SECONDS},
        {"interruptions_per_day", .high = 1000, .unit = UNIT_PER_SECOND},
        {"closed", FLAG},
        {"evacuate", FLAG},
        {"clique", .high = 1e9},
        {"switch", .high = 1e9},
        {"block", .high = 1e9},
        {0},
    },
};

const struct format_table format_node_status = {
    snapshot_node_status_members,
    (const struct rule[]){
        {"draining_gpus", .high = INSTANCE_MAX_GPUS},
        {"drained_s", TIME_AHEAD},
        {"faults_per_s", .high = 1, .unit = UNIT_PER_SECOND},
        {"paid_until_s", TIME_AHEAD},
        {0},
    },
};

const struct format_table format_pod_set = {
    snapshot_pod_set_members,
    (const struct rule[]){
        {"pods", .low = 1, .high = INSTANCE_MAX_PODS, .presence = KEY_ALWAYS_WRITTEN},
        {"other_type", .high = INFINITY, .presence = KEY_LEFT_TO_CALLER},
        {"gpus", .low = 1, .high = INSTANCE_MAX_GPUS, .presence = KEY_REQUIRED},
        {"cpu_milli", .high = MAX_CPU_MILLI},
        {"memory_bytes", .high = MAX_MEMORY_BYTES},
        {0},
    },
};

const struct format_table format_config = {
    snapshot_config_members,
    (const struct rule[]){
        {"type", .high = INFINITY, .presence = KEY_LEFT_TO_CALLER},
        {"median_s", .low = FORMAT_MIN_RUN_S, SECONDS, .presence = KEY_LEFT_TO_CALLER},
        {"sigma", .high = 10},
        {"limit_s", SECONDS},
        {"node_penalty", PENALTY},
        {"clique_penalty", PENALTY},
        {"switch_penalty", PENALTY},
        {"block_penalty", PENALTY},
        {"cluster_penalty", PENALTY},
        {"gpu_watts", .high = FORMAT_MAX_FIGURE},
        {"topology", .high = SPAN_BLOCK, .presence = KEY_LEFT_TO_CALLER},
        {0},
    },
};

const struct format_table format_job_spec = {
    snapshot_job_spec_members,
    (const struct rule[]){
        {"submit_s", -FORMAT_MAX_TIME_S, FORMAT_MAX_TIME_S, UNIT_TIME, .presence = KEY_REQUIRED},
        {"deadline_s", -FORMAT_MAX_TIME_S, 1e18, .unit = UNIT_TIME},
        {"late_cost_per_s", MONEY_PER_SECOND, KEY_ALWAYS_WRITTEN, .key = "weight_per_s"},
        {"delay_cost_per_s", MONEY_PER_SECOND},
        {"confidence", .high = 0.9999},
        {"prompt", FLAG},
        {"rents_to_start", FLAG},
        {"endless", FLAG},
        {"part", FLAG},
        {"priority", .low = INT_MIN, .high = INT_MAX},
        {"never_preempts", FLAG},
        {"preemptible", FLAG},
        {"restartable", FLAG},
        {"restart_s", SECONDS},
        {"checkpoint_interval_s", SECONDS},
        {0},
    },
};

const struct format_table format_job_status = {
    snapshot_job_status_members,
    (const struct rule[]){
        {"done", .high = 1e5},
        {"has_run", FLAG},
        {"lost_s", SECONDS},
        {"not_before_s", TIME_AHEAD},
        {"progress_from_s", TIME_AHEAD},
        {"locked_until_s", TIME_AHEAD},
        {0},
    },
};

const struct format_table format_quota = {
    snapshot_quota_members,
    (const struct rule[]){{"gpus", .high = 2e9}, {"amount", .high = FORMAT_MAX_AMOUNT}, {0}},
};

const struct format_table format_resource = {
    snapshot_resource_members,
    (const struct rule[]){{"per_node", .high = FORMAT_MAX_AMOUNT}, {0}},
};

const struct format_table format_job = {
    (const struct member[]){
        MEMBER(struct instance_job, epochs, "epochs"),
        MEMBER(struct instance_job, actual_factor, "actual_factor"),
        MEMBER(struct instance_job, lost_at_stop_s, "lost_at_stop_s"),
        {0},
    },
    (const struct rule[]){
        {"epochs", .low = 1e-9, .high = 1e15, .presence = KEY_REQUIRED},
        {"actual_factor", .low = 1e-12, .high = 1e6},
        {"lost_at_stop_s", SECONDS},
        {0},
    },
};

const struct format_table format_settings = {
    (const struct member[]){
        MEMBER(struct instance_settings, start_delay_s, "start_delay_s"),
        MEMBER(struct instance_settings, stop_delay_s, "stop_delay_s"),
        MEMBER(struct instance_settings, min_run_s, "min_run_s"),
        MEMBER(struct instance_settings, min_saving, "min_saving"),
        MEMBER(struct instance_settings, starvation_s, "starvation_s"),
        {0},
    },
    (const struct rule[]){
        {"start_delay_s", SECONDS},
        {"stop_delay_s", SECONDS},
        {"min_run_s", SECONDS},
        {"min_saving", .high = 1e12},
        {"starvation_s", SECONDS},
        {0},
    },
};

/* NULL for a name or a pointer. */
static const struct rule *rule_of(const struct format_table *table, const struct member *member)
{
    if (member->type == MEMBER_IS_STRING || member->type == MEMBER_IS_OTHER)
        return NULL;
    const struct rule *rule = table->rules;
    while (rule->member && strcmp(rule->member, member->key) != 0)
        rule++;
    assert(rule->member && "a new member needs a rule in this file");
    return rule;
}

static const char *key_of(const struct rule *rule)
{
    return rule->key ? rule->key : rule->member;
}

/* Whole numbers within the limits are exact as doubles. */
static double get(const struct member *member, const void *object)
{
    const void *at = (const char *)object + member->offset;
    switch (member->type) {
    case MEMBER_IS_BOOL:
        return *(const bool *)at;
    case MEMBER_IS_INT:
        return *(const int *)at;
    case MEMBER_IS_INT64:
        return (double)*(const int64_t *)at;
    default:
        return *(const double *)at;
    }
}

static void set(const struct member *member, void *object, double value)
{
    void *at = (char *)object + member->offset;
    switch (member->type) {
    case MEMBER_IS_BOOL:
        *(bool *)at = value != 0;
        break;
    case MEMBER_IS_INT:
        *(int *)at = (int)value;
        break;
    case MEMBER_IS_INT64:
        *(int64_t *)at = (int64_t)value;
        break;
    default:
        *(double *)at = value;
    }
}

static void read_member(const struct member *member, const struct rule *rule, struct fields *fields,
                        void *to)
{
    const char *key = key_of(rule);
    double value;
    if (member->type == MEMBER_IS_BOOL) {
        fields_bool(fields, key, (bool *)((char *)to + member->offset));
    } else if (!fields_number(fields, key, rule->low, rule->high, &value)) {
        if (rule->presence == KEY_REQUIRED)
            fields_fail(fields, key, "is missing");
    } else if (member->type != MEMBER_IS_DOUBLE && value != floor(value)) {
        fields_fail(fields, key, "%g is not a whole number", value);
    } else {
        set(member, to, value);
    }
}

void format_read(const struct format_table *table, struct fields *fields, void *to)
{
    for (const struct member *member = table->members; member->key; member++) {
        const struct rule *rule = rule_of(table, member);
        if (rule && rule->presence != KEY_LEFT_TO_CALLER)
            read_member(member, rule, fields, to);
    }
}

json_t *format_number(double number)
{
    return number == floor(number) && fabs(number) <= 1e15 ? json_integer((json_int_t)number)
                                                           : json_real(number);
}

void format_write(const struct format_table *table, const void *from, const void *usual,
                  json_t *object)
{
    for (const struct member *member = table->members; member->key; member++) {
        const struct rule *rule = rule_of(table, member);
        if (!rule || rule->presence == KEY_LEFT_TO_CALLER)
            continue;
        double value = get(member, from);
        if (rule->presence != KEY_OPTIONAL || value != (usual ? get(member, usual) : 0))
            json_object_set_new_nocheck(object, key_of(rule),
                                        member->type == MEMBER_IS_BOOL ? json_boolean(value != 0)
                                                                       : format_number(value));
    }
}

void format_retime(const struct format_table *table, void *object, double now_s, double speedup)
{
    for (const struct member *member = table->members; member->key; member++) {
        const struct rule *rule = rule_of(table, member);
        if (!rule)
            continue;
        double value = get(member, object);
        if (rule->unit == UNIT_TIME && value == INFINITY && rule->low < 0)
            continue; /* never */
        value = rule->unit == UNIT_TIME         ? (value - now_s) * speedup
                : rule->unit == UNIT_SECONDS    ? value * speedup
                : rule->unit == UNIT_PER_SECOND ? value / speedup
                                                : value;
        set(member, object, fmin(fmax(value, rule->low), rule->high));
    }
}

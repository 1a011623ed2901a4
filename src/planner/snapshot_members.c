#include "andreas/planner/snapshot_members.h"

#include "andreas/base/mem.h"
#include "andreas/base/members_digest.h"
#include "andreas/planner/snapshot.h"

const struct member snapshot_node_spec_members[] = {
    MEMBER_STRING(struct snapshot_node_spec, name, "name"),
    MEMBER(struct snapshot_node_spec, type, "type"),
    MEMBER(struct snapshot_node_spec, gpus, "gpus"),
    MEMBER(struct snapshot_node_spec, held_gpus, "held_gpus"),
    MEMBER(struct snapshot_node_spec, cpu_milli, "cpu_milli"),
    MEMBER(struct snapshot_node_spec, memory_bytes, "memory_bytes"),
    MEMBER_OTHER(struct snapshot_node_spec, resources, "resources"),
    MEMBER(struct snapshot_node_spec, power.base_watts, "base_watts"),
    MEMBER(struct snapshot_node_spec, power.gpu_watts, "gpu_watts"),
    MEMBER_OTHER(struct snapshot_node_spec, power.table, "watts"),
    MEMBER_OTHER(struct snapshot_node_spec, power.table_len, "watts_count"),
    MEMBER(struct snapshot_node_spec, power_factor, "power_factor"),
    MEMBER(struct snapshot_node_spec, speed, "speed"),
    MEMBER(struct snapshot_node_spec, startup_s, "startup_s"),
    MEMBER(struct snapshot_node_spec, rent_per_hour, "rent_per_hour"),
    MEMBER(struct snapshot_node_spec, linger_s, "linger_s"),
    MEMBER(struct snapshot_node_spec, replacement_s, "replacement_s"),
    MEMBER(struct snapshot_node_spec, interruptions_per_day, "interruptions_per_day"),
    MEMBER(struct snapshot_node_spec, closed, "closed"),
    MEMBER(struct snapshot_node_spec, evacuate, "evacuate"),
    MEMBER(struct snapshot_node_spec, domain[SPAN_CLIQUE], "clique"),
    MEMBER(struct snapshot_node_spec, domain[SPAN_SWITCH], "switch"),
    MEMBER(struct snapshot_node_spec, domain[SPAN_BLOCK], "block"),
    {0},
};

const struct member snapshot_node_status_members[] = {
    MEMBER(struct snapshot_node_status, draining_gpus, "draining_gpus"),
    MEMBER(struct snapshot_node_status, drained_s, "drained_s"),
    MEMBER(struct snapshot_node_status, faults_per_s, "faults_per_s"),
    MEMBER(struct snapshot_node_status, paid_until_s, "paid_until_s"),
    {0},
};

const struct member snapshot_pod_set_members[] = {
    MEMBER(struct snapshot_pod_set, count, "pods"),
    MEMBER(struct snapshot_pod_set, requests.gpus, "gpus"),
    MEMBER(struct snapshot_pod_set, requests.cpu_milli, "cpu_milli"),
    MEMBER(struct snapshot_pod_set, requests.memory_bytes, "memory_bytes"),
    MEMBER_OTHER(struct snapshot_pod_set, allowed_nodes, "allowed_nodes"),
    MEMBER(struct snapshot_pod_set, other_type, "other_type"),
    MEMBER_OTHER(struct snapshot_pod_set, extras, "extras"),
    {0},
};

const struct member snapshot_config_members[] = {
    MEMBER(struct snapshot_config, type, "type"),
    MEMBER_OTHER(struct snapshot_config, pod_set_count, "pod_set_count"),
    MEMBER_OTHER(struct snapshot_config, pod_sets, "pod_sets"),
    MEMBER(struct snapshot_config, run.median_s, "median_s"),
    MEMBER(struct snapshot_config, run.sigma, "sigma"),
    MEMBER(struct snapshot_config, run.limit_s, "limit_s"),
    MEMBER(struct snapshot_config, span_penalty[SPAN_NODE], "node_penalty"),
    MEMBER(struct snapshot_config, span_penalty[SPAN_CLIQUE], "clique_penalty"),
    MEMBER(struct snapshot_config, span_penalty[SPAN_SWITCH], "switch_penalty"),
    MEMBER(struct snapshot_config, span_penalty[SPAN_BLOCK], "block_penalty"),
    MEMBER(struct snapshot_config, span_penalty[SPAN_CLUSTER], "cluster_penalty"),
    MEMBER(struct snapshot_config, gpu_watts, "gpu_watts"),
    MEMBER(struct snapshot_config, within, "topology"),
    {0},
};

const struct member snapshot_job_spec_members[] = {
    MEMBER_STRING(struct snapshot_job_spec, name, "name"),
    MEMBER_OTHER(struct snapshot_job_spec, id, "id"),
    MEMBER(struct snapshot_job_spec, submit_s, "submit_s"),
    MEMBER(struct snapshot_job_spec, deadline_s, "deadline_s"),
    MEMBER(struct snapshot_job_spec, late_cost_per_s, "late_cost_per_s"),
    MEMBER(struct snapshot_job_spec, delay_cost_per_s, "delay_cost_per_s"),
    MEMBER(struct snapshot_job_spec, confidence, "confidence"),
    MEMBER(struct snapshot_job_spec, prompt, "prompt"),
    MEMBER(struct snapshot_job_spec, rents_to_start, "rents_to_start"),
    MEMBER(struct snapshot_job_spec, endless, "endless"),
    MEMBER(struct snapshot_job_spec, part, "part"),
    MEMBER_OTHER(struct snapshot_job_spec, configs, "configs"),
    MEMBER_OTHER(struct snapshot_job_spec, config_count, "config_count"),
    MEMBER_OTHER(struct snapshot_job_spec, quotas, "quotas"),
    MEMBER_OTHER(struct snapshot_job_spec, quota_count, "quota_count"),
    MEMBER_OTHER(struct snapshot_job_spec, team, "team"),
    MEMBER_OTHER(struct snapshot_job_spec, reservation, "reservation"),
    MEMBER(struct snapshot_job_spec, priority, "priority"),
    MEMBER(struct snapshot_job_spec, never_preempts, "never_preempts"),
    MEMBER(struct snapshot_job_spec, preemptible, "preemptible"),
    MEMBER(struct snapshot_job_spec, restartable, "restartable"),
    MEMBER(struct snapshot_job_spec, restart_s, "restart_s"),
    MEMBER(struct snapshot_job_spec, checkpoint_interval_s, "checkpoint_interval_s"),
    {0},
};

const struct member snapshot_job_status_members[] = {
    MEMBER(struct snapshot_job_status, done, "done"),
    MEMBER(struct snapshot_job_status, has_run, "has_run"),
    MEMBER(struct snapshot_job_status, lost_s, "lost_s"),
    MEMBER(struct snapshot_job_status, not_before_s, "not_before_s"),
    MEMBER_OTHER(struct snapshot_job_status, nodes, "nodes"),
    MEMBER_OTHER(struct snapshot_job_status, config, "config"),
    MEMBER(struct snapshot_job_status, progress_from_s, "progress_from_s"),
    MEMBER(struct snapshot_job_status, locked_until_s, "locked_until_s"),
    {0},
};

const struct member snapshot_quota_members[] = {
    MEMBER_STRING(struct snapshot_quota, name, "name"),
    MEMBER(struct snapshot_quota, gpus, "gpus"),
    MEMBER(struct snapshot_quota, amount, "amount"),
    {0},
};

const struct member snapshot_resource_members[] = {
    MEMBER_STRING(struct snapshot_resource, name, "name"),
    MEMBER(struct snapshot_resource, per_node, "per_node"),
    {0},
};

_Static_assert(COUNT_OF(snapshot_node_spec_members) <= MEMBERS_MOST_DIGESTED &&
                   COUNT_OF(snapshot_job_spec_members) <= MEMBERS_MOST_DIGESTED &&
                   COUNT_OF(snapshot_config_members) <= MEMBERS_MOST_DIGESTED,
               "a digest would miss the last members of a long table");

/* The cache's metrics. */
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/base/metrics.h"
#include "index.h"

struct gpu_counts {
    double free, used, unavailable;
};

struct cache_totals {
    struct map types; /* of struct gpu_counts */
    double nodes[HEALTH_STATE_COUNT];
    double outliers;
    double offered_twice;
    double assumed;
};

static void count_node(struct cache_totals *totals, const struct node_info *info)
{
    for (size_t i = 0; i < info->pod_count; i++)
        totals->assumed += info->pods[i].assumed;
    const struct node *node = info->node;
    if (!node || !node->gpu_kinds)
        return;
    totals->nodes[info->health.verdict.state]++;
    totals->outliers += info->health.outlier;
    totals->offered_twice += node->offered_twice;
    bool open = node_is_open_to_all(node) && info->health.verdict.state != HEALTH_QUARANTINED;
    for (size_t i = 0; i < node->gpu_kinds; i++) {
        const char *type = node->gpus[i].type.name;
        struct gpu_counts *counts = map_get(&totals->types, type);
        if (!counts)
            map_put(&totals->types, type, counts = MEM_NEW(struct gpu_counts, 1));
        counts->used += info->gpus[i].used;
        *(open ? &counts->free : &counts->unavailable) +=
            MAX(node->gpus[i].count - info->gpus[i].used, 0);
    }
}

void cache_write_metrics(struct cache *cache, struct buf *out)
{
    struct cache_totals totals = {0};
    pthread_mutex_lock(&cache->gate);
    NODE_TABLE_FOREACH (info, &cache->nodes)
        count_node(&totals, info);
    pthread_mutex_unlock(&cache->gate);

    metrics_family(out, "andreas_gpus", "gauge",
                   "Allocatable GPUs: used, free, or idle on a node that is closed to new pods.");
    MAP_FOREACH (entry, &totals.types) {
        const struct gpu_counts *counts = map_value(entry);
        const char *type = map_key(entry);
        metrics_sample(out, "andreas_gpus", counts->free, "gpu_type", type, "state", "free", NULL);
        metrics_sample(out, "andreas_gpus", counts->used, "gpu_type", type, "state", "used", NULL);
        metrics_sample(out, "andreas_gpus", counts->unavailable, "gpu_type", type, "state",
                       "unavailable", NULL);
    }
    metrics_family(out, "andreas_nodes", "gauge", "Nodes with GPUs, by health.");
    for (int state = 0; state < HEALTH_STATE_COUNT; state++)
        metrics_sample(out, "andreas_nodes", totals.nodes[state], "health",
                       health_state_name((enum health_state)state), NULL);
    metrics_single(out, "andreas_outlier_nodes", "gauge",
                   "Nodes whose speed or power is far from their model's median.", totals.outliers);
    metrics_single(out, "andreas_nodes_offered_twice", "gauge",
                   "Nodes whose GPUs both a device plugin and a DRA driver offer.",
                   totals.offered_twice);
    metrics_single(out, "andreas_assumed_pods", "gauge",
                   "Pods whose GPUs are reserved by a bind that is not yet confirmed.",
                   totals.assumed);
    map_clear(&totals.types, free);
}

#include "chaos_cloud.h"

#include <stdio.h>

#include "andreas/base/json.h"
#include "andreas/base/text.h"
#include "objects.h"

enum {
    STARTUP_TICKS = 2,
    LINGER_TICKS = 3,
    NOTICE_TICKS = 3,
};

static const struct {
    const char *name;
    double price_per_hour;
} pools[CHAOS_POOLS] = {{"cloud", 1.5}, {"spot", 0.5}};

const char chaos_cloud_pools[] =
    "scalingPools:\n"
    "- {name: cloud, nodeSelector: {pool: cloud}, gpuType: V100, gpusPerNode: 2, maxNodes: 2,\n"
    "   startupTime: 10s, lingerTime: 15s, pricePerHour: 1.5}\n"
    "- {name: spot, nodeSelector: {pool: spot}, gpuType: V100, gpusPerNode: 2, maxNodes: 2,\n"
    "   startupTime: 10s, lingerTime: 15s, pricePerHour: 0.5, interruptionsPerDay: 1}\n";

static int pending_gpus(const struct chaos *world, const char *pool)
{
    int gpus = 0;
    const char *name;
    json_t *pod;
    json_object_foreach (world->objects[KIND_POD], name, pod)
        if (!json_at(pod, "spec.nodeName") && object_condition(pod, "PodScheduled") &&
            text_equal(json_text_at(pod, "spec.nodeSelector.pool"), pool))
            gpus += chaos_pod_gpus(pod);
    return gpus;
}

/* With `evicts`, they are evicted too. */
static int gpus_on(struct chaos *world, const char *node, bool evicts)
{
    int gpus = 0;
    json_t *pods = json_copy(world->objects[KIND_POD]), *pod;
    const char *name;
    json_object_foreach (pods, name, pod) {
        if (!text_equal(json_text_at(pod, "spec.nodeName"), node) || !chaos_pod_is_live(pod))
            continue;
        gpus += chaos_pod_gpus(pod);
        if (evicts && !json_at(pod, "metadata.deletionTimestamp"))
            chaos_evict(world, name);
    }
    json_decref(pods);
    return gpus;
}

static void taint(struct chaos *world, const char *node, const char *key)
{
    chaos_patch(world, KIND_NODE, node,
                yaml_object("{spec: {taints: [{key: %s, effect: NoSchedule}]}}", key));
}

/* Returns the GPUs that it has, or will have, for pods that are pending. */
static int tend(struct chaos_cloud *cloud, struct chaos *world, struct chaos_rental *node, int pool)
{
    cloud->bill += pools[pool].price_per_hour * CHAOS_TICK_S / SECONDS_PER_HOUR;
    if (++node->age == STARTUP_TICKS)
        chaos_create(world, KIND_NODE,
                     yaml_object("{metadata: {name: %s, labels: {pool: %s, nvidia.com/gpu.product: "
                                 "Tesla-V100}}, status: {allocatable: {" CHAOS_GPU
                                 ": '2', cpu: '8', memory: 8Gi}}}",
                                 node->name, pools[pool].name));
    if (node->age <= STARTUP_TICKS)
        return 2;
    bool taken = node->taken_at && node->age >= node->taken_at;
    int used = gpus_on(world, node->name, taken);
    node->empty_ticks = used ? 0 : node->empty_ticks + 1;
    if (!used && (taken || node->empty_ticks > LINGER_TICKS)) {
        if (!taken)
            taint(world, node->name, "ToBeDeletedByClusterAutoscaler");
        chaos_remove(world, KIND_NODE, node->name);
        *node = (struct chaos_rental){0};
        return 0;
    }
    if (pool && !node->taken_at && chaos_chance(world, world->fault_share / 2)) {
        taint(world, node->name, "aws-node-termination-handler/spot-itn");
        node->taken_at = node->age + NOTICE_TICKS;
        cloud->interruptions++;
    }
    return node->taken_at ? 0 : 2 - used;
}

void chaos_cloud_run(struct chaos_cloud *cloud, struct chaos *world)
{
    for (int pool = 0; pool < CHAOS_POOLS; pool++) {
        struct chaos_rental *nodes = cloud->nodes[pool], *vacant = NULL;
        int lacking = pending_gpus(world, pools[pool].name);
        for (struct chaos_rental *node = nodes; node < nodes + CHAOS_POOL_NODES; node++) {
            lacking -= *node->name ? tend(cloud, world, node, pool) : 0;
            vacant = *node->name ? vacant : node;
        }
        if (lacking > 0 && vacant && !chaos_chance(world, 2 * world->fault_share))
            snprintf(vacant->name, sizeof vacant->name, "%s-%d", pools[pool].name,
                     ++cloud->rentals);
    }
}

#include "spare_nodes.h"

#include "andreas/objects/constraints.h"
#include "needs.h"

enum {
    SPARE_NODES = 8
};

/* A start that follows no failed one, of pods that are alike, keep their nodes and may lie
 * anywhere. */
static bool is_plain_start(const struct managed_job *managed)
{
    const struct job *job = managed->job;
    const struct job_status *status = &managed->status;
    return job_pin(job) == PIN_POSSIBLE && job->suspended && job->pod_set_count == 1 &&
           !job->sweep && !job->kueues && !job->succeeded_pods &&
           !job_annotations_topology(&job->spec->annotations) && !status->setbacks &&
           !status->avoid.count;
}

/* An autoscaler must see that a pod could go to a node that it has yet to add. */
static bool stays_in_cluster(const struct gpu_node *node)
{
    return node && !node->pool && !node->node->rent;
}

/* The first of them, if all are of one type and stay in the cluster; else NULL. */
static const struct gpu_node *planned_node(const struct inventory *inventory,
                                           const struct managed_job *managed)
{
    const struct names *planned = &managed->status.nodes;
    const struct gpu_node *first = NULL;
    for (size_t i = 0; i < planned->count; i++) {
        const struct gpu_node *node =
            inventory_find(inventory, planned->items[i], managed_job_resource(managed));
        first = first ? first : node;
        if (!stays_in_cluster(node) || node->type != first->type)
            return NULL;
    }
    return first;
}

static bool has_room(const struct inventory *inventory, const struct gpu_node *node,
                     const struct managed_job *managed)
{
    struct resources taken = resources_plus(node->used, node->assumed);
    if (!gpu_node_holds(node, resources_plus(taken, managed_job_slot(managed, 0))) ||
        gpu_node_left(inventory, node, POD_COUNT, PODS_ALL) < 1)
        return false;
    const struct resource_list *others = &managed->needs->shared->pod.requests.others;
    for (size_t i = 0; i < others->count; i++)
        if (gpu_node_left(inventory, node, others->items[i].resource, PODS_ALL) <
            others->items[i].amount)
            return false;
    return true;
}

/* Such a node is often the only kind that is empty. */
static bool is_reserved(const struct cycle *cycle, const struct gpu_node *node,
                        const struct planned_run *run)
{
    const struct config_teams *teams = &cycle->config->teams;
    for (const struct config_reservation *each = teams->reservations;
         each < teams->reservations + teams->reservation_count; each++)
        if (each->node_selector && each->to_s > cycle->now_s &&
            (!run->finish_p90_s || each->from_s < run->finish_p90_s) &&
            labels_include(&node->node->labels, each->node_selector))
            return true;
    return false;
}

static size_t common_divisor(size_t a, size_t b)
{
    while (b) {
        size_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

size_t spare_nodes_stride(size_t count)
{
    const double golden_section = 0.381966;
    size_t stride = (size_t)(golden_section * (double)count);
    while (common_divisor(count, stride) > 1)
        stride++;
    return stride;
}

struct names spare_nodes_find(const struct cycle *cycle, const struct managed_job *managed)
{
    const struct inventory *inventory = &cycle->inventory;
    size_t least_nodes = (size_t)cycle->config->jobs.pin_from_nodes, count = inventory->node_count;
    struct names spare = {0};
    const struct gpu_node *planned = least_nodes && cycle->view.node_count >= least_nodes &&
                                             cycle->options->webhooks && is_plain_start(managed)
                                         ? planned_node(inventory, managed)
                                         : NULL;
    if (!planned)
        return spare;
    size_t stride = spare_nodes_stride(count);
    struct constraints *constraints = constraints_new(managed->needs->shared->pod.constraints);
    for (size_t i = 0; i < count && spare.count < SPARE_NODES; i++) {
        const struct gpu_node *node = &inventory->nodes[(managed->id % count + i * stride) % count];
        if (node->type == planned->type && has_room(inventory, node, managed) &&
            stays_in_cluster(node) && !gpu_node_is_closed(node) &&
            !is_reserved(cycle, node, &managed->status.plan) &&
            !names_count(&managed->status.nodes, node->name) &&
            constraints_allow(constraints, node->node))
            names_add(&spare, node->name);
    }
    constraints_free(constraints);
    if (spare.count < SPARE_NODES)
        names_clear(&spare);
    return spare;
}

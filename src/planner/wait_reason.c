#include "wait_reason.h"

#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"

static void fill_empty_cluster(struct empty_cluster *cluster)
{
    const struct snapshot *snap = cluster->snap;
    struct snapshot_node *nodes = MEM_NEW(struct snapshot_node, snap->node_count);
    for (size_t n = 0; n < snap->node_count; n++) {
        nodes[n].spec = (struct snapshot_node_spec){
            .type = snap->nodes[n].spec.type,
            .gpus = snap->nodes[n].spec.gpus,
            .cpu_milli = snap->nodes[n].spec.cpu_milli,
            .memory_bytes = snap->nodes[n].spec.memory_bytes,
            .resources = snap->nodes[n].spec.resources,
        };
        memcpy(nodes[n].spec.domain, snap->nodes[n].spec.domain, sizeof nodes[n].spec.domain);
    }
    cluster->empty = *snap;
    cluster->empty.nodes = nodes;
    cluster->empty.terms = NULL;
    capacity_init(&cluster->capacity, &cluster->empty);
}

enum plan_reason wait_reason_of(struct empty_cluster *cluster, const struct capacity *capacity,
                                const struct snapshot_job *job, double now_s)
{
    if (!cluster->empty.nodes)
        fill_empty_cluster(cluster);
    enum plan_reason reason = REASON_NEVER_FITS;
    for (size_t c = 0; c < job->spec.config_count && reason != REASON_NO_ROOM; c++)
        if (capacity_holds(&cluster->capacity, &job->spec.configs[c]))
            reason = capacity_within_quota(capacity, job, c) ? REASON_NO_ROOM : REASON_QUOTA;
    return reason != REASON_NEVER_FITS && job->status.not_before_s > now_s ? REASON_NOT_BEFORE
                                                                           : reason;
}

void empty_cluster_clear(struct empty_cluster *cluster)
{
    if (!cluster->empty.nodes)
        return;
    capacity_clear(&cluster->capacity);
    free((void *)cluster->empty.nodes);
}

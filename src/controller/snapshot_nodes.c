#include "snapshot_nodes.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"

/* Adds what its bound pods take of each node. What admission has added to the template, such as a
 * sidecar, is left out, and so counts as held. */
static void count_planned(const struct inventory *inventory, const struct queue_entry *entry,
                          struct resources *planned)
{
    const struct managed_job *managed = entry->members[0];
    const struct job *job = managed->job;
    for (size_t i = 0; managed->status.released && i < managed->pods.bound_count; i++) {
        const struct pod *pod = managed->pods.bound[i];
        const struct gpu_node *gpu_node =
            text_equal(pod->node, entry->first_node->name)
                ? entry->first_node
                : inventory_find(inventory, pod->node, managed_job_resource(managed));
        if (!gpu_node || !managed_job_keeps(managed, pod))
            continue;
        const struct resources *asked = &managed->needs[job->kind->pod_set_of(job, pod)].each;
        struct resources taken = {requests_of(&pod->requests, managed_job_resource(managed)),
                                  MIN(pod->requests.cpu_milli, asked->cpu_milli),
                                  MIN(pod->requests.memory_bytes, asked->memory_bytes)};
        struct resources *sum = &planned[gpu_node - inventory->nodes];
        *sum = resources_plus(*sum, taken);
    }
}

static void prefetch_first_pod(const struct queue_entry *entry, int depth)
{
    if (!entry->placed)
        return;
    const struct managed_job *managed = entry->members[0];
    const struct pod *pod = depth > 1 && managed->pods.bound_count ? managed->pods.bound[0] : NULL;
    if (depth == 0) {
        mem_prefetch(managed, 1);
        mem_prefetch(&managed->status.released, 1);
        mem_prefetch(&managed->needs, 1);
        mem_prefetch(&managed->pods, sizeof managed->pods);
        mem_prefetch(entry->first_node, 1);
    } else if (depth == 1) {
        mem_prefetch(managed->job, sizeof *managed->job);
        mem_prefetch(managed->needs, sizeof *managed->needs);
        mem_prefetch(managed->pods.bound, 1);
        mem_prefetch(entry->first_node->name, 1);
    } else if (depth == 2) {
        mem_prefetch(pod, sizeof *pod);
        mem_prefetch(managed->job->pod_sets, sizeof *managed->job->pod_sets);
    } else if (pod) {
        mem_prefetch(pod->node, 1);
        mem_prefetch(pod->requests.gpu_requests, 1);
        mem_prefetch(job_requests(managed->job)->gpu_requests, 1);
    }
}

static struct snapshot_node node_of(const struct cycle *cycle, const struct gpu_node *gpu_node,
                                    struct resources planned)
{
    struct resources held =
        resources_minus(resources_minus(gpu_node->used, gpu_node->leaving), planned);
    int held_gpus = MAX(MIN(held.gpus, gpu_node->gpus), 0);
    int gpus = MAX(gpu_node->gpus, held_gpus + planned.gpus); /* a GPU may fail under a job */
    int spare = gpus - held_gpus - planned.gpus - gpu_node->assumed.gpus;
    struct node_rates rates = gpu_node_rates(&cycle->inventory, gpu_node);
    struct snapshot_node_spec spec = {
        .name = gpu_node->name,
        .type = gpu_node->type,
        .gpus = gpus,
        .held_gpus = held_gpus,
        .cpu_milli = MAX(gpu_node->node->cpu_milli - held.cpu_milli, planned.cpu_milli),
        .memory_bytes = MAX(gpu_node->node->memory_bytes - held.memory_bytes, planned.memory_bytes),
        .power = rates.power,
        .power_factor = rates.power_factor,
        .speed = gpu_node->health.speed,
        .startup_s = gpu_node->upcoming ? gpu_node->pool->startup_s : 0,
        .rent_per_hour = rates.rent_per_s * SECONDS_PER_HOUR,
        .linger_s = rates.linger_s,
        .replacement_s = rates.replacement_s,
        .interruptions_per_day = rates.interruptions_per_s * SECONDS_PER_DAY,
        .closed = gpu_node_is_closed(gpu_node) || gpus > gpu_node->gpus,
        .evacuate = gpu_node_is_failing(gpu_node),
    };
    struct snapshot_node_status status = {
        .draining_gpus = MAX(MIN(gpu_node->leaving.gpus - gpu_node->assumed.gpus, spare), 0),
        .drained_s = fmax(gpu_node->drained_s, cycle->now_s),
        .faults_per_s = health_verdict_faults_per_s(&gpu_node->health.verdict, cycle->now_s),
        .paid_until_s = rates.paid_until_s,
    };
    return (struct snapshot_node){spec, status};
}

/* A domain's number is that of its first node, which `firsts` has for each span. */
static void number_domains(struct map *firsts, const struct node *node, struct snapshot_node *out,
                           int index)
{
    for (int span = SPAN_CLIQUE; span <= SPAN_BLOCK; span++) {
        if (!node->domain[span])
            continue;
        struct map_key key = map_key_of(node->domain[span]);
        const struct snapshot_node *first = map_get(&firsts[span], key.text);
        out->spec.domain[span] = first ? first->spec.domain[span] : index + 1;
        if (!first)
            map_put(&firsts[span], key.text, out);
    }
}

void snapshot_nodes_describe(const struct cycle *cycle, const struct queue *queue,
                             struct snapshot_node *nodes)
{
    const struct inventory *inventory = &cycle->inventory;
    struct resources *planned = MEM_NEW(struct resources, inventory->node_count);
    for (size_t i = 0; i < queue->count; i++) {
        for (int depth = 0; depth < MEM_DEPTHS; depth++)
            prefetch_first_pod(&queue->entries[mem_ahead(i, queue->count, depth)], depth);
        if (queue->entries[i].placed && !queue->entries[i].lane.number)
            count_planned(inventory, &queue->entries[i], planned);
    }
    struct map firsts[SPAN_COUNT] = {0};
    for (size_t i = 0; i < inventory->node_count; i++) {
        inventory_prefetch(inventory, i);
        nodes[i] = node_of(cycle, &inventory->nodes[i], planned[i]);
        number_domains(firsts, inventory->nodes[i].node, &nodes[i], (int)i);
    }
    for (int span = 0; span < SPAN_COUNT; span++)
        map_clear(&firsts[span], NULL);
    free(planned);
}

#include "andreas/objects/node.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/digest.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "gpu_identity.h"

enum {
    MAX_GPUS = 1 << 16
};

/* config->fabric_count for the default. */
static size_t fabric_index(const struct node *node, const struct config *config)
{
    size_t index = 0;
    while (index < config->fabric_count &&
           !labels_include(&node->labels, config->fabrics[index].node_selector))
        index++;
    return index;
}

static struct node_gpus gpus_of(const struct node *node, const char *resource, struct gpu_type type,
                                int count, const struct config *config)
{
    /* Drivers differ by a few MiB on a card's memory. */
    const double figures[] = {type.speed, round(type.memory_gib),
                              (double)fabric_index(node, config)};
    return (struct node_gpus){
        mem_string(resource), type, count, .by_limit = true,
        .hardware = digest_numbers(digest_text(0, type.name), figures, COUNT_OF(figures))};
}

static void add_gpus(struct node *node, const char *resource, struct gpu_type type, int count,
                     const struct config *config)
{
    *MEM_PUSH(node->gpus, node->gpu_kinds) = gpus_of(node, resource, type, count, config);
}

static void read_resources(struct node *node, const json_t *json, const struct config *config)
{
    const json_t *allocatable = json_at(json, "status.allocatable");
    node->cpu_milli = MAX(resource_quantity(allocatable, "cpu"), 0);
    node->memory_bytes = MAX(resource_quantity(allocatable, "memory"), 0);
    node->others = resource_list_read(allocatable);
    int64_t pods = resource_quantity(allocatable, "pods");
    node->most_pods = pods < 0 ? INT_MAX : (int)MIN(pods, INT_MAX);
    const char *resource;
    json_t *value;
    json_object_foreach ((json_t *)allocatable, resource, value) {
        if (!config_is_gpu_resource(config, resource))
            continue;
        int64_t count = MAX(resource_quantity(allocatable, resource), 0);
        if (count || resource_quantity(json_at(json, "status.capacity"), resource) > 0)
            add_gpus(
                node, resource,
                gpu_identify(&node->labels, json_at(json, "status.capacity"), resource, config),
                (int)MIN(count, MAX_GPUS), config);
    }
}

static void read_taints(struct node *node, const json_t *taints)
{
    size_t index;
    const json_t *taint;
    json_array_foreach (taints, index, taint)
        if (!text_equal(json_text_at(taint, "effect"), "PreferNoSchedule"))
            *MEM_PUSH(node->taints, node->taint_count) =
                (struct taint){mem_string(json_text_or_empty(taint, "key")),
                               mem_string(json_text_or_empty(taint, "value")),
                               mem_string(json_text_or_empty(taint, "effect"))};
}

static void read_health(struct node *node, const json_t *json)
{
    const json_t *ready = object_condition(json, "Ready");
    node->ready = !ready || object_condition_is(ready, "True");
    node->unready_s = json_time_at(ready, "lastTransitionTime", 0);
    size_t index;
    const json_t *condition;
    json_array_foreach (json_at(json, "status.conditions"), index, condition)
        if (health_condition_fault(json_text_at(condition, "type"),
                                   json_text_at(condition, "status"),
                                   json_text_at(condition, "reason"),
                                   json_text_at(condition, "message"), &node->fault))
            break;
    struct error err;
    if (health_override_read(json_at(json, "metadata.annotations"), &node->override, &err))
        node->problem = mem_string(err.text);
}

static void read_topology(struct node *node, const struct config *config)
{
    for (int span = 0; span < SPAN_COUNT; span++) {
        const struct texts *keys = &config->topology_labels[span];
        for (size_t i = 0; i < keys->count && !node->domain[span]; i++) {
            const char *value = labels_get(&node->labels, keys->items[i]);
            if (value)
                node->domain[span] = digest_text(digest_text(0, keys->items[i]), value);
        }
    }
}

bool node_is_of_pool(const struct node *node, size_t kind, const struct config_pool *pool)
{
    return text_equal(pool->type.name, node->gpus[kind].type.name) &&
           text_equal(pool->resource, node->gpus[kind].resource) &&
           labels_include(&node->labels, pool->node_selector);
}

static bool is_rented_as(const struct node *node, const struct config_rent *rent,
                         const struct config *config)
{
    if (rent->scaling_pool < 0)
        return labels_include(&node->labels, rent->node_selector);
    for (size_t kind = 0; kind < node->gpu_kinds; kind++)
        if (node_is_of_pool(node, kind, &config->pools[rent->scaling_pool]))
            return true;
    return false;
}

/* `pool` is the scaling pool that it is known to be of, or NULL. */
static void read_rent(struct node *node, const struct config_pool *pool,
                      const struct config *config)
{
    for (size_t r = 0; !node->rent && r < config->rent_count; r++) {
        const struct config_rent *rent = &config->rents[r];
        if (pool && rent->scaling_pool >= 0 ? &config->pools[rent->scaling_pool] == pool
                                            : is_rented_as(node, rent, config))
            node->rent = mem_copy(&rent->terms, 1, sizeof rent->terms);
    }
}

double node_rent_per_s(const struct node *node, size_t kind)
{
    int gpus = 0;
    for (size_t i = 0; node->rent && i < node->gpu_kinds; i++)
        gpus += node->gpus[i].count;
    if (!gpus)
        return node->rent ? node->rent->per_s / (double)node->gpu_kinds : 0;
    return node->rent->per_s * node->gpus[kind].count / gpus;
}

static uint64_t digest_of(const struct node *node)
{
    uint64_t digest = labels_digest(node->object.digest, &node->labels);
    digest = resource_list_digest(digest, &node->others);
    if (node->rent) {
        const double terms[] = {node->rent->per_s, node->rent->linger_s,
                                node->rent->interruptions_per_s};
        digest = digest_numbers(digest_text(digest, node->rent->pool), terms, COUNT_OF(terms));
    }
    for (size_t i = 0; i < node->taint_count; i++) {
        digest = digest_text(digest_text(digest, node->taints[i].key), node->taints[i].value);
        digest = digest_text(digest, node->taints[i].effect);
    }
    for (size_t i = 0; i < node->gpu_kinds; i++)
        digest = digest_number(digest_text(digest, node->gpus[i].resource), node->gpus[i].count);
    const double numbers[] = {
        (double)node->cpu_milli, (double)node->memory_bytes, node->ready,         node->cordoned,
        node->override.state,    node->override.speed,       node->override.power};
    return digest_text(digest_numbers(digest, numbers, COUNT_OF(numbers)), node->fault.text);
}

static void node_clear(struct object *object)
{
    struct node *node = (struct node *)object;
    for (size_t i = 0; i < node->taint_count; i++) {
        free(node->taints[i].key);
        free(node->taints[i].value);
        free(node->taints[i].effect);
    }
    for (size_t i = 0; i < node->gpu_kinds; i++)
        free(node->gpus[i].resource);
    free(node->taints);
    free(node->gpus);
    free(node->problem);
    free(node->rent);
    resource_list_clear(&node->others);
    labels_clear(&node->labels);
}

struct node *node_decode(const json_t *json, const struct decoder *decoder)
{
    struct node *node = object_new(sizeof *node, KIND_NODE, json, node_clear);
    node->labels = labels_read_shared(json_at(json, "metadata.labels"));
    node->cordoned = json_true_at(json, "spec.unschedulable") || node->object.deleted_s;
    read_resources(node, json, decoder->config);
    read_taints(node, json_at(json, "spec.taints"));
    read_health(node, json);
    read_topology(node, decoder->config);
    read_rent(node, NULL, decoder->config);
    node->object.digest = digest_of(node);
    return node;
}

/* It has its own GPUs and rent, and borrows the rest. */
struct sliced_node {
    struct node node;
    struct node *plain;
};

static void sliced_node_clear(struct object *object)
{
    struct sliced_node *sliced = (struct sliced_node *)object;
    for (size_t i = 0; i < sliced->node.gpu_kinds; i++)
        free(sliced->node.gpus[i].resource);
    free(sliced->node.gpus);
    free(sliced->node.rent);
    object_drop(sliced->plain);
}

void sliced_gpus_add(struct sliced_gpus **sliced, size_t *count, const struct resource_slice *slice)
{
    size_t at = 0;
    while (at < *count && !text_equal((*sliced)[at].smallest->resource, slice->resource))
        at++;
    struct sliced_gpus *gpus = at < *count ? &(*sliced)[at] : MEM_PUSH(*sliced, *count);
    gpus->count += slice->gpus;
    if (gpus->smallest && gpus->smallest->memory_gib <= slice->memory_gib)
        return;
    object_drop((void *)gpus->smallest);
    gpus->smallest = object_keep(slice);
}

void sliced_gpus_free(struct sliced_gpus *sliced, size_t count)
{
    for (size_t i = 0; i < count; i++)
        object_drop((void *)sliced[i].smallest);
    free(sliced);
}

/* GPUs that a device plugin offers too count once, as it has them. Claims may then have them only
 * if the two agree. */
static void add_sliced(struct node *node, const struct sliced_gpus *sliced,
                       const struct config *config)
{
    const struct resource_slice *slice = sliced->smallest;
    int kind = node_find_gpus(node, slice->resource), count = MIN(sliced->count, MAX_GPUS);
    struct node_gpus *gpus = &node->gpus[kind < 0 ? node->gpu_kinds++ : (size_t)kind];
    if (kind >= 0 && gpus->count) {
        node->offered_twice |= count && !sliced->gone;
        gpus->by_claim = !sliced->gone && !gpus->type.part && count >= gpus->count;
        return;
    }
    if (kind >= 0)
        free(gpus->resource);
    *gpus = gpus_of(node, slice->resource, gpu_identify_device(&node->labels, slice, config), count,
                    config);
    gpus->by_claim = true;
    gpus->by_limit = sliced->by_limit;
    node->slices_gone |= sliced->gone;
}

struct node *node_with_slices(const struct node *plain, const struct sliced_gpus *sliced,
                              size_t count, const struct config *config)
{
    struct sliced_node *both = object_alias(sizeof *both, &plain->object, sliced_node_clear);
    struct node *node = &both->node;
    both->plain = object_keep(plain);
    memcpy(&node->labels, &plain->labels, sizeof *node - offsetof(struct node, labels));
    node->gpus = MEM_NEW(struct node_gpus, plain->gpu_kinds + count);
    node->rent = NULL;
    for (size_t i = 0; i < plain->gpu_kinds; i++) {
        node->gpus[i] = plain->gpus[i];
        node->gpus[i].resource = mem_string(plain->gpus[i].resource);
    }
    for (size_t i = 0; i < count; i++)
        add_sliced(node, &sliced[i], config);
    read_rent(node, NULL, config);
    uint64_t digest = digest_number(digest_of(node), 2 * node->slices_gone + node->offered_twice);
    for (const struct node_gpus *gpus = node->gpus; gpus < node->gpus + node->gpu_kinds; gpus++)
        digest =
            digest_number(digest_word(digest, gpus->hardware), 2 * gpus->by_claim + gpus->by_limit);
    node->object.digest = digest;
    return node;
}

struct node *node_of_pool(const struct config_pool *pool, const struct config *config)
{
    struct node *node = object_new(sizeof *node, KIND_NODE, NULL, node_clear);
    node->labels = labels_read(pool->node_selector);
    node->ready = true;
    node->cpu_milli = pool->cpu_milli;
    node->memory_bytes = pool->memory_bytes;
    node->most_pods = INT_MAX;
    add_gpus(node, pool->resource, pool->type, pool->gpus, config);
    node->gpus->by_claim = pool->dra;
    node->gpus->by_limit = !pool->dra;
    read_taints(node, pool->taints);
    read_topology(node, config);
    read_rent(node, pool, config);
    return node;
}

int node_find_gpus(const struct node *node, const char *resource)
{
    for (size_t i = 0; i < node->gpu_kinds; i++)
        if (text_equal(node->gpus[i].resource, resource))
            return (int)i;
    return -1;
}

const struct fabric *node_fabric(const struct node *node, const struct config *config)
{
    size_t index = fabric_index(node, config);
    return index < config->fabric_count ? &config->fabrics[index].fabric : &fabric_default;
}

bool node_is_open_to_all(const struct node *node)
{
    for (size_t i = 0; i < node->taint_count; i++)
        if (node_find_gpus(node, node->taints[i].key) < 0)
            return false;
    return node_takes_pods(node);
}

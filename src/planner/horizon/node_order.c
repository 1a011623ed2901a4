#include "node_order.h"

#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/base/sort.h"

/* From what counts least. Nodes that are in one place stay in the order of their merit. */
enum node_key {
    KEY_FAULTS,
    KEY_COST,
    KEY_STARTUP,
    KEY_RENTED_SIZE,
    KEY_INTERRUPTIONS,
    KEY_RENT,
    KEY_TYPE,
    KEY_CLIQUE,
    KEY_SWITCH,
    KEY_BLOCK,
    KEY_TYPE_OF_PLACE,
    KEY_COUNT,
};

struct node_keys {
    double of[KEY_COUNT];
    int node;
};

static struct node_keys keys_of(const struct schedule *schedule, size_t n)
{
    const struct snapshot_node *node = &schedule->snap->nodes[n];
    const struct snapshot_node_spec *spec = &node->spec;
    return (struct node_keys){{
                                  [KEY_FAULTS] = node->status.faults_per_s,
                                  [KEY_COST] = schedule->nodes[n].full_gpu_watts / spec->speed,
                                  [KEY_STARTUP] = spec->startup_s,
                                  [KEY_RENTED_SIZE] = spec->rent_per_hour > 0 ? -spec->gpus : 0,
                                  [KEY_INTERRUPTIONS] = spec->interruptions_per_day,
                                  [KEY_RENT] = spec->rent_per_hour,
                                  [KEY_TYPE] = spec->type,
                                  [KEY_CLIQUE] = spec->domain[SPAN_CLIQUE],
                                  [KEY_SWITCH] = spec->domain[SPAN_SWITCH],
                                  [KEY_BLOCK] = spec->domain[SPAN_BLOCK],
                                  [KEY_TYPE_OF_PLACE] = spec->type,
                              },
                              (int)n};
}

struct keyed_nodes {
    struct node_keys *keys;
    struct sort_item *order; /* of those */
    size_t count;
    bool differs[KEY_COUNT];
};

/* Sorts it further, by the keys from `first` to `last`, and writes its nodes out in that order. */
static void order_by(struct keyed_nodes *list, enum node_key first, enum node_key last, int *out)
{
    struct sort_item *order = list->order;
    for (enum node_key key = first; key <= last; key++) {
        if (!list->differs[key])
            continue;
        for (size_t i = 0; i < list->count; i++)
            order[i].key = sort_key_of(list->keys[order[i].index].of[key]);
        sort_items(order, list->count);
    }
    for (size_t i = 0; i < list->count; i++)
        out[i] = list->keys[order[i].index].node;
}

size_t node_order_fill(struct schedule *schedule)
{
    const struct snapshot *snap = schedule->snap;
    struct keyed_nodes list = {.keys = MEM_UNSET(struct node_keys, snap->node_count),
                               .order = MEM_UNSET(struct sort_item, snap->node_count)};
    for (size_t n = 0; n < snap->node_count; n++) {
        const struct snapshot_node_spec *spec = &snap->nodes[n].spec;
        if (spec->closed || spec->evacuate || !schedule->nodes[n].timeline.limit.gpus)
            continue;
        size_t i = list.count++;
        list.keys[i] = keys_of(schedule, n);
        list.order[i].index = i;
        for (enum node_key key = 0; key < KEY_COUNT; key++)
            list.differs[key] |= list.keys[i].of[key] != list.keys[0].of[key];
    }
    order_by(&list, KEY_FAULTS, KEY_TYPE, schedule->by_merit);
    order_by(&list, KEY_CLIQUE, KEY_TYPE_OF_PLACE, schedule->by_place);
    mem_recycle(list.keys);
    free(list.order);
    return list.count;
}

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
    KEY_TYPE, /* the last of merit */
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

size_t node_order_fill(struct schedule *schedule)
{
    const struct snapshot *snap = schedule->snap;
    struct node_keys *keys = MEM_UNSET(struct node_keys, snap->node_count);
    struct sort_item *order = MEM_UNSET(struct sort_item, snap->node_count);
    bool differs[KEY_COUNT] = {0};
    size_t count = 0;
    for (size_t n = 0; n < snap->node_count; n++) {
        const struct snapshot_node_spec *spec = &snap->nodes[n].spec;
        if (spec->closed || spec->evacuate || !schedule->nodes[n].timeline.limit.gpus)
            continue;
        keys[count] = keys_of(schedule, n);
        for (enum node_key key = 0; key < KEY_COUNT; key++)
            differs[key] |= keys[count].of[key] != keys->of[key];
        order[count].index = count;
        count++;
    }
    for (enum node_key key = 0; key < KEY_COUNT; key++) {
        for (size_t i = 0; differs[key] && i < count; i++)
            order[i].key = sort_key_of(keys[order[i].index].of[key]);
        sort_items(order, differs[key] ? count : 0);
        int *out = key == KEY_TYPE            ? schedule->by_merit
                   : key == KEY_TYPE_OF_PLACE ? schedule->by_place
                                              : NULL;
        for (size_t i = 0; out && i < count; i++)
            out[i] = keys[order[i].index].node;
    }
    mem_recycle(keys);
    free(order);
    return count;
}

#include "config_order.h"

enum {
    MANY_CONFIGS = 32,
    ENOUGH_WITH_ROOM = 4,
};

static void fill_batch(struct config_order *order)
{
    const struct schedule_job *job = order->job;
    const struct prospect *prospects = job->prospects;
    size_t after = order->count ? order->batch[order->count - 1] : 0, count = 0;
    double passed = order->count ? prospects[after].least_cost : -INFINITY, worst = INFINITY;
    for (size_t c = 0; c < job->input->spec.config_count; c++) {
        double cost = prospects[c].least_cost;
        if (cost >= worst || cost < passed || (cost == passed && c <= after) ||
            (order->needs_room &&
             !capacity_may_fit(&order->schedule->capacity, &job->input->spec.configs[c])))
            continue;
        size_t at = count < CONFIG_ORDER_BATCH ? count++ : count - 1;
        for (; at && prospects[order->batch[at - 1]].least_cost > cost; at--)
            order->batch[at] = order->batch[at - 1];
        order->batch[at] = c;
        if (count == CONFIG_ORDER_BATCH)
            worst = prospects[order->batch[count - 1]].least_cost;
    }
    order->count = count;
    order->next = 0;
}

bool config_order_next(struct config_order *order, bool has_plan, size_t *config)
{
    bool choosy = has_plan && order->job->input->spec.config_count > MANY_CONFIGS;
    if (choosy && order->with_room >= ENOUGH_WITH_ROOM)
        return false;
    if (order->next == order->count) {
        if (order->count && order->count < CONFIG_ORDER_BATCH)
            return false;
        order->needs_room |= choosy && order->count;
        fill_batch(order);
    }
    if (!order->count)
        return false;
    *config = order->batch[order->next++];
    return true;
}

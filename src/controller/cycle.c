#include "cycle.h"

#include <math.h>
#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"

static const double tariff_behind_s = 86400, tariff_ahead_s = 35 * 86400;

static void index_quotas(struct cycle *cycle)
{
    const struct objects *quotas = &cycle->view.of[KIND_QUOTA];
    for (size_t i = 0; i < quotas->count; i++) {
        const struct object *quota = quotas->items[i];
        struct objects *list = map_get(&cycle->quotas, quota->namespace);
        if (!list)
            map_put(&cycle->quotas, quota->namespace, list = MEM_NEW(struct objects, 1));
        *MEM_PUSH(list->items, list->count) = quota;
    }
}

void cycle_init(struct cycle *cycle, struct controller *controller, struct view view, double now_s)
{
    *cycle = (struct cycle){.controller = controller,
                            .options = &controller->options,
                            .config = view.decoder.config,
                            .now_s = now_s,
                            .view = view,
                            .wake_s = INFINITY};
    if (cycle->config != controller->config) {
        if (controller->config &&
            !text_equal(controller->config->currency, cycle->config->currency))
            stats_forget_money(cycle->options->stats);
        config_drop(controller->config);
        controller->config = config_keep((struct config *)cycle->config);
        controller->config_changes++;
    }
    controller->cycles++;
    prices_tariff(cycle->config->prices, now_s - tariff_behind_s, now_s + tariff_ahead_s,
                  &cycle->tariff);
    cycle->prices = (struct energy_prices){&cycle->tariff, cycle->config->pue};
    inventory_build(&cycle->inventory, &cycle->view, now_s);
    index_quotas(cycle);
    cycle->minutes = MEM_NEW(struct worded_minute, CYCLE_MINUTES);
}

static void objects_free(void *objects)
{
    free(((struct objects *)objects)->items);
    free(objects);
}

static void group_free(void *group)
{
    free(((struct group *)group)->waiting);
    free(((struct group *)group)->roles);
    free(((struct group *)group)->ended.items);
    free(group);
}

void cycle_clear(struct cycle *cycle)
{
    map_clear(&cycle->groups, group_free);
    map_clear(&cycle->workloads, NULL);
    map_clear(&cycle->quotas, objects_free);
    map_clear(&cycle->room_given, free);
    free(cycle->strayed.items);
    free(cycle->jobs);
    free(cycle->minutes);
    free(cycle->needs);
    free(cycle->quota_usages);
    free(cycle->misgated.items);
    free(cycle->gpuless.items);
    free(cycle->excused.items);
    tariff_clear(&cycle->tariff);
    inventory_clear(&cycle->inventory);
    view_clear(&cycle->view);
}

bool cycle_due(struct cycle *cycle, double time_s)
{
    if (time_s > cycle->now_s)
        cycle->wake_s = fmin(cycle->wake_s, time_s);
    return time_s <= cycle->now_s;
}

bool cycle_replan_due(struct cycle *cycle, double time_s)
{
    if (time_s > cycle->now_s)
        cycle->controller->replan_s = fmin(cycle->controller->replan_s, time_s);
    return time_s <= cycle->now_s;
}

bool cycle_leads(const struct cycle *cycle)
{
    const struct controller_hooks *hooks = &cycle->options->hooks;
    return !hooks->leads || hooks->leads(hooks->context);
}

bool cycle_is_pressed(const struct cycle *cycle)
{
    const struct controller_hooks *hooks = &cycle->options->hooks;
    return hooks->pressed && hooks->pressed(hooks->context);
}

bool cycle_may_call(struct cycle *cycle, int most)
{
    bool left = cycle->calls < most && !cycle->outage;
    if (!left)
        cycle_due(cycle, cycle->now_s + (cycle->outage ? 0.25 : 1e-3));
    return left;
}

void cycle_apply(const struct cycle *cycle, struct managed_job *managed, enum job_event event)
{
    enum job_state before = managed->status.state;
    lifecycle_apply(&managed->status, event, cycle->now_s);
    if (managed->status.state == before)
        return;
    managed->status.reason[0] = '\0';
    managed->edited = true;
}

#include <math.h>
#include <stdlib.h>

#include "admission_checks.h"
#include "andreas/base/clock.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/cache/assume.h"
#include "batch_writer.h"
#include "booking.h"
#include "hindrances.h"
#include "jobs_sync.h"
#include "ledger_writer.h"
#include "lost_pods.h"
#include "needs.h"
#include "observe.h"
#include "profile_writer.h"
#include "rented_pools.h"
#include "schedule.h"
#include "sender.h"
#include "write.h"

struct controller *controller_new(const struct controller_options *options)
{
    struct controller *controller = MEM_NEW(struct controller, 1);
    controller->options = *options;
    return controller;
}

void controller_free(struct controller *controller)
{
    if (!controller)
        return;
    stats_set(controller->options.stats, &(struct stats_gauges){0});
    if (controller->options.cache)
        cache_set_start_limits(controller->options.cache, (struct map){0});
    map_clear(&controller->jobs, managed_job_free);
    map_clear(&controller->batch_retries, free);
    map_clear(&controller->deleted, free);
    map_clear(&controller->needs, needs_free);
    map_clear(&controller->quota_usages, free);
    map_clear(&controller->refusing_nodes, free);
    pool_memory_clear(&controller->pools);
    write_records_clear(&controller->writes);
    run_time_history_free(controller->history);
    if (controller->has_plan)
        plan_clear(&controller->plan);
    config_drop(controller->config);
    free(controller);
}

static bool waits_for_room(const char *reason)
{
    static const char *const reasons[] = {WAITS_FOR_ROOM, WAITS_FOR_EVER, WAITS_FOR_SHARE,
                                          WAITS_FOR_RECLAIM, WAITS_FOR_PRIORITY};
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (text_equal(reason, reasons[i]))
            return true;
    return false;
}

static void publish(const struct cycle *cycle)
{
    struct stats_gauges gauges = {.stuck_pods = cycle->inventory.stuck_pods,
                                  .planned_s = cycle->controller->planned_s};
    for (size_t i = 0; i < cycle->job_count; i++) {
        const struct managed_job *managed = cycle->jobs[i];
        const struct job_status *status = &managed->status;
        if (job_state_is_final(status->state))
            continue;
        gauges.jobs[status->state]++;
        gauges.at_risk += job_status_is_at_risk(status, cycle->now_s);
        if (!status->first_start_s && waits_for_room(status->reason))
            gauges.longest_wait_s = fmax(gauges.longest_wait_s, cycle->now_s - managed->created_s);
    }
    stats_set(cycle->options->stats, &gauges);
}

/* Stops go first, then starts, then statuses, and what ended jobs used and took last. */
static void write_all(struct cycle *cycle)
{
    write_actions(cycle);
    lost_pods_remove(cycle);
    booking_update(cycle);
    write_statuses(cycle);
    if (cycle->options->dry_run)
        return;
    admission_checks_write(cycle);
    cycle->calls = 0;
    ledger_writer_run(cycle);
    profile_writer_run(cycle);
    rented_pools_write(cycle);
    batch_writer_forget(cycle);
}

static void begin_cycle(struct cycle *cycle, struct controller *controller, double now_s)
{
    struct view view;
    sender_collect(controller, now_s);
    view_take(controller->options.cache, &view);
    cycle_init(cycle, controller, view, now_s);
}

double controller_cycle(struct controller *controller, double now_s, bool changed)
{
    struct cycle cycle;
    begin_cycle(&cycle, controller, now_s);
    observe(&cycle);
    if (changed || cycle.replan || now_s >= controller->replan_s || now_s < controller->planned_s)
        schedule(&cycle);
    cycle_due(&cycle, controller->replan_s);
    hindrances_update(&cycle);
    write_all(&cycle);
    publish(&cycle);
    jobs_sync_retire(&cycle);
    double wake_s = cycle.wake_s;
    cycle_clear(&cycle);
    return wake_s;
}

void controller_resign(struct controller *controller, double now_s)
{
    if (!controller->writes.under_way)
        return;
    struct cycle cycle;
    double began_s = clock_steady_s();
    sender_drain(controller);
    begin_cycle(&cycle, controller, now_s + clock_steady_s() - began_s);
    jobs_sync(&cycle);
    booking_update(&cycle);
    jobs_sync_retire(&cycle);
    cycle_clear(&cycle);
}

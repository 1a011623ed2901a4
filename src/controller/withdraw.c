#include "withdraw.h"

#include <stdlib.h>

#include "accounts.h"
#include "andreas/base/mem.h"
#include "rented_pools.h"

static void note_interruption(const struct cycle *cycle, struct job_status *status)
{
    for (size_t i = 0; status->running_s && i < status->nodes.count; i++) {
        if (!rented_pools_interrupted(cycle, status->nodes.items[i]))
            continue;
        free(status->interruption);
        status->interruption = mem_printf(
            "It was interrupted at %s, when the cloud took back its spot node %s",
            time_zone_text(cycle->config->time_zone, cycle->now_s, cycle->config->speedup > 1).text,
            status->nodes.items[i]);
        status->accounts.interruptions++;
        return;
    }
}

void withdraw(struct cycle *cycle, struct managed_job *managed, enum job_event event)
{
    struct job_status *status = &managed->status;
    bool has_pods =
        status->released ? managed->pods.bound_count > 0 : status->state == STATE_STOPPING;
    note_interruption(cycle, status);
    if (status->running_s)
        accounts_lose_work(cycle, managed);
    bool never_ran = event == EVENT_PREEMPTED && !status->running_s;
    cycle_apply(cycle, managed, never_ran ? EVENT_WITHDRAWN : event);
    if (!has_pods)
        cycle_apply(cycle, managed, EVENT_PODS_GONE);
    names_clear(&status->nodes);
    status->trial = managed->shrunk = false;
    status->reason[0] = '\0';
    managed->mishaps.lacks_evicted = managed->mishaps.warned_of_removal = false;
    managed->mishaps.evicted_s = managed->mishaps.forgotten_s = 0;
    managed->meter.pace = managed->short_s = 0;
    managed->edited = cycle->replan = true;
}

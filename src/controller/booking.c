#include "booking.h"

#include "learning.h"
#include "plan_status.h"

/* False while the answer is pending. */
static bool measure(const struct cycle *cycle, struct managed_job *managed)
{
    const struct controller_hooks *hooks = &cycle->options->hooks;
    struct job_status *status = &managed->status;
    struct accounts *accounts = &status->accounts;
    if (!hooks->measure || accounts->measured_gpu_joules || !status->first_start_s ||
        !accounts->kwh || accounts->rent > 0) /* a meter would count rented GPUs too */
        return true;
    const char *name = managed->job->object.name;
    const struct job_roles *roles = managed->job->roles;
    struct energy_reading reading = hooks->measure(
        hooks->context, &(struct energy_request){.namespace = managed->job->object.namespace,
                                                 .pods = &name,
                                                 .pod_count = !managed->job->kind->makes_pods,
                                                 .job = name,
                                                 .indexed = managed->job->indexed,
                                                 .suffixes = roles ? roles->pod_names : NULL,
                                                 .from_s = status->first_start_s,
                                                 .to_s = status->ended_s,
                                                 .gpu_seconds = accounts->gpu_s});
    if (reading.state == ENERGY_MEASURED && reading.joules > 0) {
        accounts->measured_gpu_joules = reading.joules;
        accounts->measured_kwh = accounts->kwh + (reading.joules - accounts->gpu_joules) *
                                                     cycle->config->pue / JOULES_PER_KWH;
        accounts->measured_cost = accounts->energy_cost * accounts->measured_kwh / accounts->kwh;
        plan_status_ended(cycle, managed);
    }
    return reading.state != ENERGY_PENDING;
}

static void book_if_done(struct managed_job *managed)
{
    if (managed->entered && managed->taught)
        managed->status.booked = managed->edited = true;
}

/* Counted now, since a leader that finds the job in the ledger will not count it. */
static void count_spending(const struct cycle *cycle, struct managed_job *managed)
{
    stats_spend(cycle->options->stats, managed->job->object.namespace, &managed->counted,
                &managed->status.accounts);
    learning_report(cycle, managed);
    managed->entered_here = true;
}

void booking_entered(const struct cycle *cycle, struct managed_job *managed,
                     const struct ledger *ledger)
{
    const struct ledger_receipt *receipt =
        ledger ? ledger_receipt(ledger, managed->job->object.uid) : NULL;
    if (receipt) { /* an earlier leader, or an earlier try, may have come to other figures */
        managed->status.accounts = receipt->accounts;
        plan_status_ended(cycle, managed);
    }
    if (!managed->entered && (!ledger || (receipt && receipt->writer == cycle->options->writer)))
        count_spending(cycle, managed);
    managed->entered = true;
    managed->measuring = false;
    book_if_done(managed);
}

void booking_taught(struct managed_job *managed)
{
    managed->taught = true;
    book_if_done(managed);
}

void booking_update(const struct cycle *cycle)
{
    bool writes = !cycle->options->dry_run;
    for (size_t i = 0; i < cycle->job_count; i++) {
        struct managed_job *managed = cycle->jobs[i];
        const struct job_status *status = &managed->status;
        const struct object *object = &managed->job->object;
        if (!job_state_is_final(status->state) || status->booked)
            continue;
        managed->end_seen_s = managed->end_seen_s ? managed->end_seen_s : cycle->now_s;
        managed->taught |= !writes || !managed->job->spec->annotations.profile;
        const struct ledger *ledger =
            view_named(&cycle->view, KIND_LEDGER, object->namespace, LEDGER_NAME);
        if (ledger_has(ledger, object->uid)) {
            booking_entered(cycle, managed, ledger);
            continue;
        }
        managed->measuring = !managed->entered && !measure(cycle, managed);
        bool ran = status->accounts.gpu_s > 0 || status->state == STATE_SUCCEEDED;
        managed->entered |= !managed->measuring && !(ran && writes);
        book_if_done(managed);
    }
}

/* Decisions in plain words. Wording changes nothing, and no sentence holds a running clock. The
 * caller frees each text that is returned. */
#pragma once

#include "cycle.h"

/* What the plan says of one of its jobs. */
struct verdict {
    const struct snapshot *snapshot;
    const struct snapshot_job *job;
    const struct plan_job *planned;
    struct managed_job *const *members; /* that make up that job */
    size_t member_count;
    const struct pod_set_assignments *shape; /* of a sweep; else NULL */
    const struct plan *plan; /* of which `planned` is a job that may lack details; else NULL */
};

/* The GPUs and the times of one leg of the chosen plan. */
struct planned_run verdict_leg(const struct cycle *cycle, const struct verdict *verdict, int leg);
/* What is in its way, if the usual words for its reason do not say; borrowed. */
const char *explain_obstacle(const struct managed_job *managed, const struct verdict *verdict);
/* Why it waits, as a status gives it. */
const char *explain_reason(const struct cycle *cycle, const struct verdict *verdict);

/* Fits "judging by ...", unless it begins with "no run time known". NULL for a job that never ends.
 */
char *explain_evidence(const struct cycle *cycle, const struct managed_job *managed);

/* These three word the plan that the status holds. */
void explain_waiting(struct buf *text, const struct cycle *cycle, const struct managed_job *managed,
                     const struct verdict *verdict);
void explain_placed(struct buf *text, const struct cycle *cycle, const struct managed_job *managed,
                    const struct verdict *verdict);
char *explain_end(const struct cycle *cycle, const struct job_status *status);

/* Why a running job is stopped. `successor` takes its GPUs, or is NULL. */
struct announcement explain_stop(const struct job *job, const struct verdict *verdict,
                                 const struct job *successor);

/* Whether two times differ by enough to mention. */
bool explain_has_moved(const struct cycle *cycle, double old_s, double new_s);

/* What hold, resume, start and deadline do to one job. No I/O. */
#pragma once

#include "andreas/model/deadline.h"
#include "entry.h"

/* A deadline as it was typed. One that is relative counts from now. */
struct new_deadline {
    const char *text; /* NULL to remove the deadline */
    struct deadline parsed;
    const struct time_zone *zone; /* the cluster's */
};

struct job_change {
    const struct entry *entry;
    const json_t *object;
    const struct new_deadline *deadline;
    double now_s;
    const json_t *gang_owner; /* of a pod, or NULL */

    struct job_writes writes; /* no patch if it is already as asked */
    struct buf outcome;       /* follows the job's name in a sentence */
};

typedef enum status job_changer(struct job_change *change, struct error *err);

job_changer job_change_hold, job_change_resume, job_change_start, job_change_deadline;

void job_change_clear(struct job_change *change);

/* The teams and reservations of a cycle's snapshot. The configured teams come first, in their
 * order, and then one for each other namespace that has jobs or recent use. */
#pragma once

#include "queue_entry.h"

struct cycle_teams {
    struct snapshot_team *items;
    size_t count;
    int *held_gpus; /* by the pods of each team's own jobs */
    struct snapshot_reservation *reservations;
    size_t reservation_count;

    const struct cycle *cycle;
    struct map numbers; /* of int, by namespace: 1 + the index of its team */
};

void teams_init(struct cycle_teams *teams, const struct cycle *cycle);
/* Gives the job its team, priority and reservation. */
void teams_describe_job(struct cycle_teams *teams, const struct managed_job *lead,
                        struct snapshot_job_spec *spec);
/* After all jobs have been described. */
void teams_add_recent_use(struct cycle_teams *teams);
void teams_clear(struct cycle_teams *teams);

/* Whether the configuration's name for GPUs is one of this type's. */
bool teams_name_type(const struct inventory *inventory, size_t type, const char *name);

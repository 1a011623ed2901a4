/* Every write to a job carries its status at the next revision, and is guarded by the version of
 * the object that the status was made for. The reply comes back through the cache, as the word of
 * any other writer would. */
#pragma once

#include "cycle.h"

/* Finds out what became of its last status. One that timed out may yet turn up. */
void job_write_confirm(struct cycle *cycle, struct managed_job *managed);

bool job_write_must_suspend(const struct managed_job *managed);
/* Its status, with whatever suspends, expires or resizes it. */
void job_write_state(struct cycle *cycle, struct managed_job *managed, enum write_purpose purpose);
/* False if that has failed already. */
bool job_write_start(struct cycle *cycle, struct managed_job *managed);
/* A dry run of a start that has failed, if one is due. */
void job_write_test_start(struct cycle *cycle, struct managed_job *managed, int most_calls);
/* For a member of a gang that cannot be suspended. */
void job_write_remove(struct cycle *cycle, struct managed_job *managed);

/* The signed decision for the pods of this attempt, which are pinned if there are spare nodes. The
 * caller frees it. */
char *job_write_decision(const struct cycle *cycle, const struct managed_job *managed, int attempt,
                         struct names spare);

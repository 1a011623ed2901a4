/* Which pods of a group must start together. Its size is a minimum: so many start whole or not at
 * all, and any more then start one by one as there is room. A gang has a minimum for each role. */
#pragma once

#include "cycle.h"

/* NULL if the pod is of none, or that is not known. */
const struct pod_gang *groups_gang_of(const struct cycle *cycle, const struct pod *pod);
/* Counts the pod in its group, and returns that; NULL if it is in none. `owner` and `gang` may be
 * NULL. */
struct group *groups_join(struct cycle *cycle, const struct pod *pod, const struct job *owner,
                          const struct pod_gang *gang);
/* An index into group->roles, or -1. `group` may be NULL. */
int groups_role_of(const struct group *group, const struct pod *pod);
/* For when all pods have joined. */
void groups_count_ended(struct cycle *cycle);
/* Lists the members that wait, once the jobs' states are up to date. */
void groups_list_waiting(struct cycle *cycle);

/* Whether enough of its pods exist for those that wait to be planned. */
bool groups_is_whole(struct cycle *cycle, const struct group *group);

/* Picks the few assignments that are worth pricing for a job, so that a search takes the same time
 * on a cluster of any size. */
#pragma once

#include "schedule.h"

enum {
    CANDIDATES_MOST = 32
};

/* Nodes to look at in any case, such as those that a search has just cleared. */
struct candidate_hints {
    int nodes[4];
    size_t count;
    size_t config; /* for JOB_SEARCH_ONLY */
};

struct candidates {
    struct node_assignment assignments[CANDIDATES_MOST];
    size_t count;
};

/* Finds an assignment with room now if there is one, and an assignment at all if there is one. */
void candidates_find(struct schedule *schedule, const struct schedule_job *job, size_t config,
                     const struct candidate_hints *hints, bool now_only, struct candidates *out);

/* Adds assignments whose pods span nodes. */
void candidates_gang(struct schedule *schedule, const struct schedule_job *job, size_t config,
                     bool now_only, struct candidates *out);

/* Its part for several pod sets: those that have room first from from_s on. */
void candidates_unequal(struct schedule *schedule, const struct schedule_job *job, size_t config,
                        double from_s, bool now_only, struct candidates *out);

/* Sorts the nodes, and adds them unless the list has them already. */
void candidates_add(struct schedule *schedule, const struct schedule_job *job, size_t config,
                    int *nodes, struct candidates *out);

/* Orders two nodes by their domains of the level that the configuration requires, then by merit. */
static inline int candidates_compare_domains(const struct schedule *schedule,
                                             const struct snapshot_config *config, int a, int b)
{
    int gap = schedule->capacity.nodes[a].domain[config->within] -
              schedule->capacity.nodes[b].domain[config->within];
    return gap ? gap : schedule->nodes[a].rank - schedule->nodes[b].rank;
}

/* Whether the node is open, is of the type and has that much, were it empty. */
static inline bool node_offers(const struct schedule *schedule, int node, int type,
                               struct resources wanted)
{
    return schedule->nodes[node].rank >= 0 && schedule->snap->nodes[node].spec.type == type &&
           resources_fit(wanted, schedule->nodes[node].timeline.limit);
}

/* Whether it would take that many pods of one of the configuration's sets. */
static inline bool node_suits_pods(const struct schedule *schedule,
                                   const struct snapshot_config *config, int set, int node,
                                   int pods)
{
    return snapshot_allows(&config->pod_sets[set], node) &&
           node_offers(schedule, node, snapshot_set_type(config, &config->pod_sets[set]),
                       resources_times(config->pod_sets[set].requests, pods)) &&
           (!config->pod_sets[set].extras ||
            extras_pod_room(extras_when_empty(schedule->snap), &config->pod_sets[set], node,
                            pods) == pods);
}

/* Picks the few sites that are worth pricing for a job, so that a search takes the same time on a
 * cluster of any size. */
#pragma once

#include "agenda.h"

enum {
    SCOUT_MOST_SITES = 32
};

/* Nodes to look at in any case, such as those that a search has just cleared. */
struct scout_hints {
    int nodes[4];
    size_t count;
    size_t config; /* for ROUTER_ONLY */
};

struct scouting {
    struct site sites[SCOUT_MOST_SITES];
    size_t count;
};

/* Finds a site with room now if there is one, and a site at all if there is one. */
void scout(struct agenda *agenda, const struct task *task, size_t config,
           const struct scout_hints *hints, bool now_only, struct scouting *out);

/* Adds sites whose pods span nodes. */
void scout_gang(struct agenda *agenda, const struct task *task, size_t config, bool now_only,
                struct scouting *out);

/* Whether the node is open to that many pods of the job, were it empty. */
static inline bool scout_suits(const struct agenda *agenda, const struct task *task,
                               const struct snapshot_config *config, int node, int pods)
{
    const struct host *host = &agenda->hosts[node];
    return host->rank >= 0 && (!task->allowed || task->job->allowed_nodes[node]) &&
           agenda->snap->nodes[node].type == config->type &&
           usage_fits((struct usage){0}, task_pods(task, config, pods), host->timeline.limit);
}

#include "roles.h"

#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "configs.h"

/* A pod set of the group. */
struct role {
    const struct managed_job *member; /* its first */
    int gpus;                         /* of each pod */
    const int *offered;               /* GPUs on the open nodes that it may use, by type */
};

static const int *gpus_by_type(const struct inventory *inventory, struct map *known,
                               const struct snapshot_pod_set *set)
{
    struct map_key key = map_key_of((uintptr_t)set->allowed_nodes);
    int *gpus = map_get(known, key.text);
    if (gpus)
        return gpus;
    map_put(known, key.text, gpus = MEM_NEW(int, inventory->type_count));
    for (size_t i = 0; i < inventory->node_count; i++)
        if (snapshot_allows(set, (int)i) && !gpu_node_is_closed(&inventory->nodes[i]))
            gpus[inventory->nodes[i].type] += inventory->nodes[i].gpus;
    return gpus;
}

/* NULL if the role cannot use the type. */
static const struct job_config *config_on(const struct role *role, int type)
{
    return role->offered[type] ? configs_find(role->member, type, role->gpus) : NULL;
}

/* `liked` if it may use that, and else the one of which it is offered the most; -1 for none. */
static int type_for(const struct cycle *cycle, const struct role *role, int liked)
{
    int best = -1;
    for (int type = 0; type < (int)cycle->inventory.type_count; type++)
        if (config_on(role, type) && (best < 0 || type == liked ||
                                      (best != liked && role->offered[type] > role->offered[best])))
            best = type;
    return best;
}

/* `sets` is room for the configuration's own. Returns how many roles need another type than the
 * first has, or -1 if one has none. The slowest sets the pace. */
static int assign_types(const struct cycle *cycle, const struct role *roles,
                        struct snapshot_config *config, struct snapshot_pod_set *sets)
{
    int others = 0;
    config->pod_sets = memcpy(sets, config->pod_sets, (size_t)config->pod_set_count * sizeof *sets);
    for (int s = 0; s < config->pod_set_count; s++) {
        int type = type_for(cycle, &roles[s], config->type);
        if (type == config->type)
            continue;
        if (type < 0 || !s)
            return -1;
        const struct duration *run = &config_on(&roles[s], type)->run;
        if (run->median_s > config->run.median_s)
            config->run.median_s = run->median_s;
        config->gpu_watts = 0;
        sets[s].other_type = type + 1;
        others++;
    }
    return others;
}

static struct role *list_roles(const struct cycle *cycle, const struct queue_entry *entry,
                               struct map *known, const struct snapshot_config *config)
{
    struct role *roles = MEM_NEW(struct role, (size_t)config->pod_set_count);
    struct managed_job *const *member = entry->members;
    for (int s = 0; s < config->pod_set_count; s++) {
        const struct snapshot_pod_set *set = &config->pod_sets[s];
        member += s ? set[-1].count : 0;
        configs_update(cycle, *member, (int)entry->count);
        roles[s] =
            (struct role){*member, set->requests.gpus, gpus_by_type(&cycle->inventory, known, set)};
    }
    return roles;
}

void *roles_settle_types(const struct cycle *cycle, const struct queue_entry *entry,
                         struct map *known, struct snapshot_job_spec *spec)
{
    const struct group *group = entry->members[0]->group;
    if (!group || entry->placed || !spec->config_count ||
        (group->type < 0 && !group->later_gpus && spec->configs->pod_set_count == 1))
        return NULL;
    size_t count = spec->config_count, set_count = (size_t)spec->configs->pod_set_count, kept = 0;
    struct snapshot_config *configs =
        mem_array(count, sizeof *configs + set_count * sizeof(struct snapshot_pod_set));
    struct snapshot_pod_set *sets = (struct snapshot_pod_set *)(configs + count);
    struct role *roles = list_roles(cycle, entry, known, spec->configs);
    int best_rank = 0;
    for (size_t i = 0; i < count; i++) {
        struct snapshot_config config = spec->configs[i];
        int others = assign_types(cycle, roles, &config, sets + i * set_count);
        bool liked = group->type >= 0 || !group->later_gpus
                         ? config.type == group->type
                         : roles->offered[config.type] >= roles->gpus + group->later_gpus;
        int rank = others < 0 ? -1 : others ? 0 : liked ? 2 : 1;
        if (rank < best_rank)
            continue;
        kept = rank > best_rank ? 0 : kept;
        best_rank = rank;
        configs[kept++] = config;
    }
    free(roles);
    if (kept) { /* else the plan says why it does not fit */
        spec->configs = configs;
        spec->config_count = kept;
    }
    return configs;
}

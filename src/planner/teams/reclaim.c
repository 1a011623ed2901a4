#include "reclaim.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/mem.h"

/* Beyond any loss: a team gives up its lower priorities first, and its own jobs last. */
#define RANK_COST 1e12
#define OWN_COST 1e15

enum {
    MOST_STEPS = 10000000, /* victims looked at in one plan */
};

static const struct snapshot_job *job_of(const struct reclaim *reclaim, const struct victim *victim)
{
    return &reclaim->draft->jobs[victim->job];
}

static const struct snapshot_config *running_config(const struct snapshot_job *job)
{
    return &job->spec.configs[job->status.config];
}

static int compare_victims(const void *left, const void *right)
{
    const struct victim *a = left, *b = right;
    if (a->leaf != b->leaf)
        return a->leaf - b->leaf;
    if (a->priority != b->priority)
        return a->priority < b->priority ? -1 : 1;
    if (a->loss != b->loss)
        return a->loss < b->loss ? -1 : 1;
    return a->job < b->job ? -1 : 1;
}

static void list_victims(struct reclaim *reclaim)
{
    const struct snapshot *snap = &reclaim->draft->snap;
    for (size_t j = 0; j < snap->job_count; j++) {
        const struct snapshot_job *job = &snap->jobs[j];
        if (job->status.nodes && job->spec.preemptible && isfinite(job->status.locked_until_s))
            reclaim->victims[reclaim->victim_count++] =
                (struct victim){j, reclaim->standing->leaves[j],
                                snap->one_pool ? 0 : job->spec.priority, .loss = draft_loss(job)};
    }
    qsort(reclaim->victims, reclaim->victim_count, sizeof *reclaim->victims, compare_victims);
    for (size_t i = 0; i < reclaim->victim_count; i++) {
        struct victim *victim = &reclaim->victims[i];
        if (i && victim[-1].leaf == victim->leaf)
            victim->rank = victim[-1].rank + (victim[-1].priority != victim->priority);
        reclaim->leaf_first[victim->leaf + 1]++;
    }
    for (size_t leaf = 0; leaf < reclaim->standing->count; leaf++)
        reclaim->leaf_first[leaf + 1] += reclaim->leaf_first[leaf];
}

/* Counts the victims of each node, or lists them and moves the node's place past them. */
static void visit_nodes(struct reclaim *reclaim, size_t *places)
{
    struct victim **last = MEM_NEW(struct victim *, reclaim->draft->snap.node_count);
    for (struct victim *victim = reclaim->victims;
         victim < reclaim->victims + reclaim->victim_count; victim++) {
        const struct snapshot_job *job = job_of(reclaim, victim);
        for (int pod = snapshot_pod_count(running_config(job)); pod-- > 0;) {
            int node = job->status.nodes[pod];
            if (last[node] == victim)
                continue;
            last[node] = victim;
            if (reclaim->on_nodes)
                reclaim->on_nodes[places[node]] = victim;
            places[node]++;
        }
    }
    free(last);
}

static void summarise_nodes(struct reclaim *reclaim)
{
    const struct draft *draft = reclaim->draft;
    for (size_t n = 0; n < draft->snap.node_count; n++) {
        struct reclaim_node *node = &reclaim->nodes[n];
        *node = (struct reclaim_node){INFINITY, draft->snap.nodes[n].spec.type, false};
        for (size_t i = reclaim->node_first[n]; i < reclaim->node_first[n + 1]; i++) {
            node->least_loss = fmin(node->least_loss, reclaim->on_nodes[i]->loss);
            node->has_movable |=
                snapshot_movable(job_of(reclaim, reclaim->on_nodes[i]), draft->now_s);
        }
    }
}

void reclaim_init(struct reclaim *reclaim, struct draft *draft, struct standing *standing,
                  struct capacity *capacity)
{
    size_t jobs = draft->snap.job_count, nodes = draft->snap.node_count;
    *reclaim = (struct reclaim){
        .draft = draft,
        .standing = standing,
        .capacity = capacity,
        .victims = MEM_NEW(struct victim, jobs),
        .leaf_first = MEM_NEW(size_t, standing->count + 1),
        .node_first = MEM_NEW(size_t, nodes + 2),
        .nodes = MEM_NEW(struct reclaim_node, nodes),
        .taken = MEM_NEW(struct victim *, jobs),
        .spared = MEM_NEW(bool, jobs),
    };
    list_victims(reclaim);
    visit_nodes(reclaim, reclaim->node_first + 2);
    for (size_t n = 0; n < nodes; n++)
        reclaim->node_first[n + 2] += reclaim->node_first[n + 1];
    reclaim->on_nodes = MEM_NEW(struct victim *, reclaim->node_first[nodes + 1]);
    visit_nodes(reclaim, reclaim->node_first + 1);
    summarise_nodes(reclaim);
}

void reclaim_clear(struct reclaim *reclaim)
{
    free(reclaim->victims);
    free(reclaim->leaf_first);
    free(reclaim->node_first);
    free(reclaim->on_nodes);
    free(reclaim->nodes);
    free(reclaim->taken);
    free(reclaim->spared);
}

bool reclaim_outranks(const struct reclaim *reclaim, size_t job)
{
    const size_t *first = &reclaim->leaf_first[reclaim->standing->leaves[job]];
    return !reclaim->draft->snap.one_pool && first[0] < first[1] &&
           reclaim->victims[first[0]].priority < reclaim->draft->jobs[job].spec.priority;
}

/* A request, with what follows from it. */
struct victim_search {
    struct reclaim *reclaim;
    const struct reclaim_request *request;
    const struct snapshot_job *job;
    const struct snapshot_config *config;
    int leaf;
    bool widest; /* goes by the GPUs that a victim frees, whatever it loses */
    int domain;  /* to keep to, at the level that the configuration requires; 0 for any */
};

static bool may_stop(const struct victim_search *search, const struct victim *victim, int type)
{
    struct reclaim *reclaim = search->reclaim;
    reclaim->steps++;
    if (victim->taken || reclaim->spared[victim->job] ||
        !(search->request->later ||
          snapshot_movable(job_of(reclaim, victim), reclaim->draft->now_s)))
        return false;
    if (victim->leaf == search->leaf)
        return victim->priority < search->job->spec.priority;
    return search->request->from_others &&
           standing_may_take(reclaim->standing, search->leaf, victim->leaf, type,
                             snapshot_gpus_of(search->config, type), search->request->grounds);
}

static double loss_of(const struct victim_search *search, const struct victim *victim)
{
    return search->widest ? 1 : victim->loss;
}

static double cost_of(const struct victim_search *search, const struct victim *victim)
{
    return loss_of(search, victim) + RANK_COST * victim->rank +
           (victim->leaf == search->leaf ? OWN_COST : 0);
}

static void count_out(struct reclaim *reclaim, struct victim *victim, bool taken)
{
    victim->taken = taken;
    standing_use(reclaim->standing, victim->leaf, running_config(job_of(reclaim, victim)),
                 taken ? -1 : +1);
}

static void set_taken(struct reclaim *reclaim, struct victim *victim, bool taken)
{
    const struct snapshot_job *job = job_of(reclaim, victim);
    count_out(reclaim, victim, taken);
    (taken ? capacity_release : capacity_take)(reclaim->capacity, job, job->status.config,
                                               job->status.nodes);
}

static struct resources held_on(const struct snapshot_job *job, int node)
{
    const struct snapshot_config *config = running_config(job);
    struct resources held = {0};
    const int *at = job->status.nodes;
    for (int s = 0; s < config->pod_set_count; s++)
        for (int pod = 0; pod < config->pod_sets[s].count; pod++)
            if (*at++ == node)
                held = resources_plus(held, config->pod_sets[s].requests);
    return held;
}

/* The node's victim that loses the least for each GPU that is still missing, or NULL. */
static struct victim *next_on(const struct victim_search *search, int node, int missing)
{
    const struct reclaim *reclaim = search->reclaim;
    int type = reclaim->draft->snap.nodes[node].spec.type;
    struct victim *best = NULL;
    double least = INFINITY;
    for (size_t i = reclaim->node_first[node]; i < reclaim->node_first[node + 1]; i++) {
        struct victim *victim = reclaim->on_nodes[i];
        if (!may_stop(search, victim, type))
            continue;
        int gpus = MIN(held_on(job_of(reclaim, victim), node).gpus, MAX(missing, 1));
        if (search->widest)
            gpus = held_on(job_of(reclaim, victim), node).gpus;
        double loss = loss_of(search, victim), cost = cost_of(search, victim) - loss + loss / gpus;
        best = cost < least ? victim : best;
        least = fmin(least, cost);
    }
    return best;
}

/* Lists after the victims so far those that make room on the node for another pod of the set, and
 * changes nothing. Returns their cost for each pod that they make room for, or INFINITY. */
static double try_node(const struct victim_search *search, const struct snapshot_pod_set *set,
                       int node, int pods_missing, size_t *count)
{
    struct reclaim *reclaim = search->reclaim;
    struct resources room = reclaim->capacity->nodes[node].free;
    int before = pod_set_room(set, room);
    struct resources wanted = resources_times(set->requests, before + 1);
    struct victim **list = reclaim->taken + reclaim->taken_count, *victim;
    double cost = 0;
    for (*count = 0; (!*count || !resources_fit(wanted, room)) &&
                     (victim = next_on(search, node, wanted.gpus - room.gpus));) {
        count_out(reclaim, list[(*count)++] = victim, true);
        room = resources_plus(room, held_on(job_of(reclaim, victim), node));
        cost += cost_of(search, victim);
    }
    for (size_t i = 0; i < *count; i++)
        count_out(reclaim, list[i], false);
    int gained = MIN(pod_set_room(set, room) - before, pods_missing);
    return *count && resources_fit(wanted, room) ? cost / MAX(gained, 1) : INFINITY;
}

/* The first set that would lack room even if it were alone. */
static const struct snapshot_pod_set *short_set(const struct victim_search *search)
{
    const struct snapshot_config *config = search->config;
    for (int s = 0; s < config->pod_set_count && config->pod_set_count > 1; s++) {
        struct snapshot_config alone = snapshot_config_of(
            snapshot_set_type(config, &config->pod_sets[s]), &config->pod_sets[s], config->run);
        if (!capacity_holds(search->reclaim->capacity, &alone))
            return &config->pod_sets[s];
    }
    return config->pod_sets;
}

static bool suits(const struct victim_search *search, const struct snapshot_pod_set *set, int node)
{
    const struct snapshot_node_spec *spec = &search->reclaim->draft->snap.nodes[node].spec;
    return spec->type == snapshot_set_type(search->config, set) && !spec->closed &&
           !spec->evacuate && snapshot_allows(set, node) &&
           (!search->domain ||
            search->reclaim->capacity->nodes[node].domain[search->config->within] ==
                search->domain);
}

static bool clear_cheapest_node(const struct victim_search *search)
{
    struct reclaim *reclaim = search->reclaim;
    const struct snapshot_pod_set *set = short_set(search);
    int node_count = (int)reclaim->draft->snap.node_count, best = -1, missing = set->count;
    for (int n = 0; n < node_count && set->count > 1; n++)
        missing -= suits(search, set, n) ? pod_set_room(set, reclaim->capacity->nodes[n].free) : 0;
    double least = INFINITY;
    size_t count;
    int type = snapshot_set_type(search->config, set);
    for (int n = 0; n < node_count; n++) {
        const struct reclaim_node *node = &reclaim->nodes[n];
        if (node->type != type || !(node->has_movable || search->request->later) ||
            node->least_loss >= (search->widest ? INFINITY : least * MAX(missing, 1)) ||
            !suits(search, set, n))
            continue;
        double cost = try_node(search, set, n, missing, &count);
        best = cost < least ? n : best;
        least = fmin(least, cost);
    }
    reclaim->steps += (size_t)node_count / 4;
    if (best < 0)
        return false;
    try_node(search, set, best, missing, &count);
    while (count-- > 0)
        set_taken(reclaim, reclaim->taken[reclaim->taken_count++], true);
    return true;
}

static bool is_within_quota(const struct victim_search *search)
{
    return capacity_within_quota(search->reclaim->capacity, search->job, search->request->config);
}

static bool has_grounds(const struct victim_search *search)
{
    int type = search->config->type;
    return standing_has_grounds(search->reclaim->standing, search->leaf, type,
                                snapshot_gpus_of(search->config, type), search->request->grounds);
}

/* Takes the team's own jobs until the newcomer is within its quotas, and has its grounds. */
static bool make_way_in_team(const struct victim_search *search)
{
    struct reclaim *reclaim = search->reclaim;
    for (size_t i = reclaim->leaf_first[search->leaf];; i++) {
        bool within_quota = is_within_quota(search);
        if (within_quota && (!search->request->from_others || has_grounds(search)))
            return true;
        struct victim *victim = &reclaim->victims[i];
        if (i == reclaim->leaf_first[search->leaf + 1] ||
            victim->priority >= search->job->spec.priority)
            return false;
        if (may_stop(search, victim, search->config->type) &&
            (!within_quota ||
             snapshot_gpus_of(running_config(job_of(reclaim, victim)), search->config->type)))
            set_taken(reclaim, reclaim->taken[reclaim->taken_count++] = victim, true);
    }
}

/* Gives back each victim that is not needed after all: other teams' first, the last taken first. */
static void spare_needless(const struct victim_search *search)
{
    struct reclaim *reclaim = search->reclaim;
    bool from_others = false;
    for (int own = 0; own <= 1; own++)
        for (size_t i = reclaim->taken_count; i-- > 0;) {
            struct victim *victim = reclaim->taken[i];
            if ((victim->leaf == search->leaf) != own)
                continue;
            set_taken(reclaim, victim, false);
            if (!is_within_quota(search) || !capacity_holds(reclaim->capacity, search->config) ||
                (own && from_others && !has_grounds(search)))
                set_taken(reclaim, victim, true);
            from_others |= !own && victim->taken;
        }
    size_t kept = 0;
    for (size_t i = 0; i < reclaim->taken_count; i++)
        if (reclaim->taken[i]->taken)
            reclaim->taken[kept++] = reclaim->taken[i];
    reclaim->taken_count = kept;
}

static bool make_room(const struct victim_search *search)
{
    bool found = make_way_in_team(search);
    while (found && !capacity_holds(search->reclaim->capacity, search->config))
        found = clear_cheapest_node(search);
    return found;
}

bool reclaim_find(struct reclaim *reclaim, const struct reclaim_request *request)
{
    const struct snapshot_job *job = &reclaim->draft->jobs[request->job];
    struct victim_search search = {reclaim, request, job, &job->spec.configs[request->config],
                                   .leaf = reclaim->standing->leaves[request->job]};
    bool found = reclaim->victim_count && reclaim->steps < MOST_STEPS && make_room(&search);
    /* A narrow victim may bring its team down to its share before a gang has room. */
    if (!found && reclaim->taken_count && snapshot_pod_count(search.config) > 1) {
        reclaim_undo(reclaim);
        search.widest = true;
        found = make_room(&search);
    }
    /* Victims in many domains may use up what can be taken before any one has room. */
    int domains =
        search.config->within ? reclaim->capacity->domain_counts[search.config->within] : 0;
    while (!found && reclaim->victim_count && reclaim->steps < MOST_STEPS &&
           search.domain++ < domains) {
        reclaim_undo(reclaim);
        found = make_room(&search);
    }
    if (found)
        spare_needless(&search);
    if (!found || !reclaim->taken_count)
        reclaim_undo(reclaim);
    return reclaim->taken_count;
}

void reclaim_undo(struct reclaim *reclaim)
{
    while (reclaim->taken_count)
        set_taken(reclaim, reclaim->taken[--reclaim->taken_count], false);
}

/* The policy is shown more jobs on these nodes than they hold, and must not mend that itself. */
static void lock_nodes(struct reclaim *reclaim, const int *nodes, int pods, double until_s)
{
    for (int pod = 0; pod < pods; pod++)
        for (size_t i = reclaim->node_first[nodes[pod]]; i < reclaim->node_first[nodes[pod] + 1];
             i++) {
            size_t job = reclaim->on_nodes[i]->job;
            if (reclaim->draft->jobs[job].status.nodes)
                draft_lock(reclaim->draft, job, until_s);
        }
}

void reclaim_commit(struct reclaim *reclaim, const struct reclaim_request *request)
{
    struct draft *draft = reclaim->draft;
    const struct snapshot_job *job = &draft->jobs[request->job];
    const struct snapshot_config *config = &job->spec.configs[request->config];
    int leaf = reclaim->standing->leaves[request->job], pods = snapshot_pod_count(config);
    int *nodes = MEM_NEW(int, (size_t)pods);
    bool fits = capacity_fit(reclaim->capacity, config, nodes);
    assert(fits && "capacity_holds() has said so");
    (void)fits;
    double free_s = draft->now_s;
    for (size_t i = 0; i < reclaim->taken_count; i++)
        free_s = fmax(free_s, job_of(reclaim, reclaim->taken[i])->status.locked_until_s);
    if (free_s > draft->now_s)
        lock_nodes(reclaim, nodes, pods, free_s);
    for (size_t i = 0; i < reclaim->taken_count; i++) {
        const struct victim *victim = reclaim->taken[i];
        const struct snapshot_job *stopped = job_of(reclaim, victim);
        reclaim->spared[victim->job] = true;
        if (free_s > draft->now_s)
            capacity_take(reclaim->capacity, stopped, stopped->status.config,
                          stopped->status.nodes);
        else
            draft_stop(draft, victim->job, victim->leaf == leaf ? STOP_PRIORITY : STOP_RECLAIMED);
        if (victim->leaf != leaf || draft->edits[request->job].reason != REASON_RECLAIM)
            draft->edits[request->job].reason =
                victim->leaf == leaf ? REASON_NO_ROOM : REASON_RECLAIM;
    }
    reclaim->taken_count = 0;
    reclaim->spared[request->job] = true;
    draft_start(draft, request->job, request->config, nodes, free_s);
    capacity_take(reclaim->capacity, job, request->config, nodes);
    standing_use(reclaim->standing, leaf, config, +1);
    free(nodes);
}

#include "teams.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/model/recent_use.h"
#include "andreas/objects/ledger.h"
#include "needs.h"

/* A namespace with no jobs and less recent use than this many GPUs is no team. */
#define LEAST_RECENT_GPUS 0.05

bool teams_name_type(const struct inventory *inventory, size_t type, const char *name)
{
    return gpu_type_is_called(inventory->types[type].hardware.type, name);
}

/* 0 unless it has that name, and is all rented or not as asked. */
static int64_t size_of(const struct inventory *inventory, size_t type, const char *name,
                       bool rented)
{
    const struct inventory_type *own = &inventory->types[type];
    return teams_name_type(inventory, type, name) &&
                   rented == (own->rent_per_gpu_s > 0 && !own->owned_gpus)
               ? MAX(own->gpus, 1)
               : 0;
}

static int64_t size_of_all(const struct inventory *inventory, const char *name, bool rented)
{
    int64_t all = 0;
    for (size_t type = 0; type < inventory->type_count; type++)
        all += size_of(inventory, type, name, rented);
    return all;
}

/* A name such as A100 may stand for several of the cluster's types, which then count by their size.
 * Rented ones get only what the owned ones cannot hold. Adds to `gpus`, by type. */
static void spread(const struct inventory *inventory, struct config_gpu_count count, int64_t *gpus)
{
    const int64_t sizes[] = {size_of_all(inventory, count.type, false),
                             size_of_all(inventory, count.type, true)};
    int64_t owned = sizes[1] ? MIN(count.gpus, sizes[0]) : count.gpus;
    for (int rented = 0; rented < 2; rented++) {
        int64_t part = rented ? count.gpus - owned : owned, before = 0;
        for (size_t type = 0; type < inventory->type_count && sizes[rented]; type++) {
            int64_t after = before + size_of(inventory, type, count.type, rented);
            gpus[type] += part * after / sizes[rented] - part * before / sizes[rented];
            before = after;
        }
    }
}

/* Its items are for free(). */
static struct amounts by_type(const struct inventory *inventory, const struct config_gpus *counts)
{
    int64_t *gpus = MEM_NEW(int64_t, inventory->type_count);
    struct amount *items = NULL;
    size_t count = 0;
    for (size_t i = 0; i < counts->count; i++)
        spread(inventory, counts->items[i], gpus);
    for (size_t type = 0; type < inventory->type_count; type++)
        if (gpus[type])
            *MEM_PUSH(items, count) = (struct amount){type, gpus[type]};
    free(gpus);
    return (struct amounts){items, count};
}

/* A parent that states less than its children, as types are spread, has what they do. */
static void drop_lesser_guarantees(struct cycle_teams *teams, size_t type_count)
{
    int64_t *below = MEM_NEW(int64_t, teams->count * type_count);
    for (const struct snapshot_team *team = teams->items; team < teams->items + teams->count;
         team++)
        for (size_t i = 0; i < team->guaranteed.count; i++) {
            struct amount own = team->guaranteed.items[i];
            int above = team->parent;
            while (above && amounts_get(teams->items[above - 1].guaranteed, own.of, -1) < 0)
                above = teams->items[above - 1].parent;
            if (above)
                below[(size_t)(above - 1) * type_count + own.of] += own.value;
        }
    for (size_t t = 0; t < teams->count; t++) {
        struct amounts *stated = &teams->items[t].guaranteed;
        size_t kept = 0;
        for (size_t i = 0; i < stated->count; i++)
            if (stated->items[i].value >= below[t * type_count + stated->items[i].of])
                ((struct amount *)stated->items)[kept++] = stated->items[i];
        stated->count = kept;
    }
    free(below);
}

static struct snapshot_team *add_team(struct cycle_teams *teams, const char *name)
{
    teams->held_gpus = mem_grow(teams->held_gpus, teams->count, sizeof *teams->held_gpus);
    struct snapshot_team *team = MEM_PUSH(teams->items, teams->count);
    *team = (struct snapshot_team){
        .name = mem_string(name), .weight = 1, .max_gpus = SNAPSHOT_ANY_GPUS};
    return team;
}

static void add_configured(struct cycle_teams *teams, const struct cycle *cycle)
{
    for (size_t t = 0; t < cycle->config->teams.count; t++) {
        const struct config_team *from = &cycle->config->teams.items[t];
        struct snapshot_team *team = add_team(teams, from->name);
        team->parent = from->parent + 1;
        team->weight = from->weight;
        team->max_gpus = from->max_gpus < 0 ? SNAPSHOT_ANY_GPUS : from->max_gpus;
        team->guaranteed = by_type(&cycle->inventory, &from->guaranteed);
    }
    if (teams->count)
        drop_lesser_guarantees(teams, cycle->inventory.type_count);
}

/* 0 if the namespace would be a team of its own, is none yet, and `adds` is not set. */
static int team_of(struct cycle_teams *teams, const char *namespace, bool adds)
{
    const struct config_teams *config = &teams->cycle->config->teams;
    int *number = map_get(&teams->numbers, namespace);
    if (!number) {
        map_put(&teams->numbers, namespace, number = MEM_NEW(int, 1));
        *number = config_team_of(config, namespace) + 1;
    }
    if (!*number && adds) {
        add_team(teams, config_team_name(config, namespace).text);
        *number = (int)teams->count;
    }
    return *number;
}

static void add_use(struct cycle_teams *teams, const char *namespace, double recent_gpus,
                    int held_gpus)
{
    int team = recent_gpus > 0 || held_gpus
                   ? team_of(teams, namespace, held_gpus || recent_gpus >= LEAST_RECENT_GPUS)
                   : 0;
    if (!team)
        return;
    teams->items[team - 1].recent_gpus += recent_gpus;
    teams->held_gpus[team - 1] += held_gpus;
}

static void prefetch_use(const struct managed_job *managed)
{
    mem_prefetch(&managed->status.state, 1);
    mem_prefetch(&managed->status.first_start_s, 1);
    mem_prefetch(&managed->status.accounts.gpu_s, 1);
    mem_prefetch(&managed->meter.gpus, 1);
}

/* Nothing is stored for this alone: it is in each job's accounts until its ledger takes it over. */
void teams_add_recent_use(struct cycle_teams *teams)
{
    const struct cycle *cycle = teams->cycle;
    double half_life_s = cycle->config->teams.half_life_s;
    for (size_t i = 0; i < cycle->job_count; i++) {
        prefetch_use(cycle->jobs[mem_ahead(i, cycle->job_count, 0)]);
        const struct managed_job *managed = cycle->jobs[i];
        const struct object *object = &managed->job->object;
        bool entered =
            job_state_is_final(managed->status.state) &&
            (managed->status.booked ||
             ledger_has(view_named(&cycle->view, KIND_LEDGER, object->namespace, LEDGER_NAME),
                        object->uid));
        if (!entered && (managed->status.accounts.gpu_s || managed->meter.gpus))
            add_use(teams, object->namespace,
                    job_status_recent_gpus(&managed->status, cycle->now_s, half_life_s),
                    managed->meter.gpus);
    }
    for (size_t i = 0; i < cycle->view.of[KIND_LEDGER].count; i++) {
        const struct ledger *ledger = (const struct ledger *)cycle->view.of[KIND_LEDGER].items[i];
        add_use(teams, ledger->object.namespace,
                recent_use_faded(ledger->use_gpus, cycle->now_s - ledger->use_s, half_life_s), 0);
    }
}

static void add_reservations(struct cycle_teams *teams, const struct cycle *cycle)
{
    const struct inventory *inventory = &cycle->inventory;
    for (size_t r = 0; r < cycle->config->teams.reservation_count; r++) {
        const struct config_reservation *from = &cycle->config->teams.reservations[r];
        bool *nodes = from->node_selector ? MEM_NEW(bool, inventory->node_count) : NULL;
        for (size_t n = 0; nodes && n < inventory->node_count && from->to_s > cycle->now_s; n++)
            nodes[n] = labels_include(&inventory->nodes[n].node->labels, from->node_selector);
        *MEM_PUSH(teams->reservations, teams->reservation_count) = (struct snapshot_reservation){
            from->name, from->from_s, from->to_s, by_type(inventory, &from->gpus), nodes};
    }
}

void teams_describe_job(struct cycle_teams *teams, const struct managed_job *lead,
                        struct snapshot_job_spec *spec)
{
    const struct config_teams *config = &teams->cycle->config->teams;
    const char *namespace = lead->needs->shared->namespace;
    int reservation = config_reservation_named(config, lead->job->spec->annotations.reservation);
    spec->team = team_of(teams, namespace, true);
    if (reservation >= 0 &&
        config_reservation_admits(config, &config->reservations[reservation], namespace))
        spec->reservation = reservation + 1;
    spec->priority = lead->needs->shared->pod.priority;
    spec->never_preempts = lead->needs->shared->pod.never_preempts;
}

void teams_init(struct cycle_teams *teams, const struct cycle *cycle)
{
    *teams = (struct cycle_teams){.cycle = cycle};
    add_configured(teams, cycle);
    add_reservations(teams, cycle);
}

void teams_clear(struct cycle_teams *teams)
{
    for (size_t t = 0; t < teams->count; t++) {
        free((void *)teams->items[t].name);
        free((void *)teams->items[t].guaranteed.items);
    }
    for (size_t r = 0; r < teams->reservation_count; r++) {
        free((void *)teams->reservations[r].gpus.items);
        free((void *)teams->reservations[r].nodes);
    }
    map_clear(&teams->numbers, free);
    free(teams->items);
    free(teams->held_gpus);
    free(teams->reservations);
}

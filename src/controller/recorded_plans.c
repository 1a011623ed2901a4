#include "recorded_plans.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/model/holdings.h"
#include "plan_status.h"

struct record {
    struct managed_job *managed;
    const struct verdict *verdict;
    bool restated;
};

struct holding_list {
    struct holdings holdings;
    size_t room;
};

/* A type is known by the first of the inventory's types that has its name, since a status tells no
 * more. The index past the last stands for a type that is gone. */
struct recorded_plans {
    struct cycle *cycle;
    const struct snapshot *snapshot;
    int *capacity; /* by type, on nodes that take new starts */
    bool has_closed_nodes;
    struct record *items;
    size_t count;
    struct holding_list old;   /* of the jobs that have not been restated */
    struct holding_list fresh; /* of the others, and of all if those two do not fit together */
};

static int type_named(const struct inventory *inventory, const char *name)
{
    size_t type = 0;
    while (type < inventory->type_count && !text_equal(inventory->types[type].name, name))
        type++;
    return (int)type;
}

static void count_capacity(struct recorded_plans *records)
{
    const struct inventory *inventory = &records->cycle->inventory;
    int *open = MEM_NEW(int, inventory->type_count);
    for (size_t n = 0; n < records->snapshot->node_count; n++) {
        const struct snapshot_node_spec *node = &records->snapshot->nodes[n].spec;
        open[node->type] += node->closed ? 0 : node->gpus - node->held_gpus;
        records->has_closed_nodes |= node->closed;
    }
    records->capacity = MEM_NEW(int, inventory->type_count + 1);
    for (size_t type = 0; type < inventory->type_count; type++)
        records->capacity[type_named(inventory, inventory->types[type].name)] += open[type];
    free(open);
}

/* Nobody will get these after it, so they count on neither side. */
static int gpus_on_closed_nodes(const struct recorded_plans *records,
                                const struct managed_job *managed, const char *type)
{
    const struct inventory *inventory = &records->cycle->inventory;
    int gpus = 0;
    for (size_t slot = 0; records->has_closed_nodes && slot < managed->status.nodes.count; slot++) {
        const struct gpu_node *node = inventory_find(inventory, managed->status.nodes.items[slot],
                                                     managed_job_resource(managed));
        if (node && records->snapshot->nodes[node - inventory->nodes].spec.closed &&
            text_equal(inventory->types[node->type].name, type))
            gpus += managed_job_slot(managed, slot).gpus;
    }
    return gpus;
}

/* Whether the job has this leg's GPUs already. */
static bool has_begun(const struct managed_job *managed, const struct planned_legs *legs,
                      size_t leg)
{
    return managed->status.nodes.count && legs->items[leg].start_s == legs->items[0].start_s;
}

/* From now on, and in the whole seconds that a status keeps. */
static struct gpu_holding holding_of(const struct recorded_plans *records, size_t job,
                                     const struct planned_legs *legs, size_t index)
{
    const struct managed_job *managed = records->items[job].managed;
    const struct planned_leg *leg = &legs->items[index];
    bool begun = has_begun(managed, legs, index);
    double now_s = floor(records->cycle->now_s);
    double from_s = begun ? now_s : fmax(round(leg->start_s), now_s);
    return (struct gpu_holding){
        .job = job,
        .type = type_named(&records->cycle->inventory, leg->gpu_type),
        .gpus =
            MAX(leg->gpus - (begun ? gpus_on_closed_nodes(records, managed, leg->gpu_type) : 0), 0),
        .from_s = from_s,
        .to_s = leg->finish_s ? fmax(round(leg->finish_s), from_s) : INFINITY,
        .begun = begun};
}

static void add_holdings(const struct recorded_plans *records, size_t job,
                         const struct planned_legs *legs, struct holding_list *list)
{
    struct holdings *holdings = &list->holdings;
    if (holdings->count + legs->count > list->room) {
        list->room = holdings->count + legs->count + list->room / 2;
        holdings->items = mem_resize(holdings->items, list->room, sizeof *holdings->items);
    }
    for (size_t i = 0; i < legs->count; i++)
        holdings->items[holdings->count++] = holding_of(records, job, legs, i);
}

static bool same_legs(const struct planned_legs *a, const struct planned_legs *b)
{
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = a->items[i].gpus == b->items[i].gpus &&
               round(a->items[i].start_s) == round(b->items[i].start_s) &&
               round(a->items[i].finish_s) == round(b->items[i].finish_s) &&
               text_equal(a->items[i].gpu_type, b->items[i].gpu_type);
    return same;
}

/* Takes the legs. Those that its plan implies are not stated. */
static void state_legs(struct managed_job *managed, struct planned_legs legs)
{
    planned_legs_clear(&managed->status.legs);
    struct planned_legs implied = job_stored_legs(&managed->job->object, &managed->status);
    if (same_legs(&legs, &implied))
        planned_legs_clear(&legs);
    managed->status.legs = legs;
    planned_legs_clear(&implied);
}

static void add_record(struct recorded_plans *records, struct managed_job *managed,
                       const struct verdict *verdict)
{
    if (verdict->planned->nodes && !managed->status.nodes.count)
        return; /* its trial has just been ended, and another plan follows at once */
    size_t job = records->count++;
    records->items[job] = (struct record){managed, verdict, managed->restated};
    struct planned_legs legs = managed->restated
                                   ? plan_status_legs(records->cycle, managed, verdict)
                                   : job_stored_legs(&managed->job->object, &managed->status);
    add_holdings(records, job, &legs, managed->restated ? &records->fresh : &records->old);
    if (managed->restated)
        state_legs(managed, legs);
    else
        planned_legs_clear(&legs);
    managed->restated = false;
}

/* The job's fresh holdings begin at `fitted`. */
static void fit_legs(const struct recorded_plans *records, size_t job,
                     const struct gpu_holding *fitted)
{
    struct managed_job *managed = records->items[job].managed;
    const struct verdict *verdict = records->items[job].verdict;
    struct planned_legs legs = plan_status_legs(records->cycle, managed, verdict);
    double delay_s = 0;
    for (size_t i = legs.count; i-- > 0;) {
        struct planned_leg *leg = &legs.items[i];
        struct gpu_holding wanted = holding_of(records, job, &legs, i);
        if (fitted[i].from_s == wanted.from_s && fitted[i].gpus == wanted.gpus)
            continue;
        delay_s = fitted[i].from_s - round(leg->start_s);
        leg->gpus = fitted[i].gpus;
        leg->start_s = fitted[i].from_s;
        leg->finish_s = isfinite(fitted[i].to_s) ? fitted[i].to_s : 0;
    }
    if (delay_s > 0 && !managed->status.nodes.count)
        plan_status_put_off(records->cycle, managed, verdict, delay_s);
    state_legs(managed, legs);
}

struct recorded_plans *recorded_plans_new(struct cycle *cycle, const struct snapshot *snapshot)
{
    struct recorded_plans *records = MEM_NEW(struct recorded_plans, 1);
    *records = (struct recorded_plans){.cycle = cycle, .snapshot = snapshot};
    records->items = MEM_UNSET(struct record, cycle->job_count);
    records->old = (struct holding_list){{MEM_UNSET(struct gpu_holding, cycle->job_count), 0},
                                         cycle->job_count};
    count_capacity(records);
    return records;
}

void recorded_plans_add(struct recorded_plans *records, const struct verdict *verdict)
{
    for (size_t member = 0; member < verdict->member_count; member++)
        add_record(records, verdict->members[member], verdict);
}

/* Sets `renewed` for each job that is to have the fresh plan, with its holdings fitted. */
static void choose_renewals(struct recorded_plans *records, bool *renewed)
{
    records->fresh.holdings.count = 0;
    for (size_t job = 0; job < records->count; job++) {
        for (int depth = 0; depth < MEM_DEPTHS; depth++)
            managed_job_prefetch_plan(records->items[mem_ahead(job, records->count, depth)].managed,
                                      depth);
        const struct record *record = &records->items[job];
        struct planned_legs legs =
            plan_status_legs(records->cycle, record->managed, record->verdict);
        add_holdings(records, job, &legs, &records->fresh);
        planned_legs_clear(&legs);
        renewed[job] = record->restated;
    }
    holdings_fit(&records->fresh.holdings, records->capacity);
    holdings_reconcile(&records->old.holdings, &records->fresh.holdings, records->capacity,
                       renewed);
}

static void make_room(struct recorded_plans *records)
{
    const struct holdings *fresh = &records->fresh.holdings;
    bool *renewed = MEM_NEW(bool, records->count);
    choose_renewals(records, renewed);
    for (size_t job = 0, first = 0; job < records->count; job++) {
        const struct record *record = &records->items[job];
        if (!renewed[job])
            continue;
        while (first < fresh->count && fresh->items[first].job < job)
            first++;
        if (!record->restated)
            plan_status_restate(records->cycle, record->managed, record->verdict);
        if (first < fresh->count)
            fit_legs(records, job, &fresh->items[first]);
        record->managed->restated = false;
    }
    free(renewed);
}

void recorded_plans_reconcile(struct recorded_plans *records)
{
    if (!holdings_fit_together(&records->old.holdings, &records->fresh.holdings, records->capacity))
        make_room(records);
    mem_recycle(records->items);
    mem_recycle(records->old.holdings.items);
    free(records->fresh.holdings.items);
    free(records->capacity);
    free(records);
}

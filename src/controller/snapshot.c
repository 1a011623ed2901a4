#include "andreas/controller/snapshot.h"

#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "rehearsal.h"

struct held_snapshot {
    struct controller_snapshot shown;
    struct rehearsal rehearsal;
};

/* One model on two fabrics, or under two resource names, is two types to the planner. */
static const char **name_types(struct snapshot_builder *builder, const struct inventory *inventory)
{
    const char **names =
        snapshot_builder_own(builder, MEM_NEW(const char *, inventory->type_count));
    for (size_t i = 0; i < inventory->type_count; i++) {
        const char *model = names[i] = inventory->types[i].hardware.type->name;
        for (size_t earlier = 0; earlier < i && names[i] == model; earlier++)
            if (text_equal(names[earlier], model))
                names[i] = snapshot_builder_own(builder, mem_printf("%s#%zu", model, i));
    }
    return names;
}

static void name_nodes(struct snapshot_builder *builder, const struct inventory *inventory,
                       const char *const *type_names)
{
    for (size_t i = 0; i < inventory->node_count; i++) {
        struct snapshot_node_spec *spec = &builder->nodes[i].spec;
        if (inventory->nodes[i].node->gpu_kinds > 1)
            spec->name = snapshot_builder_own(
                builder, mem_printf("%s/%s", spec->name, type_names[spec->type]));
    }
}

static void show_job(struct snapshot_builder *builder, const struct queue_entry *entry,
                     struct snapshot_job *job)
{
    const struct managed_job *lead = entry->members[0];
    const struct object *object = &lead->job->object;
    const char *noun = lead->job->kind == job_kinds[0] ? NULL : lead->job->kind->noun;
    job->spec.name = snapshot_builder_own(
        builder, noun ? mem_printf("%s/%s/%s", object->namespace, noun, object->name)
                      : mem_printf("%s/%s", object->namespace, object->name));
    if (entry->lane.number)
        job->spec.name = snapshot_builder_own(
            builder, mem_printf("%s#%d", job->spec.name, entry->lane.number + 1));
}

struct controller_snapshot *controller_snapshot(struct cache *cache, double now_s)
{
    struct held_snapshot *held = MEM_NEW(struct held_snapshot, 1);
    struct rehearsal *rehearsal = &held->rehearsal;
    struct controller_snapshot *shown = &held->shown;
    const struct cycle *cycle = &rehearsal->cycle;
    struct view view;
    view_take(cache, &view);
    rehearsal_begin(rehearsal, view, now_s, true);
    shown->snapshot = rehearsal->builder.snapshot;
    shown->type_names = name_types(&rehearsal->builder, &cycle->inventory);
    name_nodes(&rehearsal->builder, &cycle->inventory, shown->type_names);
    for (size_t i = 0; i < cycle->job_count; i++)
        shown->unplanned_jobs += !job_state_is_final(cycle->jobs[i]->status.state);
    for (size_t i = 0; i < rehearsal->queue.count; i++) {
        show_job(&rehearsal->builder, &rehearsal->queue.entries[i], &rehearsal->builder.jobs[i]);
        if (!rehearsal->queue.entries[i].lane.number)
            shown->unplanned_jobs -= rehearsal->queue.entries[i].count;
    }
    return shown;
}

void controller_snapshot_free(struct controller_snapshot *snapshot)
{
    struct held_snapshot *held = (struct held_snapshot *)snapshot;
    rehearsal_end(&held->rehearsal);
    free(held);
}

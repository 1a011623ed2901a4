#include "andreas/objects/planned_legs.h"

#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/members.h"
#include "andreas/base/text.h"

static const struct member leg_members[] = {
    MEMBER_TEXT(struct planned_leg, gpu_type, "gpuType"),
    MEMBER(struct planned_leg, gpus, "gpus"),
    MEMBER_TIME(struct planned_leg, start_s, "start"),
    MEMBER_TIME(struct planned_leg, finish_s, "finish"),
    {0},
};

void planned_legs_add(struct planned_legs *legs, const char *gpu_type, int gpus, double start_s,
                      double finish_s)
{
    for (size_t i = 0; i < legs->count; i++) {
        struct planned_leg *leg = &legs->items[i];
        if (leg->start_s == start_s && leg->finish_s == finish_s &&
            text_equal(leg->gpu_type, gpu_type)) {
            leg->gpus += gpus;
            return;
        }
    }
    struct planned_leg *leg = MEM_PUSH(legs->items, legs->count);
    *leg = (struct planned_leg){.gpus = gpus, .start_s = start_s, .finish_s = finish_s};
    TEXT_SET(leg->gpu_type, gpu_type);
}

struct planned_legs planned_legs_read(const json_t *json)
{
    struct planned_legs legs = {0};
    size_t index;
    const json_t *item;
    json_array_foreach (json_at(json, "legs"), index, item)
        members_read(leg_members, item, MEM_PUSH(legs.items, legs.count));
    return legs;
}

void planned_legs_write(const struct planned_legs *legs, json_t *json)
{
    if (!legs->count)
        return;
    json_t *list = json_array();
    for (size_t i = 0; i < legs->count; i++)
        json_array_append_new(list, members_write(leg_members, &legs->items[i]));
    json_object_set_new(json, "legs", list);
}

struct planned_legs planned_legs_copy(const struct planned_legs *legs)
{
    struct planned_legs copy = {0};
    for (size_t i = 0; i < legs->count; i++)
        *MEM_PUSH(copy.items, copy.count) = legs->items[i];
    return copy;
}

void planned_legs_clear(struct planned_legs *legs)
{
    free(legs->items);
    *legs = (struct planned_legs){0};
}

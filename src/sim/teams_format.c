#include "teams_format.h"

#include <math.h>
#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "instance_reader.h"

enum {
    MAX_DEPTH = 8,
    MAX_GPUS = 100000000,
};

/* By type. Its items are for free(). */
static struct amounts read_gpus(struct fields *item, const char *key,
                                const struct instance *instance)
{
    struct fields counts = fields_object(item, key);
    struct amount *items = NULL;
    size_t count = 0;
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)counts.object, name, value) {
        int type = instance_find_type(instance, name), gpus = 0;
        counts.known_count = 0;
        if (type < 0)
            fields_fail(item, key, "\"%.80s\" is not in gpu_types", name);
        else if (fields_int(&counts, name, 0, MAX_GPUS, &gpus))
            *MEM_PUSH(items, count) = (struct amount){(size_t)type, gpus};
    }
    return (struct amounts){items, count};
}

/* 1 + its index; 0 if there is no room for it. */
static int team_named(struct fields *item, struct instance *instance, struct map *names,
                      const char *name)
{
    const int *known = map_get(names, name);
    if (known)
        return *known;
    if (instance->team_count == INSTANCE_MAX_TEAMS) {
        fields_fail(item, NULL, "the limit is %d teams", INSTANCE_MAX_TEAMS);
        return 0;
    }
    instance_add_team(instance, name);
    int number = (int)instance->team_count;
    map_put(names, name, mem_copy(&number, 1, sizeof number));
    return number;
}

static void read_team(struct fields *item, struct instance *instance, const struct map *names,
                      struct snapshot_team *team)
{
    const char *parent = fields_text(item, "parent", NULL);
    const int *number = parent ? map_get(names, parent) : NULL;
    if (parent && !number)
        fields_fail(item, "parent", "\"%.80s\" is not in teams", parent);
    team->parent = number ? *number : 0;
    team->guaranteed = read_gpus(item, "guaranteed", instance);
    fields_number(item, "weight", 1e-3, 1e6, &team->weight);
    fields_int(item, "max_gpus", 0, MAX_GPUS, &team->max_gpus);
    fields_number(item, "recent_gpus", 0, MAX_GPUS, &team->recent_gpus);
    fields_done(item);
}

/* Adds its guarantees to `promised`, under the nearest teams above it that state their own. */
static void check_team(struct fields *item, const struct instance *instance,
                       const struct snapshot_team *team, int64_t *promised)
{
    int depth = 1;
    for (int above = team->parent; above && depth <= MAX_DEPTH;
         above = instance->teams[above - 1].parent)
        depth++;
    if (depth > MAX_DEPTH) {
        fields_fail(item, "parent", "makes a cycle, or teams nest more than %d deep", MAX_DEPTH);
        return;
    }
    for (size_t i = 0; i < team->guaranteed.count; i++) {
        struct amount own = team->guaranteed.items[i];
        int above = team->parent;
        while (above && amounts_get(instance->teams[above - 1].guaranteed, own.of, -1) < 0)
            above = instance->teams[above - 1].parent;
        if (above && (promised[(size_t)(above - 1) * instance->type_count + own.of] += own.value) >
                         amounts_get(instance->teams[above - 1].guaranteed, own.of, 0))
            fields_fail(item, "guaranteed",
                        "the children of \"%.80s\" are guaranteed more %.80s than it is",
                        instance->teams[above - 1].name, instance->types[own.of].name);
    }
}

static void read_teams(struct fields *root, struct instance *instance, struct map *names)
{
    struct fields teams = fields_object(root, "teams");
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)teams.object, name, value)
        team_named(&teams, instance, names, name);
    int64_t *promised = MEM_NEW(int64_t, instance->team_count * instance->type_count);
    for (int checking = 0; checking <= 1; checking++)
        for (size_t t = 0; t < instance->team_count && root->source->status == STATUS_OK; t++) {
            struct fields item = reader_entry(&teams, instance->teams[t].name);
            if (checking)
                check_team(&item, instance, &instance->teams[t], promised);
            else
                read_team(&item, instance, names, &instance->teams[t]);
        }
    free(promised);
}

static int reservation_named(const struct instance *instance, const char *name)
{
    for (size_t r = 0; r < instance->reservation_count; r++)
        if (text_equal(instance->reservations[r].name, name))
            return (int)r + 1;
    return 0;
}

static void read_reservation(struct fields *item, struct instance *instance)
{
    const char *name = fields_text(item, "name", ""), *set = fields_text(item, "node_set", NULL);
    if (!*name || reservation_named(instance, name))
        fields_fail(item, "name", *name ? "is used twice" : "is missing");
    struct snapshot_reservation *reservation =
        MEM_PUSH(instance->reservations, instance->reservation_count);
    reservation->name = mem_string(name);
    reservation->from_s = reader_number(item, "from_s", -FORMAT_MAX_TIME_S, FORMAT_MAX_TIME_S);
    reservation->to_s = reader_number(item, "to_s", reservation->from_s, FORMAT_MAX_TIME_S);
    reservation->gpus = read_gpus(item, "gpus", instance);
    reservation->nodes = set ? map_get(&instance->node_sets, set) : NULL;
    if (set && !reservation->nodes)
        fields_fail(item, "node_set", "\"%.80s\" is not in node_sets", set);
    if (!set == !fields_raw(item, "gpus"))
        fields_fail(item, NULL, "needs either gpus or a node_set");
    fields_done(item);
}

void teams_read(struct fields *root, struct instance *instance, struct map *names)
{
    struct fields fairness = fields_object(root, "fairness");
    bool enabled = true;
    fields_bool(&fairness, "enabled", &enabled);
    instance->one_pool = !enabled;
    fields_number(&fairness, "half_life_s", 1, FORMAT_MAX_TIME_S, &instance->half_life_s);
    fields_done(&fairness);
    read_teams(root, instance, names);
    size_t count = reader_length(root, "reservations", INSTANCE_MAX_RESERVATIONS);
    for (size_t i = 0; i < count && root->source->status == STATUS_OK; i++) {
        struct fields item = fields_item(root, "reservations", i);
        read_reservation(&item, instance);
    }
}

void teams_read_job(struct fields *item, struct instance *instance, struct map *names,
                    struct snapshot_job_spec *spec)
{
    const char *team = fields_text(item, "team", ""),
               *reservation = fields_text(item, "reservation", NULL);
    spec->team = *team ? team_named(item, instance, names, team) : 0;
    spec->reservation = reservation_named(instance, reservation);
    if (reservation && !spec->reservation)
        fields_fail(item, "reservation", "\"%.80s\" is not in reservations", reservation);
}

static json_t *gpus_json(const struct instance *instance, struct amounts gpus)
{
    json_t *object = json_object();
    for (size_t i = 0; i < gpus.count; i++)
        json_object_set_new(object, instance->types[gpus.items[i].of].name,
                            json_integer(gpus.items[i].value));
    return object;
}

json_t *teams_team_json(const struct instance *instance, const struct snapshot_team *team)
{
    json_t *item = json_object();
    if (team->parent)
        json_object_set_new(item, "parent",
                            json_mended_string(instance->teams[team->parent - 1].name));
    if (team->guaranteed.count)
        json_object_set_new(item, "guaranteed", gpus_json(instance, team->guaranteed));
    if (team->weight != 1)
        json_object_set_new(item, "weight", format_number(team->weight));
    if (team->max_gpus < SNAPSHOT_ANY_GPUS)
        json_object_set_new(item, "max_gpus", json_integer(team->max_gpus));
    if (team->recent_gpus > 0)
        json_object_set_new(item, "recent_gpus", format_number(team->recent_gpus));
    return item;
}

json_t *teams_reservation_json(const struct instance *instance,
                               const struct snapshot_reservation *reservation, const char *node_set)
{
    return json_pack("{s:o,s:o,s:o,s:o}", "name", json_mended_string(reservation->name), "from_s",
                     format_number(reservation->from_s), "to_s", format_number(reservation->to_s),
                     node_set ? "node_set" : "gpus",
                     node_set ? json_mended_string(node_set)
                              : gpus_json(instance, reservation->gpus));
}

json_t *teams_fairness_json(const struct instance *instance)
{
    if (!instance->one_pool && instance->half_life_s == 0)
        return NULL;
    json_t *item = json_pack("{s:b}", "enabled", !instance->one_pool);
    if (instance->half_life_s > 0)
        json_object_set_new(item, "half_life_s", format_number(instance->half_life_s));
    return item;
}

void teams_write_job(const struct instance *instance, const struct snapshot_job_spec *spec,
                     json_t *item)
{
    if (spec->team)
        json_object_set_new(item, "team", json_mended_string(instance->teams[spec->team - 1].name));
    if (spec->reservation)
        json_object_set_new(item, "reservation",
                            json_mended_string(instance->reservations[spec->reservation - 1].name));
}

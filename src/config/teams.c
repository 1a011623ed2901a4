#include "andreas/config/teams.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/model/deadline.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

enum {
    MAX_NAME = 63,
    MAX_GPUS = 1000000,
};

static bool is_made_of(const char *text, const char *characters)
{
    return *text && strlen(text) <= MAX_NAME && !text[strspn(text, characters)];
}

static const char *read_name(struct fields *item)
{
    const char *name = fields_text(item, "name", "");
    if (!*name)
        fields_fail(item, "name", "is required");
    else if (!is_made_of(name, LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_."))
        fields_fail(item, "name", "must be at most %d letters, digits and any of - _ .", MAX_NAME);
    return name;
}

static size_t count_within(struct fields *fields, const char *key, size_t most)
{
    size_t count = fields_count(fields, key);
    if (count > most)
        fields_fail(fields, key, "has %zu entries; the limit is %zu", count, most);
    return count > most ? 0 : count;
}

static const struct config_gpu_count *find_count(const struct config_gpus *counts, const char *type)
{
    for (size_t i = 0; i < counts->count; i++)
        if (strcasecmp(counts->items[i].type, type) == 0)
            return &counts->items[i];
    return NULL;
}

static void read_counts(struct fields *item, const char *key, struct config_gpus *out)
{
    if (json_is_number(fields_raw(item, key)))
        fields_fail(item, key, "must name the GPU type, like {A100: 16}");
    struct fields counts = fields_object(item, key);
    if (json_object_size(counts.object) > CONFIG_MAX_GPU_COUNTS) {
        fields_fail(item, key, "has more than %d GPU types", CONFIG_MAX_GPU_COUNTS);
        return;
    }
    const char *type;
    json_t *value;
    json_object_foreach ((json_t *)counts.object, type, value) {
        struct config_gpu_count count = {.type = type};
        counts.known_count = 0;
        if (!fields_int(&counts, type, 0, MAX_GPUS, &count.gpus))
            fields_fail(&counts, type, "needs a number of GPUs");
        if (find_count(out, type))
            fields_fail(&counts, type, "is listed twice");
        *MEM_PUSH(out->items, out->count) = count;
    }
}

static bool can_be_same(char a, char b)
{
    return a == b || a == '?' || b == '?';
}

/* `fixed` has no star. */
static bool can_match(const char *pattern, const char *fixed)
{
    const char *after_star = NULL, *resume = NULL;
    while (*fixed) {
        if (*pattern == '*') {
            after_star = ++pattern;
            resume = fixed;
        } else if (*pattern && can_be_same(*pattern, *fixed)) {
            pattern++;
            fixed++;
        } else if (after_star) {
            pattern = after_star;
            fixed = ++resume;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

/* Whether some name matches both. Between their stars, each can take in all of the other. */
static bool overlap(const char *a, const char *b)
{
    if (!strchr(a, '*') || !strchr(b, '*'))
        return strchr(a, '*') ? can_match(a, b) : can_match(b, a);
    for (size_t i = 0; a[i] != '*' && b[i] != '*'; i++)
        if (!can_be_same(a[i], b[i]))
            return false;
    for (a += strlen(a) - 1, b += strlen(b) - 1; *a != '*' && *b != '*'; a--, b--)
        if (!can_be_same(*a, *b))
            return false;
    return true;
}

static void check_pattern(struct fields *item, size_t index, const char *pattern,
                          const struct config_teams *teams)
{
    char key[40];
    snprintf(key, sizeof key, "namespaces[%zu]", index);
    if (!is_made_of(pattern, LETTERS "*?"))
        fields_fail(item, key, "\"%.70s\" is not a namespace's name, or one with * or ? in it",
                    pattern);
    for (size_t t = 0; t + 1 < teams->count && item->source->status == STATUS_OK; t++)
        for (size_t i = 0; i < teams->items[t].namespace_count; i++)
            if (overlap(pattern, teams->items[t].namespaces[i]))
                fields_fail(item, key,
                            "a namespace would be in two teams: \"%s\" overlaps \"%s\" of team %s",
                            pattern, teams->items[t].namespaces[i], teams->items[t].name);
}

static void read_team(struct fields *item, struct config_teams *teams, size_t *patterns)
{
    const char *name = read_name(item);
    if (config_team_named(teams, name) >= 0)
        fields_fail(item, "name", "%s is listed twice", name);
    struct config_team *team = MEM_PUSH(teams->items, teams->count);
    *team = (struct config_team){.name = name, .parent = -1, .weight = 1, .max_gpus = -1};
    fields_text(item, "parent", NULL);
    size_t count = fields_count(item, "namespaces");
    if ((*patterns += count) > CONFIG_MAX_NAMESPACE_PATTERNS)
        fields_fail(item, "namespaces", "all teams together may list %d; use wildcards",
                    CONFIG_MAX_NAMESPACE_PATTERNS);
    for (size_t i = 0; i < count; i++) {
        const char *pattern = fields_text_item(item, "namespaces", i);
        check_pattern(item, i, pattern, teams);
        *MEM_PUSH(team->namespaces, team->namespace_count) = pattern;
    }
    read_counts(item, "guaranteed", &team->guaranteed);
    fields_number(item, "weight", 1e-3, 1e6, &team->weight);
    fields_int(item, "maxGpus", 0, MAX_GPUS, &team->max_gpus);
    fields_done(item);
}

static void link_parent(struct fields *item, struct config_teams *teams, int index)
{
    const char *name = fields_text(item, "parent", NULL);
    int parent = name ? config_team_named(teams, name) : -1;
    if (name && parent < 0)
        fields_fail(item, "parent", "there is no team \"%.70s\"", name);
    for (int above = parent; above >= 0; above = teams->items[above].parent)
        if (above == index) {
            fields_fail(item, "parent", "%s would be its own ancestor, which is a cycle",
                        teams->items[index].name);
            return;
        }
    teams->items[index].parent = parent;
}

static void check_depth(struct fields *item, const struct config_teams *teams, int index)
{
    int depth = 0;
    for (int above = index; above >= 0; above = teams->items[above].parent)
        depth++;
    if (depth > CONFIG_MAX_TEAM_DEPTH)
        fields_fail(item, "parent", "teams nest at most %d deep", CONFIG_MAX_TEAM_DEPTH);
}

/* The nearest team above this one that states a guarantee of the type, or -1. */
static int guarantor(const struct config_teams *teams, int index, const char *type)
{
    do
        index = teams->items[index].parent;
    while (index >= 0 && !find_count(&teams->items[index].guaranteed, type));
    return index;
}

/* Fails at the child that takes the sum too far. */
static void check_guarantees(struct fields *item, const struct config_teams *teams, int index)
{
    const struct config_team *team = &teams->items[index];
    long long all = 0;
    for (size_t i = 0; i < team->guaranteed.count; i++) {
        const char *type = team->guaranteed.items[i].type;
        int above = guarantor(teams, index, type);
        long long sum = 0;
        for (int t = 0; above >= 0 && t <= index; t++) {
            const struct config_gpu_count *count = find_count(&teams->items[t].guaranteed, type);
            sum += count && guarantor(teams, t, type) == above ? count->gpus : 0;
        }
        int most = above >= 0 ? find_count(&teams->items[above].guaranteed, type)->gpus : 0;
        if (sum > most)
            fields_fail(item, "guaranteed",
                        "the children of %s are guaranteed %lld %.40s, more than its own %d",
                        teams->items[above].name, sum, type, most);
        all += team->guaranteed.items[i].gpus;
    }
    for (int above = index; above >= 0; above = teams->items[above].parent)
        if (teams->items[above].max_gpus >= 0 && all > teams->items[above].max_gpus)
            fields_fail(item, "guaranteed", "%lld GPUs are more than the maxGpus of %s, %d", all,
                        teams->items[above].name, teams->items[above].max_gpus);
}

static void read_teams(struct fields *root, struct config_teams *teams)
{
    size_t count = count_within(root, "teams", CONFIG_MAX_TEAMS), patterns = 0;
    for (size_t i = 0; i < count; i++) {
        struct fields item = fields_item(root, "teams", i);
        read_team(&item, teams, &patterns);
    }
    for (int pass = 0; pass < 3; pass++)
        for (size_t i = 0; i < count && root->source->status == STATUS_OK; i++) {
            struct fields item = fields_item(root, "teams", i);
            if (pass == 0)
                link_parent(&item, teams, (int)i);
            else
                (pass == 1 ? check_depth : check_guarantees)(&item, teams, (int)i);
        }
}

/* A day alone means its end, unless it is the first of a period. */
static double read_time(struct fields *item, const char *key, const struct time_zone *zone)
{
    const char *text = fields_text(item, key, ""), *why = NULL;
    bool first_day = text_equal(key, "from") && strlen(text) == strlen("2031-03-01");
    char *whole = mem_printf("%s%s", text, first_day ? " 00:00" : "");
    struct deadline time = {0};
    double time_s = 0;
    if (!*text)
        fields_fail(item, key, "is required");
    else if (deadline_parse(whole, &time, &why) &&
             (time.kind == DEADLINE_DATE || time.kind == DEADLINE_INSTANT))
        time_s = deadline_time_s(&time, 0, zone);
    else
        fields_fail(item, key, "\"%.40s\" is not a time like 2031-03-01 06:00%s%s", text,
                    why ? ": " : "", why ? why : "");
    deadline_clear(&time);
    free(whole);
    return time_s;
}

static void read_extent(struct fields *item, struct config_reservation *reservation)
{
    read_counts(item, "gpus", &reservation->gpus);
    const json_t *selector = reservation->node_selector = fields_texts_by_key(item, "nodeSelector");
    if (selector && reservation->gpus.count)
        fields_fail(item, "nodeSelector", "give either this or gpus, not both");
    if (!selector && !reservation->gpus.count)
        fields_fail(item, NULL, "needs gpus, like {A100: 16}, or a nodeSelector; {} is every node");
}

static void read_reservation(struct fields *item, const struct time_zone *zone,
                             struct config_teams *teams)
{
    const char *name = read_name(item);
    if (config_reservation_named(teams, name) >= 0)
        fields_fail(item, "name", "%s is listed twice", name);
    struct config_reservation *reservation =
        MEM_PUSH(teams->reservations, teams->reservation_count);
    reservation->name = name;
    reservation->from_s = read_time(item, "from", zone);
    reservation->to_s = read_time(item, "to", zone);
    if (reservation->to_s <= reservation->from_s)
        fields_fail(item, "to", "must be later than from");
    read_extent(item, reservation);
    for (size_t i = 0, count = count_within(item, "teams", CONFIG_MAX_TEAMS); i < count; i++) {
        const char *team = fields_text_item(item, "teams", i);
        if (teams->count ? config_team_named(teams, team) < 0 : !is_made_of(team, LETTERS))
            fields_fail(item, "teams", "there is no team \"%.70s\"; add it to teams", team);
        *MEM_PUSH(reservation->teams, reservation->team_count) = team;
    }
    fields_done(item);
}

void config_teams_read(struct fields *root, const struct time_zone *zone, double speedup,
                       struct config_teams *out)
{
    *out = (struct config_teams){.fair = true, .half_life_s = 7 * 86400};
    struct fields fairness = fields_object(root, "fairness");
    fields_bool(&fairness, "enabled", &out->fair);
    if (fields_duration(&fairness, "halfLife", &out->half_life_s) &&
        (out->half_life_s < 1 || out->half_life_s > 366 * 86400))
        fields_fail(&fairness, "halfLife", "must be between 1s and 366d");
    fields_done(&fairness);
    out->half_life_s /= speedup;
    read_teams(root, out);
    size_t count = count_within(root, "reservations", CONFIG_MAX_RESERVATIONS);
    for (size_t i = 0; i < count && root->source->status == STATUS_OK; i++) {
        struct fields item = fields_item(root, "reservations", i);
        read_reservation(&item, zone, out);
    }
}

void config_teams_clear(struct config_teams *teams)
{
    for (size_t t = 0; t < teams->count; t++) {
        free(teams->items[t].namespaces);
        free(teams->items[t].guaranteed.items);
    }
    for (size_t r = 0; r < teams->reservation_count; r++) {
        free(teams->reservations[r].gpus.items);
        free(teams->reservations[r].teams);
    }
    free(teams->items);
    free(teams->reservations);
}

int config_team_named(const struct config_teams *teams, const char *name)
{
    for (size_t t = 0; t < teams->count; t++)
        if (text_equal(teams->items[t].name, name))
            return (int)t;
    return -1;
}

int config_reservation_named(const struct config_teams *teams, const char *name)
{
    for (size_t r = 0; r < teams->reservation_count; r++)
        if (text_equal(teams->reservations[r].name, name))
            return (int)r;
    return -1;
}

int config_team_of(const struct config_teams *teams, const char *namespace)
{
    for (size_t t = 0; t < teams->count; t++)
        for (size_t i = 0; i < teams->items[t].namespace_count; i++)
            if (fnmatch(teams->items[t].namespaces[i], namespace, 0) == 0)
                return (int)t;
    int namesake = config_team_named(teams, namespace);
    return namesake >= 0 && !teams->items[namesake].namespace_count ? namesake : -1;
}

struct team_name config_team_name(const struct config_teams *teams, const char *namespace)
{
    struct team_name name;
    int team = config_team_of(teams, namespace);
    bool taken = team < 0 && config_team_named(teams, namespace) >= 0;
    snprintf(name.text, sizeof name.text, "%s%.63s", taken ? "namespace/" : "",
             team < 0 ? namespace : teams->items[team].name);
    return name;
}

bool config_reservation_admits(const struct config_teams *teams,
                               const struct config_reservation *reservation, const char *namespace)
{
    int own = config_team_of(teams, namespace);
    for (size_t i = 0; i < reservation->team_count; i++) {
        if (!teams->count && text_equal(reservation->teams[i], namespace))
            return true;
        for (int team = own; team >= 0; team = teams->items[team].parent)
            if (text_equal(reservation->teams[i], teams->items[team].name))
                return true;
    }
    return false;
}

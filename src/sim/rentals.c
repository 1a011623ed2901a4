#include "rentals.h"

#include <math.h>
#include <stdlib.h>

#include "andreas/base/digest.h"
#include "andreas/base/mem.h"

static bool is_of_cloud(const struct snapshot_node *node)
{
    return node->spec.rent_per_hour > 0 || node->spec.interruptions_per_day > 0;
}

void rentals_init(struct rentals *rentals, const struct instance *instance, uint64_t seed)
{
    *rentals = (struct rentals){.instance = instance};
    for (size_t n = 0; n < instance->node_count && !rentals->nodes; n++)
        if (is_of_cloud(&instance->nodes[n]))
            rentals->nodes = MEM_NEW(struct rental, instance->node_count);
    for (size_t n = 0; rentals->nodes && n < instance->node_count; n++)
        rentals->nodes[n] = (struct rental){.requested_s = INFINITY,
                                            .paid_until_s = instance->nodes[n].status.paid_until_s,
                                            .interrupted_s = INFINITY,
                                            .rng = {digest_word(seed, n)}};
}

static void give_back(struct rentals *rentals, int node, double end_s)
{
    struct rental *rental = &rentals->nodes[node];
    rentals->bill += fmax(end_s - rental->requested_s, 0) *
                     rentals->instance->nodes[node].spec.rent_per_hour / SECONDS_PER_HOUR;
    *rental = (struct rental){
        .requested_s = INFINITY, .interrupted_s = INFINITY, .replaces = true, .rng = rental->rng};
}

static void expire(struct rentals *rentals, int node, double now_s)
{
    const struct rental *rental = &rentals->nodes[node];
    double end_s = fmin(rental->paid_until_s, rental->interrupted_s);
    if (isfinite(rental->paid_until_s) && end_s < now_s)
        give_back(rentals, node, end_s);
}

double rentals_finish(struct rentals *rentals)
{
    for (int n = 0; rentals->nodes && n < (int)rentals->instance->node_count; n++)
        expire(rentals, n, INFINITY);
    free(rentals->nodes);
    map_clear(&rentals->off_spot, free);
    return rentals->bill;
}

static double replacement_s(const struct snapshot_node_spec *spec)
{
    return fmax(spec->startup_s, spec->replacement_s);
}

static double startup_s(const struct rentals *rentals, int node)
{
    const struct snapshot_node_spec *spec = &rentals->instance->nodes[node].spec;
    return rentals->nodes[node].replaces && !spec->held_gpus ? replacement_s(spec)
                                                             : spec->startup_s;
}

double rentals_take(struct rentals *rentals, int node, double now_s)
{
    const struct snapshot_node *truth = &rentals->instance->nodes[node];
    if (!is_of_cloud(truth))
        return 0;
    struct rental *rental = &rentals->nodes[node];
    expire(rentals, node, now_s);
    if (isinf(rental->requested_s)) {
        rental->requested_s = now_s;
        rental->added_s = now_s + startup_s(rentals, node);
        if (truth->spec.interruptions_per_day > 0)
            rental->interrupted_s = rental->added_s - log1p(-rng_unit(&rental->rng)) *
                                                          SECONDS_PER_DAY /
                                                          truth->spec.interruptions_per_day;
    }
    rental->paid_until_s = INFINITY;
    return rental->added_s;
}

void rentals_release(struct rentals *rentals, int node, double now_s)
{
    const struct snapshot_node *truth = &rentals->instance->nodes[node];
    if (is_of_cloud(truth))
        rentals->nodes[node].paid_until_s =
            fmax(now_s, rentals->nodes[node].added_s) + truth->spec.linger_s;
}

int rentals_next_interrupted(const struct rentals *rentals)
{
    int next = -1;
    double next_s = INFINITY;
    for (int n = 0; rentals->nodes && n < (int)rentals->instance->node_count; n++)
        if (isinf(rentals->nodes[n].paid_until_s) && rentals->nodes[n].interrupted_s < next_s)
            next_s = rentals->nodes[next = n].interrupted_s;
    return next;
}

void rentals_interrupt(struct rentals *rentals, int node, double now_s)
{
    give_back(rentals, node, now_s);
}

void rentals_show(struct rentals *rentals, int node, double now_s, struct snapshot_node *shown)
{
    const struct snapshot_node *truth = &rentals->instance->nodes[node];
    if (!is_of_cloud(truth))
        return;
    const struct rental *rental = &rentals->nodes[node];
    expire(rentals, node, now_s);
    shown->spec.replacement_s = now_s > 0 ? replacement_s(&truth->spec) : truth->spec.replacement_s;
    shown->spec.startup_s =
        isinf(rental->requested_s) ? startup_s(rentals, node) : fmax(rental->added_s - now_s, 0);
    if (now_s > 0)
        shown->status.paid_until_s =
            isinf(rental->paid_until_s) ? now_s + truth->spec.linger_s : rental->paid_until_s;
}

static const bool *less_spot(struct rentals *rentals, const bool *allowed)
{
    const struct instance *instance = rentals->instance;
    struct map_key key = map_key_of((uintptr_t)allowed);
    bool *flags = map_get(&rentals->off_spot, key.text);
    if (flags)
        return flags;
    map_put(&rentals->off_spot, key.text, flags = MEM_NEW(bool, instance->node_count));
    for (size_t n = 0; n < instance->node_count; n++)
        flags[n] = (!allowed || allowed[n]) && instance->nodes[n].spec.interruptions_per_day == 0;
    return flags;
}

void rentals_keep_off_spot(struct rentals *rentals, struct snapshot_config *configs, size_t count)
{
    for (size_t c = 0; rentals->nodes && c < count; c++)
        for (int s = 0; s < configs[c].pod_set_count; s++) {
            struct snapshot_pod_set *set = (struct snapshot_pod_set *)&configs[c].pod_sets[s];
            set->allowed_nodes = less_spot(rentals, set->allowed_nodes);
        }
}

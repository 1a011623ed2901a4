#include "andreas/model/holdings.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/base/sort.h"

enum {
    MOST_OVERTAKEN = 32, /* holdings that wait, and that a smaller one may pass */
    MOST_ROUNDS = 256,   /* of renewals that each call for the next; then all are renewed */
};

/* A heap, with the holding that ends first on top. */
struct ends {
    const struct gpu_holding **items;
    size_t count;
};

static void ends_push(struct ends *ends, const struct gpu_holding *holding)
{
    size_t at = ends->count++;
    for (; at && ends->items[(at - 1) / 2]->to_s > holding->to_s; at = (at - 1) / 2)
        ends->items[at] = ends->items[(at - 1) / 2];
    ends->items[at] = holding;
}

static const struct gpu_holding *ends_pop(struct ends *ends)
{
    const struct gpu_holding *first = ends->items[0], *last = ends->items[--ends->count];
    size_t at = 0;
    for (size_t child = 1; child < ends->count; at = child, child = 2 * at + 1) {
        child += child + 1 < ends->count && ends->items[child + 1]->to_s < ends->items[child]->to_s;
        if (ends->items[child]->to_s >= last->to_s)
            break;
        ends->items[at] = ends->items[child];
    }
    ends->items[at] = last;
    return first;
}

/* The holdings of one type, as time passes. Those from `head` to `arrived` wait for room. */
struct line {
    struct gpu_holding **items;
    size_t count, head, arrived;
    struct ends ends;
    int free_gpus;
};

/* Begins the holding at this place in the line. Those that it overtakes keep their order. */
static void begin(struct line *line, size_t place, double time_s)
{
    struct gpu_holding *holding = line->items[place];
    for (; place > line->head; place--)
        line->items[place] = line->items[place - 1];
    line->head++;
    holding->to_s += time_s - holding->from_s;
    holding->from_s = time_s;
    line->free_gpus -= holding->gpus;
    ends_push(&line->ends, holding);
}

static bool fits(const struct line *line, const struct gpu_holding *holding)
{
    return holding->begun || holding->gpus <= line->free_gpus;
}

static void pass_to(struct line *line, double time_s)
{
    while (line->ends.count && line->ends.items[0]->to_s <= time_s)
        line->free_gpus += ends_pop(&line->ends)->gpus;
    while (line->arrived < line->count && line->items[line->arrived]->from_s <= time_s)
        line->arrived++;
    for (size_t i = line->head; i < line->arrived && i <= line->head + MOST_OVERTAKEN; i++)
        if (fits(line, line->items[i]))
            begin(line, i, time_s);
}

static void fit_line(struct line *line)
{
    for (double time_s = line->items[0]->from_s; line->head < line->count;) {
        pass_to(line, time_s);
        double next_s =
            fmin(line->ends.count ? line->ends.items[0]->to_s : INFINITY,
                 line->arrived < line->count ? line->items[line->arrived]->from_s : INFINITY);
        if (isfinite(next_s)) {
            time_s = fmax(time_s, next_s);
        } else if (line->head < line->count) {
            struct gpu_holding *first = line->items[line->head];
            first->gpus = MIN(first->gpus, MAX(line->free_gpus, 0));
            begin(line, line->head, time_s);
        }
    }
}

/* Those that take any time, by type and start. Of equals, those that have begun come first. */
static struct gpu_holding **line_up(const struct holdings *holdings, size_t *count)
{
    struct gpu_holding *items = holdings->items;
    struct sort_item *sorted = MEM_NEW(struct sort_item, holdings->count);
    for (int begun = 1; begun >= 0; begun--)
        for (size_t i = 0; i < holdings->count; i++)
            if (items[i].begun == begun && items[i].to_s > items[i].from_s)
                sorted[(*count)++] = (struct sort_item){sort_key_of(items[i].from_s), i};
    sort_items(sorted, *count);
    for (size_t i = 0; i < *count; i++)
        sorted[i].key = (uint64_t)items[sorted[i].index].type;
    sort_items(sorted, *count);
    struct gpu_holding **order = MEM_NEW(struct gpu_holding *, *count);
    for (size_t i = 0; i < *count; i++)
        order[i] = &items[sorted[i].index];
    free(sorted);
    return order;
}

void holdings_fit(struct holdings *holdings, const int *capacity)
{
    size_t count = 0;
    struct gpu_holding **order = line_up(holdings, &count);
    const struct gpu_holding **ends = MEM_NEW(const struct gpu_holding *, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && order[end]->type == order[first]->type)
            end++;
        fit_line(&(struct line){order + first, end - first, .ends = {ends, 0},
                                .free_gpus = capacity[order[first]->type]});
    }
    free(order);
    free(ends);
}

static const struct gpu_holding *holding_at(const struct holdings *some,
                                            const struct holdings *others, size_t index)
{
    return index < some->count ? &some->items[index] : &others->items[index - some->count];
}

bool holdings_fit_together(const struct holdings *some, const struct holdings *others,
                           const int *capacity)
{
    size_t all = some->count + others->count, count = 0;
    struct sort_item *changes = MEM_UNSET(struct sort_item, 2 * all);
    int types = 0;
    for (size_t starts = 0; starts < 2; starts++) /* at one time, the ends come first */
        for (size_t i = 0; i < all; i++) {
            const struct gpu_holding *holding = holding_at(some, others, i);
            types = MAX(types, holding->type + 1);
            if (holding->to_s > holding->from_s)
                changes[count++] = (struct sort_item){
                    sort_key_of(starts ? holding->from_s : holding->to_s), 2 * i + starts};
        }
    sort_items(changes, count);
    int *used = MEM_NEW(int, (size_t)types);
    bool fit = true;
    for (size_t i = 0; fit && i < count; i++) {
        const struct gpu_holding *holding = holding_at(some, others, changes[i].index / 2);
        used[holding->type] += changes[i].index % 2 ? holding->gpus : -holding->gpus;
        fit = used[holding->type] <= capacity[holding->type];
    }
    free(used);
    mem_recycle(changes);
    return fit;
}

/* A time at which the use of a type may change. */
struct moment {
    double time_s;
    int type;
};

/* The moments of a holding: from the first, and before the second. */
struct reach {
    unsigned from, to;
};

/* Holdings on one axis, which has the moments of each type after those of the one before. */
struct plan_mixture {
    const struct holdings *old, *fresh;
    struct reach *old_reach, *fresh_reach; /* in one allocation */
    int *types;                            /* of the moments */
    size_t moment_count;
    int *excesses; /* how many moments before each are over capacity */
};

/* Each holding has two moments in the list, and the old ones come first. */
static struct moment *list_moments(const struct plan_mixture *mixture)
{
    const struct holdings *both[] = {mixture->old, mixture->fresh};
    struct moment *moments = MEM_NEW(struct moment, 2 * (both[0]->count + both[1]->count));
    struct moment *next = moments;
    for (size_t side = 0; side < COUNT_OF(both); side++)
        for (size_t i = 0; i < both[side]->count; i++) {
            const struct gpu_holding *holding = &both[side]->items[i];
            *next++ = (struct moment){holding->from_s, holding->type};
            *next++ = (struct moment){fmax(holding->to_s, holding->from_s), holding->type};
        }
    return moments;
}

static void lay_out_axis(struct plan_mixture *mixture)
{
    size_t count = 2 * (mixture->old->count + mixture->fresh->count);
    struct moment *moments = list_moments(mixture);
    struct sort_item *sorted = MEM_NEW(struct sort_item, count);
    for (size_t i = 0; i < count; i++)
        sorted[i] = (struct sort_item){sort_key_of(moments[i].time_s), i};
    sort_items(sorted, count);
    for (size_t i = 0; i < count; i++)
        sorted[i].key = (uint64_t)moments[sorted[i].index].type;
    sort_items(sorted, count);
    mixture->types = MEM_NEW(int, count);
    mixture->old_reach = MEM_NEW(struct reach, count / 2);
    mixture->fresh_reach = mixture->old_reach + mixture->old->count;
    struct moment last = {.type = -1};
    for (size_t i = 0; i < count; i++) {
        struct moment moment = moments[sorted[i].index];
        if (moment.type != last.type || moment.time_s != last.time_s)
            mixture->types[mixture->moment_count++] = moment.type;
        struct reach *reach = &mixture->old_reach[sorted[i].index / 2];
        *(sorted[i].index % 2 ? &reach->to : &reach->from) = (unsigned)mixture->moment_count - 1;
        last = moment;
    }
    free(sorted);
    free(moments);
}

static void add_changes(int *changes, const struct holdings *holdings, const struct reach *reaches,
                        const bool *renewed, bool wanted)
{
    for (size_t i = 0; i < holdings->count; i++)
        if (renewed[holdings->items[i].job] == wanted) {
            changes[reaches[i].from] += holdings->items[i].gpus;
            changes[reaches[i].to] -= holdings->items[i].gpus;
        }
}

static void find_excesses(struct plan_mixture *mixture, const int *capacity, const bool *renewed)
{
    int *changes = MEM_NEW(int, mixture->moment_count), used = 0;
    add_changes(changes, mixture->old, mixture->old_reach, renewed, false);
    add_changes(changes, mixture->fresh, mixture->fresh_reach, renewed, true);
    for (size_t i = 0; i < mixture->moment_count; i++) {
        used += changes[i];
        mixture->excesses[i + 1] = mixture->excesses[i] + (used > capacity[mixture->types[i]]);
    }
    free(changes);
}

static int excesses_in(const struct plan_mixture *mixture, unsigned from, unsigned to)
{
    return from < to ? mixture->excesses[to] - mixture->excesses[from] : 0;
}

/* Whether the old holding has GPUs at a moment of excess at which its job's fresh ones, which begin
 * at `first`, would have fewer. */
static bool is_in_the_way(const struct plan_mixture *mixture, size_t index, size_t first)
{
    const struct gpu_holding *old = &mixture->old->items[index], *fresh = mixture->fresh->items;
    struct reach reach = mixture->old_reach[index];
    int excesses = excesses_in(mixture, reach.from, reach.to), kept = 0;
    for (size_t i = first; excesses && i < mixture->fresh->count && fresh[i].job == old->job; i++)
        if (fresh[i].gpus >= old->gpus)
            kept += excesses_in(mixture, MAX(reach.from, mixture->fresh_reach[i].from),
                                MIN(reach.to, mixture->fresh_reach[i].to));
    return excesses > kept;
}

/* Returns whether it has renewed any. */
static bool renew_those_in_the_way(const struct plan_mixture *mixture, bool *renewed)
{
    bool any = false;
    for (size_t i = 0, first = 0; i < mixture->old->count; i++) {
        size_t job = mixture->old->items[i].job;
        while (first < mixture->fresh->count && mixture->fresh->items[first].job < job)
            first++;
        if (!renewed[job] && is_in_the_way(mixture, i, first))
            any = renewed[job] = true;
    }
    return any;
}

void holdings_reconcile(const struct holdings *old, const struct holdings *fresh,
                        const int *capacity, bool *renewed)
{
    if (!old->count)
        return;
    struct plan_mixture mixture = {.old = old, .fresh = fresh};
    lay_out_axis(&mixture);
    mixture.excesses = MEM_NEW(int, mixture.moment_count + 1);
    bool unsettled = true;
    for (int round = 0; round < MOST_ROUNDS && unsettled; round++) {
        find_excesses(&mixture, capacity, renewed);
        unsettled = renew_those_in_the_way(&mixture, renewed);
    }
    /* What is left of an excess comes from two legs of one job that overlap, or from a long chain.
     */
    unsettled = unsettled || mixture.excesses[mixture.moment_count] > 0;
    for (size_t i = 0; unsettled && i < old->count; i++)
        renewed[old->items[i].job] = true;
    free(mixture.types);
    free(mixture.old_reach);
    free(mixture.excesses);
}

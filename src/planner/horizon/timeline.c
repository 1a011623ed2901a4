#include "timeline.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/mem.h"

enum {
    /* A search gives up on the gaps of a long timeline after this many points without room. */
    LONG_TIMELINE = 256,
    MOST_REFUSALS = 32,
};

void timeline_init(struct timeline *timeline, struct resources limit)
{
    *timeline = (struct timeline){MEM_NEW(struct timeline_point, 1), 1, 1, limit, false};
}

void timeline_init_in(struct timeline *timeline, struct resources limit,
                      struct timeline_point *room, size_t capacity)
{
    *timeline = (struct timeline){room, 1, capacity, limit, true};
}

void timeline_clear(struct timeline *timeline)
{
    if (!timeline->borrows)
        free(timeline->points);
}

size_t timeline_point_at(const struct timeline *timeline, double time_s)
{
    if (time_s <= 0)
        return 0;
    size_t low = 0;
    for (size_t span = timeline->count; span > 1;) {
        size_t half = span / 2;
        low += timeline->points[low + half].from_s <= time_s ? half : 0;
        span -= half;
    }
    return low;
}

static void grow(struct timeline *timeline)
{
    timeline->capacity = MAX(2 * timeline->capacity, 4);
    struct timeline_point *points = mem_resize(NULL, timeline->capacity, sizeof *points);
    memcpy(points, timeline->points, timeline->count * sizeof *points);
    timeline_clear(timeline);
    timeline->points = points;
    timeline->borrows = false;
}

static size_t split(struct timeline *timeline, const struct price_curve *prices, double time_s)
{
    size_t at = timeline_point_at(timeline, time_s);
    if (timeline->points[at].from_s == time_s)
        return at;
    if (timeline->count == timeline->capacity)
        grow(timeline);
    struct timeline_point *point = &timeline->points[at];
    memmove(point + 1, point, (timeline->count++ - at) * sizeof *point);
    point[1].from_s = time_s;
    point[1].alone = price_curve_at(prices, time_s).alone;
    return at + 1;
}

static void join(struct timeline *timeline, size_t at)
{
    struct timeline_point *point = &timeline->points[at];
    if (at && point[-1].used.gpus == point->used.gpus &&
        point[-1].used.cpu_milli == point->used.cpu_milli &&
        point[-1].used.memory_bytes == point->used.memory_bytes)
        memmove(point, point + 1, (--timeline->count - at) * sizeof *point);
}

void timeline_book(struct timeline *timeline, const struct price_curve *prices, double from_s,
                   double to_s, struct resources more)
{
    if (to_s <= from_s)
        return;
    size_t first = split(timeline, prices, from_s), end = split(timeline, prices, to_s);
    for (size_t i = first; i < end; i++)
        timeline->points[i].used = resources_plus(timeline->points[i].used, more);
    join(timeline, end);
    join(timeline, first);
}

struct resources timeline_room(const struct timeline *timeline, double from_s, double length_s)
{
    const struct timeline_point *point = &timeline->points[timeline_point_at(timeline, from_s)];
    struct resources most = point->used;
    while (++point < timeline->points + timeline->count &&
           point->from_s < from_s + length_s - SLIVER_S) {
        most.gpus = MAX(most.gpus, point->used.gpus);
        most.cpu_milli = MAX(most.cpu_milli, point->used.cpu_milli);
        most.memory_bytes = MAX(most.memory_bytes, point->used.memory_bytes);
    }
    return resources_minus(timeline->limit, most);
}

/* The most that may be in use beside `more`, worked out once for a long scan. */
static struct resources most_beside(const struct timeline *timeline, struct resources more)
{
    struct resources most = resources_minus(timeline->limit, more);
    most.cpu_milli = more.cpu_milli ? most.cpu_milli : INT64_MAX;
    most.memory_bytes = more.memory_bytes ? most.memory_bytes : INT64_MAX;
    return most;
}

static bool is_within(const struct timeline_point *point, struct resources most)
{
    return point->used.gpus <= most.gpus && point->used.cpu_milli <= most.cpu_milli &&
           point->used.memory_bytes <= most.memory_bytes;
}

static size_t first_point_of_room_for_good(const struct timeline *timeline, struct resources most)
{
    size_t at = timeline->count - 1;
    while (at && is_within(&timeline->points[at - 1], most))
        at--;
    return at;
}

double timeline_earliest(const struct timeline *timeline, double from_s, double length_s,
                         struct resources more)
{
    if (!resources_fit(more, timeline->limit))
        return INFINITY;
    const struct timeline_point *points = timeline->points;
    struct resources most = most_beside(timeline, more);
    int refusals = 0;
    for (size_t at = timeline_point_at(timeline, from_s); at + 1 < timeline->count; at++) {
        if (points[at].from_s >= from_s + length_s - SLIVER_S && points[at].from_s > from_s)
            break;
        if (is_within(&points[at], most))
            continue;
        if (++refusals == MOST_REFUSALS && timeline->count > LONG_TIMELINE)
            return points[first_point_of_room_for_good(timeline, most)].from_s;
        from_s = points[at + 1].from_s;
    }
    return from_s;
}

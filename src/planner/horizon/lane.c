#include "lane.h"

enum {
    GANG_HEAD = 16 /* in place of LANE_HEAD, since each look takes in many nodes */
};

/* The site at one time. */
struct look {
    bool room;
    double watts;
    double next_s; /* when any of its timelines changes */
    double next_alone;
};

static inline void look_at_point(struct look *look, const struct host *host, size_t at,
                                 struct usage more)
{
    const struct timeline_point *point = &host->timeline.points[at];
    look->room &= usage_fits(point->used, more, host->timeline.limit);
    look->watts +=
        host_watts(host, point->used.gpus + more.gpus) - host_watts(host, point->used.gpus);
    if (at + 1 < host->timeline.count && point[1].from_s < look->next_s) {
        look->next_s = point[1].from_s;
        look->next_alone = point[1].alone;
    }
}

static inline void add_piece(struct lane *lane, double from_s, double alone,
                             const struct look *look)
{
    double watts = look->room ? look->watts : 0, offset = 0;
    if (lane->count) {
        const struct lane_piece *last = &lane->pieces[lane->count - 1];
        if ((last->room_until_s > last->from_s) == look->room && last->watts == watts)
            return;
        offset = last->offset + (last->watts - watts) * alone;
    }
    lane->pieces[lane->count++] =
        (struct lane_piece){from_s, look->room ? INFINITY : from_s, watts, offset};
}

/* Where the tail of a lane begins at the earliest. */
static double tail_s(const struct agenda *agenda, const struct site *site, int pods, int points)
{
    double from_s = 0;
    for (int pod = 0; pod < pods; pod++) {
        const struct timeline *timeline = &agenda->hosts[site->nodes[pod]].timeline;
        if (timeline->count >= (size_t)points)
            from_s = greater(from_s, timeline->points[timeline->count - (size_t)points].from_s);
    }
    return from_s;
}

static void trace_one_node(struct lane *lane, struct agenda *agenda, struct usage more,
                           double extra_watts)
{
    const struct host *host = &agenda->hosts[lane->site.nodes[0]];
    const struct timeline *timeline = &host->timeline;
    for (size_t at = 0; at < timeline->count; at++) {
        struct look look = {true, extra_watts, INFINITY, 0};
        bool skips = at == LANE_HEAD && at + LANE_TAIL < timeline->count;
        look_at_point(&look, host, at, more);
        look.room &= !skips;
        add_piece(lane, timeline->points[at].from_s, timeline->points[at].alone, &look);
        if (skips)
            at = timeline->count - LANE_TAIL - 1;
    }
    agenda->steps += lane->count;
}

static void trace_gang(struct lane *lane, struct agenda *agenda, const struct task *task,
                       double extra_watts)
{
    const struct site *site = &lane->site;
    const struct snapshot_config *config = site_config(task, site);
    double time_s = 0, alone = 0;
    for (int looks = 0; isfinite(time_s); looks++) {
        struct look look = {true, extra_watts, INFINITY, 0};
        for (int pod = 0, count; pod < config->pods; pod += count) {
            count = pods_together(site->nodes, config->pods, pod);
            const struct host *host = &agenda->hosts[site->nodes[pod]];
            look_at_point(&look, host, timeline_point_at(&host->timeline, time_s),
                          task_pods(task, config, count));
            agenda->steps++;
        }
        if ((looks == GANG_HEAD || looks == GANG_HEAD + LANE_TAIL - 1) && isfinite(look.next_s)) {
            double skip_to_s = tail_s(agenda, site, config->pods, looks == GANG_HEAD ? 2 : 1);
            look.room &= skip_to_s <= look.next_s;
            look.next_s = greater(look.next_s, skip_to_s);
            look.next_alone = forecast_at(&agenda->forecast, look.next_s).alone;
        }
        add_piece(lane, time_s, alone, &look);
        time_s = look.next_s;
        alone = look.next_alone;
    }
}

void lane_init(struct lane *lane, struct agenda *agenda, const struct task *task,
               const struct site *site)
{
    const struct snapshot_config *config = site_config(task, site);
    double extra_watts = 0;
    lane->site = *site;
    lane->count = 0;
    lane->shared_watts = 0;
    lane->scarcity = agenda->pools[config->type].scarcity * config->gpus * config->pods;
    for (int pod = 0; pod < config->pods; pod++) {
        const struct host *host = &agenda->hosts[site->nodes[pod]];
        extra_watts += host_extra_watts(host, config, config->gpus);
        lane->shared_watts += config->gpus * host->full_gpu_watts;
    }
    lane->shared_watts += extra_watts;
    if (pods_together(site->nodes, config->pods, 0) == config->pods)
        trace_one_node(lane, agenda, task_pods(task, config, config->pods), extra_watts);
    else
        trace_gang(lane, agenda, task, extra_watts);

    for (size_t i = lane->count - 1; i-- > 0;)
        if (isinf(lane->pieces[i].room_until_s))
            lane->pieces[i].room_until_s = lane->pieces[i + 1].room_until_s;
}

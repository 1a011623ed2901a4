/* A site as one job sees it against what is booked: when it has room, and what a run there adds. */
#pragma once

#include "agenda.h"

enum {
    /* Of a longer timeline a lane shows the head and the tail, and no room between. */
    LANE_HEAD = 48,
    LANE_TAIL = 16,
};

struct lane_piece {
    double from_s;
    double room_until_s; /* from_s if it has no room */
    double watts;        /* that the job would add */
    double offset;       /* the cost up to a time in this piece is offset + watts * alone */
};

struct lane {
    struct site site;
    double shared_watts;
    double scarcity;
    size_t count;
    struct lane_piece pieces[LANE_HEAD + LANE_TAIL + 1];
};

void lane_init(struct lane *lane, struct agenda *agenda, const struct task *task,
               const struct site *site);

static inline const struct lane_piece *lane_piece_at(const struct lane *lane, double time_s)
{
    size_t low = 0;
    for (size_t span = lane->count; span > 1;) {
        size_t half = span / 2;
        low += lane->pieces[low + half].from_s <= time_s ? half : 0;
        span -= half;
    }
    return &lane->pieces[low];
}

static inline bool lane_has_room(const struct lane *lane, double from_s, double to_s)
{
    double until_s = lane_piece_at(lane, from_s)->room_until_s;
    return until_s > from_s && until_s >= to_s - SLIVER_S;
}

/* What a run from now until then would add to the objective. */
static inline double lane_cost_until(const struct lane *lane, const struct forecast *forecast,
                                     double time_s)
{
    if (time_s == 0)
        return 0;
    const struct lane_piece *piece = lane_piece_at(lane, time_s);
    struct forecast_sums sums = forecast_at(forecast, time_s);
    return piece->offset + piece->watts * sums.alone + lane->shared_watts * sums.shared +
           lane->scarcity * sums.crowded;
}

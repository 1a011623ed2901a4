/* How long a route takes, and what it costs beyond electricity. */
#pragma once

#include "agenda.h"

void task_init(struct agenda *agenda, struct task *task);

struct site site_at(const struct agenda *agenda, const struct task *task, size_t config,
                    const int *nodes);

/* From the start of the route's leg until the job makes progress. */
double route_lead_s(const struct agenda *agenda, const struct task *task, const struct route *route,
                    int leg);
/* The share of the job that falls to the route's last leg. */
double route_last_work(const struct agenda *agenda, const struct task *task,
                       const struct route *route);
/* Sets the end of the last leg from the rest. */
void route_time(const struct agenda *agenda, const struct task *task, struct route *route);

/* The latest expected finish at the site that runs no risk worth paying to avoid. */
double route_safe_finish_s(const struct agenda *agenda, const struct task *task,
                           const struct site *site);
double route_expected_late_s(const struct task *task, const struct route *route);
double route_penalty(const struct agenda *agenda, const struct task *task,
                     const struct route *route);

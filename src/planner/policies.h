/* The policies behind plan_build(). Each fills a plan whose jobs are allocated and zeroed. */
#pragma once

#include "andreas/planner/plan.h"

void horizon_plan(const struct snapshot *snap, const struct plan_request *request,
                  struct plan *out);
/* fifo, edf, priority, greedy and rg. */
void paper_plan(const struct snapshot *snap, const struct plan_request *request, struct plan *out);

/* For plan_price() and plan_weigh_alternative(). */
void horizon_price(struct horizon *horizon, size_t job, struct plan_job *out);
void horizon_weigh_alternative(struct horizon *horizon, size_t job, struct plan_job *out);
/* Either takes NULL. */
void horizon_free(struct horizon *horizon);
void teams_free_draft(struct draft *draft);

/* The request's policy alone, into a plan that has only its ids. */
void policy_plan(const struct snapshot *snap, const struct plan_request *request, struct plan *out);
/* The same under the first tier, which is needed only if teams, priorities or reservations are. */
void teams_plan(const struct snapshot *snap, const struct plan_request *request, struct plan *out);
bool teams_matter(const struct snapshot *snap);

/* Sets the finishes and the chance, and ends the last leg, which `last` describes. */
void plan_outlook_finish(struct plan_outlook *outlook, const struct snapshot_job *job,
                         const struct cost_run *last);

/* The most pods of any configuration in the snapshot. */
size_t plan_most_pods(const struct snapshot *snap);

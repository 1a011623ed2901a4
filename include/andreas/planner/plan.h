/* The planner: a snapshot, the time, a seed and a step budget in; a plan out. It does no I/O, reads
 * no clock and takes no lock, and equal inputs give an equal plan. */
#pragma once

#include "andreas/planner/snapshot.h"

enum policy {
    POLICY_HORIZON,
    POLICY_RG,
    POLICY_GREEDY,
    POLICY_FIFO,
    POLICY_EDF,
    POLICY_PRIORITY,
    POLICY_COUNT,
};

const char *policy_name(enum policy policy);
bool policy_parse(const char *name, enum policy *out);

/* Why a job is where the plan puts it. */
enum plan_reason {
    REASON_RUNS,
    REASON_CHEAPER_POWER, /* waits for a lower tariff */
    REASON_SHARED_NODE,   /* waits so as not to wake a node for itself */
    REASON_NO_ROOM,       /* waits for GPUs that others hold or need more */
    REASON_QUOTA,         /* waits for one of its quotas */
    REASON_NOT_BEFORE,    /* waits for snapshot_job_status.not_before_s */
    REASON_NEVER_FITS,    /* not even on an empty cluster */
    REASON_SHARE,         /* it would take its team past its share */
    REASON_RECLAIM,       /* waits for GPUs that other teams have borrowed */
    REASON_PRIORITY,      /* waits behind jobs of its team with a higher one */
    REASON_TEAM_CAP,      /* waits under the max_gpus of its team, or of one above that */
    REASON_NO_BORROWING,  /* it cannot be stopped, and the rest is guaranteed to other teams */
    REASON_RESERVATION,
    REASON_RENT, /* starting now would take more rent */
    REASON_COUNT,
};

static inline bool plan_reason_is_choice(enum plan_reason reason)
{
    return reason == REASON_CHEAPER_POWER || reason == REASON_SHARED_NODE;
}

/* Whether it waits for room, where teams or priorities have decided who has that. */
static inline bool plan_reason_is_turn(enum plan_reason reason)
{
    return reason == REASON_SHARE || reason == REASON_RECLAIM || reason == REASON_PRIORITY;
}

/* Why a job leaves its nodes, if it does. */
enum plan_stop {
    STOP_BY_COST,
    STOP_RECLAIMED, /* its team gives GPUs back */
    STOP_PRIORITY,
    STOP_RESERVATION,
};

/* A stretch in one configuration. */
struct plan_leg {
    size_t config;
    double start_s;
    double end_s;
};

enum {
    PLAN_MOST_LEGS = 2
};

/* What is expected of one way to run the rest of a job. */
struct plan_outlook {
    bool known;    /* false: the others mean nothing, but for the config of a job that runs */
    size_t config; /* the first that it would use */
    /* If the jobs before it take their median times. All other times follow from this one. */
    double start_s;
    double finish_s;        /* the mean. This and the next two are INFINITY if it is endless. */
    double likely_finish_s; /* the median */
    double finish_p90_s;    /* 9 times in 10 it has ended by then */
    double on_time_chance;  /* 1 if it has no deadline */
    struct plan_leg legs[PLAN_MOST_LEGS]; /* the last ends at likely_finish_s */
    int leg_count;
    struct cost cost; /* from now on; its share of its nodes, without any bias of the search */
};

struct plan_job {
    /* Where it is to run from now: NULL to wait, else a node index for each pod of
     * configs[chosen.config], set after set. */
    int *nodes;
    enum plan_reason reason;
    enum plan_stop stop;
    int reservation; /* 1 + the index of the one that it waits or is stopped for, or 0 */
    struct plan_outlook chosen;
    /* The best rejected choice. For a job that waits beside free GPUs, that is starting now. */
    struct plan_outlook alternative;
    /* If it rents for its deadline: the one that would spare it that, and by how much its bill
     * would fall. Else 0. */
    double later_deadline_s, later_saving;
};

/* A team's GPUs of one type once the plan is carried out, with those of its children. */
struct plan_share {
    double guaranteed; /* shrunk, if the cluster has too few for all guarantees */
    double share;      /* its due now, given what all teams want and have lately used */
    int used;
    int waiting;       /* wanted by jobs that do not wait by choice */
    int least_waiting; /* by the smallest of those that no cap or reservation holds back, or 0 */
};

struct job_ids;
struct job_memory;
struct warm_start;
struct horizon;
struct draft;

struct plan {
    struct plan_job *jobs; /* in the snapshot's order */
    size_t job_count;
    double replan_s; /* plan again then even if nothing happens; INFINITY for never */
    size_t steps;
    bool searched; /* false if `horizon` saw no news, and kept to the previous plan */
    bool out_of_steps;
    struct plan_share *shares; /* [team][type] */

    /* What the next plan starts from */
    struct job_ids *ids;
    struct warm_start *warm_start;
    struct job_memory *team_memory;

    /* What details are worked out from; either may be NULL */
    struct horizon *horizon;
    struct draft *draft;
};

/* Less saves time, and changes no decision. */
enum plan_detail {
    PLAN_WHOLE,
    /* A job's chosen.cost awaits plan_price(), and its alternative and later deadline
     * plan_weigh_alternative(). The snapshot must stay as it is until plan_clear_jobs(). */
    PLAN_ON_DEMAND,
    PLAN_DECISIONS, /* of `chosen`, only the config need be set, and there is no alternative */
};

struct plan_request {
    enum policy policy;
    double now_s;
    uint64_t seed;
    size_t max_steps;            /* 0 for the policy's default */
    const struct plan *previous; /* or NULL; its snapshot may be gone, and nodes may have changed */
    enum plan_detail detail;
};

/* No node, CPU, memory or quota is over-committed by the starts in *out, given its stops. */
void plan_build(const struct snapshot *snap, const struct plan_request *request, struct plan *out);
/* Each fills in plan->jobs[job], unless that has been done. The second includes the first. */
void plan_price(const struct plan *plan, size_t job);
void plan_weigh_alternative(const struct plan *plan, size_t job);
/* What is left still serves as the next request's `previous`. */
void plan_clear_jobs(struct plan *plan);
void plan_clear(struct plan *plan);

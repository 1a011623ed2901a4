/* The one function that prices a run. Whatever decides, explains or bills describes its run here,
 * and a new term of the cost is added here. It allocates nothing. */
#pragma once

#include "andreas/base/timefmt.h"
#include "andreas/model/duration.h"
#include "andreas/model/power.h"
#include "andreas/model/tariff.h"

#define JOULES_PER_KWH 3.6e6

struct energy_prices {
    const struct tariff *tariff;
    double pue;
};

/* What time is worth to a job. */
struct job_costs {
    double deadline_s; /* required: INFINITY for none */
    double late_per_s;
    double ideal_finish_s; /* had it started at submission in its fastest configuration */
    double delay_per_s;    /* from ideal_finish_s on */
    double checkpoint_s;   /* bounds what an interruption loses; 0 loses the whole run */
    double restart_s;
};

/* What a node costs to use. */
struct node_rates {
    struct power_curve power; /* its own, so with its power factor applied */
    double power_factor;      /* that factor, for jobs with watts of their own; 0 for 1 */
    int gpus;                 /* read only where an occupancy has a fill_chance */
    double rent_per_s;        /* of the whole node, from its request until it is removed */
    double interruptions_per_s;
    double linger_s;      /* for which a rented node stands empty before that */
    double replacement_s; /* from an interruption until another node is there */
    double paid_until_s;  /* it stays until then in any case */
};

/* What others do on a node from the end of the step before until until_s. */
struct occupancy {
    double until_s;
    int gpus;
    double fill_chance; /* that jobs yet to come take all its other GPUs, and share its watts */
};

/* All that a run has of one node. */
struct node_use {
    const struct node_rates *rates;
    int gpus;
    double gpu_watts;               /* the job's own draw for each GPU; 0 for the node's figure */
    const struct occupancy *others; /* in order of time; after the last the run is alone */
    size_t other_count;
};

/* A job's time on some nodes without a break: from start_s, for lead_s + work - ahead_s. */
struct cost_run {
    double start_s;
    double lead_s; /* without progress: a restart, and lost work that is done again */
    struct duration work;
    double ahead_s; /* of that work, what an earlier run will have done */
    /* If positive, the job is stopped at the run's end and finishes this much later. Lateness and
     * delay then go to its last run, but for what interruptions of this one add. */
    double after_s;
    const struct node_use *nodes;
    size_t node_count;
    double requested_s; /* its nodes are rented for this long before start_s */
};

/* Who pays for what a node costs as a whole: its base watts and its rent. */
enum cost_basis {
    COST_MARGINAL, /* whoever keeps it awake alone. This decides between choices. */
    /* All on it, by their GPUs. This bills: the shares add up to what the node costs while it is
     * busy. A job's forecast also has the rent of the idle time that it causes. */
    COST_SHARE,
};

/* Expected values. Lateness and delay are notional money, and the other terms real. */
struct cost {
    double energy_kwh; /* at the meter, so PUE included */
    double gpu_joules; /* what the run's GPUs draw themselves, without base watts or PUE */
    double energy;
    double rent;
    double interruption; /* electricity and rent for work that is lost and done again */
    double late_s;
    double lateness;
    double delay;
    double miss_chance; /* that the work outlasts the deadline */
};

/* With no job, only the nodes are priced, as for one interval of a bill. With no nodes, only the
 * finish is, and prices may be NULL. */
struct cost cost_of_run(const struct energy_prices *prices, const struct job_costs *job,
                        const struct cost_run *run, enum cost_basis basis);

/* The terms of cost_of_run() that do not depend on who else uses the nodes, for a search that sums
 * the others in its own way. Of the run's nodes it needs only their interruptions together, and
 * what a second of the run costs if it has them to itself. */
struct cost cost_of_timing(const struct job_costs *job, const struct cost_run *run,
                           double interruptions_per_s, double alone_per_s);

/* For choices only; nobody pays it. A job may outlast those that keep a rented node up, so GPUs
 * there are never quite free. This is for one GPU and one second. */
double cost_rent_risk_per_s(const struct node_rates *rates);

/* How much more than the node's own figure the job draws. Nothing on a rented node that has no
 * figure, as its electricity is in its price. */
double cost_extra_watts(const struct node_use *use);

/* Adds the cost of a further run of the same job, or of another job. */
void cost_add(struct cost *sum, const struct cost *more);
double cost_total(const struct cost *cost);
/* The real money in it, and the part of that which is rent, that of interruptions included. */
double cost_bill(const struct cost *cost);
double cost_billed_rent(const struct cost *cost);
/* The bill and the lateness, which is what the keys `cost` and `baselineCost` hold. */
double cost_shown(const struct cost *cost);

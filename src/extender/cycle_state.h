/* A pod that wants a node, and the rules that filter, prioritize and bind share. The caller holds
 * the cache's lock for as long as it uses one. */
#pragma once

#include "andreas/base/map.h"
#include "andreas/cache/reader.h"
#include "andreas/predict/predictor.h"

enum refusal {
    REFUSAL_NONE,
    /* Of the pod, wherever it goes */
    REFUSAL_WITHDRAWN,
    REFUSAL_SURPLUS,
    REFUSAL_HELD,
    REFUSAL_GANG,
    REFUSAL_NAMESPACE,
    /* Of one node */
    REFUSAL_UNKNOWN_NODE,
    REFUSAL_NO_GPUS,
    REFUSAL_NO_SLICE,
    REFUSAL_FAULTY,
    REFUSAL_LEAVING,
    REFUSAL_SPOT,
    REFUSAL_AVOIDED,
    REFUSAL_TYPE,
    REFUSAL_NEEDS,
    REFUSAL_DOMAIN,
    REFUSAL_NOT_PLANNED,
    REFUSAL_PROMISED,
    REFUSAL_FULL,
    REFUSAL_COUNT,
};

struct weighed_node {
    enum refusal refusal;
    double cost; /* one number to rank nodes by; INFINITY if it is refused */
};

/* What holds for all nodes of one likeness, unless their pods end during the run. */
struct alike_nodes {
    uint64_t likeness;
    double finish_s; /* of the run there */
    struct weighed_node weighed;
};

/* What is known of running it on one kind of hardware. */
struct type_memo {
    uint64_t hardware;
    struct duration run; /* 0 seconds if it cannot */
    bool unsuitable;     /* by what its annotations ask of a GPU */
    double mean_s;
    double gpu_watts;
    double timed_slowness; /* of the node that `timing` was last worked out for; 0 for none */
    struct cost timing;    /* lateness and delay, if nothing interrupts it */
};

struct cycle_state {
    const struct cache *cache;
    const struct config *config;
    const struct pod *pod;
    const struct job *job;       /* or NULL */
    const struct job_spec *spec; /* its Job's, else its own */
    double now_s;
    enum refusal refusal; /* that holds for every node */
    uint64_t resource;    /* digest of the name of its first GPU request */

    const struct decision *decision; /* NULL if it is not planned */
    uint64_t planned_type;           /* digest of its name */
    const struct names *slots;       /* its holder's planned nodes */
    struct map avoided;              /* the names of nodes where its holder has failed to start */
    struct names set_slots;       /* borrowed: those of its own pod set, if `slots` points here */
    int together;                 /* how many of its family must be placed at once */
    const struct node *domain_of; /* a planned node whose domain it must keep to, or NULL */

    struct predictor predictor;
    struct type_memo *types;
    size_t type_count;
    /* Unset until a cost is asked for */
    struct tariff tariff;
    double tariff_s; /* how far ahead it reaches */
    struct job_costs costs;
    struct alike_nodes alike[128]; /* an open hash table, at most half full */
    size_t alike_count;
    bool was_alike; /* the last node weighed was found there */
};

void cycle_state_init(struct cycle_state *state, const struct cache *cache, const struct pod *pod,
                      double now_s);
void cycle_state_clear(struct cycle_state *state);

/* Whether the plan has a place for it there that is not yet taken. */
bool cycle_state_has_slot(const struct cycle_state *state, const struct node_info *info);
/* node may be NULL. */
enum refusal cycle_state_judge(struct cycle_state *state, const struct node_info *info);
/* A sentence that holds no running clock or count. The caller frees it. */
char *cycle_state_explain(const struct cycle_state *state, const struct node_info *info,
                          enum refusal refusal);

struct node_cost {
    struct cost cost;
    double rent_risk; /* see cost_rent_risk_per_s() */
    double finish_s;
    int kind; /* of the node's GPUs */
    bool wakes_node;
};

/* The marginal cost of running it there from now. False if it cannot run there at all. */
bool cycle_state_node_cost(struct cycle_state *state, const struct node_info *info,
                           struct node_cost *out);
/* Judges and prices it, once for all nodes that are alike. info may be NULL. */
struct weighed_node cycle_state_weigh(struct cycle_state *state, const struct node_info *info);

/* The ways in which a job can run, with their times. Those of a sweep are of one of its pods. */
#pragma once

#include "andreas/objects/profile.h"
#include "cycle.h"

const struct profile *configs_profile(const struct cycle *cycle, const struct managed_job *managed);
/* In these three, `group_pods` is how many of its group are planned together, if it is in one. */
struct predictor configs_predictor(const struct cycle *cycle, const struct managed_job *managed,
                                   int group_pods);
/* Brings managed->configs up to date. */
void configs_update(const struct cycle *cycle, struct managed_job *managed, int group_pods);
/* What it would cost if started on submission, as requested, on random idle nodes. */
struct job_baseline {
    double cost; /* electricity and lateness */
    /* Real money, on owned nodes; or if `rents`, or it has no others, its GPUs' part of the rent of
     * the cheapest nodes that are not spot. */
    double bill;
    double work_s; /* that the bill is for; 0 if its work is not counted in seconds */
};

struct job_baseline configs_baseline(const struct cycle *cycle, const struct managed_job *managed,
                                     int group_pods, bool rents);

/* What its times rest on, the strongest first. */
struct evidence {
    enum {
        EVIDENCE_REPORTS,
        EVIDENCE_PROFILE,
        EVIDENCE_OUTLASTED, /* it has run for longer than it declared */
        EVIDENCE_DECLARED,
        EVIDENCE_KIND,
        EVIDENCE_OWNER,
        EVIDENCE_LIMIT, /* and otherwise one of the next two */
        EVIDENCE_CLUSTER,
        EVIDENCE_NONE,
    } source;
    int runs;
};

struct evidence configs_evidence(const struct cycle *cycle, const struct managed_job *managed);
/* Whether it has a time limit, and enough is known to tell if it will be done by then. */
bool configs_may_foresee_limit(const struct cycle *cycle, const struct managed_job *managed);

/* Where it is placed now. False if that is not on known nodes of one type; of a sweep,
 * only the first lane is looked at. */
bool configs_current(const struct cycle *cycle, const struct managed_job *managed,
                     struct run_config *config, struct predicted_run *run);
/* The same with no prediction. Returns the first of its nodes, or NULL. */
const struct gpu_node *configs_placement(const struct cycle *cycle,
                                         const struct managed_job *managed,
                                         struct run_config *config);
/* The one of its configurations that is so placed, or else one made for that. */
bool configs_of_placement(const struct cycle *cycle, const struct managed_job *managed, int type,
                          const struct run_config *config, struct job_config *out);
/* Its configuration with that type and GPUs for each pod, or NULL. */
const struct job_config *configs_find(const struct managed_job *managed, int type, int gpus);
/* One pod of a sweep that is placed, on that type. False if its time there is not known. */
bool configs_of_lane(const struct cycle *cycle, const struct managed_job *managed, int type,
                     struct job_config *out);
/* The configuration to try next in order to learn its speed, or -1. */
int configs_trial(const struct cycle *cycle, const struct managed_job *managed);

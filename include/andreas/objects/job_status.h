/* The andreas.io/status annotation: a job's state, plan and accounts. docs/status.md describes
 * the JSON, and controller/lifecycle.c how the state changes.
 *
 * `nodes` are reserved for the job in any state, and `released` says that its pods may take them.
 */
#pragma once

#include "andreas/base/names.h"
#include "andreas/model/job_annotations.h"
#include "andreas/model/progress.h"
#include "andreas/objects/object.h"
#include "andreas/objects/planned_legs.h"
#include "andreas/objects/pod_set_assignment.h"
#include "andreas/objects/usage.h"

#define STATUS_ANNOTATION ANNOTATION_PREFIX "status"

/* The reason of a job that waits because others have the GPUs. */
#define WAITS_FOR_ROOM "NoRoom"
/* The same, with no start planned and its deadline drawing near. */
#define WAITS_FOR_EVER "NoRoomInSight"
/* The same, where teams or priorities have decided who has them. */
#define WAITS_FOR_SHARE "TeamShare"
#define WAITS_FOR_RECLAIM "Reclaiming"
#define WAITS_FOR_PRIORITY "Priority"
/* The reason of a job that is not planned because it cannot be written to. */
#define WAITS_FOR_WRITES "WriteFailed"

enum job_state {
    STATE_WAITING,
    STATE_STARTING,
    STATE_RUNNING,
    STATE_STOPPING,
    STATE_HELD,
    STATE_UNFITTABLE,
    STATE_SUCCEEDED,
    STATE_FAILED,
    STATE_CANCELLED, /* it was deleted before it had ended */
    STATE_COUNT,
};

/* One way to run the rest of a job. */
struct planned_run {
    char gpu_type[GPU_NAME_SIZE]; /* empty if there is none */
    int gpus;                     /* per pod */
    int pods;
    double start_s;
    double finish_s;     /* as likely as not by then; 0 if it never ends */
    double finish_p90_s; /* 9 times in 10 */
    double miss_chance;  /* of its deadline */
    double kwh;          /* these three include what is already spent */
    double cost;
    double late_cost; /* the notional part of `cost` */
    double rent;      /* another part of it */
};

/* The real money: electricity and rent. */
static inline double planned_run_bill(const struct planned_run *run)
{
    return run->cost - run->late_cost;
}

struct accounts {
    double kwh;
    double energy_cost;
    double credit; /* earned at negative prices, and already taken off energy_cost */
    double rent;   /* its shares of rented nodes, while it ran there */
    double charge; /* for owned GPUs */
    double co2_kg;
    double interruptions; /* on spot nodes */
    double late_cost;
    double late_s;
    double run_s;
    double gpu_s;
    double restarts;
    double until_s; /* they are complete up to here */
    /* Expected at the first start, and of a start on submission with no choice made. */
    double predicted_finish_p90_s, predicted_kwh, predicted_cost, predicted_run_s, baseline_cost;
    /* The real money of that start, for this much work; 0 once it is for the work truly done. */
    double baseline_bill, baseline_work_s;
    /* The GPUs' own part of the energy, without PUE: modelled, and measured (0 if it was not). */
    double gpu_joules, measured_gpu_joules;
    double measured_kwh, measured_cost;
};

/* What a job spent while the configuration named another currency. */
struct former_cost {
    char currency[16];
    double energy_cost, rent, charge;
};

struct job_status {
    int revision; /* rises with every write */
    int writer;   /* tells the writes of one term of leadership from those of others */
    enum job_state state;
    char reason[32];
    const char *message;  /* this and the next are shared texts */
    const char *evidence; /* what its run time is judged by, in words; or NULL */
    char *hindrance;      /* what keeps it from starting as planned, in words; or NULL */
    double deadline_s;    /* 0 for none */
    bool capped;          /* its namespace's limit has lowered its late cost or delay cost, */
    double cap_per_hour;  /* to this */

    struct planned_run plan;
    struct planned_run alternative;
    double later_deadline_s, later_saving; /* as in struct plan_job */
    bool spared_rent;                      /* it has waited in order to */
    char *interruption;                    /* that it has not run since, in words; or NULL */
    struct pod_set_assignments pod_sets;   /* of both, and of its whole group */
    struct planned_legs legs; /* empty where the plan implies them; see job_stored_legs() */
    struct names nodes;       /* one for each pod */
    int omitted_nodes;        /* that did not fit in the annotation that this was */
    int attempt;              /* counts releases */
    bool released;
    bool whole;           /* all pods of this attempt have been bound */
    double since_s;       /* when it was last promised GPUs, released or stopped */
    double running_s;     /* when all pods of this attempt were running; 0 until then */
    double first_start_s; /* 0 until it has run */
    double ended_s;
    bool booked; /* it has ended and is in the ledger */
    bool trial;  /* this attempt is only to learn its speed */

    int setbacks;       /* failed starts in a row */
    int crashes;        /* failed pods since its last long run */
    int failed_pods;    /* as last seen on the Job */
    int trials;         /* configurations tried in order to learn their speed */
    int declared_pods;  /* its own parallelism, */
    int chosen_pods;    /* and the one that andreas has put in its place */
    double retry_s;     /* no start before this */
    struct names avoid; /* nodes on which a start has failed */
    double avoid_until_s;
    double outgrown_gib; /* the most GPU memory that it has run out of, or 0 */
    char *setback;       /* why the last one failed, or NULL */

    char currency[16]; /* of the accounts and the plan; empty for the configuration's */
    struct accounts accounts;
    struct type_usages usages; /* how those divide */
    struct former_cost *former_costs;
    size_t former_cost_count;
    struct progress progress;
};

json_t *planned_run_to_json(const struct planned_run *run);
struct planned_run planned_run_from_json(const json_t *json);

/* Both use the keys `accounts`, `predicted` and `measured` of `json`. */
struct accounts accounts_read(const json_t *json);
void accounts_write(const struct accounts *accounts, json_t *json);

/* What is charged back, measured where it was. */
struct usage accounts_usage(const struct accounts *accounts);
/* Its electricity and rent, and the baseline's less that; 0 if it has no baseline. */
double accounts_bill(const struct accounts *accounts);
double accounts_saving(const struct accounts *accounts);

const char *job_state_name(enum job_state state);
bool job_state_is_final(enum job_state state);

/* NULL unless the text was signed for this UID. */
struct job_status *job_status_read(const char *text, const struct sign_key *key, const char *uid);
/* For readers that have no key. NULL if it is of no known version. */
struct job_status *job_status_from_json(const json_t *json);
json_t *job_status_to_json(const struct job_status *status, const char *currency);
char *job_status_write(const struct job_status *status, const struct decoder *decoder,
                       const char *uid);

/* Sets the money spent so far aside, unless it is in this currency. Returns whether it did. */
bool job_status_change_currency(struct job_status *status, const char *currency);

/* Of meeting the deadline: "93%", "over 99%" or "under 1%". */
struct chance_text {
    char text[16];
};
struct chance_text planned_run_chance(const struct planned_run *run);
/* Whether the run is likely enough to miss this deadline, 0 for none, for its owner to be warned.
 */
bool planned_run_is_at_risk(const struct planned_run *run, double deadline_s);
/* Whether it is late already, or its plan is at risk. */
bool job_status_is_at_risk(const struct job_status *status, double now_s);

/* What it adds to its team's recent use, with its GPU time spread evenly since its first start. */
double job_status_recent_gpus(const struct job_status *status, double now_s, double half_life_s);

struct job_status job_status_copy(const struct job_status *status);
void job_status_clear(struct job_status *status);
void job_status_free(struct job_status *status);

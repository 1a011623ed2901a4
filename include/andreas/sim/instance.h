/* A workload and a cluster to replay it on, and its JSON form. docs/simulator.md has the format.
 * It is the planner's own structs as they are at time 0, and the truth that the planner is not
 * told: when jobs arrive, how long they take, and which nodes fail.
 *
 * An instance owns all that it points to. Start from {0} and add with the functions here. */
#pragma once

#include "andreas/base/buf.h"
#include "andreas/base/error.h"
#include "andreas/base/map.h"
#include "andreas/base/names.h"
#include "andreas/model/job_annotations.h"
#include "andreas/planner/snapshot.h"

enum {
    INSTANCE_MAX_BYTES = 128 << 20,
    INSTANCE_MAX_NODES = 100000,
    INSTANCE_MAX_JOBS = 200000,
    INSTANCE_MAX_TYPES = 256,
    INSTANCE_MAX_TEAMS = 20000,
    INSTANCE_MAX_RESERVATIONS = 64,
    INSTANCE_MAX_GPUS = 1024,            /* of a node */
    INSTANCE_MAX_PODS = 4096,            /* of a configuration */
    INSTANCE_MAX_NODE_FLAGS = 250000000, /* node sets times nodes */
};

struct instance_type {
    char *name;
    double *watts; /* of a nominal node, by the number of busy GPUs from 0 */
    size_t watts_count;
};

/* Configurations that many jobs may share. Their run times are those of one epoch, and their flags
 * of allowed nodes are among instance.node_sets. */
struct instance_workload {
    char *name;
    struct snapshot_config *configs;
    size_t config_count;
};

/* What a job's `epochs` tell of its run time. */
enum declared {
    DECLARED_ESTIMATE,
    DECLARED_LIMIT,   /* it never takes longer */
    DECLARED_NOTHING, /* only the ratios between its configurations */
    DECLARED_COUNT,
};

struct instance_job {
    struct snapshot_job_spec spec;      /* less its configurations: see instance_job_configs() */
    struct snapshot_job_status *status; /* when it arrives; NULL for all zero */
    size_t workload;
    double epochs;
    enum declared declared;
    enum spot_choice spot; /* whether it may use nodes with interruptions */
    char *user;            /* whose other runs say something of this one; or NULL */
    double actual_factor;  /* true run time over that of `epochs` */
    double lost_at_stop_s; /* the most running time that a planned stop throws away */
    /* With instance.history: it really ran from then without a break, in its first configuration.
     */
    double recorded_start_s;
    int *recorded_nodes; /* one for each pod, or NULL if they are not known */
};

/* How an instance was made from what a site really ran. The lists hold sentences for its report. */
struct instance_history {
    char *command;
    char *time_zone;       /* of tzdata */
    struct names warnings; /* reasons to distrust the comparison */
    struct names assumptions;
    struct names left_out;
};

/* The node ends the jobs on it at start_s and takes none until end_s. */
struct instance_fault {
    int node;
    double start_s;
    double end_s;
};

/* As in a snapshot. GPUs are held but idle through both delays. */
struct instance_settings {
    double start_delay_s;
    double stop_delay_s;
    double min_run_s;
    double min_saving;
    double starvation_s;
};

struct instance {
    char *name;
    char *source;                     /* or NULL */
    double start_unix_s;              /* the date of time 0; 0 if it has none */
    char *currency;                   /* or NULL */
    struct instance_history *history; /* or NULL */
    struct tariff tariff;
    double pue;
    /* Defaults for the jobs and the configurations that are added. */
    double restart_s;
    double runtime_error;
    struct instance_settings settings;
    struct instance_type *types;
    size_t type_count;
    struct snapshot_node *nodes; /* each has fewer GPUs than its type's watts_count */
    size_t node_count;
    struct map node_sets; /* from a name to a flag for each node */
    struct snapshot_quota *quotas;
    size_t quota_count;
    struct snapshot_resource *resources;
    size_t resource_count;
    struct snapshot_team *teams;
    size_t team_count;
    struct snapshot_reservation *reservations; /* their flags are among node_sets */
    size_t reservation_count;
    bool one_pool;
    double half_life_s;              /* of recent use; 0 for the usual */
    struct snapshot_extras **extras; /* that pod sets point at */
    size_t extras_count;
    struct instance_workload *workloads;
    size_t workload_count;
    struct instance_job *jobs;
    size_t job_count;
    struct instance_fault *faults; /* append with MEM_PUSH */
    size_t fault_count;
};

/* Each copies what it is given and gives the other fields their defaults. The pointer is good until
 * the next addition of its kind. Node sets come after the last node. */
int instance_add_type(struct instance *instance, const char *name, const struct power_curve *power,
                      int most_gpus);
struct snapshot_node *instance_add_node(struct instance *instance, const char *name, int type,
                                        int gpus);
bool *instance_add_node_set(struct instance *instance, const char *name);
struct snapshot_quota *instance_add_quota(struct instance *instance, const char *name, int gpus);
struct snapshot_resource *instance_add_resource(struct instance *instance, const char *name,
                                                int64_t per_node);
struct snapshot_team *instance_add_team(struct instance *instance, const char *name);
/* Good for as long as the instance. */
const struct snapshot_extras *instance_add_extras(struct instance *instance,
                                                  const struct snapshot_extras *extras);
struct instance_workload *instance_add_workload(struct instance *instance, const char *name);
struct snapshot_config *instance_add_config(struct instance_workload *workload,
                                            const struct snapshot_config *config);
/* Equal pods that ask for nothing but GPUs. */
struct snapshot_config *instance_add_plain_config(const struct instance *instance,
                                                  struct instance_workload *workload, int type,
                                                  int pods, int gpus, double epoch_s);
struct instance_job *instance_add_job(struct instance *instance, const char *name, size_t workload);
void instance_clear(struct instance *instance);

/* Gives the node a copy of the curve. */
void instance_set_power(struct snapshot_node *node, const struct power_curve *power);
/* The node's curve if it drew what is usual for its type. It borrows the type's table. */
struct power_curve instance_nominal_power(const struct instance *instance,
                                          const struct snapshot_node *node);

/* The sigma that the planner is told for run times that are wrong by at most runtime_error. */
double instance_sigma(double runtime_error);

/* The configurations of a job as the planner takes them, in one allocation for free(). */
struct snapshot_config *instance_job_configs(const struct instance *instance,
                                             const struct instance_job *job);
/* Whether a replay predicts its run time, rather than take that of its configurations. */
static inline bool instance_job_is_predicted(const struct instance_job *job)
{
    return job->user || job->declared != DECLARED_ESTIMATE;
}
/* Of a job of a history. */
double instance_recorded_end_s(const struct instance *instance, const struct instance_job *job);
/* Never NULL. */
const struct snapshot_job_status *instance_job_status(const struct instance_job *job);
/* Makes a job that runs at time 0 wait instead, with the work that it has done. */
void instance_job_unplace(struct instance_job *job);

/* -1 if there is none. */
int instance_find_type(const struct instance *instance, const char *name);

/* Gives the type `count` nodes, not counting closed ones and those yet to be added. It adds empty
 * nodes the size of its last, for the pods that may use any node of the type. Or it removes its
 * last ones: jobs that ran there wait, and pods that were allowed there are allowed on as many
 * others. Recorded nodes are forgotten. */
enum status instance_resize(struct instance *instance, int type, int count, struct error *err);

struct instance_origin {
    const struct snapshot *snapshot;
    const char *const *type_names;
    double now_s;       /* becomes time 0 */
    double speedup;     /* seconds of the instance for each of the snapshot */
    double half_life_s; /* of its teams' recent use, in its own seconds; 0 for the usual */
};

/* An instance whose replay starts with that snapshot. A job truly takes what the planner expects,
 * and a stop loses half a checkpoint interval. Returns how many jobs it left out, as they could
 * never finish. A job whose nodes cannot hold it waits, and a figure that is beyond the format's
 * limits is brought within them. */
size_t instance_from_snapshot(const struct instance_origin *origin, struct instance *out);

/* "-" is standard input. On failure there is nothing to clear. */
enum status instance_read(const char *path, struct instance *out, struct error *err);
enum status instance_parse(const char *name, const char *text, size_t len, struct instance *out,
                           struct error *err);
/* Fails, naming the job, if one fits nowhere or runs where it cannot. Reading does this itself. */
enum status instance_check_fit(const struct instance *instance, struct error *err);

/* Whether the configuration could start if no job were there. */
bool instance_can_hold(const struct instance *instance, const struct snapshot_config *config);

void instance_write(const struct instance *instance, struct buf *out);

/* No schedule costs less, even one that knows the future and restarts for free. NAN if a price or
 * a job's draw can be negative. */
double instance_lower_bound(const struct instance *instance);

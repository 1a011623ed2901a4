/* One cycle of the controller: what all its stages read, and the timers that they set. */
#pragma once

#include "andreas/controller/controller.h"
#include "lifecycle.h"
#include "managed_job.h"
#include "pool_memory.h"

/* Of one ledger or profile. */
struct batch_retry {
    double after_s;
    int refusals; /* in a row */
    unsigned seen_cycle;
};

/* A node whose kubelet has refused pods for want of its GPUs. */
struct refusing_node {
    double refused_s; /* the last time, by the pod's word */
    double until_s;   /* it is closed until then */
    int closures;     /* in a row */
};

/* The statuses of one plan name the same minutes many times over. */
struct worded_minute {
    int64_t minute; /* since 1970 */
    struct time_text text;
};
enum {
    CYCLE_MINUTES = 4096
};

struct controller {
    struct controller_options options;
    struct map jobs; /* of struct managed_job, by UID */
    unsigned cycles;
    struct config *config; /* of the last cycle */
    unsigned config_changes;
    struct plan plan; /* the last, to start the next from */
    bool has_plan;
    double planned_s;
    double replan_s;
    struct run_time_history *history; /* of every namespace */
    uint64_t history_sources;         /* a digest of what it was built from */
    unsigned history_builds;
    double history_s;         /* when */
    size_t next_status;       /* the job whose turn it is */
    size_t next_retry;        /* the same among those whose writes have failed */
    struct map batch_retries; /* of struct batch_retry */
    struct write_records writes;
    double fetched_s; /* see train_jobs.h */
    struct pool_memory pools;
    struct map refusing_nodes; /* of struct refusing_node */
    struct map needs;          /* of struct shared_needs */
    struct map quota_usages;   /* of struct quota_usage */
    /* UIDs of jobs that were deleted before they said that they were booked, each with the time
     * until which another replica may remember it. The oldest first. */
    struct map deleted;
};

struct cycle {
    struct controller *controller;
    const struct controller_options *options;
    const struct config *config;
    double now_s;
    struct view view;
    struct inventory inventory;
    struct tariff tariff;
    struct energy_prices prices;
    struct managed_job **jobs;
    size_t job_count;
    struct shared_needs **needs; /* of those jobs, each once */
    size_t needs_count;
    struct quota_usage **quota_usages; /* likewise */
    size_t quota_usage_count;
    struct map groups;
    struct map workloads;    /* Kueue's, by the UID of their jobs; borrowed */
    struct map quotas;       /* borrowed struct objects, by namespace */
    struct objects gpuless;  /* jobs and pods that have a status or a hold, and need no GPUs */
    struct map room_given;   /* of struct resources, by node; see room.h */
    struct objects strayed;  /* JobSets whose TrainJob is not known; borrowed */
    struct objects misgated; /* pods that are gated but not planned; borrowed */
    struct objects excused;  /* pods whose ends their Jobs are not to count; borrowed */
    struct worded_minute *minutes;
    bool replan;
    double wake_s;
    int calls;       /* to the API server, in this stage */
    bool outage;     /* the server may be down, so the other calls wait */
    double waited_s; /* for answers */
};

/* Takes over the view. It has no jobs until they are observed. */
void cycle_init(struct cycle *cycle, struct controller *controller, struct view view, double now_s);
void cycle_clear(struct cycle *cycle);

/* Asks for another cycle by then. True if that time has come. */
bool cycle_due(struct cycle *cycle, double time_s);
/* The same for another plan; only while one is being made. */
bool cycle_replan_due(struct cycle *cycle, double time_s);

bool cycle_leads(const struct cycle *cycle);
/* Whether writes that only inform must give way to a new cycle. */
bool cycle_is_pressed(const struct cycle *cycle);
/* Whether a stage that may make `most` calls may make another. If not, another cycle follows. */
bool cycle_may_call(struct cycle *cycle, int most);

/* Applies an event as of now. A change of state voids the job's message, and asks for a write. */
void cycle_apply(const struct cycle *cycle, struct managed_job *managed, enum job_event event);

/* What the controller keeps for one job from cycle to cycle. */
#pragma once

#include "andreas/jobs/gang.h"
#include "inventory.h"
#include "write_records.h"

/* Its pods in this cycle. The first six leave out pods that have ended. */
struct pod_counts {
    const struct pod **bound;
    size_t bound_count;
    int staying;               /* bound and not being deleted */
    int running;               /* of those */
    int unbound;               /* and not being deleted */
    const char *unschedulable; /* why one of those is, or NULL */
    bool pinned;               /* that one is, so it was tried on only a few nodes */
    const char *stalled;       /* why a bound one cannot start, or NULL */
    const struct pod *evicted; /* the last of this attempt to be, or NULL */
    const struct pod *refused; /* by the kubelet of a node that it did not yet avoid, or NULL */
    const struct pod *out_of_memory; /* on a larger GPU than any before, or NULL */
    int succeeded;
    struct objects finished; /* of a sweep or an operator's, those that are bound; borrowed */
    int succeeded_due;       /* in the roles that are due; see operator_pods.h */
    int gpuless_bound, gpuless_unbound; /* likewise, and counted nowhere else */
    double ended_s;                     /* when the last one that had been bound ended */
    double ran_s;                       /* the longest run of those */
};

struct metered_pod {
    struct node_rates rates;
    int gpus;
    int other_gpus;   /* busy on its node */
    double gpu_watts; /* as in job_meter */
    const char *gpu_type;
    double price_per_gpu_s;
    size_t node; /* in the inventory of the cycle that metered it */
};

/* What it was using at the last cycle, and so is charged for until the next. */
struct job_meter {
    bool known;
    struct metered_pod *pods;
    size_t pod_count;
    int gpus;
    double work_per_s;      /* of its predicted work, on nodes of speed 1 */
    double gpu_watts;       /* its own draw for each GPU; 0 for its nodes' figure */
    double pace;            /* 0 unless it is running; else its slowest node's speed */
    struct segment segment; /* its configuration, and the time expected on it */
    double last_running_s;
};

/* One way in which it can run. Of unequal pods, `gpus` is the most. */
struct job_config {
    int type;
    int gpus; /* per pod */
    int pods;
    struct duration run;
    double span_penalty[SPAN_COUNT];
    double gpu_watts;
};

/* Kept for as long as `key` stays the same. */
struct job_configs {
    uint64_t key;
    struct job_config *items;
    size_t count;
    bool guessed; /* their times rest on nothing of its own, as of the last update */
    bool larger;  /* they have more GPU memory than it has run out of */
};

/* How much work it is. Kept until the evidence changes. */
struct job_work {
    uint64_t key;
    struct run_time_prediction prediction;
    double worked_s; /* that it was conditioned on */
};

struct sweep_state {
    /* Of double: by UID, when each pod began, and by node, since when a lane there is empty. */
    struct map since;
    uint64_t progress_key;
    double widened_s;
    double margin_s;     /* by which its lanes are due before it is */
    double stop_after_s; /* after a pod could not be stopped */
    double untracked_s;  /* since when a pod that stays has lacked its Job's finalizer, or 0 */
    bool narrowed;       /* in this cycle */
    struct map stopping; /* of double: by UID, since when a pod is to be deleted */
};

/* Of one pod of a pod set. */
struct set_needs {
    struct shared_needs *shared; /* see needs.h */
    struct resources each;
    int slots; /* in status.nodes, while a job of several sets is released */
};

/* What admission was last seen to add to the pods of one of an operator's roles. */
struct added_requests {
    char role[64]; /* empty after the last */
    int64_t cpu_milli, memory_bytes;
};

/* See obstacles.h. */
struct job_obstacle {
    enum plan_reason reason;
    const char *text; /* opens the message for that reason; NULL for the usual words */
};

/* An Event that waits for the write that makes it true. */
struct announcement {
    bool warning;
    const char *reason;
    char *message;
};

/* A write of its status that is not yet known to have landed. */
struct unconfirmed_write {
    struct job *before; /* a reference to the job as it was; NULL if there is no such write */
    enum write_purpose purpose;
    int revision;
    size_t announcements; /* that it makes true */
    int parallelism;      /* that it gives a sweep, or 0 */
    bool failed;          /* which a write that landed may also have */
};

/* How its writes have fared. See unwritable.h. */
struct write_trouble {
    bool under_way;   /* one has no answer yet */
    bool blocked;     /* they keep failing, or all in its namespace do */
    char *start_test; /* the key of the dry runs of a start that has failed, until one passes */
    bool yielding;    /* it gets no new GPUs, as its last write or a start beside it failed */
    bool chose_stop;  /* andreas has, and could do without */
    int failed_stops;
    double pinned_until_s; /* it is not stopped by choice before then */
    bool pinned;
    double warned_s;
};

/* What has befallen its pods. See mishaps.h. */
struct mishap_memory {
    double evicted_s;    /* the last eviction that it was told of */
    bool lacks_evicted;  /* an evicted pod has not been replaced */
    double forgotten_s;  /* refusals in this attempt before then have been avoided long enough */
    int excused;         /* ends of pods that its Job may back off for, though it counts none */
    double pods_after_s; /* its Job may make no pod until then */
    bool warned_of_removal;
    struct map unprepared; /* of double, by UID; see unprepared_claims.h */
};

/* The pods of one role of a gang, in this cycle. */
struct group_role {
    int least;
    int present; /* as for the group */
    int waiting;
};

/* Jobs that start together, in this cycle. */
struct group {
    struct managed_job **waiting; /* not yet admitted; equal ones adjacent, the widest first */
    size_t waiting_count;
    int size; /* as stated; 0 if not */
    /* Pods that exist and have not failed, with GPUs or without; of a role, at most its minimum. */
    int present;
    const struct pod_gang *gang; /* that says how large it is, or NULL */
    struct group_role *roles;    /* for each of that one's */
    int later_gpus;              /* for pods that are made only once the others run */
    int placed;                  /* GPU pods that are bound and staying */
    int succeeded;
    int under_way;               /* admitted, and not ended */
    struct objects ended;        /* borrowed pods that have succeeded */
    double oldest_s;             /* when its first live member was made */
    double newest_s;             /* when its last member appeared */
    double settled_s;            /* when no more are expected, by the time of its youngest */
    double owned_s;              /* when the oldest job that has a live member was made */
    uint64_t controller;         /* of a live member */
    bool spare;                  /* it is one member, beyond the minimum of its own group */
    int type;                    /* of the GPUs of a member under way, or -1 */
    const struct gpu_node *node; /* of that member, or NULL */
};

struct managed_job {
    struct job *job; /* a reference */
    uint64_t id;     /* in snapshots */
    bool gone;
    unsigned seen_cycle;
    double first_seen_s;

    /* In force. It runs ahead of the stored one, and gives way to a stored one of a later revision.
     */
    struct job_status status;
    struct accounts counted; /* what the metrics already hold, or another leader's do */
    bool counted_end;
    bool edited; /* the plan or message is worth a write */
    struct announcement *announcements;
    size_t announcement_count;
    bool written; /* a write of its status has succeeded, so it is no old copy */
    double written_s;
    struct unconfirmed_write unconfirmed;
    struct write_trouble writes;
    struct mishap_memory mishaps;
    double forecast_after_s; /* forecasts are rewritten ever more rarely */
    int forecasts;
    float put_off_s; /* by which its plan is later than the forecast, to find room */

    struct job_meter meter;
    struct job_work work;
    size_t node_guess; /* the index that its first node had in the inventory of the last plan */
    struct job_configs configs;
    struct set_needs *needs; /* for each pod set */
    uint64_t needs_key;
    struct sweep_state sweep;
    struct added_requests *added; /* or NULL */
    struct names room;            /* see room.h */
    unsigned assumed_cycle;       /* the last in which the inventory counted its slots */
    double assumed_s;             /* when it was reserved GPUs that were not yet free */
    double short_s;               /* since when it has had too few pods; 0 if it has enough */
    double podless_s;             /* since when it has succeeded, but none of its pods */
    bool stuck;         /* a stopped pod has outstayed its grace period on a working node */
    bool shrunk;        /* in this run; see operator_pods.h */
    bool deleted_alive; /* so if it fails, that is why */
    bool expired;       /* it has used up its time limit */
    bool doomed;        /* it cannot be suspended, and the rest of its gang did not start */
    double removed_s;   /* when its deletion was last asked for */
    bool outgrown;      /* it has been told that its raised parallelism must wait */
    uint64_t problem;   /* digest of the last one warned of */

    /* Once it has ended */
    double end_seen_s;
    bool measuring;    /* its energy is being looked up */
    bool entered;      /* the ledger has it, or never will, and the metrics have all its spending */
    bool entered_here; /* by this controller */
    bool taught;       /* its profile has learned from it, or has nothing to learn */

    /* Valid for one cycle */
    double created_s;
    struct pod_counts pods;
    struct job_obstacle obstacle; /* while a plan is being followed */
    struct group *group;          /* or NULL */
    int role;                     /* in its group, or -1 */
    bool restated;                /* its plan is that of this cycle */
    bool held;                    /* it is not to be planned */
    bool left_alone;              /* the verbs may yet place it */
};

/* Both take the reference to `job`. */
struct managed_job *managed_job_new(struct job *job, double now_s);
void managed_job_set(struct managed_job *managed, struct job *job);
void managed_job_free(void *managed);
/* Puts the stored status in force. `writer` is this controller's. */
void managed_job_take_status(struct managed_job *managed, int writer);

/* Each has the processor fetch a part of it, at a depth of mem_ahead(): what the planner is told,
 * and what a new plan is compared with. */
void managed_job_prefetch_terms(const struct managed_job *managed, int depth);
void managed_job_prefetch_plan(const struct managed_job *managed, int depth);

const char *managed_job_resource(const struct managed_job *managed);
/* How many pods of this set it is planned with, if it has several sets. */
int managed_job_set_pods(const struct managed_job *managed, size_t set);
/* Whether those add up to status.nodes. */
bool managed_job_has_all_slots(const struct managed_job *managed);
/* The pod set, and the size, of the pod for which status.nodes has this entry. */
size_t managed_job_slot_set(const struct managed_job *managed, size_t slot);
struct resources managed_job_slot(const struct managed_job *managed, size_t slot);
/* For each entry of status.nodes, whether a pod that is staying has it. The caller frees it. */
bool *managed_job_taken_slots(const struct managed_job *managed);
struct job_costs managed_job_costs(const struct managed_job *managed, const struct config *config);
/* How many jobs share the lateness of its planned run. */
int managed_job_sharers(const struct managed_job *managed);
bool managed_job_can_stop(const struct managed_job *managed);
/* Whether one of its bound pods is neither being deleted nor about to be. */
bool managed_job_keeps(const struct managed_job *managed, const struct pod *pod);
/* By its object or its pods, whichever is ahead. */
int managed_job_succeeded(const struct managed_job *managed);
/* How many of all its pods have yet to succeed. */
int managed_job_pods_left(const struct managed_job *managed);
/* Whether its progress is the count of its pods that have succeeded, and not its running time. */
bool managed_job_counts_pods(const struct managed_job *managed);
/* How many of its planned pods have yet to succeed. */
int managed_job_pods_wanted(const struct managed_job *managed);

/* Changes what it says of itself, and nothing else; a change of text is worth a write. */
void managed_job_say(struct managed_job *managed, const char *reason, const char *text);
void managed_job_announce(struct managed_job *managed, bool warning, const char *reason,
                          const char *format, ...) __attribute__((format(printf, 4, 5)));
/* The first so many. */
void managed_job_forget_announcements(struct managed_job *managed, size_t count);

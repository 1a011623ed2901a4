/* What a site really ran, whichever scheduler ran it: its nodes, and the jobs that held GPUs. Times
 * are Unix times. A history owns all that it points to but its zone. */
#pragma once

#include "andreas/base/map.h"
#include "andreas/config/config.h"

#define SITE_STILL_RUNNING "Jobs that were still running, counted for as long as they had run"

struct site_node {
    char *name;
    struct gpu_type type;
    int gpus;
    struct rent_terms rent; /* all 0 if it is owned */
};

/* Equal pods of a job. */
struct site_pods {
    const char *type; /* as the record spells it, from site_text(); NULL if it names none */
    int count;
    int gpus; /* of each */
    int node; /* of a single pod: an index in history.nodes; else -1 */
};

/* One stretch on GPUs. A job that was requeued or retried has one for each attempt. */
struct site_job {
    char *name;                 /* unique */
    const char *user, *account; /* from site_text(), or NULL. A namespace is an account. */
    double submit_s;            /* from when it could have started */
    double start_s;
    double run_s;
    double fringe_s;   /* at most this long at either end, only some of its pods ran */
    double limit_s;    /* 0 for none */
    double deadline_s; /* its own; 0 for none */
    bool service;      /* somebody waits for it, so that it is never put off by choice */
    struct site_pods *pods;
    size_t pods_count;
};

/* How often something was met. */
struct site_tally {
    const char *what; /* static */
    size_t count;
    char *first;
};

struct site_tallies {
    struct site_tally *items;
    size_t count;
};

struct site_history {
    /* Jobs are kept if they were submitted from since_s and before until_s. */
    double since_s, until_s;
    const struct time_zone *zone;

    struct site_node *nodes;
    size_t node_count;
    struct names ignored_types; /* whose jobs are left out */
    struct site_job *jobs;
    size_t job_count;
    struct site_tallies left_out;
    struct site_tallies remarks; /* on jobs that were kept */
    const char *caveat; /* an assumption that goes with this kind of record; static, or NULL */
    struct map texts;
};

/* Of all time. */
void site_init(struct site_history *history, const struct time_zone *zone);
void site_clear(struct site_history *history);

/* From a list like "V100=3x8,T4=2x4". "T4=0" leaves out the jobs on that type. */
enum status site_add_nodes(struct site_history *history, const char *list,
                           const struct config *config, struct error *err);

/* Whether a type is a MIG device, like "a100_1g.5gb", which must not pass for its whole GPU. */
bool site_names_slice(const char *type);

/* A copy that lasts as long as the history, the same for equal texts; NULL for "" and NULL. */
const char *site_text(struct site_history *history, const char *text);
void site_count(struct site_tallies *tallies, const char *what, const char *example);
/* Appends them. */
void site_tallies_copy(const struct site_tallies *from, struct site_tallies *to);
void site_tallies_clear(struct site_tallies *tallies);
/* Appends a line for each, like "Steps of jobs: 12 (first: 7.batch)". */
void site_list(const struct site_tallies *tallies, struct names *lines);

/* If not, it counts the job as left out. */
bool site_is_in_period(struct site_history *history, const struct site_job *job);
/* Copies the name and the pods. Fails if an instance could not hold another job. */
enum status site_add_job(struct site_history *history, const struct site_job *job,
                         struct error *err);

/* Of records that take long to read. The share is NAN if their size is unknown. */
struct site_progress {
    void (*report)(void *context, size_t records, double share); /* may be NULL */
    void *context;
};

/* What a Job, or a pod, asks of andreas. */
#pragma once

#include "andreas/objects/job_status.h"
#include "andreas/objects/labels.h"
#include "andreas/objects/membership.h"
#include "andreas/objects/pin.h"
#include "andreas/objects/requests.h"

/* On a Job whose `suspend` is andreas's to write, as opposed to its owner's. */
#define QUEUED_ANNOTATION ANNOTATION_PREFIX "queued"
/* Asks, in a dry run, for the Job to be planned, and holds the answer. */
#define ESTIMATE_ANNOTATION ANNOTATION_PREFIX "estimate"

/* On an operator's object: which role andreas has resized, and from what. */
#define RESIZED_ANNOTATION ANNOTATION_PREFIX "resized"
/* On one that has used up its time limit, and has no deadline that andreas could set. */
#define EXPIRED_ANNOTATION ANNOTATION_PREFIX "expired"
/* See jobs/train_job.h. */
#define RUNTIME_COPY_ANNOTATION ANNOTATION_PREFIX "training-runtime"

/* See cron_job.h. */
#define INHERITED_ANNOTATION ANNOTATION_PREFIX "inherited"
/* A JSON object of the annotations that its Namespace gave it. See namespace.h. */
#define DEFAULTED_ANNOTATION ANNOTATION_PREFIX "defaulted"
/* The user who created it, as the webhook saw. */
#define SUBMITTER_ANNOTATION ANNOTATION_PREFIX "submitted-by"

/* What tells jobs that can be expected to take alike from others. */
struct job_keys {
    uint64_t kind;    /* its images, whatever their tags, and commands */
    uint64_t variant; /* with those tags, its arguments, environment and declared work */
    uint64_t variant_without_env; /* ledgers may hold a history under this key too */
};

struct job_spec {
    struct job_annotations annotations;
    uint64_t digest;         /* of everything but the status */
    char *problem;           /* what is wrong with the annotations that were left out, or NULL */
    bool bad_value;          /* one of those does not parse; else they are only unknown */
    const char *constraints; /* from constraints.h; a shared text */
    struct labels pod_labels;
    struct job_keys keys;
    double grace_s;
    bool resizable;        /* it has one trainer container */
    bool counts_evictions; /* as failures, by its own podFailurePolicy */
    bool stoppable;        /* a Job with checkpoints, or one that may run again */
    bool takes_spot;
    enum pin_state pin;
    char *submitter;               /* or NULL */
    const char *stated_terms;      /* while its Namespace's defaults are due; a shared text */
    bool for_kueue;                /* and the operator leaves such jobs to it */
    bool kueue_admitted;           /* likewise */
    char *group;                   /* from a pod-group label or a membership, or NULL */
    struct membership *membership; /* or NULL */
    int group_size;                /* 0 if not stated */
    bool tracked;                  /* it is a pod whose end its Job will count */
    uint64_t controller;           /* a digest of the UID of its object's; 0 for none */
    struct job_status *status;     /* NULL if there is none, or it is not signed */
};

/* `object` is a Job or a pod, and `pod` its template or itself. The annotations of `object` win. */
struct job_spec *job_spec_read(const json_t *object, const json_t *pod,
                               const struct requests *requests, const struct decoder *decoder);
void job_spec_free(struct job_spec *spec);

/* The annotations of an object that people write, as JSON; NULL for none. The caller frees it. */
char *job_spec_terms(const json_t *object);
/* Fills `out` with the spec of a pod that has a membership, under the terms of its owner, which
 * win. It borrows from `spec`, and needs job_spec_clear_terms() alone. */
void job_spec_overlay(struct job_spec *out, const struct job_spec *spec, const char *owner_terms,
                      const char *gpu_resource, const struct config *config);
void job_spec_clear_terms(struct job_spec *spec);

/* Whether andreas alone writes this annotation. */
bool job_spec_is_own_annotation(const char *key);
/* Whether it is one of andreas's keys that people write. */
bool job_spec_is_term(const char *key);
/* Those of its CronJob's annotations that a Job carries and that neither it nor its pod template
 * overrides. A new reference, or NULL. */
json_t *job_spec_inherited(const json_t *job);
/* What time is worth to it, within its namespace's limit. */
struct job_costs job_spec_costs(const struct job_spec *spec, const char *namespace, double submit_s,
                                const struct config *config);

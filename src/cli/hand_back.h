/* What `release` does with an object of each kind: it hands it back, or lists it as left. */
#pragma once

#include "andreas/jobs/job.h"
#include "andreas/kube/client.h"
#include "release_report.h"

struct release;

/* A collection that is gone through. */
struct release_source {
    const char *noun;
    struct kube_ref collection;
    const char *field_selector;
    const struct job_kind *kind; /* or NULL */
    /* CONFLICT and UNAVAILABLE have it called again, with the object read afresh. */
    enum status (*hand_back)(struct release *release, const json_t *object, struct error *err);
};

struct release {
    const struct kube_api *api;
    bool dry_run;
    struct decoder decoder; /* of the default configuration */
    struct release_source source;
    struct map moved; /* the UIDs of those whose templates named andreas */
    bool has_kueue;
    struct names checks; /* the AdmissionChecks that andreas answered */
    struct leftovers leftovers;
    int changed, failed;
};

/* Of an object of the present source. */
struct kube_ref release_ref_of(const struct release *release, const json_t *object);

enum status hand_back_job(struct release *release, const json_t *listed, struct error *err);
enum status hand_back_pod(struct release *release, const json_t *pod, struct error *err);
enum status hand_back_cron_job(struct release *release, const json_t *listed, struct error *err);
enum status hand_back_controller(struct release *release, const json_t *object, struct error *err);
enum status hand_back_check(struct release *release, const json_t *object, struct error *err);
enum status hand_back_queue(struct release *release, const json_t *object, struct error *err);

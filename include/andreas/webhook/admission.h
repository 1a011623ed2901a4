/* The webhooks: POST /opt-in, /mutate-job, /mutate-cronjob, /mutate-pod, /check-namespace and
 * /warn. They keep no state. */
#pragma once

#include "andreas/cache/cache.h"
#include "andreas/http/http.h"
#include "andreas/kube/api.h"

enum {
    ADMISSION_ROUTE_COUNT = 6
};

struct admission {
    struct cache *cache;
    /* Optional. Answers the dry run of a Job that carries ESTIMATE_ANNOTATION, with the text that
     * replaces that annotation's value. The caller frees it. */
    char *(*estimate)(void *context, const json_t *job, double now_s);
    void *context;
    const struct kube_api *api; /* for a Namespace that is not yet in the cache; or NULL */
};

/* Borrows `admission`. */
void admission_routes(struct admission *admission, struct http_route routes[ADMISSION_ROUTE_COUNT]);

/* One object under review. */
struct admission_request {
    json_t *object;    /* changed in place */
    const json_t *old; /* NULL on CREATE */
    const char *user;  /* who asks, or NULL */
    bool dry_run;
    bool recurs; /* it is the template of Jobs to come */
    double now_s;
    json_t *warnings; /* an array, or NULL */
};

/* INVALID refuses the object, for the reason in err. */
enum status admission_job(const struct admission *admission, struct admission_request *request,
                          struct error *err);
enum status admission_pod(const struct admission *admission, struct admission_request *request,
                          struct error *err);
enum status admission_cron_job(const struct admission *admission, struct admission_request *request,
                               struct error *err);
/* For an object of a managed Namespace, before the others. */
enum status admission_opt_in(const struct admission *admission, struct admission_request *request,
                             struct error *err);
enum status admission_namespace(const struct admission *admission,
                                struct admission_request *request, struct error *err);
/* For an object that does not name andreas as its scheduler. It only warns. */
enum status admission_other_scheduler(const struct admission *admission,
                                      struct admission_request *request, struct error *err);

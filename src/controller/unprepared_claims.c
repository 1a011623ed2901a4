#include "unprepared_claims.h"

#include <math.h>
#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/base/log.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "setbacks.h"
#include "sweep.h"

enum {
    MAX_CALLS = 20
};

static const double patience_s = 2;

struct pod_events {
    bool got_further;
    char *failure; /* the kubelet's words, or NULL */
};

static void read_event(void *context, const json_t *event)
{
    struct pod_events *events = context;
    const char *reason = json_text_of(event, "reason");
    events->got_further |= text_equal(reason, "Pulling") || text_equal(reason, "Pulled") ||
                           text_equal(reason, "Created");
    if (text_equal(reason, "FailedPrepareDynamicResources") && !events->failure)
        events->failure = mem_printf("%.240s", json_text_or_empty(event, "message"));
}

/* NULL if it is getting on, or nothing can be told. The caller frees it. */
static char *why_stuck(struct cycle *cycle, const struct pod *pod)
{
    struct pod_events events = {0};
    char *selector = mem_printf("involvedObject.uid=%s", pod->object.uid);
    struct kube_listing listing = {{"/api/v1", "events", .namespace = pod->object.namespace},
                                   selector,
                                   .each = read_event,
                                   .context = &events};
    struct kube_scope scope;
    struct error err;
    kube_scope_init(&scope, cycle->options->background_api, patience_s, NULL);
    bool read = kube_list(&scope.api, &listing, NULL, &err) == STATUS_OK;
    cycle->calls++;
    if (!read)
        log_warn("cannot read a pod's Events", "error", err.text);
    char *why =
        !read || events.got_further ? NULL
        : events.failure
            ? mem_printf("the kubelet of %s could not prepare the ResourceClaims of pod %s (%s)",
                         pod->node, pod->object.name, events.failure)
            : mem_printf(
                  "the kubelet of %s has not made the ResourceClaims or volumes of pod %s ready",
                  pod->node, pod->object.name);
    free(events.failure);
    free(selector);
    return why;
}

/* Takes the text. A gang that has run keeps its pods, unless it loses nothing by a stop. */
static void give_up(struct cycle *cycle, struct managed_job *managed, const struct pod *pod,
                    char *why)
{
    bool one_lane = managed->job->sweep && managed->pods.staying > 1;
    bool stops =
        managed->job->kind->suspend && !one_lane &&
        (!managed->pods.running || !managed->status.running_s || managed_job_can_stop(managed));
    if (!stops && !one_lane) {
        managed_job_announce(managed, true, "PodCannotStart", "Held up: %s", why);
        free(why);
        return;
    }
    managed_job_announce(managed, true, "StartTimedOut",
                         "%s was given up after %s and its GPUs freed: %s",
                         stops ? "The start" : "A pod",
                         timefmt_duration(cycle->config->jobs.start_timeout_s).text, why);
    stats_count(cycle->options->stats, COUNT_START_TIMEOUTS);
    setbacks_avoid(cycle, managed, pod->node);
    if (stops) {
        setbacks_refused(cycle, managed, why);
        return;
    }
    sweep_stop_pod(cycle, managed, pod);
    cycle->replan = true;
    free(why);
}

/* When the pod is next to be looked into. */
static double *due_s_of(const struct cycle *cycle, struct map *before, struct map *now,
                        const struct pod *pod)
{
    double *due_s = map_remove(before, pod->object.uid);
    if (!due_s)
        *(due_s = MEM_NEW(double, 1)) = cycle->now_s + cycle->config->jobs.start_timeout_s;
    map_put(now, pod->object.uid, due_s);
    return due_s;
}

void unprepared_claims_check(struct cycle *cycle, struct managed_job *managed)
{
    struct map before = managed->mishaps.unprepared;
    managed->mishaps.unprepared = (struct map){0};
    for (size_t i = 0; i < managed->pods.bound_count && managed->status.released; i++) {
        const struct pod *pod = managed->pods.bound[i];
        if (!pod->unprepared || !managed_job_keeps(managed, pod))
            continue;
        double *due_s = due_s_of(cycle, &before, &managed->mishaps.unprepared, pod);
        if (!cycle_due(cycle, *due_s) || !cycle_may_call(cycle, MAX_CALLS))
            continue;
        char *why = why_stuck(cycle, pod);
        *due_s = why ? INFINITY : cycle->now_s + cycle->config->jobs.start_timeout_s;
        cycle_due(cycle, *due_s);
        if (why)
            give_up(cycle, managed, pod, why);
    }
    map_clear(&before, free);
}

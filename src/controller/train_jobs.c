#include "train_jobs.h"

#include "andreas/base/json.h"
#include "andreas/cache/watch.h"
#include "sender.h"

enum {
    MAX_CALLS = 200, /* with the starts and stops */
    REPEAT_S = 10,
};

static void fetch(struct cycle *cycle, const struct object *job_set)
{
    if (!sender_may_send(cycle, write_target_of(job_set), WRITE_NOTE) ||
        !cycle_may_call(cycle, MAX_CALLS))
        return;
    json_t *patch = json_object(), *reply;
    json_put(patch, "metadata.annotations", RUNTIME_COPY_ANNOTATION, json_string(""));
    struct write_request request = {write_target_of(job_set), WRITE_NOTE, kube_patch,
                                    watch_kind_ref(job_kind_called("trainjob"), job_set->namespace),
                                    patch};
    request.ref.name = job_set->name;
    sender_send(cycle, &request, &reply, &(struct error){0});
    if (reply)
        object_drop(cache_learn(cycle->options->cache, KIND_JOB, reply));
    json_decref(reply);
    json_decref(patch);
}

void train_jobs_fetch_missed(struct cycle *cycle)
{
    struct controller *controller = cycle->controller;
    if (!cycle->strayed.count || !cycle->options->webhooks ||
        !cycle_due(cycle, controller->fetched_s + REPEAT_S))
        return;
    controller->fetched_s = cycle->now_s;
    for (size_t i = 0; i < cycle->strayed.count; i++)
        fetch(cycle, cycle->strayed.items[i]);
}

#include "andreas/jobs/job.h"

#include <assert.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/shared_text.h"
#include "andreas/base/text.h"
#include "andreas/jobs/kueue_job.h"
#include "andreas/objects/namespace.h"
#include "andreas/objects/opt_in.h"
#include "kinds.h"

const struct job_kind *const job_kinds[] = {&batch_job_kind,
                                            &pytorch_job_kind,
                                            &train_job_kind,
                                            &job_set_kind,
                                            &ray_job_kind,
                                            &pod_group_kind,
                                            NULL};

static_assert(COUNT_OF(job_kinds) <= MAX_JOB_KINDS, "raise MAX_JOB_KINDS");

const struct job_kind *job_kind_of(const json_t *json)
{
    const char *api_version = json_text_of(json, "apiVersion"), *name = json_text_of(json, "kind");
    const struct job_kind *const *kind = job_kinds;
    while (*kind &&
           !(text_equal(name, (*kind)->kind) && text_equal(api_version, (*kind)->api_version)))
        kind++;
    return *kind;
}

static bool is_called(const struct job_kind *kind, const char *word)
{
    size_t len = strcspn(word, "."), group_len = strcspn(kind->api_version, "/");
    const char *names[] = {kind->noun, kind->resource, kind->short_name}, *group = word + len;
    if (*group &&
        (strlen(++group) != group_len || strncasecmp(group, kind->api_version, group_len) != 0))
        return false;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i] && strlen(names[i]) == len && strncasecmp(names[i], word, len) == 0)
            return true;
    return false;
}

const struct job_kind *job_kind_called(const char *word)
{
    const struct job_kind *const *kind = job_kinds;
    while (*kind && !is_called(*kind, word))
        kind++;
    return *kind;
}

bool job_is_part(const json_t *json)
{
    const struct job_kind *kind = job_kind_of(object_controller(json));
    return kind && kind->custom;
}

bool job_names_andreas(const struct job_kind *kind, const json_t *json)
{
    json_t *templates = kind->templates(json), *template;
    size_t index;
    bool named = kind->makes_pods && opt_in_is_set(json);
    json_array_foreach (templates, index, template)
        named |= text_equal(json_text_at(template, "spec.schedulerName"), SCHEDULER_NAME);
    json_decref(templates);
    return named;
}

const char *job_template_annotation(const struct job_kind *kind, const json_t *json,
                                    const char *key)
{
    json_t *templates = kind->templates(json);
    const char *value = NULL;
    for (size_t i = 0; !value && i < json_array_size(templates); i++)
        value = json_text_of(json_at(json_array_get(templates, i), "metadata.annotations"), key);
    json_decref(templates);
    return value;
}

bool job_is_on_hold(const struct job_kind *kind, const json_t *json)
{
    static const char key[] = ANNOTATION_PREFIX "hold";
    const char *own = json_text_of(json_at(json, "metadata.annotations"), key);
    return job_annotations_say_hold(own ? own : job_template_annotation(kind, json, key));
}

bool job_is_suspended(const struct job_kind *kind, const json_t *json)
{
    return kind->suspend_at && json_true_at(json_at(json, kind->suspend_at), "suspend");
}

struct job *job_decode(const json_t *json, const struct decoder *decoder)
{
    const struct job_kind *kind = job_kind_of(json); /* a list of Jobs names no kinds */
    struct job *job = (kind && kind->custom ? kind : &batch_job_kind)->decode(json, decoder);
    if (job && !job->part && namespace_defaults_are_due(json)) {
        json_t *templates = job->kind->templates(json);
        job->spec->stated_terms = shared_text_take(namespace_stated_terms(json, templates));
        json_decref(templates);
    }
    return job;
}

struct job *job_of(const struct object *object, const struct job *owner, const struct job *last)
{
    if (object->kind == KIND_JOB)
        return object_keep(object);
    return pod_group_member((const struct pod *)object, owner, last);
}

struct job *job_updated(const struct job *job, const struct object *object)
{
    if (job->kueues)
        return kueue_job_updated(job, (const struct job *)object);
    return job_of(object, object->kind == KIND_POD ? pod_group_owner(job) : NULL, job);
}

const struct job_status *job_stored_status(const struct object *object)
{
    if (object->kind == KIND_JOB)
        return ((const struct job *)object)->status;
    const struct pod *pod = (const struct pod *)object;
    return object->kind == KIND_POD && pod->spec ? pod->spec->status : NULL;
}

struct planned_legs job_stored_legs(const struct object *object, const struct job_status *status)
{
    const struct planned_run *plan = &status->plan;
    const struct pod_set_assignments *sets = &status->pod_sets;
    struct planned_legs legs = {0};
    if (!*plan->gpu_type)
        return legs;
    if (status->legs.count)
        return planned_legs_copy(&status->legs);
    bool alone = object->kind == KIND_POD; /* its plan counts the pods of its whole group */
    if (alone || !sets->count)
        planned_legs_add(&legs, plan->gpu_type, plan->gpus * (alone ? 1 : plan->pods),
                         plan->start_s, plan->finish_s);
    for (size_t i = 0; !alone && i < sets->count; i++)
        planned_legs_add(&legs, *sets->items[i].gpu_type ? sets->items[i].gpu_type : plan->gpu_type,
                         sets->items[i].gpus * sets->items[i].pods, plan->start_s, plan->finish_s);
    return legs;
}

int pod_set_compare(const struct pod_set *a, const struct pod_set *b)
{
    int order = requests_compare(a->requests, b->requests);
    return order ? order : strcmp(a->constraints, b->constraints);
}

const struct requests *job_requests(const struct job *job)
{
    return job->pod_sets[0].requests;
}

bool job_has_gpus(const struct job *job)
{
    return requests_gpus(job_requests(job)) && (!job->roles || job_parallelism(job));
}

size_t job_set_count(const struct job *job)
{
    return job->pod_set_count + (job->roles ? job->roles->gpuless_sets : 0);
}

int job_parallelism(const struct job *job)
{
    int pods = 0;
    for (size_t i = 0; i < job->pod_set_count; i++)
        pods += job->pod_sets[i].count;
    return pods;
}

int job_declared_pods(const struct job *job)
{
    int pods = 0;
    for (size_t i = 0; i < job->pod_set_count; i++)
        pods += job->pod_sets[i].declared_count;
    return pods;
}

int job_pods_wanted(const struct job *job, int succeeded_pods)
{
    if (job->completions < 0) /* once one has succeeded, no more are made */
        return MAX(job_parallelism(job) - succeeded_pods, 0);
    return MAX(MIN(job_parallelism(job), job->completions - succeeded_pods), 0);
}

double job_time_limit_s(const struct job *job)
{
    double stated_s = job->spec->annotations.time_limit_s;
    return stated_s && job->active_deadline_s ? MIN(stated_s, job->active_deadline_s)
                                              : MAX(stated_s, job->active_deadline_s);
}

bool job_has_ended(const struct job *job)
{
    return job_state_is_final(job->outcome);
}

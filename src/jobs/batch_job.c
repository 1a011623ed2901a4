/* A batch/v1 Job: one pod set, held with spec.suspend. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/digest.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/resource_claim.h"
#include "kinds.h"
#include "role.h"

struct batch_job {
    struct job job;
    struct pod_set pod_set;
    struct requests requests;
    bool has_start_time;
};

/* Its pods all have the same GPUs, so the first is planned and the others follow it. */
static bool shares_gpus(const struct job *job)
{
    const struct gpu_claims *claims = requests_claims(job_requests(job));
    return claims && claims->shared && job_declared_pods(job) > 1;
}

static enum job_control control_of(const struct job *job, const json_t *json)
{
    const json_t *owner = object_controller(json);
    const char *manager = json_text_at(json, "spec.managedBy");
    if (!requests_gpus(job_requests(job)) || job->spec->for_kueue)
        return CONTROL_NONE;
    if ((owner && !text_equal(json_text_at(owner, "kind"), "CronJob")) || job->spec->group ||
        shares_gpus(job) || (manager && !text_equal(manager, "kubernetes.io/job-controller")))
        return CONTROL_PODS;
    return CONTROL_JOB;
}

static void read_outcome(struct job *job, const json_t *json)
{
    static const char *const endings[] = {"Complete", "SuccessCriteriaMet", "Failed",
                                          "FailureTarget"};
    for (int i = 0; i < 4 && !job->ended_s; i++) {
        const json_t *condition = object_condition(json, endings[i]);
        if (!object_condition_is(condition, "True"))
            continue;
        job->outcome = i < 2 ? STATE_SUCCEEDED : STATE_FAILED;
        job->ended_s = json_time_at(condition, "lastTransitionTime", 1);
    }
}

/* As in "1,3-5". */
static int count_indexes(const char *text)
{
    long count = 0;
    for (char *end; *text; text = end + (*end != '\0')) {
        long first = strtol(text, &end, 10);
        count += (*end == '-' ? strtol(end + 1, &end, 10) : first) - first + 1;
    }
    return (int)MAX(MIN(count, MAX_ROLE_PODS), 0);
}

/* Its successPolicy cannot be edited, and must name no more pods than there are. */
static int least_completions(const json_t *json)
{
    long least = 0;
    size_t index;
    const json_t *rule;
    json_array_foreach (json_at(json, "spec.successPolicy.rules"), index, rule) {
        const char *indexes = json_text_or_empty(rule, "succeededIndexes");
        const char *last = indexes + strlen(indexes); /* they are in rising order */
        while (last > indexes && !strchr(",-", last[-1]))
            last--;
        long highest = *last ? strtol(last, NULL, 10) : -1;
        least = MAX(least,
                    MAX(MIN(highest, MAX_ROLE_PODS) + 1, json_int_at(rule, "succeededCount", 0)));
    }
    return (int)least;
}

/* With a limit for each index they fail and are retried one by one, and some for good. */
static bool is_gang(const json_t *json, const struct job_annotations *annotations)
{
    return text_equal(json_text_at(json, "spec.completionMode"), "Indexed") &&
           !annotations->independent && !json_at(json, "spec.backoffLimitPerIndex") &&
           json_int_at(json, "spec.completions", -1) <= json_int_at(json, "spec.parallelism", 1);
}

static void read_pods(struct batch_job *batch, const json_t *json)
{
    struct job *job = &batch->job;
    int parallelism = MIN(json_int_at(json, "spec.parallelism", 1), MAX_ROLE_PODS);
    int declared = job_own_pods(job->status, parallelism);
    batch->pod_set = (struct pod_set){.name = "main",
                                      .requests = &batch->requests,
                                      .constraints = job->spec->constraints,
                                      .count = parallelism,
                                      .declared_count = declared,
                                      .least_count = least_completions(json),
                                      .resizable = job->spec->resizable};
    job->pod_sets = &batch->pod_set;
    job->pod_set_count = 1;
    job->indexed = text_equal(json_text_at(json, "spec.completionMode"), "Indexed");
    job->completions = json_int_at(json, "spec.completions", -1);
    job->gang = is_gang(json, &job->spec->annotations) && !shares_gpus(job);
    job->sweep = !job->gang && (job->completions < 0 ? declared : job->completions) > 1;
    if (job->indexed)
        job->completions = MAX(
            job->completions - count_indexes(json_text_or_empty(json, "status.failedIndexes")), 0);
    job->succeeded_pods = json_int_at(json, "status.succeeded", 0);
    job->failed_pods = json_int_at(json, "status.failed", 0);
}

static void read_suspension(struct batch_job *batch, const json_t *json)
{
    struct job *job = &batch->job;
    batch->has_start_time = json_text_at(json, "status.startTime");
    job->suspended = json_true_at(json, "spec.suspend");
    job->queued = json_text_of(json_at(json, ANNOTATIONS), QUEUED_ANNOTATION);
    if (job->suspended && !job->queued)
        job->hold = SUSPENDED_BY_OWNER;
    /* The Job controller must have dealt with the last stop, or old pods would outlive it. */
    job->runnable = job->suspended && job->queued &&
                    (!batch->has_start_time ||
                     object_condition_is(object_condition(json, "Suspended"), "True"));
}

static void clear(struct object *object)
{
    struct batch_job *batch = (struct batch_job *)object;
    requests_clear(&batch->requests);
    job_spec_free(batch->job.spec);
}

static json_t *templates(const json_t *json)
{
    return json_pack("[O*]", json_at(json, "spec.template"));
}

static struct job *decode(const json_t *json, const struct decoder *decoder)
{
    const json_t *template = json_at(json, "spec.template");
    if (!job_names_andreas(&batch_job_kind, json))
        return NULL;
    struct batch_job *batch = object_new(sizeof *batch, KIND_JOB, json, clear);
    struct job *job = &batch->job;
    batch->requests = requests_read(json_at(template, "spec"), decoder->config);
    resource_claims_add(&batch->requests, json, json_at(template, "spec"), decoder);
    job->kind = &batch_job_kind;
    job->spec = job_spec_read(json, template, &batch->requests, decoder);
    job->status = job->spec->status;
    job->submit_s = job->object.created_s;
    job->active_deadline_s = json_number_at(json, "spec.activeDeadlineSeconds", 0);
    job->abandoned = job->object.deleted_s != 0;
    job->part = job_is_part(json);
    read_pods(batch, json);
    read_suspension(batch, json);
    read_outcome(job, json);
    job->control = control_of(job, json);

    const double numbers[] = {job->suspended,        job->queued,      job->runnable,
                              batch->pod_set.count,  job->completions, job->succeeded_pods,
                              job->failed_pods,      job->outcome,     job->control,
                              job->active_deadline_s};
    job->object.digest =
        digest_numbers(job->object.digest ^ job->spec->digest, numbers, COUNT_OF(numbers));
    return job;
}

static int pod_set_of(const struct job *job, const struct pod *pod)
{
    return text_equal(pod->job_uid, job->object.uid) ? 0 : -1;
}

static void suspend(const struct job *job, struct job_writes *writes)
{
    (void)job;
    job_writes_put(writes, "spec", "suspend", json_true());
    job_writes_put(writes, ANNOTATIONS, QUEUED_ANNOTATION, json_string("true"));
}

/* While it has a startTime its template is frozen, and its wait counts against
 * activeDeadlineSeconds. */
static void resume(bool has_start_time, struct job_writes *writes)
{
    if (has_start_time)
        writes->status_patch = json_pack("{s{sn}}", "status", "startTime");
    job_writes_put(writes, "spec", "suspend", json_false());
    job_writes_put(writes, ANNOTATIONS, QUEUED_ANNOTATION, json_null());
}

static void resize(const struct job *job, int pods, struct job_writes *writes)
{
    job_writes_put(writes, "spec", "parallelism", json_integer(pods));
    if (job->gang)
        job_writes_put(writes, "spec", "completions", json_integer(pods));
}

static void run(const struct job *job, const struct job_start *start, struct job_writes *writes)
{
    resume(((const struct batch_job *)job)->has_start_time, writes);
    job_writes_put(writes, "spec.template." ANNOTATIONS, DECISION_ANNOTATION,
                   json_string(start->decision));
    if (start->pods)
        resize(job, start->pods, writes);
}

/* A gang keeps the size that it runs in, or in which some of it has succeeded. */
static void restore_size(const json_t *json, struct job_writes *writes)
{
    const char *text = json_text_of(json_at(json, ANNOTATIONS), STATUS_ANNOTATION);
    json_t *stored = text ? json_loads(text, 0, NULL) : NULL;
    struct job_status *status = job_status_from_json(stored);
    int parallelism = json_int_at(json, "spec.parallelism", 1);
    int declared = job_own_pods(status, parallelism);
    job_status_free(status);
    json_decref(stored);
    struct job_annotations terms;
    job_annotations_init(&terms);
    const char *independent =
        json_text_of(json_at(json, ANNOTATIONS), ANNOTATION_PREFIX "independent");
    independent = independent ? independent
                              : json_text_of(json_at(json, "spec.template." ANNOTATIONS),
                                             ANNOTATION_PREFIX "independent");
    if (independent)
        job_annotations_set(&terms, "independent", independent, &(struct error){0});
    struct job job = {.gang = is_gang(json, &terms)};
    job_annotations_clear(&terms);
    read_outcome(&job, json);
    bool begun = !json_true_at(json, "spec.suspend") || json_int_at(json, "status.succeeded", 0);
    if (declared != parallelism && !job_has_ended(&job) && !(job.gang && begun))
        resize(&job, declared, writes);
}

static bool restore(const json_t *json, bool on_hold, struct job_writes *writes)
{
    bool queued = json_true_at(json, "spec.suspend") &&
                  json_text_of(json_at(json, ANNOTATIONS), QUEUED_ANNOTATION);
    restore_size(json, writes);
    if (queued && !on_hold)
        resume(json_text_at(json, "status.startTime"), writes);
    return queued || writes->patch;
}

const struct job_kind batch_job_kind = {
    .api_version = "batch/v1",
    .kind = "Job",
    .prefix = "/apis/batch/v1",
    .resource = "jobs",
    .noun = "job",
    .suspend_at = "spec",
    .makes_pods = true,
    .templates = templates,
    .decode = decode,
    .pod_set_of = pod_set_of,
    .suspend = suspend,
    .run = run,
    .resize = resize,
    .expire = job_expire_by_deadline,
    .restore = restore,
};

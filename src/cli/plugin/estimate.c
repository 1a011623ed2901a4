/* The Job is created as a server-side dry run, and andreas's webhook answers in an annotation. So
 * the user needs no permission but that to create the Job. */
#include "andreas/controller/estimate.h"

#include <stdlib.h>
#include <string.h>

#include "andreas/base/clock.h"
#include "andreas/base/file.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/yaml.h"
#include "andreas/cache/watch.h"
#include "andreas/jobs/train_job.h"
#include "andreas/objects/cron_job.h"
#include "andreas/objects/job_spec.h"
#include "andreas/objects/kueue.h"
#include "andreas/objects/namespace.h"
#include "columns.h"
#include "estimate_table.h"
#include "session.h"

enum {
    MAX_FILE_BYTES = 4 << 20,
    PATIENCE_S = 30,
};

#define LAST_APPLIED "kubectl.kubernetes.io/last-applied-configuration"

/* A job of the file. */
struct proposal {
    json_t *job;
    char *name;
    json_t *warnings; /* of its last dry run */
    json_t *defaults; /* that its Namespace gave it there */
    bool for_kueue;   /* by its labels there, which a default LocalQueue may add */
    json_t *answer;
};

/* Without what the API server has added, if it was exported from there. */
static json_t *as_new(const json_t *manifest)
{
    json_t *copy = json_deep_copy(manifest);
    static const char *const stamps[] = {"uid", "resourceVersion", "managedFields"};
    for (size_t i = 0; i < COUNT_OF(stamps); i++)
        json_object_del(json_at(copy, "metadata"), stamps[i]);
    json_object_del(copy, "status");
    return copy;
}

/* A CronJob's next run, or a pod as the only one of a Job. NULL for other kinds. */
static json_t *as_job(const json_t *manifest)
{
    if (job_kind_of(manifest) && job_kind_of(manifest)->custom)
        return as_new(manifest);
    const char *kind = json_text_at(manifest, "kind");
    bool cron = text_equal(kind, "CronJob"), pod = text_equal(kind, "Pod");
    if (!cron && !pod &&
        !(text_equal(kind, "Job") && text_equal(json_text_at(manifest, "apiVersion"), "batch/v1")))
        return NULL;
    const json_t *source = cron ? json_at(manifest, "spec.jobTemplate") : manifest;
    json_t *spec = json_deep_copy(json_at(source, "spec"));
    if (pod) {
        json_object_set_new(spec, "restartPolicy", json_string("Never"));
        spec = json_pack("{s{s{so* so*} so*}}", "template", "metadata", "labels",
                         json_deep_copy(json_at(manifest, "metadata.labels")), "annotations",
                         json_deep_copy(json_at(manifest, ANNOTATIONS)), "spec", spec);
        json_object_del(json_at(spec, "template." ANNOTATIONS), LAST_APPLIED);
    }
    /* What the API server adds to a Job that it stores would be refused in a new one. */
    static const char *const stamps[] = {"controller-uid", "job-name",
                                         "batch.kubernetes.io/controller-uid",
                                         "batch.kubernetes.io/job-name"};
    if (pod || (!json_true_at(spec, "manualSelector") && json_object_del(spec, "selector") == 0))
        for (size_t i = 0; i < COUNT_OF(stamps); i++)
            json_object_del(json_at(spec, "template.metadata.labels"), stamps[i]);
    return json_pack("{ss ss s{sO* sO* sO* so* so*} so*}", "apiVersion", "batch/v1", "kind", "Job",
                     "metadata", "name", json_at(manifest, "metadata.name"), "generateName",
                     json_at(manifest, "metadata.generateName"), "namespace",
                     json_at(manifest, "metadata.namespace"), "labels",
                     json_deep_copy(json_at(source, "metadata.labels")), "annotations",
                     json_deep_copy(json_at(source, ANNOTATIONS)), "spec", spec);
}

static void gather_jobs(const json_t *manifests, json_t *jobs)
{
    size_t index;
    json_t *manifest;
    json_array_foreach (manifests, index, manifest) {
        if (text_equal(json_text_at(manifest, "kind"), "CronJob"))
            cron_job_pass_on(manifest);
        json_t *job = as_job(manifest);
        cron_job_inherit(job);
        if (job)
            json_array_append_new(jobs, job);
        else if (text_ends(json_text_or_empty(manifest, "kind"), "List"))
            gather_jobs(json_at(manifest, "items"), jobs);
    }
}

static enum status read_jobs(const char *path, json_t *jobs, struct error *err)
{
    struct buf text = {0};
    json_t *manifests = NULL;
    enum status status = file_read(path, MAX_FILE_BYTES, &text, err);
    if (status == STATUS_OK)
        status = yaml_read_all(path, buf_string(&text), text.len, &manifests, NULL, err);
    if (status == STATUS_OK) {
        gather_jobs(manifests, jobs);
        json_decref(manifests);
    }
    buf_clear(&text);
    if (status == STATUS_OK && !json_array_size(jobs))
        return error_set(err, STATUS_INVALID,
                         "%s holds no batch/v1 Job, CronJob or Pod, and no JobSet, PyTorchJob, "
                         "TrainJob or RayJob",
                         path);
    if (json_array_size(jobs) > ESTIMATE_MAX_JOBS)
        return error_set(err, STATUS_INVALID, "%s holds %zu jobs, and an estimate takes at most %d",
                         path, json_array_size(jobs), ESTIMATE_MAX_JOBS);
    return status;
}

static void warn_of_hold(const char *name)
{
    print_line(stderr,
               "Warning: %s is suspended, held or gated, and will not start until that is lifted. "
               "The estimate is for a job that is free to start now.",
               name);
}

static bool is_held(const json_t *job)
{
    return (job_is_suspended(job_kind_of(job), job) && !kueue_is_named(job)) ||
           job_is_on_hold(job_kind_of(job), job) ||
           json_array_size(json_at(job, "spec.template.spec.schedulingGates"));
}

/* Asks the webhook, since the user may not be allowed to read the Namespace. */
static bool would_be_opted_in(struct session *session, const json_t *job)
{
    struct kube_ref ref = watch_kind_ref(job_kind_of(job), json_text_at(job, "metadata.namespace"));
    json_t *nameless = json_deep_copy(job), *reply = NULL;
    json_object_del(json_at(nameless, "metadata"), "name");
    json_put(nameless, "metadata", "generateName", json_string("estimate-"));
    struct error err;
    enum status status = kube_create_dry_run(session->api, &ref, nameless, &reply, NULL, &err);
    /* What is refused is refused again, with its reason, when the question is put. */
    bool opted_in = status != STATUS_OK || opt_in_is_set(reply);
    json_decref(nameless);
    json_decref(reply);
    return opted_in;
}

static enum status prepare(struct session *session, json_t *job, const char *name,
                           struct error *err)
{
    const char *named = json_text_at(job, "metadata.namespace");
    if (named && session->values[OPT_NAMESPACE] && !text_equal(named, session->namespace))
        return error_set(err, STATUS_INVALID, "its namespace is %s, but -n says %s", named,
                         session->namespace);
    if (!named)
        json_put(job, "metadata", "namespace", json_mended_string(session->namespace));
    json_t *templates = job_kind_of(job)->templates(job), *template;
    struct train_runtime runtime; /* which only the webhook reads */
    bool has_own = json_is_object(json_at(json_array_get(templates, 0), "spec"));
    if (!has_own && !train_job_runtime(job, &runtime)) {
        json_decref(templates);
        return error_set(err, STATUS_INVALID, "it has no pod template");
    }
    if (has_own && !job_names_andreas(job_kind_of(job), job) && !would_be_opted_in(session, job))
        print_line(
            stderr,
            "Warning: %s lacks schedulerName: andreas. The estimate holds once that is added.",
            name);
    if (is_held(job))
        warn_of_hold(name);
    size_t index;
    json_array_foreach (templates, index, template)
        json_put(template, "spec", "schedulerName", json_string(SCHEDULER_NAME));
    json_decref(templates);
    json_object_del(json_at(job, ANNOTATIONS), LAST_APPLIED);
    return STATUS_OK;
}

/* The warnings are those of the last call. */
static enum status ask_once(struct session *session, struct proposal *proposal, struct error *err)
{
    json_t *job = proposal->job, *warnings = proposal->warnings, **answer = &proposal->answer;
    const struct job_kind *kind = job_kind_of(job);
    struct kube_ref ref = watch_kind_ref(kind, json_text_at(job, "metadata.namespace"));
    json_t *reply = NULL;
    json_array_clear(warnings);
    enum status status = kube_create_dry_run(session->api, &ref, job, &reply, warnings, err);
    if (status == STATUS_CONFLICT && json_object_del(json_at(job, "metadata"), "name") == 0) {
        json_put(job, "metadata", "generateName", json_string("estimate-"));
        return ask_once(session, proposal, err);
    }
    const char *text = json_text_of(json_at(reply, ANNOTATIONS), ESTIMATE_ANNOTATION);
    *answer = text ? json_loads(text, 0, NULL) : NULL;
    json_decref(proposal->defaults);
    proposal->defaults = namespace_defaults_of(reply);
    proposal->for_kueue = kueue_is_named(reply);
    json_decref(reply);
    if (status == STATUS_NOT_FOUND && kind->custom && !strstr(err->text, "namespaces \""))
        return error_set(err, status, "this cluster has no %s of %s", kind->kind,
                         kind->api_version);
    if (status != STATUS_OK)
        return status;
    if (!*answer)
        return error_set(err, STATUS_UNAVAILABLE,
                         "andreas's webhook did not answer: andreas is not installed, is down, or "
                         "runs with --dry-run");
    if (json_int_at(*answer, "version", 0) != ESTIMATE_VERSION)
        return error_set(err, STATUS_INVALID, "the answer needs a later release of this plugin");
    const char *refusal = json_text_at(*answer, "error");
    return refusal ? error_set(err, STATUS_REJECTED, "%s", refusal) : STATUS_OK;
}

/* Replaces the proposal's answer. */
static enum status ask(struct session *session, struct proposal *proposal, const char *question,
                       struct error *err)
{
    double give_up_s = clock_steady_s() + PATIENCE_S, pause_s = 0.05;
    json_put(proposal->job, ANNOTATIONS, ESTIMATE_ANNOTATION, json_mended_string(question));
    for (;;) {
        json_decref(proposal->answer);
        enum status status = ask_once(session, proposal, err);
        if (!json_true_at(proposal->answer, "retry") || clock_steady_s() >= give_up_s)
            return status;
        clock_sleep(pause_s);
        pause_s *= pause_s < 1 ? 2 : 1;
    }
}

static enum status blame(const struct proposal *proposal, enum status status, struct error *err)
{
    if (status != STATUS_OK)
        error_prefix(err, "%s", *proposal->name ? proposal->name : "the Job");
    return status;
}

static const char *compared_deadlines(const struct session *session)
{
    return session->values[OPT_DEADLINE] ? session->values[OPT_DEADLINE] : "auto";
}

static enum status ask_alone(struct session *session, struct proposal *proposals, size_t count,
                             struct error *err)
{
    enum status status = STATUS_OK;
    for (struct proposal *each = proposals; status == STATUS_OK && each < proposals + count; each++)
        status = blame(each, ask(session, each, compared_deadlines(session), err), err);
    return status;
}

/* They all travel in the first one's annotations. */
static bool fit_one_question(const struct proposal *proposals, size_t count)
{
    size_t bytes = json_dumpb(json_at(proposals->job, ANNOTATIONS), NULL, 0, JSON_COMPACT);
    for (size_t i = 0; i < count; i++)
        bytes += json_dumpb(proposals[i].job, NULL, 0, JSON_COMPACT);
    return bytes <= ESTIMATE_MAX_BYTES;
}

/* Sets *too_old, and fails, if a replica that answers cannot plan jobs together. */
static enum status ask_together(struct session *session, struct proposal *proposals, size_t count,
                                bool *too_old, struct error *err)
{
    json_t *tickets = json_array();
    struct proposal *asked = proposals;
    enum status status = STATUS_OK;
    for (size_t i = 0; status == STATUS_OK && i < count; i++) {
        asked = &proposals[i];
        status = blame(asked, ask(session, asked, ESTIMATE_ASK_TICKET, err), err);
        json_array_append(tickets, json_at(asked->answer, "ticket"));
    }
    json_t *question = json_pack("{so so}", "tickets", tickets, "deadlines",
                                 json_mended_string(compared_deadlines(session)));
    if (status == STATUS_OK) {
        char *text = json_to_text(question);
        status = ask(session, asked = proposals, text, err);
        free(text);
    }
    json_decref(question);
    *too_old =
        status == STATUS_REJECTED && asked->answer && !json_true_at(asked->answer, "together");
    json_t *items = json_incref(json_at(asked->answer, "items"));
    if (status == STATUS_OK && json_array_size(items) != count)
        status = error_set(err, STATUS_INVALID, "andreas did not answer for every job");
    for (size_t i = 0; status == STATUS_OK && i < count; i++) {
        json_decref(proposals[i].answer);
        proposals[i].answer = json_incref(json_array_get(items, i));
    }
    json_decref(items);
    return status;
}

/* If they are taken one by one, *why_alone says why. */
static enum status ask_all(struct session *session, struct proposal *proposals, size_t count,
                           const char **why_alone, struct error *err)
{
    bool too_old = false;
    if (count > 1 && fit_one_question(proposals, count)) {
        enum status status = ask_together(session, proposals, count, &too_old, err);
        if (!too_old)
            return status;
    }
    if (count > 1)
        *why_alone = too_old ? "the cluster's andreas is too old to plan them together"
                             : "together their manifests are larger than 160 KiB";
    return ask_alone(session, proposals, count, err);
}

static void print_warnings(const struct proposal *proposal, bool with_name)
{
    size_t index;
    const json_t *warning;
    json_array_foreach (proposal->warnings, index, warning)
        print_line(stderr, "Warning: %s%s%s", with_name ? proposal->name : "",
                   with_name ? ": " : "", json_string_value(warning));
    if (job_annotations_say_hold(json_text_of(proposal->defaults, ANNOTATION_PREFIX "hold")))
        warn_of_hold(proposal->name);
    if (proposal->for_kueue)
        print_line(stderr,
                   "Warning: %s is labelled for Kueue. Under Kueue, the estimate holds only in a "
                   "queue with andreas's AdmissionCheck, free quota, and a flavor with these GPUs.",
                   proposal->name);
    if (json_true_at(proposal->answer, "inGroup"))
        print_line(stderr,
                   "Warning: %s is in a pod group, but is estimated as if it could start without "
                   "the other members.",
                   proposal->name);
}

static void print_answers(const struct session *session, json_t *answers, const char *why_alone)
{
    bool as_json = session_format_is(session, "json"), cut_short = false;
    size_t index;
    const json_t *answer;
    json_array_foreach (answers, index, answer) {
        cut_short |= json_true_at(answer, "cutShort");
        if (!as_json) {
            fputs(index ? "\n" : "", stdout);
            estimate_table_print(answer);
        }
    }
    if (as_json)
        print_json(json_pack("{sO sb}", "items", answers, "together", !why_alone));
    if (cut_short && !as_json)
        print_line(stderr, "Warning: there is too much to plan to try every deadline at once.");
    if (why_alone)
        print_line(stderr,
                   "Warning: each job was taken alone, as if the others were not submitted: %s.",
                   why_alone);
}

static enum status estimate(struct session *session, const json_t *jobs, json_t *answers,
                            struct error *err)
{
    struct proposal proposals[ESTIMATE_MAX_JOBS];
    const char *why_alone = NULL;
    enum status status = STATUS_OK;
    size_t count = 0;
    for (; status == STATUS_OK && count < json_array_size(jobs); count++) {
        json_t *job = json_array_get(jobs, count);
        const char *given = json_text_at(job, "metadata.name");
        char *name = mem_string(given ? given : json_text_or_empty(job, "metadata.generateName"));
        proposals[count] = (struct proposal){.job = job, .name = name, .warnings = json_array()};
        status = blame(&proposals[count], prepare(session, job, name, err), err);
    }
    if (status == STATUS_OK)
        status = ask_all(session, proposals, count, &why_alone, err);
    for (struct proposal *each = proposals; each < proposals + count; each++) {
        print_warnings(each, count > 1);
        json_object_del(each->answer, "version");
        json_object_set_new(each->answer, "name", json_mended_string(each->name));
        json_object_set_new(each->answer, "namespaceDefaults", each->defaults);
        json_array_append_new(answers, each->answer);
        json_decref(each->warnings);
        free(each->name);
    }
    if (status == STATUS_OK)
        print_answers(session, answers, why_alone);
    return status;
}

static enum status check_fit(const json_t *answers, struct error *err)
{
    size_t index;
    const json_t *answer;
    json_array_foreach (answers, index, answer)
        if (text_equal(json_text_at(answer, "reason"), "CanNeverFit"))
            return error_set(err, STATUS_REJECTED, "%s would never start",
                             json_text_at(answer, "name"));
    return STATUS_OK;
}

static enum status run(struct session *session, struct error *err)
{
    if (!session->values[OPT_FILENAME])
        return session_misuse(session, err, "name the Job's manifest with -f FILE");
    json_t *jobs = json_array(), *answers = json_array();
    enum status status = read_jobs(session->values[OPT_FILENAME], jobs, err);
    if (status == STATUS_OK)
        status = session_connect(session, err);
    if (status == STATUS_OK)
        status = estimate(session, jobs, answers, err);
    if (status == STATUS_OK)
        status = check_fit(answers, err);
    json_decref(answers);
    json_decref(jobs);
    return status;
}

const struct verb verb_estimate = {
    "estimate",
    " -f FILE",
    "Says when a Job, CronJob or Pod would finish if it were submitted now, what it would cost,\n"
    "and how that changes with its deadline. Nothing is created. The jobs of a file, at most 50,\n"
    "are planned together. It fails for a job that can never fit.",
    OPT(NAMESPACE) | OPT(FILENAME) | OPT(DEADLINE),
    "json",
    0,
    run,
};

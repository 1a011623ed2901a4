/* Rehearses a cycle with the proposed jobs added to its view. */
#include "andreas/controller/estimate.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/clock.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/metrics.h"
#include "andreas/base/text.h"
#include "andreas/jobs/train_job.h"
#include "obstacles.h"
#include "plan_status.h"
#include "rehearsal.h"
#include "schedule.h"

#define TICKET_PURPOSE "estimate"

/* No further deadline is tried if that would pass the budget, which is well within the webhook's
 * time-out. */
static const double budget_s = 3, rest_per_work = 4;
static const double ticket_life_s = 300;
/* The plugin adds the scheduler to pod templates, but cannot add it to a runtime. */
static const char *why_not_planned(const json_t *job)
{
    return train_job_runtime(job, &(struct train_runtime){0}) &&
                   !job_names_andreas(job_kind_of(job), job)
               ? "its runtime does not exist, or lacks schedulerName: andreas"
               : "andreas would not plan it: it asks for no GPU";
}

struct estimator {
    struct cache *cache;
    pthread_mutex_t lock; /* held while it works; guards rested_s */
    double rested_s;
    struct metric answered, turned_away;
};

struct deadlines {
    double after_s[ESTIMATE_MAX_DEADLINES]; /* without the simulation's speed-up */
    size_t count;
};

/* What the comparisons may still spend. */
struct allowance {
    double until_s;
    double plan_s; /* how long the last plan took */
    size_t bytes;
};

struct trial {
    struct cycle *cycle;
    struct snapshot_builder *builder;
    size_t index; /* of the proposal in the snapshot */
    json_t *answer;
};

struct estimator *estimator_new(struct cache *cache)
{
    struct estimator *estimator = MEM_NEW(struct estimator, 1);
    estimator->cache = cache;
    pthread_mutex_init(&estimator->lock, NULL);
    return estimator;
}

void estimator_free(struct estimator *estimator)
{
    if (estimator)
        pthread_mutex_destroy(&estimator->lock);
    free(estimator);
}

static json_t *refusal(const char *why, bool retry)
{
    return json_pack("{ss sb}", "error", why, "retry", retry);
}

static bool read_deadlines(const char *question, struct deadlines *out)
{
    if (!question)
        return false;
    if (text_equal(question, "auto"))
        return true;
    char *copy = mem_string(question), *rest = copy;
    bool valid = true;
    while (valid && rest)
        valid = out->count < ESTIMATE_MAX_DEADLINES &&
                timefmt_parse_duration(strsep(&rest, ","), &out->after_s[out->count++]);
    free(copy);
    return valid;
}

/* Round figures from just over its shortest run to past the next day's cheap hours. */
static void choose_deadlines(const struct trial *trial, struct deadlines *out)
{
    static const double round_hours[] = {0.25, 0.5, 1, 2, 3, 4, 6, 8, 12, 18, 24, 36, 48};
    const struct snapshot_job_spec *job = &trial->builder->jobs[trial->index].spec;
    double fastest_s = INFINITY;
    for (size_t i = 0; i < job->config_count; i++)
        fastest_s = fmin(fastest_s, duration_quantile_s(job->configs[i].run, 0.95));
    double run_h = fastest_s * trial->cycle->config->speedup / SECONDS_PER_HOUR;
    const double wanted_h[] = {run_h, 2 * run_h, fmax(4 * run_h, 12), fmax(4 * run_h, run_h + 24)};
    for (size_t i = 0; isfinite(run_h) && i < COUNT_OF(wanted_h); i++) {
        size_t at = 0;
        while (at < COUNT_OF(round_hours) && round_hours[at] < wanted_h[i])
            at++;
        double after_s =
            SECONDS_PER_HOUR *
            (at < COUNT_OF(round_hours) ? round_hours[at] : 24 * ceil(wanted_h[i] / 24));
        bool own = fabs(after_s - (job->deadline_s - trial->cycle->now_s) *
                                      trial->cycle->config->speedup) < 1;
        if (!own && (!out->count || after_s > out->after_s[out->count - 1]))
            out->after_s[out->count++] = after_s;
    }
}

static void plan_with(struct snapshot_builder *builder, const struct cycle *cycle,
                      const struct plan *previous, struct plan *out)
{
    struct plan_request request = schedule_request(cycle, previous);
    plan_build(&builder->snapshot, &request, out);
    obstacles_find(cycle, builder, out);
}

static json_t *describe_legs(const struct cycle *cycle, const struct verdict *verdict)
{
    json_t *legs = json_array();
    for (int leg = 0; leg < verdict->planned->chosen.leg_count; leg++) {
        struct planned_run run = verdict_leg(cycle, verdict, leg);
        json_t *json = planned_run_to_json(&run);
        json_object_del(json, "kWh");
        json_object_del(json, "cost");
        json_array_append_new(legs, json);
    }
    return legs;
}

/* Empty but for the deadline if the plan has no place for it. */
static json_t *describe(const struct trial *trial, const struct plan *plan)
{
    struct verdict verdict = schedule_verdict(trial->cycle, trial->builder, plan, trial->index);
    struct planned_run run = plan_status_run(trial->cycle, verdict.members[0], &verdict);
    json_t *json = *run.gpu_type ? planned_run_to_json(&run) : json_object();
    if (*run.gpu_type && verdict.planned->chosen.leg_count > 1)
        json_object_set_new(json, "legs", describe_legs(trial->cycle, &verdict));
    if (*run.gpu_type && verdict.shape)
        pod_set_assignments_write(verdict.shape, json);
    double deadline_s = verdict.job->spec.deadline_s, speedup = trial->cycle->config->speedup;
    if (isfinite(deadline_s))
        json_object_update_new(
            json,
            json_pack("{ss sI sI}", "deadline", timefmt_utc(deadline_s).text, "deadlineSeconds",
                      (json_int_t)round((deadline_s - trial->cycle->now_s) * speedup),
                      "lateSeconds",
                      (json_int_t)round(fmax(run.finish_s - deadline_s, 0) * speedup)));
    return json;
}

static void state_plan(const struct trial *trial, const struct plan *plan)
{
    struct verdict verdict = schedule_verdict(trial->cycle, trial->builder, plan, trial->index);
    plan_status_waiting(trial->cycle, verdict.members[0], &verdict);
    json_object_set_new(trial->answer, "plan", describe(trial, plan));
    json_object_set_new(trial->answer, "deadlines", json_array());
}

static void spend_bytes(struct allowance *allowance, const json_t *json)
{
    size_t size = json_dumpb(json, NULL, 0, JSON_COMPACT);
    allowance->bytes -= size < allowance->bytes ? size : allowance->bytes;
}

static void set_deadline(const struct trial *trial, double deadline_s)
{
    int lanes = trial->builder->queue->entries[trial->index].lane.count;
    for (size_t i = 0; !i || i < (size_t)lanes; i++)
        trial->builder->jobs[trial->index + i].spec.deadline_s = deadline_s;
}

/* Plans again with each deadline in the place of this job's own. */
static void compare(const struct trial *trial, const struct plan *first, struct deadlines deadlines,
                    struct allowance *allowance)
{
    if (first->jobs[trial->index].reason == REASON_NEVER_FITS)
        return;
    if (!deadlines.count)
        choose_deadlines(trial, &deadlines);
    double as_written_s = trial->builder->jobs[trial->index].spec.deadline_s;
    for (size_t i = 0; i < deadlines.count; i++) {
        double began_s = clock_steady_s();
        if (began_s + allowance->plan_s > allowance->until_s || !allowance->bytes) {
            json_object_set_new(trial->answer, "cutShort", json_true());
            break;
        }
        set_deadline(trial,
                     trial->cycle->now_s + deadlines.after_s[i] / trial->cycle->config->speedup);
        struct plan plan;
        plan_with(trial->builder, trial->cycle, first, &plan);
        json_t *described = describe(trial, &plan);
        plan_clear(&plan);
        spend_bytes(allowance, described);
        json_array_append_new(json_at(trial->answer, "deadlines"), described);
        allowance->plan_s = clock_steady_s() - began_s;
    }
    set_deadline(trial, as_written_s);
}

/* As it would be once admitted and free to start. A Job whose pods are planned one by one is taken
 * as a whole, and one of Kueue's as the AdmissionCheck would plan it, in its written size. */
static struct job *propose(const json_t *json, size_t number, const struct decoder *decoder,
                           double now_s)
{
    json_t *copy = json_deep_copy(json);
    json_put(copy, "metadata", "uid", json_sprintf("proposal-%02zu", number));
    struct job *job = job_decode(copy, decoder);
    json_decref(copy);
    if (!job || !job_has_gpus(job)) {
        object_drop(job);
        return NULL;
    }
    if (job->spec->for_kueue)
        job->spec->annotations.gpus.count = job->spec->annotations.nodes.count = 0;
    job->spec->for_kueue = false;
    job->object.created_s = job->submit_s = now_s;
    job->object.deleted_s = job->ended_s = 0;
    job->outcome = STATE_WAITING;
    job->succeeded_pods = job->failed_pods = 0;
    job->control = CONTROL_JOB;
    job->suspended = job->queued = true;
    job->abandoned = false;
    job->hold = NULL;
    job->spec->annotations.hold = job->spec->annotations.explore = false;
    return job;
}

/* One plan holds all the proposals, so their answers agree with each other. */
static json_t *answer_each(struct rehearsal *rehearsal, struct job *const *proposals, size_t count,
                           struct deadlines deadlines, double until_s)
{
    struct trial trials[ESTIMATE_MAX_JOBS];
    size_t trial_count = 0;
    double began_s = clock_steady_s();
    struct plan plan;
    plan_with(&rehearsal->builder, &rehearsal->cycle, NULL, &plan);
    struct allowance allowance = {until_s, clock_steady_s() - began_s, ESTIMATE_MAX_BYTES};
    json_t *answers = json_array();
    for (size_t i = 0; i < count; i++) {
        const struct managed_job *managed =
            map_get(&rehearsal->controller->jobs, proposals[i]->object.uid);
        json_t *answer =
            json_pack("{so}", "currency", json_mended_string(rehearsal->cycle.config->currency));
        size_t at = 0;
        while (at < rehearsal->queue.count && rehearsal->queue.entries[at].members[0] != managed)
            at++;
        if (at < rehearsal->queue.count) {
            trials[trial_count] =
                (struct trial){&rehearsal->cycle, &rehearsal->builder, at, answer};
            state_plan(&trials[trial_count++], &plan);
        }
        json_object_update_new(answer, json_pack("{ss ss* ss*}", "reason", managed->status.reason,
                                                 "message", managed->status.message, "evidence",
                                                 managed->status.evidence));
        if (proposals[i]->spec->group)
            json_object_set_new(answer, "inGroup", json_true());
        json_array_append_new(answers, answer);
    }
    spend_bytes(&allowance, answers);
    for (size_t i = 0; i < trial_count; i++)
        compare(&trials[i], &plan, deadlines, &allowance);
    plan_clear(&plan);
    return answers;
}

static json_t *rehearse(struct cache *cache, const json_t *jobs, struct deadlines deadlines,
                        double now_s)
{
    double until_s = clock_steady_s() + budget_s;
    struct job *proposals[ESTIMATE_MAX_JOBS];
    size_t count = json_array_size(jobs);
    struct view view;
    view_take(cache, &view);
    for (size_t i = 0; i < count; i++) {
        if (!(proposals[i] = propose(json_array_get(jobs, i), i, &view.decoder, now_s))) {
            view_clear(&view);
            return refusal(why_not_planned(json_array_get(jobs, i)), false);
        }
        view_provide_for(cache, proposals[i], &view);
        *MEM_PUSH(view.of[KIND_JOB].items, view.of[KIND_JOB].count) = &proposals[i]->object;
    }
    struct rehearsal rehearsal;
    rehearsal_begin(&rehearsal, view, now_s, false);
    json_t *answers = answer_each(&rehearsal, proposals, count, deadlines, until_s);
    rehearsal_end(&rehearsal);
    return json_pack("{so}", "items", answers);
}

static json_t *answer_in_turn(struct estimator *estimator, const json_t *jobs, const char *compared,
                              double now_s)
{
    struct deadlines deadlines = {0};
    if (!read_deadlines(compared, &deadlines))
        return refusal("the deadlines to compare must be up to 8 durations, like 4h,12h,2d", false);
    if (!cache_is_ready(estimator->cache))
        return refusal("andreas's view of the cluster is not current", true);
    json_t *answer = NULL;
    if (pthread_mutex_trylock(&estimator->lock) == 0) {
        double cpu_s = clock_thread_s();
        if (clock_steady_s() >= estimator->rested_s) {
            answer = rehearse(estimator->cache, jobs, deadlines, now_s);
            estimator->rested_s = clock_steady_s() + rest_per_work * (clock_thread_s() - cpu_s);
        }
        pthread_mutex_unlock(&estimator->lock);
    }
    metric_add(answer ? &estimator->answered : &estimator->turned_away, 1);
    return answer ? answer : refusal("andreas is busy with other estimates", true);
}

static json_t *answer_alone(struct estimator *estimator, const json_t *job, const char *question,
                            double now_s)
{
    json_t *jobs = json_pack("[O]", job), *all = answer_in_turn(estimator, jobs, question, now_s);
    json_t *only = json_array_get(json_at(all, "items"), 0);
    json_t *answer = json_incref(only ? only : all);
    json_decref(all);
    json_decref(jobs);
    return answer;
}

static json_t *issue_ticket(const json_t *job, const struct decoder *decoder, double now_s)
{
    struct job *proposal = propose(job, 0, decoder, now_s);
    if (!proposal)
        return refusal(why_not_planned(job), false);
    object_drop(proposal);
    json_t *copy = json_deep_copy(job);
    json_object_del(json_at(copy, "metadata"), "managedFields");
    json_t *content = json_pack("{so sI}", "job", copy, "issued", (json_int_t)now_s);
    char *text = json_to_text(content);
    json_t *answer = json_pack("{s{so ss}}", "ticket", "content", content, "signature",
                               sign_text(&decoder->key, TICKET_PURPOSE, "", text).text);
    free(text);
    return answer;
}

/* NULL if the ticket is forged or old. */
static json_t *ticket_job(const json_t *ticket, const struct sign_key *key, double now_s)
{
    const json_t *content = json_at(ticket, "content");
    if (fabs(now_s - json_number_at(content, "issued", INFINITY)) > ticket_life_s)
        return NULL;
    char *text = json_to_text(content);
    bool genuine = sign_check(key, TICKET_PURPOSE, "", text, json_text_at(ticket, "signature"));
    free(text);
    return genuine ? json_at(content, "job") : NULL;
}

static json_t *answer_together(struct estimator *estimator, const char *text,
                               const struct sign_key *key, double now_s)
{
    json_t *question = json_loads(text, JSON_ALLOW_NUL, NULL), *jobs = json_array(), *answer;
    const json_t *tickets = json_at(question, "tickets");
    size_t count = json_array_size(tickets);
    for (size_t i = 0; i < count && count <= ESTIMATE_MAX_JOBS; i++)
        json_array_append(jobs, ticket_job(json_array_get(tickets, i), key, now_s));
    if (!count || count > ESTIMATE_MAX_JOBS)
        answer = refusal("from 1 to 50 jobs can be planned together", false);
    else if (json_array_size(jobs) < count)
        answer = refusal("a job was not admitted in a dry run of the last 5 minutes", false);
    else
        answer = answer_in_turn(estimator, jobs, json_text_at(question, "deadlines"), now_s);
    json_decref(jobs);
    json_decref(question);
    return answer;
}

/* The API server calls the webhook again if a later one has changed the job. */
static bool is_answer(const char *question)
{
    json_t *json = question ? json_loads(question, JSON_ALLOW_NUL, NULL) : NULL;
    bool answer = json_at(json, "version");
    json_decref(json);
    return answer;
}

char *estimator_answer(void *context, const json_t *job, double now_s)
{
    struct estimator *estimator = context;
    const char *question = json_text_of(json_at(job, "metadata.annotations"), ESTIMATE_ANNOTATION);
    if (is_answer(question))
        return mem_string(question);
    bool for_ticket = text_equal(question, ESTIMATE_ASK_TICKET);
    json_t *answer;
    if (for_ticket || (question && *question == '{')) {
        struct decoder decoder = cache_decoder(estimator->cache);
        answer = for_ticket ? issue_ticket(job, &decoder, now_s)
                            : answer_together(estimator, question, &decoder.key, now_s);
        cache_drop_decoder(&decoder);
        json_object_set_new(answer, "together", json_true());
    } else {
        answer = answer_alone(estimator, job, question, now_s);
    }
    json_object_set_new(answer, "version", json_integer(ESTIMATE_VERSION));
    char *text = json_to_text(answer);
    json_decref(answer);
    return text;
}

void estimator_write_metrics(struct estimator *estimator, struct buf *out)
{
    static const char name[] = "andreas_estimates_total";
    metrics_family(out, name, "counter",
                   "Requests for an estimate: answered, or told to try again.");
    metrics_sample(out, name, metric_get(&estimator->answered), "result", "answered", NULL);
    metrics_sample(out, name, metric_get(&estimator->turned_away), "result", "busy", NULL);
}

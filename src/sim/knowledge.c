#include "knowledge.h"

#include <math.h>
#include <stdlib.h>

#include "andreas/base/digest.h"
#include "andreas/base/mem.h"

/* The service's defaults. */
#define PRIOR_MEDIAN_S 3600
#define CONFIDENCE 0.95
/* Jobs that merely run on are taken in this often. */
#define REFRESH_S 600
/* Once the history is full, and so slow to build, those that end are taken in this often. */
#define FULL_REFRESH_S 300

enum {
    REMEMBERED = 4000 /* of the jobs that have ended, the latest to start */
};

/* The fastest of those with the fewest GPUs. */
static const struct snapshot_config *reference_of(const struct instance *instance,
                                                  const struct instance_job *job)
{
    const struct instance_workload *workload = &instance->workloads[job->workload];
    const struct snapshot_config *best = workload->configs;
    for (const struct snapshot_config *config = best + 1;
         config < workload->configs + workload->config_count; config++) {
        int more = snapshot_requests(config).gpus - snapshot_requests(best).gpus;
        if (more < 0 || (more == 0 && config->run.median_s < best->run.median_s))
            best = config;
    }
    return best;
}

static double unit_s(const struct instance *instance, const struct instance_job *job)
{
    return job->epochs * reference_of(instance, job)->run.median_s;
}

void knowledge_init(struct knowledge *knowledge, const struct instance *instance)
{
    *knowledge = (struct knowledge){
        .instance = instance,
        .records = MEM_NEW(struct run_time_record, instance->job_count),
        .order = MEM_NEW(size_t, instance->job_count),
        .predictions = MEM_NEW(struct run_time_prediction, instance->job_count),
        .predicted_in = MEM_NEW(size_t, instance->job_count),
        .stale = true,
    };
    for (size_t j = 0; j < instance->job_count; j++) {
        const struct instance_job *job = &instance->jobs[j];
        knowledge->records[j].job = (struct run_time_job){
            .owner = job->user ? digest_text(0, job->user) : 0,
            .gpus = snapshot_requests(reference_of(instance, job)).gpus,
            .declared_s = job->declared == DECLARED_ESTIMATE ? unit_s(instance, job) : 0,
            .limit_s = job->declared == DECLARED_LIMIT ? unit_s(instance, job) : 0,
        };
    }
}

void knowledge_clear(struct knowledge *knowledge)
{
    run_time_history_free(knowledge->history);
    free(knowledge->records);
    free(knowledge->order);
    free(knowledge->predictions);
    free(knowledge->predicted_in);
}

void knowledge_observe(struct knowledge *knowledge, size_t job, double done, bool ended,
                       double now_s)
{
    const struct instance_job *input = &knowledge->instance->jobs[job];
    struct run_time_record *record = &knowledge->records[job];
    if (!instance_job_is_predicted(input) || done <= 0)
        return;
    double ran_s = done * unit_s(knowledge->instance, input);
    if (record->ran_s == 0)
        knowledge->order[knowledge->order_count++] = job;
    if (ended || ran_s > record->ran_s)
        *record = (struct run_time_record){record->job, ran_s, ended, now_s, record->bound_s};
    knowledge->stale |= ended;
}

void knowledge_note_start(struct knowledge *knowledge, size_t job)
{
    if (instance_job_is_predicted(&knowledge->instance->jobs[job]))
        knowledge->records[job].bound_s =
            duration_quantile_s(knowledge->predictions[job].whole, 0.9);
}

void knowledge_update(struct knowledge *knowledge, double now_s)
{
    double after_s = !knowledge->stale                     ? REFRESH_S
                     : knowledge->order_count > REMEMBERED ? FULL_REFRESH_S
                                                           : 0;
    if (knowledge->history && (!knowledge->order_count || now_s < knowledge->built_s + after_s))
        return;
    struct run_time_record *records = MEM_NEW(struct run_time_record, knowledge->order_count);
    size_t count = 0;
    for (size_t i = 0; i < knowledge->order_count; i++) {
        const struct run_time_record *record = &knowledge->records[knowledge->order[i]];
        if (!record->ended || i + REMEMBERED >= knowledge->order_count)
            records[count++] = *record;
    }
    run_time_history_free(knowledge->history);
    knowledge->history = run_time_history_new(
        records, count,
        (struct run_time_defaults){PRIOR_MEDIAN_S,
                                   instance_sigma(knowledge->instance->runtime_error)});
    free(records);
    knowledge->builds++;
    knowledge->built_s = now_s;
    knowledge->stale = false;
}

void knowledge_tell(struct knowledge *knowledge, size_t job, bool median_only,
                    struct snapshot_config *configs, struct snapshot_job *shown)
{
    const struct instance *instance = knowledge->instance;
    const struct instance_job *input = &instance->jobs[job];
    if (!instance_job_is_predicted(input))
        return;
    const struct run_time_record *record = &knowledge->records[job];
    if (knowledge->predicted_in[job] != knowledge->builds)
        knowledge->predictions[job] =
            run_time_predict(knowledge->history, &record->job, record->ran_s);
    knowledge->predicted_in[job] = knowledge->builds;
    struct run_time_prediction prediction = knowledge->predictions[job];
    struct duration whole = prediction.whole;
    if (median_only)
        whole = (struct duration){
            .median_s = record->ran_s +
                        fmax(duration_quantile_s(duration_left(whole, record->ran_s), 0.5), 1)};
    double unit = unit_s(instance, input), usual = instance_sigma(instance->runtime_error);
    for (size_t c = 0; c < shown->spec.config_count; c++) {
        struct duration epoch = instance->workloads[input->workload].configs[c].run;
        configs[c].run = duration_times(whole, input->epochs * epoch.median_s / unit);
        if (!median_only && epoch.sigma > usual)
            configs[c].run.sigma =
                sqrt(whole.sigma * whole.sigma + epoch.sigma * epoch.sigma - usual * usual);
    }
    shown->status.done *= unit / whole.median_s;
    if (shown->spec.confidence == 0)
        shown->spec.confidence = CONFIDENCE;
    shown->spec.prompt |= isfinite(shown->spec.deadline_s) &&
                          !run_time_supports_waiting(&record->job, prediction.basis);
}

#include "andreas/predict/predictor.h"

#include <math.h>
#include <strings.h>
#include <sys/param.h>

struct question {
    const struct predictor *predictor;
    const struct hardware *hardware;
};

static struct gpu_type type_named(const struct question *question, const char *name)
{
    if (strcasecmp(name, question->hardware->type->name) == 0)
        return *question->hardware->type;
    struct gpu_type type = gpu_type_named(name);
    config_override_gpu(question->predictor->config, name, &type);
    return type;
}

static double speed_of(const void *context, const char *name)
{
    return type_named(context, name).speed;
}

struct run_config predictor_packed(const struct hardware *hardware, int pods, int gpus)
{
    int per_node = MAX(hardware->node_gpus / MAX(gpus, 1), 1);
    return (struct run_config){.gpu_type = hardware->type->name,
                               .pods = pods,
                               .gpus = gpus,
                               .nodes = (pods + per_node - 1) / per_node};
}

struct run_time_defaults predictor_defaults(const struct config *config)
{
    return (struct run_time_defaults){config->jobs.default_run_s,
                                      uncertainty_to_sigma(config->jobs.runtime_error)};
}

/* Of a list, the first entry stands for the job, and the others keep their ratio to it. */
struct run_time_job predictor_declared(const struct job_annotations *annotations)
{
    const struct declared_run *first = annotations->run_count ? annotations->runs : NULL;
    return (struct run_time_job){.declared_s = first ? first->run_s : annotations->run_s,
                                 .declared_sigma = first ? first->sigma : annotations->run_sigma};
}

/* Shares of one device work as one GPU. Returns how many the pod has of each. */
static double count_devices(const struct gpu_type *type, struct run_config *config)
{
    int shares = config->gpus;
    config->gpus = gpu_type_devices(type, shares);
    return (double)shares / config->gpus;
}

/* A time for no particular type is for whole GPUs: the manifest's count of them, or if that is a
 * count of shares, as many as those add up to and at least one. */
static struct estimate on_shares(const struct gpu_type *type, bool counts_shares,
                                 struct declared_time declared, struct run_config config)
{
    bool typed = !declared.speeds.of;
    double each = typed || counts_shares ? count_devices(type, &declared.config) : 1;
    if (!typed && counts_shares)
        each = declared.config.gpus > 1 ? each / type->shares : 1;
    declared.seconds *= each / count_devices(type, &config);
    struct baseline baseline = declared_baseline(&declared);
    return baseline.at(baseline.context, &config);
}

static struct estimate scaled_work(const void *context, const struct run_config *config)
{
    const struct question *question = context;
    const struct predictor *predictor = question->predictor;
    const struct job_annotations *annotations = predictor->annotations;
    struct duration work = predictor->work.whole;
    struct declared_time declared = {.speeds = {speed_of, question}};
    int gpus = predictor->gpus;
    if (annotations->run_count) {
        struct gpu_type type = type_named(question, config->gpu_type);
        const struct declared_run *run =
            job_annotations_nearest_run(annotations, &type, config->gpus, gpus);
        if (!run)
            return (struct estimate){0};
        work.median_s *= run->run_s / annotations->runs[0].run_s;
        work.sigma = fmax(work.sigma, run->sigma);
        declared.speeds.of = NULL;
        gpus = run->gpus ? run->gpus : gpus;
    }
    declared.seconds = work.median_s;
    declared.uncertainty = uncertainty_from_sigma(work.sigma);
    declared.config = predictor_packed(question->hardware, predictor->pods, gpus);
    const struct gpu_type *own = question->hardware->type;
    if (own->shares && gpus && config->gpus && strcasecmp(config->gpu_type, own->name) == 0)
        return on_shares(own, predictor->counts_shares, declared, *config);
    struct baseline baseline = declared_baseline(&declared);
    return baseline.at(baseline.context, config);
}

static struct workload_query profile_query(const struct question *question)
{
    return (struct workload_query){
        .workload = question->predictor->workload,
        .fabric = question->hardware->fabric,
        .speeds = {speed_of, question},
        .gpu_memory_bytes = question->hardware->type->memory_gib * (1 << 30),
        .size.local_batch = question->predictor->annotations->local_batch,
    };
}

static bool declares_time(const struct job_annotations *annotations)
{
    return annotations->run_s || annotations->run_count;
}

bool predictor_uses_profile(const struct predictor *predictor)
{
    const struct job_annotations *annotations = predictor->annotations;
    return predictor->workload && predictor->workload->fit_count &&
           (annotations->steps || annotations->epochs) && !declares_time(annotations);
}

static struct estimate with_history(const struct question *question,
                                    const struct run_config *config, struct estimate whole)
{
    const struct predictor *predictor = question->predictor;
    if (!predictor->history)
        return whole;
    struct learned history = learned_unpack(predictor->history);
    struct estimate learned =
        learned_estimate(&history, (struct baseline){scaled_work, question}, config);
    whole.gpu_watts = learned.gpu_watts;
    /* A range is about this run, whatever earlier ones did. */
    learned.uncertainty =
        fmax(learned.uncertainty,
             uncertainty_from_sigma(predictor_declared(predictor->annotations).declared_sigma));
    return predictor->history_leads ? learned : whole;
}

bool predictor_run(const struct predictor *predictor, const struct hardware *hardware,
                   const struct run_config *config, struct predicted_run *out)
{
    const struct question question = {predictor, hardware};
    const struct job_annotations *annotations = predictor->annotations;
    struct prediction prediction = {0};
    *out = (struct predicted_run){0};
    if (predictor->workload) {
        struct workload_query query = profile_query(&question);
        enum prediction_result result = workload_predict(&query, config, &prediction);
        if (result == PREDICTION_NO_MEMORY || result == PREDICTION_NO_GRID)
            return false;
        out->steps = annotations->steps ? annotations->steps
                                        : annotations->epochs * prediction.steps_per_epoch;
        for (int axis = 0; axis < 3; axis++)
            out->grid[axis] = prediction.grid[axis];
    }
    struct estimate scaled = scaled_work(&question, config);
    out->work_per_s = scaled.seconds > 0 ? predictor->work.whole.median_s / scaled.seconds : 0;
    if (out->steps * prediction.step_s > 0 && !declares_time(annotations))
        out->whole = (struct estimate){out->steps * prediction.step_s / predictor->config->speedup,
                                       prediction.uncertainty, 0};
    else
        out->whole = with_history(&question, config, scaled);
    if (prediction.gpu_watts > 0)
        out->whole.gpu_watts = prediction.gpu_watts;
    return out->whole.seconds > 0;
}

int predictor_best_trial(const struct predictor *predictor, const struct hardware *hardware,
                         const struct progress *tried, const struct run_config *configs,
                         size_t count)
{
    const struct question question = {predictor, hardware};
    struct baseline baseline = {scaled_work, &question};
    struct learned known = learned_unpack(predictor->history);
    struct workload_query query;
    if (predictor->workload && predictor->workload->fit_count &&
        !declares_time(predictor->annotations)) {
        query = profile_query(&question);
        baseline = workload_baseline(&query);
        known = predictor->workload->learned;
    }
    /* Only the doubt that is left matters here, not the times. */
    for (size_t i = 0; i < tried->segment_count; i++) {
        struct observation trial = {.config = segment_config(&tried->segments[i]), .weight = 1};
        trial.seconds = learned_estimate(&known, baseline, &trial.config).seconds;
        learned_observe(&known, &trial);
    }
    size_t best;
    return learned_rank_trials(&known, baseline, configs, count, &best, 1) ? (int)best : -1;
}

#include "learning.h"

#include <math.h>

#include "configs.h"
#include "run_times.h"

/* A shorter job's time says more about how its pods start than about its node's GPUs. */
static const double least_telling_run_s = 60;
static const double together_s = 30;

static double measured_watts(const struct job_status *status)
{
    const struct accounts *accounts = &status->accounts;
    bool one_way = status->progress.segment_count == 1 && accounts->gpu_s > 0;
    return one_way ? accounts->measured_gpu_joules / accounts->gpu_s : 0;
}

static struct observation observation_of(const struct managed_job *managed,
                                         const struct segment *segment)
{
    const struct job_status *status = &managed->status;
    return (struct observation){
        .config = segment_config(segment),
        .seconds = segment->known_share > 0 ? segment->known_s / segment->known_share : 0,
        .weight = segment->known_share / managed_job_sharers(managed),
        .gpu_watts = measured_watts(status),
    };
}

/* The members of a group end together, and are one run. */
static bool repeats_its_group(const struct ledger *ledger, const struct managed_job *managed,
                              const struct run_time_record *run)
{
    for (size_t i = ledger->run_count; managed_job_sharers(managed) > 1 && i-- > 0;)
        if (ledger->runs[i].job.kind == run->job.kind &&
            fabs(ledger->runs[i].at_s - run->at_s) < together_s)
            return true;
    return false;
}

void learning_add_history(const struct cycle *cycle, struct ledger *ledger,
                          const struct managed_job *managed)
{
    struct run_time_record run;
    if (run_times_record(cycle, managed, &run) && !repeats_its_group(ledger, managed, &run))
        ledger_add_run(ledger, &run);
    const struct progress *progress = &managed->status.progress;
    for (size_t i = 0; !managed->job->orphan && i < progress->segment_count; i++) {
        struct observation observation = observation_of(managed, &progress->segments[i]);
        if (observation.seconds > 0)
            ledger_observe(ledger, managed->job->spec->keys.variant, &observation);
    }
}

static double steps_of(const struct managed_job *managed, const struct profile *profile,
                       const struct segment *segment)
{
    const struct job_annotations *annotations = &managed->job->spec->annotations;
    if (annotations->steps || !annotations->epochs)
        return annotations->steps;
    /* An epoch's length is known only once the profile can predict, so it is lent this run. */
    struct workload workload = profile->workload;
    struct observation loan = {.config = segment_config(segment), .seconds = 1, .weight = 1};
    learned_observe(&workload.learned, &loan);
    struct prediction prediction = {0};
    workload_predict(&(struct workload_query){.workload = &workload,
                                              .size.local_batch = annotations->local_batch},
                     &loan.config, &prediction);
    return annotations->epochs * prediction.steps_per_epoch;
}

bool learning_teach(const struct cycle *cycle, const struct managed_job *managed,
                    const struct profile *profile, struct learned *learned)
{
    const struct progress *progress = &managed->status.progress;
    /* A step at another batch size says nothing about the profile's own. */
    if (!profile_workload(profile) || managed->job->spec->annotations.local_batch ||
        !learned_claim(learned, managed->job->object.uid))
        return false;
    bool taught = false;
    for (size_t i = 0; i < progress->segment_count; i++) {
        struct observation observation = observation_of(managed, &progress->segments[i]);
        observation.seconds *=
            cycle->config->speedup / steps_of(managed, profile, &progress->segments[i]);
        taught |= learned_observe(learned, &observation);
    }
    return taught;
}

void learning_report(const struct cycle *cycle, const struct managed_job *managed)
{
    const struct controller_hooks *hooks = &cycle->options->hooks;
    const struct job_status *status = &managed->status;
    const struct accounts *accounts = &status->accounts;
    if (!hooks->finished || status->state != STATE_SUCCEEDED || accounts->restarts ||
        managed->job->sweep || status->progress.segment_count != 1 || !accounts->run_s ||
        !accounts->gpu_joules)
        return;
    /* A time that its owner merely declared is no measure of the node. */
    struct predictor predictor = configs_predictor(cycle, managed, 1);
    bool known = predictor.workload || (predictor.history && predictor.history->observations > 1);
    double expected_s = status->progress.segments[0].expected_s;
    bool lasted = accounts->run_s >= least_telling_run_s;
    bool telling = known && lasted && expected_s >= least_telling_run_s;
    hooks->finished(
        hooks->context,
        &(struct finished_run){
            .gpu_type = status->plan.gpu_type,
            .nodes = &status->nodes,
            .speed_ratio = telling ? expected_s / accounts->run_s : 0,
            .gpu_watts = measured_watts(status),
            .power_ratio = lasted ? accounts->measured_gpu_joules / accounts->gpu_joules : 0});
}

#include "andreas/objects/evidence.h"

struct run_time_job evidence_job(const struct job_spec *spec, const char *namespace, int gpus,
                                 double limit_s)
{
    struct run_time_job job = predictor_declared(&spec->annotations);
    job.owner = ledger_owner(namespace);
    job.kind = spec->keys.kind;
    job.variant = spec->keys.variant;
    job.gpus = gpus;
    job.limit_s = limit_s;
    return job;
}

static bool has_run_of_kind(const struct ledger *ledger, uint64_t kind)
{
    for (size_t i = ledger->run_count; i-- > 0;)
        if (ledger->runs[i].job.kind == kind)
            return true;
    return false;
}

/* A history leads if it tells configurations apart, or is all that the ledger has left of the job.
 */
struct predictor evidence_predictor(const struct job_spec *spec, const struct ledger *ledger,
                                    const struct profile *profile, const struct config *config)
{
    struct predictor predictor = {
        .config = config, .annotations = &spec->annotations, .workload = profile_workload(profile)};
    if (!ledger || !ledger->history_count)
        return predictor;
    const struct learned_packed *own = ledger_history(ledger, spec->keys.variant);
    const struct learned_packed *any =
        own ? own : ledger_history(ledger, spec->keys.variant_without_env);
    predictor.history_leads =
        any && ((own && own->run_count > 1) || !has_run_of_kind(ledger, spec->keys.kind));
    predictor.history = predictor.history_leads ? any : own;
    return predictor;
}

#include "draft.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/mem.h"

static size_t push_quota(struct draft *draft, struct snapshot_quota quota, struct quota_terms terms,
                         struct quota_cause cause)
{
    size_t index = draft->snap.quota_count++;
    draft->quotas = mem_grow(draft->quotas, index, sizeof quota);
    draft->terms.quotas = mem_grow(draft->terms.quotas, index, sizeof terms);
    draft->causes = mem_grow(draft->causes, index, sizeof cause);
    draft->quotas[index] = quota;
    draft->terms.quotas[index] = terms;
    draft->causes[index] = cause;
    draft->snap.quotas = draft->quotas;
    return index;
}

void draft_init(struct draft *draft, const struct snapshot *source, double now_s)
{
    *draft = (struct draft){
        .source = source,
        .now_s = now_s,
        .replan_s = INFINITY,
        .snap = *source,
        .terms.jobs = MEM_NEW(struct job_terms, source->job_count),
        .jobs = MEM_UNSET(struct snapshot_job, source->job_count),
        .edits = MEM_NEW(struct job_edit, source->job_count),
        .gpus = MEM_NEW(int, source->type_count),
        .reserved = MEM_NEW(int, source->reservation_count * source->type_count),
    };
    for (size_t j = 0; j < source->job_count; j++)
        draft->jobs[j] = source->jobs[j];
    draft->snap.jobs = draft->jobs;
    draft->snap.terms = &draft->terms;
    draft->snap.quota_count = 0;
    for (size_t q = 0; q < source->quota_count; q++)
        push_quota(draft, source->quotas[q], (struct quota_terms){0},
                   (struct quota_cause){.reason = REASON_QUOTA});
    draft_count_gpus(draft, NULL, draft->gpus);
}

void draft_clear(struct draft *draft)
{
    for (size_t j = 0; j < draft->snap.job_count; j++) {
        free(draft->edits[j].quotas);
        free(draft->edits[j].configs);
    }
    for (size_t i = 0; i < draft->owned_count; i++)
        free(draft->owned[i]);
    free(draft->owned);
    free(draft->terms.quotas);
    mem_recycle(draft->terms.jobs);
    free(draft->terms.closures);
    mem_recycle(draft->jobs);
    mem_recycle(draft->edits);
    free(draft->quotas);
    free(draft->causes);
    free(draft->gpus);
    free(draft->reserved);
}

void *draft_own(struct draft *draft, void *memory)
{
    return *MEM_PUSH(draft->owned, draft->owned_count) = memory;
}

static bool is_open(const struct snapshot *snap, const bool *shut, int node)
{
    return !snap->nodes[node].spec.closed && !snap->nodes[node].spec.evacuate &&
           !(shut && shut[node]);
}

void draft_count_gpus(const struct draft *draft, const bool *shut, int *gpus)
{
    const struct snapshot *snap = &draft->snap;
    memset(gpus, 0, snap->type_count * sizeof *gpus);
    for (size_t n = 0; n < snap->node_count; n++)
        if (is_open(snap, shut, (int)n))
            gpus[snap->nodes[n].spec.type] +=
                MAX(snap->nodes[n].spec.gpus - snap->nodes[n].spec.held_gpus, 0);
    for (const struct snapshot_job *job = snap->jobs; job < snap->jobs + snap->job_count; job++) {
        if (!job->status.nodes)
            continue;
        const struct snapshot_config *config = &job->spec.configs[job->status.config];
        const int *node = job->status.nodes;
        for (int s = 0; s < config->pod_set_count; s++)
            for (int pod = 0; pod < config->pod_sets[s].count; pod++, node++)
                if (!is_open(snap, shut, *node) && !(shut && shut[*node] && job->spec.reservation))
                    gpus[snap->nodes[*node].spec.type] += config->pod_sets[s].requests.gpus;
    }
}

size_t draft_add_quota(struct draft *draft, int gpus, struct quota_terms terms,
                       struct quota_cause cause)
{
    return push_quota(draft, (struct snapshot_quota){.name = "", .gpus = MAX(gpus, 0)}, terms,
                      cause);
}

void draft_charge(struct draft *draft, size_t job, size_t quota)
{
    struct snapshot_job_spec *spec = &draft->jobs[job].spec;
    struct job_edit *edit = &draft->edits[job];
    bool first = !edit->quotas;
    edit->quotas = mem_resize(edit->quotas, spec->quota_count + 1, sizeof quota);
    for (size_t q = 0; first && q < spec->quota_count; q++)
        edit->quotas[q] = spec->quotas[q];
    edit->quotas[spec->quota_count++] = quota;
    spec->quotas = edit->quotas;
}

struct snapshot_config *draft_configs(struct draft *draft, size_t job)
{
    struct snapshot_job_spec *spec = &draft->jobs[job].spec;
    if (!draft->edits[job].configs)
        spec->configs = draft->edits[job].configs =
            snapshot_configs_copy(spec->configs, spec->config_count);
    return draft->edits[job].configs;
}

/* As a share of the job's median. */
static double lost_work(const struct snapshot_job *job)
{
    double median_s = job->spec.configs[job->status.config].run.median_s;
    return job->spec.restartable ? job->status.done
                                 : fmin(job->status.done, job->status.lost_s / median_s);
}

static void leave_nodes(struct snapshot_job *job)
{
    job->status = (struct snapshot_job_status){.done = job->status.done - lost_work(job),
                                               .has_run = job->status.has_run};
}

void draft_stop(struct draft *draft, size_t job, enum plan_stop why)
{
    leave_nodes(&draft->jobs[job]);
    draft->jobs[job].status.not_before_s = draft->now_s + draft->snap.stop_delay_s;
    draft->edits[job].stop = why;
}

void draft_start(struct draft *draft, size_t job, size_t config, const int *nodes, double free_s)
{
    struct snapshot_job *shown = &draft->jobs[job];
    size_t pods = (size_t)snapshot_pod_count(&shown->spec.configs[config]);
    double ready_s = free_s + draft->snap.stop_delay_s;
    for (size_t pod = 0; pod < pods; pod++)
        ready_s = fmax(ready_s, draft->now_s + draft->snap.nodes[nodes[pod]].spec.startup_s);
    double start_s = ready_s + draft->snap.start_delay_s;
    if (shown->status.nodes)
        leave_nodes(shown);
    shown->status.nodes = draft_own(draft, mem_copy(nodes, pods, sizeof *nodes));
    shown->status.config = config;
    shown->status.progress_from_s = start_s + (shown->status.has_run ? shown->spec.restart_s : 0);
    draft_lock(draft, job, start_s + draft->snap.min_run_s);
    draft->edits[job].start_s = start_s;
    draft->edits[job].waits = free_s > draft->now_s;
    draft_replan(draft, free_s);
}

void draft_lock(struct draft *draft, size_t job, double until_s)
{
    struct snapshot_job_status *status = &draft->jobs[job].status;
    status->locked_until_s = fmax(fmax(status->locked_until_s, until_s), draft->now_s + 1);
}

void draft_replan(struct draft *draft, double time_s)
{
    if (time_s > draft->now_s)
        draft->replan_s = fmin(draft->replan_s, time_s);
}

double draft_loss(const struct snapshot_job *job)
{
    const struct snapshot_config *config = &job->spec.configs[job->status.config];
    double lost_s =
        job->spec.restartable ? job->status.done * config->run.median_s : job->status.lost_s;
    return (lost_s + job->spec.restart_s + 1) * snapshot_requests(config).gpus;
}

#include "jobs_read.h"

#include <math.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "history_format.h"
#include "teams_format.h"

enum {
    MAX_JOB_QUOTAS = 256
};

static void read_job_quotas(struct instance_reader *reader, struct fields *item,
                            struct snapshot_job_spec *spec)
{
    size_t count = reader_length(item, "quotas", MAX_JOB_QUOTAS);
    if (!count || !reader_ok(reader))
        return;
    size_t *quotas = MEM_NEW(size_t, count);
    spec->quotas = quotas;
    spec->quota_count = count;
    for (size_t q = 0; q < count; q++) {
        quotas[q] = reader_reference_at(item, "quotas", q, &reader->quotas, "quotas");
        for (size_t earlier = 0; earlier < q; earlier++)
            if (quotas[earlier] == quotas[q])
                fields_fail(item, "quotas", "lists \"%.80s\" twice",
                            fields_text_item(item, "quotas", q));
    }
}

static void read_placement(struct instance_reader *reader, struct fields *fields,
                           const struct instance_job *job)
{
    const struct instance_workload *workload = &reader->instance->workloads[job->workload];
    int config = 0;
    bool has_config = fields_int(fields, "config", 0, (int)workload->config_count - 1, &config);
    if (!fields_raw(fields, "nodes")) {
        if (has_config)
            fields_fail(fields, "nodes", "is missing, and config needs it");
        return;
    }
    size_t count = fields_count(fields, "nodes");
    int pods = snapshot_pod_count(&workload->configs[config]);
    if (!has_config && workload->config_count > 1)
        fields_fail(fields, "config", "is missing, and the workload has several");
    if (count != (size_t)pods)
        fields_fail(fields, "nodes", "must name a node for each of %d pods, not %zu", pods, count);
    if (job->spec.submit_s > 0)
        fields_fail(fields, "nodes", "are for time 0, but the job is submitted later");
    int *nodes = MEM_NEW(int, count);
    job->status->config = (size_t)config;
    job->status->nodes = nodes;
    for (size_t pod = 0; pod < count && reader_ok(reader); pod++)
        nodes[pod] = (int)reader_reference_at(fields, "nodes", pod, &reader->nodes, "nodes");
}

static void read_job_status(struct instance_reader *reader, struct fields *item,
                            struct instance_job *job)
{
    struct fields fields = fields_object(item, "status");
    job->status = MEM_NEW(struct snapshot_job_status, 1);
    format_read(&format_job_status, &fields, job->status);
    if (job->status->done >= job->actual_factor)
        fields_fail(&fields, "done", "is %g, but the job ends at its actual_factor of %g",
                    job->status->done, job->actual_factor);
    read_placement(reader, &fields, job);
    fields_done(&fields);
}

static void read_declaration(struct fields *item, struct instance_job *job)
{
    const char *user = fields_text(item, "user", "");
    job->user = *user ? mem_string(user) : NULL;
    const char *declared = fields_text(item, "declared", declared_key(DECLARED_ESTIMATE));
    while (job->declared < DECLARED_COUNT && !text_equal(declared, declared_key(job->declared)))
        job->declared++;
    if (job->declared == DECLARED_COUNT)
        fields_fail(item, "declared", "\"%.80s\" is not one of estimate, limit and nothing",
                    declared);
    if (job->declared == DECLARED_LIMIT && job->actual_factor > 1)
        fields_fail(item, "actual_factor", "is %g, but a job that declares a limit ends within it",
                    job->actual_factor);
}

static void read_job(struct instance_reader *reader, struct fields *item, size_t index)
{
    const char *name = reader_name(item, "job", &reader->jobs, index);
    size_t workload = reader_reference(item, "workload", &reader->workloads, "workloads");
    struct instance_job *job = instance_add_job(reader->instance, name, workload);
    format_read(&format_job, item, job);
    read_declaration(item, job);
    format_read(&format_job_spec, item, &job->spec);
    if (isfinite(job->spec.deadline_s))
        reader_require(item, "weight_per_s");
    bool spot;
    if (fields_bool(item, "spot", &spot))
        job->spot = spot ? SPOT_ALLOWED : SPOT_REFUSED;
    read_job_quotas(reader, item, &job->spec);
    teams_read_job(item, reader->instance, &reader->teams, &job->spec);
    if (fields_raw(item, "status") && reader_ok(reader))
        read_job_status(reader, item, job);
    if (reader_ok(reader))
        history_read_job(item, reader->instance, &reader->nodes, job);
    fields_done(item);
    for (size_t c = 0; reader_ok(reader) && c < reader->instance->workloads[workload].config_count;
         c++) {
        double run_s = job->epochs * reader->instance->workloads[workload].configs[c].run.median_s;
        if (run_s < FORMAT_MIN_RUN_S || run_s > FORMAT_MAX_TIME_S)
            fields_fail(item, "epochs", "gives a run time of %g s, which is not between %g and %g",
                        run_s, FORMAT_MIN_RUN_S, FORMAT_MAX_TIME_S);
    }
}

void jobs_read(struct instance_reader *reader, struct fields *root)
{
    reader_require(root, "jobs");
    reader_list(reader, root, "jobs", INSTANCE_MAX_JOBS, read_job);
}

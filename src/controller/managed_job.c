#include "managed_job.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/digest.h"
#include "andreas/base/mem.h"
#include "andreas/base/shared_text.h"
#include "andreas/base/text.h"
#include "lifecycle.h"

enum {
    MAX_MESSAGE_BYTES = 1000,
    MAX_ANNOUNCEMENTS = 8,
};

struct managed_job *managed_job_new(struct job *job, double now_s)
{
    struct managed_job *managed = MEM_NEW(struct managed_job, 1);
    managed->id = digest_text(0, job->object.uid);
    managed->first_seen_s = managed->written_s = managed->assumed_s = now_s;
    managed->job = job;
    return managed;
}

void managed_job_set(struct managed_job *managed, struct job *job)
{
    object_drop(managed->job);
    managed->job = job;
}

void managed_job_free(void *value)
{
    struct managed_job *managed = value;
    managed_job_forget_announcements(managed, managed->announcement_count);
    object_drop(managed->unconfirmed.before);
    free(managed->writes.start_test);
    job_status_clear(&managed->status);
    object_drop(managed->job);
    free(managed->configs.items);
    free(managed->needs);
    map_clear(&managed->mishaps.unprepared, free);
    free(managed->added);
    names_clear(&managed->room);
    free(managed->meter.pods);
    free(managed->pods.bound);
    free(managed->pods.finished.items);
    map_clear(&managed->sweep.stopping, free);
    map_clear(&managed->sweep.since, free);
    free(managed);
}

void managed_job_take_status(struct managed_job *managed, int writer)
{
    struct job_status old = managed->status, *status = &managed->status;
    *status = job_status_copy(managed->job->status);
    /* A list that was too long to store is still known to whoever made it. */
    if (status->omitted_nodes && status->writer == writer &&
        old.nodes.count == status->nodes.count + (size_t)status->omitted_nodes) {
        names_clear(&status->nodes);
        status->nodes = old.nodes;
        old.nodes = (struct names){0};
    } else if (status->omitted_nodes && !status->released) {
        names_clear(&status->nodes);
    }
    job_status_clear(&old);
    lifecycle_resume(status);
}

void managed_job_prefetch_terms(const struct managed_job *managed, int depth)
{
    const struct job_status *status = &managed->status;
    if (depth == 0) {
        MEM_PREFETCH_RANGE(managed, job, status.state);
        MEM_PREFETCH_RANGE(status, nodes, outgrown_gib);
        MEM_PREFETCH_RANGE(status, progress.report, progress.segment_count);
        MEM_PREFETCH_RANGE(managed, work, needs_key);
        MEM_PREFETCH_RANGE(managed, created_s, left_alone);
    } else if (depth == 1) {
        mem_prefetch(managed->job, sizeof *managed->job);
        mem_prefetch(managed->needs, sizeof *managed->needs);
        if (status->nodes.count) {
            mem_prefetch(status->nodes.items, 1);
            MEM_PREFETCH_RANGE(status, plan.gpus, plan.pods);
            MEM_PREFETCH_RANGE(status, accounts.run_s, accounts.restarts);
        }
    } else if (depth == 2) {
        MEM_PREFETCH_RANGE(managed->job->spec, annotations, digest);
        mem_prefetch(managed->job->pod_sets, sizeof *managed->job->pod_sets);
        mem_prefetch(status->nodes.count ? status->nodes.items[0] : NULL, 1);
    } else {
        mem_prefetch(job_requests(managed->job)->gpu_requests, 1);
    }
}

void managed_job_prefetch_plan(const struct managed_job *managed, int depth)
{
    if (depth == 0) {
        MEM_PREFETCH_RANGE(managed, job, status.plan.miss_chance);
        MEM_PREFETCH_RANGE(&managed->status, spared_rent, trial);
        MEM_PREFETCH_RANGE(&managed->status.accounts, kwh, predicted_run_s);
        MEM_PREFETCH_RANGE(managed, forecast_after_s, put_off_s);
        MEM_PREFETCH_RANGE(managed, obstacle, restated);
    } else if (depth == 1) {
        mem_prefetch(&managed->job->object.kind, 1);
        mem_prefetch(&managed->job->endless, 1);
    }
    if (depth && !*managed->status.reason) { /* all of it is about to be worked out */
        mem_prefetch(depth == 1 ? &managed->status : NULL, sizeof managed->status);
        managed_job_prefetch_terms(managed, depth - 1);
    }
}

const char *managed_job_resource(const struct managed_job *managed)
{
    return requests_resource(job_requests(managed->job));
}

int managed_job_set_pods(const struct managed_job *managed, size_t set)
{
    return managed->status.released && managed->job->pod_set_count > 1
               ? managed->needs[set].slots
               : managed->job->pod_sets[set].count;
}

bool managed_job_has_all_slots(const struct managed_job *managed)
{
    size_t pods = 0;
    for (size_t set = 0; set < managed->job->pod_set_count; set++)
        pods += (size_t)managed_job_set_pods(managed, set);
    return managed->job->pod_set_count == 1 || pods == managed->status.nodes.count;
}

size_t managed_job_slot_set(const struct managed_job *managed, size_t slot)
{
    size_t set = 0;
    for (; set + 1 < managed->job->pod_set_count &&
           slot >= (size_t)managed_job_set_pods(managed, set);
         set++)
        slot -= (size_t)managed_job_set_pods(managed, set);
    return set;
}

struct resources managed_job_slot(const struct managed_job *managed, size_t slot)
{
    size_t set = managed_job_slot_set(managed, slot);
    struct resources wanted = managed->needs[set].each;
    wanted.gpus = set ? wanted.gpus : managed->status.plan.gpus;
    return wanted;
}

bool *managed_job_taken_slots(const struct managed_job *managed)
{
    const struct pod_counts *pods = &managed->pods;
    struct names staying = {.items = MEM_NEW(char *, pods->bound_count)};
    for (size_t i = 0; managed->status.released && i < pods->bound_count; i++)
        if (managed_job_keeps(managed, pods->bound[i]))
            staying.items[staying.count++] = (char *)pods->bound[i]->node;
    bool *taken = names_pair(&managed->status.nodes, &staying);
    free(staying.items);
    return taken;
}

struct job_costs managed_job_costs(const struct managed_job *managed, const struct config *config)
{
    return job_spec_costs(managed->job->spec, managed->job->object.namespace, managed->created_s,
                          config);
}

int managed_job_sharers(const struct managed_job *managed)
{
    return managed->job->kind->makes_pods ? 1 : MAX(managed->status.plan.pods, 1);
}

bool managed_job_can_stop(const struct managed_job *managed)
{
    const struct job *job = managed->job;
    const struct job_annotations *annotations = &job->spec->annotations;
    if (!job->kind->suspend || !(annotations->checkpoint_interval_s || annotations->restartable))
        return false;
    if (managed->writes.pinned || job->kueues) /* it would lose its quota */
        return false;
    /* Once a pod has succeeded, a work queue would count as complete, and a gang lack a member. One
     * whose pod succeeded as it was stopped is past that, and must not wait as if it could not be.
     */
    bool stopped = job->suspended && !managed->status.released;
    bool ending =
        !stopped && (job->succeeded_pods || managed->pods.succeeded || managed->pods.succeeded_due);
    return !ending || !(job->completions < 0 || job->gang);
}

bool managed_job_keeps(const struct managed_job *managed, const struct pod *pod)
{
    const struct map *stopping = &managed->sweep.stopping;
    return !pod->object.deleted_s && !(stopping->head && map_get(stopping, pod->object.uid));
}

int managed_job_succeeded(const struct managed_job *managed)
{
    return MAX(managed->job->succeeded_pods, managed->pods.succeeded);
}

int managed_job_pods_left(const struct managed_job *managed)
{
    const struct job *job = managed->job;
    int succeeded = managed_job_succeeded(managed);
    if (job->completions >= 0)
        return MAX(job->completions - succeeded, 0);
    return succeeded ? job_pods_wanted(job, succeeded) : job_declared_pods(job);
}

bool managed_job_counts_pods(const struct managed_job *managed)
{
    const struct job *job = managed->job;
    return job->sweep &&
           (managed_job_succeeded(managed) || job->completions > job_parallelism(job));
}

int managed_job_pods_wanted(const struct managed_job *managed)
{
    const struct job *job = managed->job;
    int wanted = job->sweep ? MIN(job_declared_pods(job), managed_job_pods_left(managed))
                            : job_pods_wanted(job, managed_job_succeeded(managed));
    if (managed->shrunk)
        wanted = MIN(wanted, MAX(managed->pods.staying + managed->pods.unbound, 1));
    return MIN(wanted, managed->status.plan.pods);
}

static char *sentence(const char *format, va_list args)
{
    char text[MAX_MESSAGE_BYTES];
    vsnprintf(text, sizeof text, format, args);
    TEXT_MEND(text);
    return mem_string(text);
}

void managed_job_say(struct managed_job *managed, const char *reason, const char *text)
{
    struct job_status *status = &managed->status;
    char message[MAX_MESSAGE_BYTES];
    TEXT_SET(message, text);
    TEXT_MEND(message);
    managed->edited |= !text_equal(message, status->message);
    TEXT_SET(status->reason, reason);
    shared_text_drop(status->message);
    status->message = shared_text_keep(message);
}

void managed_job_announce(struct managed_job *managed, bool warning, const char *reason,
                          const char *format, ...)
{
    if (managed->announcement_count == MAX_ANNOUNCEMENTS)
        return;
    va_list args;
    va_start(args, format);
    *MEM_PUSH(managed->announcements, managed->announcement_count) =
        (struct announcement){warning, reason, sentence(format, args)};
    va_end(args);
    managed->edited = true;
}

void managed_job_forget_announcements(struct managed_job *managed, size_t count)
{
    struct announcement *all = managed->announcements;
    size_t total = managed->announcement_count;
    managed->announcements = NULL;
    managed->announcement_count = 0;
    for (size_t i = 0; i < total; i++)
        if (i < count)
            free(all[i].message);
        else
            *MEM_PUSH(managed->announcements, managed->announcement_count) = all[i];
    free(all);
}

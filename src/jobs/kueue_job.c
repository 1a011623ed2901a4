#include "andreas/jobs/kueue_job.h"

#include <stdlib.h>

#include <glib.h>

#include "andreas/base/digest.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/constraints.h"

struct kueue_job {
    struct job job;
    struct job_kind kind;
    struct job *own;                /* a reference to the job as it was decoded */
    struct kueue_standing standing; /* with references */
    struct pod_set *pod_sets;       /* with constraints of their own */
};

bool kueue_job_is_left(const struct job *job)
{
    const struct job_status *status = job->status;
    return job->spec->for_kueue &&
           !(status && (job->queued || (status->released && status->attempt)));
}

const char *kueue_job_why_unplanned(const struct job *job, const struct kueue_standing *standing)
{
    const struct kueue_workload *workload = standing->workload;
    const struct workload_check *check = standing->check;
    if (!requests_gpus(job_requests(job)))
        return "it asks for no GPU";
    if (job->roles && job->roles->why_not_held)
        return job->roles->why_not_held;
    if (job->sweep && job->completions > job_parallelism(job))
        return "its pods do not all run at once";
    if (workload->placed)
        return "Kueue chooses its nodes or its size";
    if (workload->split)
        return "Kueue has given its roles different flavors";
    if (workload->has_decision)
        return "its template still carries an earlier decision";
    if (check->state == CHECK_READY
            ? !check->decided
            : check->state == CHECK_PENDING && workload->reserved && workload->admitted)
        return "Kueue has admitted it already";
    return NULL;
}

static void clear(struct object *object)
{
    struct kueue_job *self = (struct kueue_job *)object;
    for (size_t i = 0; i < job_set_count(&self->job); i++)
        free((char *)self->pod_sets[i].constraints);
    free(self->pod_sets);
    json_decref((json_t *)self->standing.additions);
    object_drop((void *)self->standing.workload);
    object_drop(self->own);
}

static int pod_set_of(const struct job *job, const struct pod *pod)
{
    const struct job *own = ((const struct kueue_job *)job)->own;
    return own->kind->pod_set_of(own, pod);
}

static void expire(const struct job *job, struct job_writes *writes)
{
    const struct job *own = ((const struct kueue_job *)job)->own;
    own->kind->expire(own, writes);
}

/* The status that goes with these two is all that is written on the job. */
static void suspend(const struct job *job, struct job_writes *writes)
{
    (void)job, (void)writes;
}

static void run(const struct job *job, const struct job_start *start, struct job_writes *writes)
{
    (void)job, (void)start, (void)writes;
}

/* The caller frees it with g_free(). */
static char *name_in_workload(const struct job *job, const struct pod_set *set)
{
    bool ray_head = text_equal(job->kind->kind, "RayJob") && text_equal(set->name, "headgroup");
    return g_ascii_strdown(ray_head ? "head" : set->name, -1);
}

static void copy_pod_sets(struct kueue_job *self)
{
    struct job *job = &self->job;
    size_t count = job_set_count(job);
    job->pod_sets = self->pod_sets = mem_copy(job->pod_sets, count, sizeof *job->pod_sets);
    for (struct pod_set *set = self->pod_sets; set < self->pod_sets + count; set++) {
        char *name = name_in_workload(job, set);
        set->constraints =
            constraints_with(set->constraints, json_object_get(self->standing.additions, name));
        set->declared_count = set->count;
        set->resizable = false;
        job->object.digest = digest_text(job->object.digest, set->constraints);
        g_free(name);
    }
}

static const char *why_held(const struct kueue_standing *standing)
{
    const struct kueue_workload *workload = standing->workload;
    if (!workload->reserved || standing->check->state > CHECK_READY)
        return "Waits for Kueue to reserve its quota; andreas then plans it";
    for (size_t i = 0; i < workload->check_count; i++)
        if (&workload->checks[i] != standing->check && workload->checks[i].state != CHECK_READY)
            return "Waits for Kueue's other admission checks; andreas then plans it";
    return NULL;
}

/* From its release until Kueue resumes it, it counts as a job whose pods have yet to be made. A
 * check that is Pending again after they were bound has been reset by an eviction. */
static void follow_check(struct kueue_job *self)
{
    struct job *job = &self->job;
    const struct job_status *status = job->status;
    enum check_state state = self->standing.check->state;
    bool released = status && status->released && self->standing.workload->reserved &&
                    (state == CHECK_READY || (state == CHECK_PENDING && !status->whole));
    job->hold = why_held(&self->standing);
    job->runnable = job->suspended && !job->hold && state == CHECK_PENDING && !released;
    job->suspended = job->queued = !released;
}

static struct job *wrap(const struct job *own, const struct kueue_standing *standing)
{
    struct kueue_job *self = object_alias(sizeof *self, &own->object, clear);
    struct job *job = &self->job;
    struct object object = job->object;
    *job = *own;
    job->object = object;
    self->own = object_keep(own);
    self->standing = (struct kueue_standing){object_keep(standing->workload), standing->check,
                                             json_incref((json_t *)standing->additions)};
    bool planned = standing->check && !kueue_job_why_unplanned(own, standing);
    self->kind = *own->kind;
    self->kind.pod_set_of = pod_set_of;
    self->kind.suspend = planned ? suspend : NULL;
    self->kind.run = run;
    self->kind.resize = NULL;
    self->kind.expire = own->kind->expire ? expire : NULL;
    job->kind = &self->kind;
    job->kueues = true;
    job->control = planned ? CONTROL_JOB : CONTROL_NONE;
    job->sweep = false;
    copy_pod_sets(self);
    if (planned) {
        follow_check(self);
    } else {
        job->hold = "Left to Kueue, which decides when it starts";
        job->runnable = job->queued = false;
    }
    return job;
}

struct job *kueue_job_of(const struct job *job, const struct kueue_standing *standing,
                         const struct job *last)
{
    const struct kueue_job *before = last && last->kueues ? (const struct kueue_job *)last : NULL;
    if (before && before->own == job && before->standing.workload == standing->workload &&
        before->standing.check == standing->check &&
        (before->standing.additions == standing->additions ||
         json_equal(before->standing.additions, standing->additions)))
        return object_keep(last);
    return wrap(job, standing);
}

struct job *kueue_job_updated(const struct job *last, const struct job *job)
{
    return wrap(job, &((const struct kueue_job *)last)->standing);
}

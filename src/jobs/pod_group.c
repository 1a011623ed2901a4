/* Pods that wait behind the scheduling gate. A group has no object of its own, so each member is a
 * job of one pod that carries its own status, and the controller plans the members as one. A lone
 * pod is a group of one. */
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/jobs/gang.h"
#include "andreas/objects/pin.h"
#include "kinds.h"

struct group_member {
    struct job job;
    struct pod_set pod_set;
    struct pod *pod;          /* a reference */
    struct job *owner;        /* likewise, or NULL; it may be a gang */
    struct job_spec *overlay; /* of its gang's terms on its own, or NULL */
};

const char *job_group_of(const struct pod *pod, const struct job *owner, int *size)
{
    if (pod->spec->group) {
        *size = (owner && owner->spec && !owner->roles ? owner->spec : pod->spec)->group_size;
        return pod->spec->group;
    }
    if (owner && owner->roles) {
        const struct job_role *role = job_roles_find(owner->roles, pod);
        *size = role && requests_gpus(&pod->requests) ? role->together : 0;
        return *size > 1 ? role->gang : NULL;
    }
    if (!owner || !owner->gang || job_parallelism(owner) < 2)
        return NULL;
    *size = MIN(job_parallelism(owner), owner->completions);
    return owner->object.uid;
}

static void clear(struct object *object)
{
    struct group_member *member = (struct group_member *)object;
    if (member->overlay)
        job_spec_clear_terms(member->overlay);
    free(member->overlay);
    object_drop(member->pod);
    object_drop(member->owner);
}

/* Its operator deletes the workers of a job that has ended, and their exits say nothing. */
static void follow_gang(struct group_member *member, const struct pod_gang *gang)
{
    struct job *job = &member->job;
    const struct pod *pod = member->pod;
    if (gang->terms && pod->spec->membership) {
        job->spec = member->overlay = MEM_NEW(struct job_spec, 1);
        job_spec_overlay(job->spec, pod->spec, gang->terms, requests_resource(&pod->requests),
                         gang->config);
        member->pod_set.constraints = job->spec->constraints;
    }
    const struct job_annotations *terms = &job->spec->annotations;
    job->endless |= gang->job.endless && terms->deadline.kind == DEADLINE_NONE && !terms->run_s &&
                    !terms->run_count;
    job->submit_s = gang->job.submit_s ? gang->job.submit_s : pod->object.created_s;
    job->hold = job->hold ? job->hold : gang->job.hold;
    if (job_has_ended(&gang->job) && pod->node && pod->object.deleted_s)
        job->outcome = gang->job.outcome;
}

const struct job *pod_group_owner(const struct job *member)
{
    return ((const struct group_member *)member)->owner;
}

enum pin_state job_pin(const struct job *job)
{
    return (job->kind == &pod_group_kind ? ((const struct group_member *)job)->pod->spec
                                         : job->spec)
        ->pin;
}

struct job *pod_group_member(const struct pod *pod, const struct job *owner, const struct job *last)
{
    if (last && ((const struct group_member *)last)->pod == pod && pod_group_owner(last) == owner)
        return object_keep(last);
    struct group_member *member = object_alias(sizeof *member, &pod->object, clear);
    member->pod = object_keep(pod);
    member->owner = object_keep(owner);
    member->pod_set = (struct pod_set){.name = "main",
                                       .requests = &pod->requests,
                                       .constraints = pod->spec->constraints,
                                       .count = 1,
                                       .declared_count = 1};
    struct job *job = &member->job;
    int size;
    job->kind = &pod_group_kind;
    job->spec = owner && owner->spec ? owner->spec : pod->spec;
    job->control = requests_gpus(&pod->requests) && !job->spec->for_kueue && !pod->spec->for_kueue
                       ? CONTROL_JOB
                       : CONTROL_NONE;
    job->status = pod->spec->status;
    job->pod_sets = &member->pod_set;
    job->pod_set_count = 1;
    job->submit_s = (owner ? &owner->object : &pod->object)->created_s;
    job->gang = job_group_of(pod, owner, &size);
    job->binds_alone = owner && owner->roles && !pod->spec->group;
    job->completions = 1;
    job->endless = pod->endless;
    job->orphan =
        !pod->job_uid && labels_get(&pod->spec->pod_labels, "batch.kubernetes.io/controller-uid");
    job->active_deadline_s = pod->active_deadline_s;
    job->suspended = job->queued = pod->gated;
    job->runnable = !pod->node;
    job->hold = pod->other_gates ? "Held by another scheduling gate" : NULL;
    job->abandoned = pod->object.deleted_s && !pod->node;
    if (pod_has_ended(pod)) {
        job->outcome = pod->phase == POD_SUCCEEDED ? STATE_SUCCEEDED : STATE_FAILED;
        job->ended_s = pod->ended_s;
    }
    if (owner && owner->object.kind != KIND_JOB)
        follow_gang(member, (const struct pod_gang *)owner);
    return job;
}

static json_t *templates(const json_t *json)
{
    return json_pack("[O*]", json);
}

static struct job *decode(const json_t *json, const struct decoder *decoder)
{
    struct pod *pod = pod_decode(json, decoder);
    struct job *job = pod->spec ? pod_group_member(pod, NULL, NULL) : NULL;
    object_drop(pod);
    return job;
}

static int pod_set_of(const struct job *job, const struct pod *pod)
{
    return text_equal(pod->object.uid, job->object.uid) ? 0 : -1;
}

static void run(const struct job *job, const struct job_start *start, struct job_writes *writes)
{
    job_writes_put(writes, "metadata.annotations", DECISION_ANNOTATION,
                   json_string(start->decision));
    job_writes_put(writes, "spec", "schedulingGates", json_null());
    if (start->node_selector && job->suspended) /* it is frozen once the gate is lifted */
        job_writes_put(writes, "spec", "nodeSelector", json_deep_copy(start->node_selector));
    if (start->pin)
        job_writes_put(writes, PIN_PATH, PIN_KEY, json_deep_copy(start->pin));
}

static bool restore(const json_t *json, bool on_hold, struct job_writes *writes)
{
    if (!pod_has_gate(json) || on_hold)
        return pod_has_gate(json);
    json_t *others = json_array(), *gate;
    size_t index;
    json_array_foreach (json_at(json, "spec.schedulingGates"), index, gate)
        if (!text_equal(json_text_at(gate, "name"), POD_GATE))
            json_array_append(others, gate);
    job_writes_put(writes, "spec", "schedulingGates", others);
    return true;
}

const struct job_kind pod_group_kind = {
    .api_version = "v1",
    .kind = "Pod",
    .prefix = "/api/v1",
    .resource = "pods",
    .noun = "pod",
    .short_name = "po",
    .templates = templates,
    .decode = decode,
    .pod_set_of = pod_set_of,
    .run = run,
    .expire = job_expire_by_deadline,
    .restore = restore,
    .held_selector = "spec.schedulerName=" SCHEDULER_NAME ",spec.nodeName=",
};

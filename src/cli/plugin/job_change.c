#include "job_change.h"

#include <math.h>

#include "../gang_owner.h"
#include "andreas/base/json.h"
#include "andreas/base/text.h"
#include "andreas/objects/kueue.h"
#include "columns.h"

#define HOLD ANNOTATION_PREFIX "hold"
#define START ANNOTATION_PREFIX "start"

static const char *own_term(const struct job_change *change, const char *key)
{
    return json_text_of(json_at(change->object, ANNOTATIONS), key);
}

/* A pod template cannot always be edited, but the job's own annotation wins over it. */
static const char *template_term(const struct job_change *change, const char *key)
{
    const struct job_kind *kind = change->entry->kind;
    return kind->makes_pods ? job_template_annotation(kind, change->object, key) : NULL;
}

static void set_term(struct job_change *change, const char *key, const char *value)
{
    if (value ? !text_equal(own_term(change, key), value) : own_term(change, key) != NULL)
        job_writes_put(&change->writes, ANNOTATIONS, key, value ? json_string(value) : json_null());
}

static bool has_its_gpus(const struct job_change *change)
{
    enum job_state state = change->entry->status->state;
    return change->entry->status_json && (state == STATE_STARTING || state == STATE_RUNNING);
}

static enum status refuse_for_owner(const struct job_change *change, const char *key,
                                    struct error *err)
{
    const char *kind = json_text_or_empty(change->gang_owner, "kind");
    return error_set(
        err, STATUS_INVALID,
        "its %s sets %s for all its pods. To remove that: kubectl annotate -n %s %s %s %s-", kind,
        key, change->entry->namespace, kind,
        json_text_or_empty(change->gang_owner, "metadata.name"), key);
}

static bool is_held_by_owner(const struct job_change *change)
{
    return job_annotations_say_hold(gang_owner_term(change->gang_owner, HOLD));
}

/* The plugin cannot tell what its queue lists. */
static void tell_of_kueue(struct job_change *change)
{
    if (kueue_is_named(change->object))
        buf_text(&change->outcome,
                 "; as it is Kueue's, this counts only in a queue with andreas's AdmissionCheck");
}

enum status job_change_hold(struct job_change *change, struct error *err)
{
    if (gang_owner_term(change->gang_owner, HOLD) && !is_held_by_owner(change))
        return refuse_for_owner(change, HOLD, err);
    set_term(change, HOLD, "true");
    buf_text(&change->outcome, change->writes.patch ? "held" : "was on hold already");
    if (has_its_gpus(change))
        buf_text(&change->outcome, "; it has started, and what runs is not stopped");
    tell_of_kueue(change);
    return STATUS_OK;
}

/* Kueue suspends its own jobs, and would undo the write. */
static bool is_suspended_by_owner(const struct job_change *change)
{
    return job_is_suspended(change->entry->kind, change->object) &&
           !own_term(change, QUEUED_ANNOTATION) && !kueue_is_named(change->object);
}

static bool lift_holds(struct job_change *change)
{
    if (job_is_on_hold(change->entry->kind, change->object))
        set_term(change, HOLD,
                 job_annotations_say_hold(template_term(change, HOLD)) ? "false" : NULL);
    if (is_suspended_by_owner(change))
        job_writes_put(&change->writes, change->entry->kind->suspend_at, "suspend", json_false());
    return change->writes.patch;
}

/* Returns whether anything is left that keeps it from being planned. */
static bool tell_other_holds(struct job_change *change)
{
    const json_t *object = change->object;
    const char *other =
        json_array_size(json_at(object, "spec.schedulingGates")) > pod_has_gate(object)
            ? "another scheduling gate still holds it"
        : json_int_at(object, "spec.parallelism", 1) == 0 ? "its parallelism is 0"
        : job_is_suspended(change->entry->kind, object) && !own_term(change, QUEUED_ANNOTATION) &&
                !is_suspended_by_owner(change)
            ? "Kueue has yet to admit it"
            : NULL;
    if (other)
        buf_printf(&change->outcome, ", but %s", other);
    return other;
}

enum status job_change_resume(struct job_change *change, struct error *err)
{
    if (is_held_by_owner(change))
        return refuse_for_owner(change, HOLD, err);
    buf_text(&change->outcome, lift_holds(change) ? "resumed" : "was not on hold");
    tell_other_holds(change);
    return STATUS_OK;
}

enum status job_change_start(struct job_change *change, struct error *err)
{
    if (is_held_by_owner(change))
        return refuse_for_owner(change, HOLD, err);
    bool resumed = lift_holds(change);
    set_term(change, START, "now");
    buf_printf(&change->outcome, "%s%s", resumed ? "resumed, and " : "",
               has_its_gpus(change) ? "has started already" : "no longer waits by choice");
    if (!tell_other_holds(change) && !has_its_gpus(change))
        buf_text(&change->outcome, ": it starts when there are GPUs for it");
    tell_of_kueue(change);
    return STATUS_OK;
}

static enum status remove_deadline(struct job_change *change, struct error *err)
{
    if (template_term(change, DEADLINE_ANNOTATION))
        return error_set(err, STATUS_INVALID,
                         "its pod template has a deadline, which can be replaced but not removed");
    set_term(change, DEADLINE_ANNOTATION, NULL);
    buf_text(&change->outcome, change->writes.patch ? "has no deadline now" : "had no deadline");
    return STATUS_OK;
}

enum status job_change_deadline(struct job_change *change, struct error *err)
{
    const struct new_deadline *wanted = change->deadline;
    if (gang_owner_term(change->gang_owner, DEADLINE_ANNOTATION))
        return refuse_for_owner(change, DEADLINE_ANNOTATION, err);
    if (!wanted->text)
        return remove_deadline(change, err);
    /* The annotation counts from the job's creation, so the words stay only if that is the same. */
    double time_s = deadline_time_s(&wanted->parsed, change->now_s, wanted->zone);
    bool same = wanted->parsed.kind != DEADLINE_DURATION &&
                time_s == deadline_time_s(&wanted->parsed, change->entry->created_s, wanted->zone);
    time_s = round(time_s);
    struct time_text instant = timefmt_utc(time_s);
    set_term(change, DEADLINE_ANNOTATION, same ? wanted->text : instant.text);
    buf_printf(&change->outcome, "has the deadline %s", cell_moment(time_s, change->now_s).text);
    tell_of_kueue(change);
    return STATUS_OK;
}

void job_change_clear(struct job_change *change)
{
    job_writes_clear(&change->writes);
    buf_clear(&change->outcome);
}

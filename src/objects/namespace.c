#include "andreas/objects/namespace.h"

#include <stdlib.h>
#include <string.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/job_spec.h"

#define KEY(name) ANNOTATION_PREFIX name

enum {
    MAX_PROBLEMS = 8
};

/* Each has a meaning only beside one job's manifest. */
static const char *const never_defaults[] = {KEY("gpus"), KEY("nodes"), KEY("group-size"),
                                             KEY("progress")};
static const char *const about_the_end[] = {KEY("deadline"), KEY("runtime"), KEY("time-limit")};

/* A job that states the second has answered the question that the first would. */
static const char *const gives_way[][2] = {
    {KEY("late-cost"), KEY("priority")},  {KEY("runtime"), KEY("profile")},
    {KEY("deadline"), KEY("delay-cost")}, {KEY("delay-cost"), KEY("deadline")},
    {KEY("independent"), KEY("nodes")},
};

static bool is_among(const char *key, const char *const *keys, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_equal(key, keys[i]))
            return true;
    return false;
}

enum status namespace_check_default(const char *key, const char *value, struct error *err)
{
    if (text_equal(key, MANAGED_LABEL))
        return error_set(err, STATUS_NOT_FOUND, "%s opts a Namespace in only as a label", key);
    if (is_among(key, never_defaults, COUNT_OF(never_defaults)))
        return error_set(err, STATUS_NOT_FOUND, "%s describes one job, and cannot be a default",
                         key);
    struct job_annotations annotations;
    job_annotations_init(&annotations);
    enum status status =
        job_annotations_set(&annotations, key + strlen(ANNOTATION_PREFIX), value, err);
    job_annotations_clear(&annotations);
    return status;
}

static void clear(struct object *object)
{
    struct namespace_terms *terms = (struct namespace_terms *)object;
    free(terms->defaults);
    names_clear(&terms->problems);
}

struct namespace_terms *namespace_decode(const json_t *json)
{
    struct namespace_terms *terms = object_new(sizeof *terms, KIND_NAMESPACE, json, clear);
    terms->managed = opt_in_label_is(json, "true");
    json_t *defaults = json_object(), *value;
    const char *key;
    json_object_foreach (json_at(json, ANNOTATIONS), key, value) {
        struct error err;
        if (!job_spec_is_term(key) || !json_is_string(value))
            continue;
        if (namespace_check_default(key, json_string_value(value), &err) == STATUS_OK)
            json_object_set(defaults, key, value);
        else if (terms->problems.count < MAX_PROBLEMS)
            names_add(&terms->problems, err.text);
    }
    terms->defaults = json_object_size(defaults) ? json_to_text(defaults) : NULL;
    json_decref(defaults);
    return terms;
}

static void add_keys(json_t *keys, json_t *annotations)
{
    const char *key;
    json_t *value;
    json_object_foreach (annotations, key, value)
        if (job_spec_is_term(key))
            json_object_set_new(keys, key, json_true());
}

char *namespace_stated_terms(const json_t *job, const json_t *templates)
{
    json_t *keys = json_object(), *inherited = job_spec_inherited(job);
    add_keys(keys, json_at(job, ANNOTATIONS));
    add_keys(keys, inherited);
    for (size_t i = 0; i < json_array_size(templates); i++)
        add_keys(keys, json_at(json_array_get(templates, i), ANNOTATIONS));
    char *text = json_to_text(keys);
    json_decref(inherited);
    json_decref(keys);
    return text;
}

static bool overrides(const json_t *stated, const char *key)
{
    for (size_t i = 0; i < COUNT_OF(gives_way); i++)
        if (text_equal(key, gives_way[i][0]) && json_object_get(stated, gives_way[i][1]))
            return true;
    return json_object_get(stated, key);
}

static void forget_defaults(json_t *job)
{
    json_t *given = namespace_defaults_of(job), *value;
    const char *key;
    json_object_foreach (given, key, value)
        json_object_del(json_at(job, ANNOTATIONS), key);
    json_object_del(json_at(job, ANNOTATIONS), DEFAULTED_ANNOTATION);
    json_decref(given);
}

json_t *namespace_defaults_beside(const struct namespace_terms *terms, const char *stated,
                                  bool endless)
{
    json_t *defaults = terms->defaults ? json_loads(terms->defaults, 0, NULL) : json_object();
    json_t *keys = json_loads(stated, 0, NULL), *value;
    const char *key;
    void *next;
    json_object_foreach_safe (defaults, next, key, value)
        if (overrides(keys, key) ||
            (endless && is_among(key, about_the_end, COUNT_OF(about_the_end))))
            json_object_del(defaults, key);
    if (json_object_size(defaults)) {
        char *text = json_to_text(defaults);
        json_object_set_new(defaults, DEFAULTED_ANNOTATION, json_string(text));
        free(text);
    }
    json_decref(keys);
    return defaults;
}

void namespace_apply_defaults(const struct namespace_terms *terms, json_t *job,
                              const json_t *templates, bool endless)
{
    forget_defaults(job);
    char *stated = namespace_stated_terms(job, templates);
    json_t *defaults = namespace_defaults_beside(terms, stated, endless), *value;
    const char *key;
    json_object_foreach (defaults, key, value)
        json_put(job, ANNOTATIONS, key, json_incref(value));
    json_decref(defaults);
    free(stated);
}

bool namespace_defaults_are_due(const json_t *job)
{
    const json_t *annotations = json_at(job, ANNOTATIONS);
    return !json_object_get(annotations, SUBMITTER_ANNOTATION) &&
           !json_object_get(annotations, STATUS_ANNOTATION) &&
           !json_object_get(annotations, DEFAULTED_ANNOTATION);
}

json_t *namespace_defaults_of(const json_t *job)
{
    const json_t *annotations = json_at(job, ANNOTATIONS);
    const char *text = json_text_of(annotations, DEFAULTED_ANNOTATION), *key;
    json_t *given = text ? json_loads(text, 0, NULL) : NULL, *kept = json_object(), *value;
    json_object_foreach (given, key, value)
        if (job_spec_is_term(key) && json_equal(value, json_object_get(annotations, key)))
            json_object_set(kept, key, value);
    json_decref(given);
    return kept;
}

char *namespace_defaults_text(const json_t *defaults)
{
    struct buf text = {0};
    const char *key;
    json_t *value;
    buf_text(&text, "");
    json_object_foreach ((json_t *)defaults, key, value)
        buf_printf(&text, "%s%s=%s", text.len ? ", " : "", key + strlen(ANNOTATION_PREFIX),
                   json_string_value(value));
    return buf_take(&text);
}

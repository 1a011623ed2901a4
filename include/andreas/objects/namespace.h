/* A Namespace's annotations are defaults for its jobs. As with a LimitRange, they are copied onto a
 * job when it is created, so a later change leaves it alone. */
#pragma once

#include "andreas/base/names.h"
#include "andreas/objects/object.h"
#include "andreas/objects/opt_in.h"

struct namespace_terms {
    struct object object;
    bool managed;
    char *defaults;        /* a JSON object of those that are valid; NULL if there are none */
    struct names problems; /* a sentence for each of the others */
};

struct namespace_terms *namespace_decode(const json_t *json);

/* Whether an annotation may be a default. NOT_FOUND for a key that is unknown or cannot be one, and
 * INVALID for a bad value. */
enum status namespace_check_default(const char *key, const char *value, struct error *err);

/* Gives a job the defaults that neither it nor its pod `templates` override, in place of any that
 * it was given before. One that is `endless` gets none that is about its end. */
void namespace_apply_defaults(const struct namespace_terms *terms, json_t *job,
                              const json_t *templates, bool endless);
/* Whether neither the webhook nor the controller has yet written to the job, which may be NULL. */
bool namespace_defaults_are_due(const json_t *job);
/* The keys of the terms that a job, its CronJob or its `templates` state. The caller frees it. */
char *namespace_stated_terms(const json_t *job, const json_t *templates);
/* The annotations that namespace_apply_defaults() would add to a job that has `stated` those, as a
 * new object. */
json_t *namespace_defaults_beside(const struct namespace_terms *terms, const char *stated,
                                  bool endless);
/* Those that a job was given and still has, as a new object. */
json_t *namespace_defaults_of(const json_t *job);
/* As in "deadline=12h, spot=true". The caller frees it. */
char *namespace_defaults_text(const json_t *defaults);

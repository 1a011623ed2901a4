/* A job of any kind as its owner can read it. The signature of its status cannot be checked here.
 */
#pragma once

#include "andreas/jobs/job.h"
#include "session.h"

#define OWN_PODS "spec.schedulerName=" SCHEDULER_NAME

struct entry {
    const struct job_kind *kind;
    char *namespace, *name, *uid;
    double created_s;
    bool ended;
    bool deleted;
    json_t *status_json;       /* the annotation; NULL if andreas has written none */
    struct job_status *status; /* empty in that case */
    const char *currency;
};

struct entries {
    struct entry **items;
    size_t count;
};

/* NULL for what another scheduler places, and for the parts of a job that is planned as a whole. */
struct entry *entry_read(const struct job_kind *kind, const json_t *object);
void entry_free(void *entry);

/* As commands take it: a Job's name, or else KIND/NAME. The caller frees it. */
char *entry_title(const struct entry *entry);
const char *entry_state(const struct entry *entry);
/* False for what never ends, and where the share that is done would be a share of a guess. */
bool entry_has_progress(const struct entry *entry);
/* What happened, if it has; else what is planned. The cost is that of the whole job. */
struct planned_run entry_planned_run(const struct entry *entry);
json_t *entry_to_json(const struct entry *entry, double now_s);

/* Lists the objects of one kind in the session's namespace, of which pods only if they are
 * andreas's. An operator's kind that the cluster lacks, or that the user may not list, has none. */
enum status entries_visit(struct session *session, const struct job_kind *kind,
                          const char *selector, void (*each)(void *context, const json_t *object),
                          void *context, struct error *err);
/* Appends those of every kind in the session's namespace. The selector may be NULL. */
enum status entries_list(struct session *session, const char *selector, struct entries *entries,
                         struct error *err);
void entries_clear(struct entries *entries);

/* Splits KIND/NAME. *kind is NULL for a bare name. NULL if no such kind is known. */
const char *entry_split_name(const char *word, const struct job_kind **kind);
/* Fails, and says what to name instead, if NAME or KIND/NAME is the owner of a gang. */
enum status entry_refuse_gang(const struct session *session, const char *word, struct error *err);
/* Reads the object of this name in the session's namespace; if *kind is NULL, of the first kind
 * that has one. A part with no status of its own, such as a Job's pod, stands for the job that made
 * it. On OK, *kind is its kind and *object the caller's. */
enum status entry_find(struct session *session, const struct job_kind **kind, const char *name,
                       json_t **object, struct error *err);
/* A reference to the object whose annotations count for this one, of which *kind becomes the kind.
 * A pod that is planned for itself still takes them from the job that made it. */
json_t *entry_find_terms(struct session *session, const struct job_kind **kind,
                         const json_t *object);

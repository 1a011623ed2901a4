/* hold, resume, start and deadline: finds the jobs, and sends each its edit. */
#include <stdlib.h>
#include <strings.h>

#include "../gang_owner.h"
#include "andreas/base/clock.h"
#include "andreas/base/json.h"
#include "andreas/base/map.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/cache/watch.h"
#include "columns.h"
#include "job_change.h"
#include "summary_reader.h"

struct editing {
    struct session *session;
    job_changer *editor;
    const struct new_deadline *deadline;
    double now_s;
    struct map seen; /* by UID */
    int edited, failed;
};

static enum status send_edit(struct session *session, const struct job_change *edit,
                             struct error *err)
{
    struct kube_ref ref = watch_kind_ref(edit->entry->kind, edit->entry->namespace);
    ref.name = edit->entry->name;
    json_put(edit->writes.patch, "metadata", "uid", json_string(edit->entry->uid));
    json_t *warnings = session->scope.details.warnings = json_array(), *warning;
    enum status status = (session->values[OPT_DRY_RUN] ? kube_patch_dry_run : kube_patch)(
        session->api, &ref, edit->writes.patch, NULL, err);
    size_t index;
    json_array_foreach (warnings, index, warning)
        print_line(stderr, "Warning: %s: %s", ref.name, json_string_value(warning));
    session->scope.details.warnings = NULL;
    json_decref(warnings);
    return status;
}

static void print_outcome(const struct session *session, const struct job_change *edit)
{
    const struct entry *entry = edit->entry;
    if (session_format_is(session, "name"))
        print_line(stdout, "%s/%s", entry->kind->noun, entry->name);
    else
        print_line(stdout, "%s/%s%s%s %s%s", entry->kind->noun, entry->name,
                   session->namespace ? "" : " in ", session->namespace ? "" : entry->namespace,
                   buf_string(&edit->outcome), session->values[OPT_DRY_RUN] ? " (dry run)" : "");
}

static enum status edit_entry(struct editing *editing, const struct entry *entry,
                              const json_t *object, struct error *err)
{
    if (map_put(&editing->seen, entry->uid, editing))
        return STATUS_OK;
    json_t *owner = entry->kind->makes_pods ? NULL : gang_owner_get(editing->session->api, object);
    struct job_change edit = {entry, object, editing->deadline, editing->now_s,
                              .gang_owner = owner};
    enum status status = editing->editor(&edit, err);
    if (status == STATUS_OK && edit.writes.patch)
        status = send_edit(editing->session, &edit, err);
    if (status == STATUS_OK)
        print_outcome(editing->session, &edit);
    editing->edited += status == STATUS_OK;
    job_change_clear(&edit);
    json_decref(owner);
    return status == STATUS_OK ? status
                               : error_wrap(err, status, "%s/%s", entry->kind->noun, entry->name);
}

/* One that was not `named` is passed over if there is nothing to edit. */
static enum status edit_object(struct editing *editing, const struct job_kind *kind,
                               const json_t *found, bool named, struct error *err)
{
    const char *name = json_text_or_empty(found, "metadata.name");
    struct entry *entry = entry_read(kind, found);
    bool ours = entry, editable = entry && !entry->ended;
    entry_free(entry);
    if (!editable)
        return !named ? STATUS_OK
                      : error_set(err, STATUS_INVALID, "%s/%s %s", kind->noun, name,
                                  ours ? "has ended" : "is not scheduled by andreas");
    json_t *object = entry_find_terms(editing->session, &kind, found);
    entry = entry_read(kind, object);
    enum status status = STATUS_INVALID;
    if (entry)
        status = edit_entry(editing, entry, object, err);
    else
        error_format(err, "%s is part of another job; name that one", name);
    entry_free(entry);
    json_decref(object);
    return status;
}

/* The others are still tried, and the last failure is the command's. */
static void note(struct editing *editing, enum status status, const struct error *problem,
                 struct error *err)
{
    if (status == STATUS_OK)
        return;
    if (editing->failed++)
        session_print_error(err);
    *err = *problem;
}

static void edit_named(struct editing *editing, const char *word, struct error *err)
{
    const struct job_kind *kind;
    const char *name = entry_split_name(word, &kind);
    json_t *object = NULL;
    struct error problem;
    enum status status = STATUS_INVALID;
    if (name && *name)
        status = entry_find(editing->session, &kind, name, &object, &problem);
    else if (entry_refuse_gang(editing->session, word, &problem) == STATUS_OK)
        error_format(&problem, "\"%s\" is not NAME or KIND/NAME of a job", word);
    if (status == STATUS_OK)
        status = edit_object(editing, kind, object, true, &problem);
    note(editing, status, &problem, err);
    json_decref(object);
}

static void keep(void *objects, const json_t *object)
{
    json_array_append_new(objects, json_deep_copy(object));
}

static void edit_selected(struct editing *editing, struct error *err)
{
    struct session *session = editing->session;
    enum status listed = STATUS_OK;
    for (const struct job_kind *const *kind = job_kinds; *kind && listed == STATUS_OK; kind++) {
        json_t *objects = json_array(), *object;
        struct error problem;
        listed =
            entries_visit(session, *kind, session->values[OPT_SELECTOR], keep, objects, &problem);
        note(editing, listed, &problem, err);
        size_t index;
        json_array_foreach (objects, index, object)
            note(editing, edit_object(editing, *kind, object, false, &problem), &problem, err);
        json_decref(objects);
    }
    if (!editing->edited && !editing->failed)
        print_line(stderr, "No job that has yet to end matches %s.", session->values[OPT_SELECTOR]);
}

static enum status check_targets(struct session *session, size_t names, struct error *err)
{
    const char *selector = session->values[OPT_SELECTOR];
    if (selector && !*selector)
        return session_misuse(session, err, "the selector is empty");
    if (!names == !selector)
        return session_misuse(session, err, "name jobs or select them with -l%s",
                              names ? ", but not both" : "");
    if (names && session->values[OPT_ALL_NAMESPACES])
        return session_misuse(session, err, "-A needs a selector; for a name, use -n");
    return STATUS_OK;
}

/* The first `names` operands name the jobs. */
static enum status edit_all(struct editing editing, size_t names, struct error *err)
{
    struct session *session = editing.session;
    char **words = session->operands.items;
    const struct job_kind *kind = names > 1 ? job_kind_called(words[0]) : NULL; /* hold job train */
    editing.now_s = clock_wall_s();
    for (size_t i = kind != NULL; i < names; i++) {
        char *word = kind ? mem_printf("%s/%s", kind->noun, words[i]) : mem_string(words[i]);
        edit_named(&editing, word, err);
        free(word);
    }
    if (!names)
        edit_selected(&editing, err);
    map_clear(&editing.seen, NULL);
    return editing.failed ? STATUS_REJECTED : STATUS_OK;
}

static enum status run_with(struct session *session, job_changer *editor, struct error *err)
{
    size_t names = session->operands.count;
    enum status status = check_targets(session, names, err);
    if (status == STATUS_OK)
        status = session_connect(session, err);
    if (status == STATUS_OK)
        status = edit_all((struct editing){.session = session, .editor = editor}, names, err);
    return status;
}

static enum status hold(struct session *session, struct error *err)
{
    return run_with(session, job_change_hold, err);
}

static enum status resume(struct session *session, struct error *err)
{
    return run_with(session, job_change_resume, err);
}

static enum status start(struct session *session, struct error *err)
{
    return run_with(session, job_change_start, err);
}

static char *words_from(const struct names *words, size_t first)
{
    struct buf text = {0};
    buf_text(&text, "");
    for (size_t i = first; i < words->count; i++)
        buf_printf(&text, "%s%s", i > first ? " " : "", words->items[i]);
    return buf_take(&text);
}

/* WHEN needs no quotes: it is all that follows the job. Sets *names to the number of words before
 * it, and *text, which the caller frees, unless WHEN is "none". */
static enum status read_when(struct session *session, size_t *names, char **text,
                             struct deadline *parsed, struct error *err)
{
    const struct names *words = &session->operands;
    *names = session->values[OPT_SELECTOR]                          ? 0
             : words->count > 2 && job_kind_called(words->items[0]) ? 2
                                                                    : 1;
    if (words->count <= *names)
        return session_misuse(session, err,
                              "say which job and when, as in: deadline train fri 17:00");
    if (words->count == *names + 1 && strcasecmp(words->items[*names], "none") == 0)
        return STATUS_OK;
    const char *why = NULL;
    *text = words_from(words, *names);
    if (deadline_parse(*text, parsed, &why))
        return STATUS_OK;
    return session_misuse(session, err,
                          "\"%.100s\" is not a deadline%s%s; write one like \"fri 17:00\", "
                          "\"2031-03-04 09:00 UTC\" or \"90m\", or \"none\"",
                          *text, why ? ": " : "", why ? why : "");
}

/* A time that names no zone is in the cluster's, as in an annotation. */
static enum status read_clock(struct session *session, struct deadline *parsed,
                              struct time_zone **zone, struct error *err)
{
    bool needs_zone = parsed->kind != DEADLINE_NONE && parsed->kind != DEADLINE_INSTANT &&
                      parsed->kind != DEADLINE_DURATION && !parsed->has_offset && !parsed->zone;
    json_t *summary = NULL;
    summary_read_nodes(session, &summary, &(struct error){0});
    const char *name = json_text_at(summary, SUMMARY_ZONE_KEY);
    *zone = !needs_zone ? time_zone_new("UTC") : name ? time_zone_new(name) : NULL;
    if (parsed->kind == DEADLINE_DURATION)
        parsed->seconds /= json_number_at(summary, SUMMARY_SPEEDUP_KEY, 1);
    json_decref(summary);
    return *zone ? STATUS_OK
                 : error_set(err, STATUS_UNAVAILABLE,
                             "the cluster's time zone is not known here; add one, such as UTC or "
                             "+02:00, to the deadline");
}

static enum status deadline(struct session *session, struct error *err)
{
    struct new_deadline wanted = {0};
    struct time_zone *zone = NULL;
    char *text = NULL;
    size_t names = 0;
    enum status status = read_when(session, &names, &text, &wanted.parsed, err);
    if (status == STATUS_OK)
        status = check_targets(session, names, err);
    if (status == STATUS_OK)
        status = session_connect(session, err);
    if (status == STATUS_OK)
        status = read_clock(session, &wanted.parsed, &zone, err);
    wanted.text = text;
    wanted.zone = zone;
    if (status == STATUS_OK)
        status = edit_all((struct editing){.session = session,
                                           .editor = job_change_deadline,
                                           .deadline = &wanted},
                          names, err);
    if (zone)
        time_zone_free(zone);
    deadline_clear(&wanted.parsed);
    free(text);
    return status;
}

#define TARGETS " (JOB... | -l LABELS)"
#define JOB_HELP "JOB is a name or KIND/NAME."
#define OPTIONS (OPT(NAMESPACE) | OPT(ALL_NAMESPACES) | OPT(SELECTOR) | OPT(DRY_RUN))

const struct verb verb_hold = {
    "hold",
    TARGETS,
    "Keeps jobs from starting until they are resumed. What already runs is not stopped, and a\n"
    "deadline does not move. " JOB_HELP,
    OPTIONS,
    "name",
    SIZE_MAX,
    hold,
};

const struct verb verb_resume = {
    "resume",
    TARGETS,
    "Has andreas plan jobs again that were held, or suspended by their owner.\n" JOB_HELP,
    OPTIONS,
    "name",
    SIZE_MAX,
    resume,
};

const struct verb verb_start = {
    "start",
    TARGETS,
    "Resumes jobs, and has them wait no longer for cheaper power or to save rent. They take\n"
    "nobody's turn, so they may still wait for GPUs. " JOB_HELP,
    OPTIONS,
    "name",
    SIZE_MAX,
    start,
};

const struct verb verb_deadline = {
    "deadline",
    " (JOB | -l LABELS) WHEN",
    "Gives jobs another deadline, and andreas plans them again. WHEN is a time like fri 17:00 or\n"
    "2031-03-04 09:00, in the cluster's time zone unless one follows; a duration from now, like\n"
    "90m; or none. " JOB_HELP,
    OPTIONS | OPT(INSTALLATION),
    "name",
    SIZE_MAX,
    deadline,
};

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/clock.h"
#include "andreas/base/map.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/cache/watch.h"
#include "andreas/kube/informer.h"
#include "columns.h"
#include "entry.h"

enum {
    NAMED_NODES = 3,
    STALE_AFTER_S = 15,
};

struct screen {
    const struct session *session;
    struct columns table;
    bool titled;
    pthread_mutex_t lock; /* over all of this, while watching */
};

/* What was last shown of each object of one kind. */
struct queue_feed {
    struct screen *screen;
    const struct job_kind *kind;
    struct map shown;  /* struct entry, by UID */
    struct map listed; /* the UIDs in the list under way */
};

static const char *risk_of(const struct entry *entry)
{
    const struct job_status *status = entry->status;
    if (job_status_is_at_risk(status, clock_wall_s()))
        return " (at risk)";
    return status->accounts.late_s > 0 ? " (missed)" : "";
}

static void add_row(struct screen *screen, const struct entry *entry)
{
    struct columns *table = &screen->table;
    bool wide = session_format_is(screen->session, "wide"), all = !screen->session->namespace;
    if (!screen->titled && !screen->session->values[OPT_NO_HEADERS]) {
        columns_add_titles(table, all ? "NAMESPACE" : "");
        columns_add_titles(table, "NAME|STATE|GPUS|START|FINISH|NINE-IN-TEN|DEADLINE|ON-TIME|COST");
        columns_add_titles(table, wide ? "KWH|DONE|NODES|REASON|EVIDENCE" : "EVIDENCE");
        columns_end_row(table);
    }
    screen->titled = true;
    const struct job_status *status = entry->status;
    struct planned_run planned = entry_planned_run(entry);
    bool priced = *planned.gpu_type;
    if (all)
        columns_add(table, "%s", entry->namespace);
    char *title = entry_title(entry);
    columns_add(table, "%s", title);
    free(title);
    columns_add(table, "%s", entry_state(entry));
    columns_add(table, "%s",
                cell_shape(&planned, &status->pod_sets, !entry->kind->makes_pods).text);
    columns_add(table, "%s", cell_time(planned.start_s).text);
    columns_add(table, "%s", cell_time(planned.finish_s).text);
    columns_add(table, "%s", cell_time(planned.finish_p90_s).text);
    columns_add(table, "%s%s", cell_time(status->deadline_s).text, risk_of(entry));
    columns_add(table, "%s",
                status->deadline_s && planned.finish_p90_s ? planned_run_chance(&planned).text
                                                           : "");
    columns_add(table, "%s",
                priced ? cell_money(planned_run_bill(&planned), entry->currency).text : "");
    if (wide) {
        char *nodes = text_of_nodes(&status->nodes, NAMED_NODES);
        columns_add(table, "%s", priced ? cell_amount(planned.kwh).text : "");
        if (entry_has_progress(entry))
            columns_add(
                table, "%.0f%%",
                floor(100 * json_number_value(json_object_get(entry->status_json, "progress"))));
        else
            columns_add(table, "%s", "");
        columns_add(table, "%s", nodes);
        columns_add(table, "%s", status->reason);
        free(nodes);
    }
    columns_add(table, "%s", status->evidence && !entry->ended ? status->evidence : "");
    columns_end_row(table);
}

/* What runs, then what waits in the order of its planned start, then what has no plan or has ended.
 */
static double rank_of(const struct entry *entry)
{
    const struct job_status *status = entry->status;
    return entry->ended ? 3 : status->released ? 0 : *status->plan.gpu_type ? 1 : 2;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = *(struct entry *const *)left, *b = *(struct entry *const *)right;
    double gap = rank_of(a) - rank_of(b);
    gap = gap != 0 ? gap : entry_planned_run(a).start_s - entry_planned_run(b).start_s;
    if (gap != 0)
        return gap < 0 ? -1 : 1;
    return text_equal(a->namespace, b->namespace) ? strcmp(a->name, b->name)
                                                  : strcmp(a->namespace, b->namespace);
}

static bool is_named(const struct entry *entry, const char *word)
{
    const struct job_kind *kind;
    return text_equal(entry_split_name(word, &kind), entry->name) && (!kind || kind == entry->kind);
}

/* A named job is shown even if it has ended. */
static bool is_wanted(const struct session *session, const struct entry *entry, bool was_open)
{
    for (size_t i = 0; i < session->operands.count; i++)
        if (is_named(entry, session->operands.items[i]))
            return true;
    return !session->operands.count && (!entry->ended || was_open || session->values[OPT_ALL]);
}

static void show_change(struct screen *screen, const struct entry *entry)
{
    pthread_mutex_lock(&screen->lock);
    if (session_format_is(screen->session, "json"))
        print_json(entry_to_json(entry, clock_wall_s()));
    else
        add_row(screen, entry);
    columns_print(&screen->table);
    pthread_mutex_unlock(&screen->lock);
}

static bool looks_the_same(const struct entry *a, const struct entry *b)
{
    const struct job_status *x = a->status, *y = b->status;
    return text_equal(entry_state(a), entry_state(b)) && x->deadline_s == y->deadline_s &&
           strcmp(x->message ? x->message : "", y->message ? y->message : "") == 0 &&
           names_alike(&x->nodes, &y->nodes);
}

static void on_upsert(void *context, const json_t *object)
{
    struct queue_feed *feed = context;
    struct entry *entry = entry_read(feed->kind, object);
    if (!entry)
        return;
    map_put(&feed->listed, entry->uid, feed);
    struct entry *old = map_put(&feed->shown, entry->uid, entry);
    if (is_wanted(feed->screen->session, entry, !old || !old->ended) &&
        !(old && looks_the_same(old, entry)))
        show_change(feed->screen, entry);
    entry_free(old);
}

static void forget(struct queue_feed *feed, const char *uid)
{
    map_remove(&feed->listed, uid);
    struct entry *entry = map_remove(&feed->shown, uid);
    if (entry && is_wanted(feed->screen->session, entry, false)) {
        entry->deleted = true;
        show_change(feed->screen, entry);
    }
    entry_free(entry);
}

static void on_remove(void *context, const json_t *object)
{
    const char *uid =
        json_string_value(json_object_get(json_object_get(object, "metadata"), "uid"));
    forget(context, uid ? uid : "");
}

static void on_list_begin(void *context)
{
    map_clear(&((struct queue_feed *)context)->listed, NULL);
}

static void on_list_end(void *context)
{
    struct queue_feed *feed = context;
    MAP_FOREACH (item, &feed->shown)
        if (!map_get(&feed->listed, map_key(item)))
            forget(feed, map_key(item));
}

/* Takes over the entries, and runs until a signal ends the process. */
_Noreturn static void watch(struct screen *screen, const struct entries *entries)
{
    struct queue_feed feeds[MAX_JOB_KINDS];
    struct informer *informers[MAX_JOB_KINDS] = {0};
    for (size_t i = 0; job_kinds[i]; i++) {
        const struct job_kind *kind = job_kinds[i];
        feeds[i] = (struct queue_feed){.screen = screen, .kind = kind};
        for (size_t e = 0; e < entries->count; e++)
            if (entries->items[e]->kind == kind)
                map_put(&feeds[i].shown, entries->items[e]->uid, entries->items[e]);
    }
    for (size_t i = 0; job_kinds[i]; i++) {
        struct informer_options options = {
            .collection = watch_kind_ref(job_kinds[i], screen->session->namespace),
            .field_selector = job_kinds[i]->makes_pods ? NULL : OWN_PODS,
            .label_selector = screen->session->values[OPT_SELECTOR],
            .optional = job_kinds[i]->custom,
            .sink = {on_list_begin, on_upsert, on_list_end, on_remove, &feeds[i]}};
        informers[i] = informer_start(screen->session->client, &options);
    }
    for (bool was_stale = false;;) {
        clock_sleep(STALE_AFTER_S);
        bool stale = informer_staleness_s(informers[0]) > STALE_AFTER_S;
        if (stale != was_stale)
            fputs(stale ? "Warning: the watch is interrupted; trying again.\n"
                        : "The watch is back.\n",
                  stderr);
        was_stale = stale;
    }
}

static enum status check_names(const struct session *session, const struct entries *entries,
                               struct error *err)
{
    for (size_t n = 0; n < session->operands.count; n++) {
        size_t i = 0;
        while (i < entries->count && !is_named(entries->items[i], session->operands.items[n]))
            i++;
        if (i == entries->count && entry_refuse_gang(session, session->operands.items[n], err))
            return STATUS_INVALID;
        if (i == entries->count)
            return error_set(err, STATUS_NOT_FOUND, "andreas schedules no job \"%s\" in %s",
                             session->operands.items[n],
                             session->namespace ? session->namespace : "any namespace");
    }
    return STATUS_OK;
}

static void show_all(struct screen *screen, const struct entries *entries)
{
    const struct session *session = screen->session;
    bool json = session_format_is(session, "json"), watching = session->values[OPT_WATCH];
    json_t *items = json_array();
    for (size_t i = 0; i < entries->count; i++) {
        if (!is_wanted(session, entries->items[i], false))
            continue;
        if (!json)
            add_row(screen, entries->items[i]);
        else if (watching)
            show_change(screen, entries->items[i]);
        else
            json_array_append_new(items, entry_to_json(entries->items[i], clock_wall_s()));
    }
    columns_print(&screen->table);
    if (json && !watching)
        print_json(json_pack("{sO}", "items", items));
    else if (!screen->titled && !watching)
        print_line(stderr, "No %sjobs of andreas in %s%s.%s", entries->count ? "unfinished " : "",
                   session->namespace ? "namespace " : "any namespace",
                   session->namespace ? session->namespace : "",
                   entries->count ? " --all shows those that have ended." : "");
    json_decref(items);
}

static enum status run(struct session *session, struct error *err)
{
    struct entries entries = {0};
    const char *selector = session->values[OPT_SELECTOR];
    enum status status = session_connect(session, err);
    if (status == STATUS_OK)
        status = entries_list(session, selector, &entries, err);
    if (status == STATUS_OK)
        status = check_names(session, &entries, err);
    if (status == STATUS_OK) {
        if (entries.count)
            qsort(entries.items, entries.count, sizeof(struct entry *), compare_entries);
        struct screen screen = {.session = session, .lock = PTHREAD_MUTEX_INITIALIZER};
        show_all(&screen, &entries);
        if (session->values[OPT_WATCH])
            watch(&screen, &entries);
    }
    entries_clear(&entries);
    return status;
}

const struct verb verb_queue = {
    "queue",
    " [JOB...]",
    "Lists the jobs that run, then those that wait in the order of their planned start. GPUS is\n"
    "COUNTxTYPE, or PODSxCOUNTxTYPE. COST is electricity plus rent, for the whole job. Times\n"
    "are local.",
    OPT(NAMESPACE) | OPT(ALL_NAMESPACES) | OPT(SELECTOR) | OPT(WATCH) | OPT(ALL) | OPT(NO_HEADERS),
    "json|wide",
    SIZE_MAX,
    run,
};

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "advice.h"
#include "andreas/base/clock.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/namespace.h"
#include "columns.h"
#include "last_warning.h"

enum {
    NAMED_NODES = 16
};

static const char no_status[] =
    "andreas has recorded no plan for it. It may be new, ask for no GPU or be left to Kueue; if "
    "another controller runs it, its pods are planned one by one (see kubectl andreas queue). "
    "Otherwise andreas is not running, or cannot write to it.";

static void add_fact(struct columns *facts, const char *title, const char *text)
{
    if (!text || !*text)
        return;
    columns_add(facts, "%s:", title);
    columns_add(facts, "%s", text);
    columns_end_row(facts);
}

static void add_cap(struct columns *facts, const struct entry *entry)
{
    if (!entry->status->capped)
        return;
    columns_add(facts, entry->status->deadline_s ? "Late cost:" : "Delay cost:");
    columns_add(facts, "capped at %s an hour by its namespace's maxLateCostPerHour",
                cell_money(entry->status->cap_per_hour, entry->currency).text);
    columns_end_row(facts);
}

static void add_warning(struct columns *facts, const json_t *warning, double now_s)
{
    if (!warning)
        return;
    columns_add(facts, "Last warning:");
    columns_add(facts, "%s at %s: %s", json_text_at(warning, "reason"),
                cell_moment(json_time_at(warning, "time", 0), now_s).text,
                json_text_at(warning, "message"));
    columns_end_row(facts);
}

static struct cell share_done(const struct entry *entry)
{
    const struct job_status *status = entry->status;
    struct cell cell = {""};
    if (entry_has_progress(entry))
        snprintf(cell.text, sizeof cell.text, "%s%.0f%% done in ",
                 status->state == STATE_SUCCEEDED ? "" : "about ",
                 floor(100 * json_number_at(entry->status_json, "progress", 0)));
    return cell;
}

static void add_spending(struct columns *facts, const struct entry *entry)
{
    const struct accounts *accounts = &entry->status->accounts;
    if (!entry->status->first_start_s)
        return;
    columns_add(facts, entry->ended ? "Used:" : "So far:");
    columns_add(facts, "%s%s, %s kWh, %s (modelled), %.0f restart%s", share_done(entry).text,
                timefmt_duration(round(accounts->run_s)).text, cell_amount(accounts->kwh).text,
                cell_money(accounts_bill(accounts), entry->currency).text, accounts->restarts,
                accounts->restarts == 1 ? "" : "s");
    columns_end_row(facts);
    if (accounts->rent > 0)
        add_fact(facts, "Rent in that", cell_money(accounts->rent, entry->currency).text);
    if (accounts->charge > 0)
        add_fact(facts, "Charge for owned GPUs",
                 cell_money(accounts->charge, entry->currency).text);
    if (accounts->interruptions > 0) {
        columns_add(facts, "Spot interruptions:");
        columns_add(facts, "%.0f", accounts->interruptions);
        columns_end_row(facts);
    }
    for (size_t i = 0; i < entry->status->former_cost_count; i++) {
        const struct former_cost *former = &entry->status->former_costs[i];
        add_fact(facts, "In a former currency",
                 cell_money(former->energy_cost + former->rent, former->currency).text);
    }
}

static void print_facts(const struct entry *entry, const json_t *defaults, const json_t *warning,
                        double now_s)
{
    const struct job_status *status = entry->status;
    struct planned_run planned = entry_planned_run(entry);
    struct columns facts = {0};
    char *nodes = text_of_nodes(&status->nodes, NAMED_NODES);
    add_fact(&facts, entry->kind->kind, entry->name);
    add_fact(&facts, "Namespace", entry->namespace);
    add_fact(&facts, "State", entry_state(entry));
    add_fact(&facts, "Why", entry->status_json ? status->message : no_status);
    add_fact(&facts, "Held up", status->hindrance);
    add_warning(&facts, warning, now_s);
    add_fact(&facts, "Nodes", nodes);
    add_fact(&facts, "Start", cell_moment(planned.start_s, now_s).text);
    add_fact(&facts, "Finish", cell_moment(planned.finish_s, now_s).text);
    add_fact(&facts, "9 times in 10 by", cell_moment(planned.finish_p90_s, now_s).text);
    add_fact(&facts, "Evidence", entry->ended ? NULL : status->evidence);
    add_fact(&facts, job_status_is_at_risk(status, now_s) ? "Deadline at risk" : "Deadline",
             cell_moment(status->deadline_s, now_s).text);
    if (status->deadline_s && planned.finish_p90_s)
        add_fact(&facts, "Chance of meeting it", planned_run_chance(&planned).text);
    char *given = namespace_defaults_text(defaults);
    add_fact(&facts, "From its Namespace", given);
    free(given);
    add_cap(&facts, entry);
    add_spending(&facts, entry);
    columns_print(&facts);
    free(nodes);
}

static void add_choice(struct columns *table, const char *title, const struct planned_run *planned,
                       const struct entry *entry)
{
    if (!*planned->gpu_type)
        return;
    columns_add(table, "%s", title);
    columns_add(table, "%s",
                cell_shape(planned, &entry->status->pod_sets, !entry->kind->makes_pods).text);
    columns_add(table, "%s", cell_time(planned->start_s).text);
    columns_add(table, "%s", cell_time(planned->finish_s).text);
    columns_add_money(table, planned, entry->currency);
    columns_end_row(table);
}

static void print_choices(const struct entry *entry)
{
    const struct job_status *status = entry->status;
    if (entry->ended || !*status->plan.gpu_type)
        return;
    struct columns table = {.indent = 2};
    columns_add_titles(&table, "CHOICE|GPUS|START|FINISH|" COLUMNS_OF_MONEY);
    columns_end_row(&table);
    add_choice(&table, "planned", &status->plan, entry);
    add_choice(&table, "next best", &status->alternative, entry);
    puts("\nChoices:");
    columns_print(&table);
    if (*status->alternative.gpu_type && status->alternative.cost < status->plan.cost)
        puts("  The plan weighs more than this cost: delay, a deadline's confidence, and other "
             "jobs.");
    if (status->accounts.baseline_bill > 0)
        print_line(stdout, "  Started on submission, as requested, it would cost %s.",
                   cell_money(status->accounts.baseline_bill, entry->currency).text);
    if (status->later_deadline_s)
        print_line(stdout, "  A deadline of %s or later would save about %s.",
                   cell_time(ceil(status->later_deadline_s / 60) * 60).text,
                   cell_money(status->later_saving, entry->currency).text);
}

static void explain(struct session *session, const struct entry *entry, const json_t *object)
{
    double now_s = clock_wall_s();
    struct names advice = advice_for(entry, object, now_s);
    json_t *warning = last_warning_of(session, entry), *defaults = namespace_defaults_of(object);
    if (session_format_is(session, "json")) {
        json_t *json = entry_to_json(entry, now_s);
        json_object_set_new(json, "toStartSooner", names_to_json(&advice));
        json_object_set(json, "lastWarning", warning);
        json_object_set(json, "namespaceDefaults", defaults);
        print_json(json);
    } else {
        print_facts(entry, defaults, warning, now_s);
        print_choices(entry);
        fputs(advice.count ? "\nTo start sooner:\n" : "", stdout);
        for (size_t i = 0; i < advice.count; i++)
            print_line(stdout, "  - %s", advice.items[i]);
    }
    json_decref(warning);
    json_decref(defaults);
    names_clear(&advice);
}

static enum status run(struct session *session, struct error *err)
{
    const struct names *words = &session->operands;
    if (!words->count)
        return session_misuse(session, err, "name a Job or a pod");
    const struct job_kind *kind = job_kind_called(words->items[0]);
    const char *name = words->count == 1 ? entry_split_name(words->items[0], &kind)
                       : kind            ? words->items[1]
                                         : NULL;
    json_t *object = NULL;
    enum status status = session_connect(session, err);
    if (!name && status == STATUS_OK && entry_refuse_gang(session, words->items[0], err))
        return STATUS_INVALID;
    if (!name)
        return session_misuse(session, err,
                              "name one job, as NAME, or KIND/NAME like pod/NAME or jobset/NAME");
    if (status == STATUS_OK)
        status = entry_find(session, &kind, name, &object, err);
    struct entry *entry = status == STATUS_OK ? entry_read(kind, object) : NULL;
    if (entry)
        explain(session, entry, object);
    else if (status == STATUS_OK)
        status =
            error_set(err, STATUS_INVALID,
                      "%s is not scheduled by andreas: its pods lack schedulerName: andreas", name);
    entry_free(entry);
    json_decref(object);
    return status;
}

const struct verb verb_explain = {
    "explain",
    " JOB",
    "Says why a job waits or runs where it does, what the next best choice would cost, and what\n"
    "would make it start sooner. JOB is a name, or KIND/NAME like pod/NAME or jobset/NAME.",
    OPT(NAMESPACE),
    "json",
    2,
    run,
};

#include "estimate_table.h"

#include <math.h>
#include <stdlib.h>

#include "andreas/base/json.h"
#include "andreas/objects/namespace.h"
#include "columns.h"

static const double least_saving = 0.01; /* that is worth a sentence */

static void add_run(struct columns *table, const json_t *json)
{
    struct planned_run run = planned_run_from_json(json);
    struct pod_set_assignments sets = pod_set_assignments_read(json);
    columns_add(table, "%s", cell_shape(&run, &sets, false).text);
    columns_add(table, "%s", cell_time(run.start_s).text);
    columns_add(table, "%s", cell_time(run.finish_s).text);
    pod_set_assignments_clear(&sets);
}

/* Each leg of a plan has a row, and the last has the figures of the whole. */
static void add_legs(struct columns *table, const json_t *legs)
{
    size_t index;
    const json_t *leg;
    json_array_foreach (legs, index, leg) {
        if (index) {
            columns_end_row(table);
            columns_add(table, "  then");
        }
        add_run(table, leg);
    }
}

static void add_plan(struct columns *table, const json_t *plan, const char *note,
                     const char *currency)
{
    struct planned_run planned = planned_run_from_json(plan);
    double after_s = json_number_at(plan, "deadlineSeconds", 0),
           late_s = json_number_at(plan, "lateSeconds", 0);
    columns_add(table, "%s%s",
                !json_at(plan, "deadline") ? "none"
                : after_s < 0              ? "past"
                                           : timefmt_duration(after_s).text,
                note);
    if (json_array_size(json_at(plan, "legs")))
        add_legs(table, json_at(plan, "legs"));
    else
        add_run(table, plan);
    if (*planned.gpu_type) {
        bool judged = json_at(plan, "deadline") && planned.finish_p90_s;
        columns_add(table, "%s", cell_time(planned.finish_p90_s).text);
        columns_add(table, "%s", judged ? planned_run_chance(&planned).text : "");
        columns_add(table, "%s", late_s > 0 ? timefmt_duration(late_s).text : "");
        columns_add_money(table, &planned, currency);
    }
    columns_end_row(table);
}

/* The earliest of the later deadlines that save nearly the most and are likely to be met. */
static void print_saving(const json_t *answer, const char *currency)
{
    const json_t *own = json_at(answer, "plan"), *plan, *best = NULL;
    struct planned_run written = planned_run_from_json(own);
    double most = least_saving;
    size_t index;
    json_array_foreach (json_at(answer, "deadlines"), index, plan) {
        struct planned_run run = planned_run_from_json(plan);
        double saving = planned_run_bill(&written) - planned_run_bill(&run);
        if (*run.gpu_type && saving > most * 1.05 &&
            run.miss_chance <= fmax(written.miss_chance, 0.1) &&
            json_number_at(plan, "deadlineSeconds", 0) >
                json_number_at(own, "deadlineSeconds", 0)) {
            most = saving;
            best = plan;
        }
    }
    if (!best)
        return;
    putchar('\n');
    print_line(stdout, "A deadline of %s would save %s.",
               timefmt_duration(json_number_at(best, "deadlineSeconds", 0)).text,
               cell_money(most, currency).text);
}

void estimate_table_print(const json_t *answer)
{
    const char *currency = json_text_or_empty(answer, "currency");
    print_line(stdout, "%s: %s", json_text_at(answer, "name"),
               json_text_or_empty(answer, "message"));
    const json_t *defaults = json_at(answer, "namespaceDefaults");
    char *given = namespace_defaults_text(defaults);
    if (*given)
        print_line(stdout, "From its Namespace: %s", given);
    free(given);
    if (!json_at(answer, "plan.gpuType"))
        return;
    struct columns table = {0};
    columns_add_titles(&table,
                       "DEADLINE|GPUS|START|FINISH|NINE-IN-TEN|ON-TIME|LATE|" COLUMNS_OF_MONEY);
    columns_end_row(&table);
    add_plan(&table, json_at(answer, "plan"),
             json_object_get(defaults, ANNOTATION_PREFIX "deadline") ? " (default)"
                                                                     : " (as written)",
             currency);
    size_t index;
    const json_t *plan;
    json_array_foreach (json_at(answer, "deadlines"), index, plan)
        add_plan(&table, plan, "", currency);
    putchar('\n');
    columns_print(&table);
    print_saving(answer, currency);
}

#include "history_flags.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/clock.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/prices/stamp.h"
#include "simulate.h"
#include "simulate_change.h"

#define MAX_MONEY 1e9

const char history_flags_usage[] =
    "The site:\n"
    "  --nodes TYPE=NxG     N nodes of G GPUs each, like V100=3x8 (repeatable). GPUs of no "
    "recorded\n"
    "                       type get the first. TYPE=0 leaves out the jobs on that type\n"
    "  --price MONEY        of a kWh at all times\n"
    "  --config FILE        andreas's configuration: tariff, PUE, watts, rent and teams\n"
    "  --time-zone NAME     of times that name none, like Europe/Rome (default: the\n"
    "                       configuration's, or UTC)\n"
    "\n"
    "The period, by submission:\n"
    "  --since WHEN         the first day, like 2026-03-01; a time; or 30d for so long ago\n"
    "  --until WHEN         the last day; a time; or so long ago\n"
    "\n"
    "What the history does not say:\n"
    "  --deadline RULE      none (default); 24h or \"tomorrow 09:00\" from submission; limit+12h,\n"
    "                       from its time limit; 3x or 3x+1h, from its true run time; or\n"
    "                       recorded+2h, from its true end\n"
    "  --late-cost MONEY    notional, for each hour past a deadline (default 1)\n"
    "  --delay-cost MONEY   notional, for each hour that a job without one is delayed (default "
    "0.1)\n"
    "  --checkpoint-interval TIME\n"
    "                       jobs checkpoint this often, so they may be stopped (default: never)\n";

/* In the order of enum history_flag. */
static const char *const flag_names[] = {
    "nodes",    "since",     "until",      "time-zone",
    "deadline", "late-cost", "delay-cost", "checkpoint-interval",
    "price",    "config"};

void history_flags_init(struct history_flags *flags, int argc, char **argv,
                        const struct option *own)
{
    *flags = (struct history_flags){.command = simulate_command_line(argc, argv)};
    size_t count = 0;
    for (; count < COUNT_OF(flag_names); count++) {
        flags->options = mem_grow(flags->options, count, sizeof *flags->options);
        flags->options[count] = (struct option){flag_names[count], required_argument, NULL,
                                                HISTORY_FIRST_FLAG + (int)count};
    }
    for (; own->name; own++)
        *MEM_PUSH(flags->options, count) = *own;
    flags->options = mem_grow(flags->options, count, sizeof *flags->options);
}

void history_flags_clear(struct history_flags *flags)
{
    deadline_rule_clear(&flags->rules.deadline);
    time_zone_free(flags->own_zone);
    config_drop(flags->config);
    names_clear(&flags->nodes);
    free(flags->command);
    free(flags->options);
}

bool history_flags_take(struct history_flags *flags, int flag, const char *value)
{
    if (flag < HISTORY_FIRST_FLAG)
        return false;
    flags->values[flag - HISTORY_FIRST_FLAG] = value;
    if (flag == HISTORY_FLAG_NODES)
        names_add(&flags->nodes, value);
    return true;
}

static const char *given(const struct history_flags *flags, enum history_flag flag)
{
    return flags->values[flag - HISTORY_FIRST_FLAG];
}

static enum status refuse(const struct history_flags *flags, enum history_flag flag,
                          const char *wanted, struct error *err)
{
    return error_set(err, STATUS_INVALID, "--%s: \"%.80s\" is not %s",
                     flag_names[flag - HISTORY_FIRST_FLAG], given(flags, flag), wanted);
}

static enum status read_bound(const struct history_flags *flags, enum history_flag flag,
                              double *out, struct error *err)
{
    const char *text = given(flags, flag);
    struct stamp stamp, other;
    double ago_s;
    if (!text)
        return STATUS_OK;
    if (timefmt_parse_duration(text, &ago_s)) {
        *out = clock_wall_s() - ago_s;
        return STATUS_OK;
    }
    if (!stamp_parse(text, DATE_ORDER_DMY, &stamp) || stamp.is_range ||
        (stamp_parse(text, DATE_ORDER_MDY, &other) && other.wall_s != stamp.wall_s))
        return refuse(flags, flag, "a day like 2026-03-01, a time, or an age like 30d", err);
    if (flag == HISTORY_FLAG_UNTIL && !stamp.has_clock)
        stamp.wall_s += SECONDS_PER_DAY;
    *out = stamp.zone.kind == ZONE_FIXED ? stamp.wall_s - stamp.zone.offset_s
                                         : time_zone_instant_s(flags->zone, stamp.wall_s, 0);
    return STATUS_OK;
}

static enum status read_period(struct history_flags *flags, struct error *err)
{
    const char *zone = given(flags, HISTORY_FLAG_TIME_ZONE);
    flags->own_zone = zone ? time_zone_new(zone) : NULL;
    flags->zone = zone ? flags->own_zone : flags->config->time_zone;
    if (!flags->zone)
        return refuse(flags, HISTORY_FLAG_TIME_ZONE, "a zone like Europe/Rome", err);
    flags->since_s = -INFINITY;
    flags->until_s = INFINITY;
    if (read_bound(flags, HISTORY_FLAG_SINCE, &flags->since_s, err) ||
        read_bound(flags, HISTORY_FLAG_UNTIL, &flags->until_s, err))
        return STATUS_INVALID;
    return flags->since_s < flags->until_s
               ? STATUS_OK
               : refuse(flags, HISTORY_FLAG_UNTIL, "after --since", err);
}

static enum status read_money(const struct history_flags *flags, enum history_flag flag,
                              double *out, struct error *err)
{
    const char *text = given(flags, flag);
    if (text && (!text_to_double(text, out) || *out < 0 || *out > MAX_MONEY))
        return refuse(flags, flag, "an amount of money like 0.25", err);
    return STATUS_OK;
}

static enum status read_rules(struct history_flags *flags, struct error *err)
{
    struct replay_rules *rules = &flags->rules;
    const char *deadline = given(flags, HISTORY_FLAG_DEADLINE);
    const char *interval = given(flags, HISTORY_FLAG_CHECKPOINT);
    if (deadline && deadline_rule_parse(deadline, &rules->deadline, err) != STATUS_OK)
        return error_wrap(err, STATUS_INVALID, "--deadline");
    if (interval && !timefmt_parse_duration(interval, &rules->checkpoint_interval_s))
        return refuse(flags, HISTORY_FLAG_CHECKPOINT, "a duration like 30m", err);
    if (read_money(flags, HISTORY_FLAG_LATE_COST, &rules->late_cost_per_hour, err) ||
        read_money(flags, HISTORY_FLAG_DELAY_COST, &rules->delay_cost_per_hour, err))
        return STATUS_INVALID;
    return read_money(flags, HISTORY_FLAG_PRICE, &(double){0}, err);
}

static enum status add_nodes(const struct history_flags *flags, struct site_history *history,
                             struct error *err)
{
    for (size_t i = 0; i < flags->nodes.count; i++)
        if (site_add_nodes(history, flags->nodes.items[i], flags->config, err) != STATUS_OK)
            return error_wrap(err, STATUS_INVALID, "--nodes");
    return STATUS_OK;
}

enum status history_flags_settle(struct history_flags *flags, const char *name, struct error *err)
{
    if (config_load(given(flags, HISTORY_FLAG_CONFIG), &flags->config, NULL, err) != STATUS_OK)
        return error_wrap(err, STATUS_INVALID, "--config");
    flags->rules =
        (struct replay_rules){.config = flags->config,
                              .late_cost_per_hour = flags->config->jobs.late_cost_per_hour,
                              .delay_cost_per_hour = flags->config->jobs.delay_cost_per_hour,
                              .name = name,
                              .command = flags->command};
    if (read_period(flags, err) || read_rules(flags, err))
        return STATUS_INVALID;
    struct site_history trial;
    site_init(&trial, flags->zone);
    enum status status = add_nodes(flags, &trial, err);
    site_clear(&trial);
    return status;
}

void history_flags_begin(const struct history_flags *flags, struct site_history *out)
{
    site_init(out, flags->zone);
    out->since_s = flags->since_s;
    out->until_s = flags->until_s;
    add_nodes(flags, out, &(struct error){0});
}

enum status history_flags_finish(const struct history_flags *flags, struct site_history *history,
                                 struct instance *out, struct error *err)
{
    if (history_to_instance(history, &flags->rules, out, err) != STATUS_OK)
        return STATUS_INVALID;
    if (given(flags, HISTORY_FLAG_PRICE))
        return simulate_change_price(out, given(flags, HISTORY_FLAG_PRICE), err);
    simulate_change_prices(out, flags->config->prices);
    return STATUS_OK;
}

enum status history_save(const struct instance *instance, const char *path,
                         enum status (*write)(const char *, const struct buf *, struct error *),
                         struct error *err)
{
    struct buf text = {0};
    instance_write(instance, &text);
    enum status status = STATUS_INVALID;
    if (text.len <= INSTANCE_MAX_BYTES)
        status = write(path, &text, err);
    else
        error_format(err,
                     "the instance is larger than the limit of %d MiB; select a period with "
                     "--since and --until",
                     INSTANCE_MAX_BYTES >> 20);
    buf_clear(&text);
    return status;
}

static void add_lines(const char *heading, const struct site_tallies *tallies, struct buf *out)
{
    struct names lines = {0};
    site_list(tallies, &lines);
    buf_text(out, lines.count ? heading : "");
    for (size_t i = 0; i < lines.count; i++) {
        buf_text(out, "  ");
        buf_printable(out, lines.items[i]);
        buf_text(out, "\n");
    }
    names_clear(&lines);
}

void history_summarize(const struct site_history *history, const struct instance *instance,
                       struct buf *out)
{
    double gpu_seconds = 0, last_s = 0;
    for (size_t j = 0; j < instance->job_count; j++) {
        const struct instance_job *job = &instance->jobs[j];
        gpu_seconds += snapshot_requests(instance->workloads[job->workload].configs).gpus *
                       (instance_recorded_end_s(instance, job) - job->recorded_start_s);
        last_s = fmax(last_s, job->spec.submit_s);
    }
    buf_printf(out, "Kept %zu job%s of %.1f GPU-hours", instance->job_count,
               instance->job_count == 1 ? "" : "s", gpu_seconds / SECONDS_PER_HOUR);
    if (instance->job_count)
        buf_printf(out, ", submitted from %s to %s",
                   time_zone_text(history->zone, instance->start_unix_s, false).text,
                   time_zone_text(history->zone, instance->start_unix_s + last_s, false).text);
    buf_printf(out, ", on %zu node%s.\n", instance->node_count,
               instance->node_count == 1 ? "" : "s");
    add_lines("Among them:\n", &history->remarks, out);
    add_lines("Left out:\n", &history->left_out, out);
    for (size_t i = 0; i < instance->history->warnings.count; i++) {
        buf_text(out, "Warning: ");
        buf_printable(out, instance->history->warnings.items[i]);
        buf_text(out, "\n");
    }
}

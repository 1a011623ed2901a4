#include "assumptions.h"

#include <math.h>
#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"

struct use_step {
    double time_s;
    int gpus; /* negative at an end */
};

static void end_sentence(struct buf *sentence, struct names *out)
{
    if (sentence->len)
        names_add(out, sentence->data);
    buf_clear(sentence);
}

static void describe_knowledge(const struct instance *instance, struct buf *out)
{
    size_t limited = 0;
    for (size_t j = 0; j < instance->job_count; j++)
        limited += instance->jobs[j].declared == DECLARED_LIMIT;
    buf_printf(out,
               "andreas is told no run time. It knows the time limit of %zu of the %zu jobs, and "
               "predicts from the jobs that ran before, starting with none.",
               limited, instance->job_count);
}

static void describe_stops(const struct replay_rules *rules, struct buf *out)
{
    buf_text(out,
             "Each job keeps its recorded GPU type, GPU count and run time, wherever it runs. ");
    if (rules->checkpoint_interval_s > 0)
        buf_printf(out,
                   "Jobs checkpoint every %s, so andreas may stop them, which loses half that.",
                   timefmt_duration(rules->checkpoint_interval_s).text);
    else
        buf_text(out, "None is stopped or moved (--checkpoint-interval allows it).");
}

static void describe_time_costs(const struct instance *instance, const struct replay_rules *rules,
                                struct buf *out)
{
    size_t due = 0;
    for (size_t j = 0; j < instance->job_count; j++)
        due += isfinite(instance->jobs[j].spec.deadline_s) != 0;
    buf_text(out, "To weigh time against money, andreas counts ");
    if (due)
        buf_printf(out, "%g %s for each hour that a job is late%s", rules->late_cost_per_hour,
                   instance->currency, due < instance->job_count ? ", and " : "");
    if (!due || due < instance->job_count)
        buf_printf(out, "%g %s for each hour that a job without a deadline is delayed",
                   rules->delay_cost_per_hour, instance->currency);
    buf_text(out, ". Nobody pays that, and it is in no bill or saving here.");
}

static void describe_watts(const struct shapes *shapes, struct buf *out)
{
    static const char *const origins[] = {[FIGURES_UNKNOWN] = "a guess, as the type is unknown",
                                          [FIGURES_ESTIMATED] = "a built-in estimate",
                                          [FIGURES_CONFIGURED] = "configured"};
    for (size_t t = 0; t < shapes->instance->type_count; t++) {
        const struct gpu_type *type = shapes_gpu_type(shapes, t);
        buf_printf(out, "%s%s, %.0f W and %.0f W (%s)",
                   t ? "; "
                     : "Power is modelled, not measured. Above idle, a node draws one amount while "
                       "any GPU is busy, and another for each: ",
                   type->name, type->base_watts, type->gpu_watts, origins[type->figures]);
    }
    buf_text(out, out->len ? "." : "");
}

static void describe_placement(const struct instance *instance, struct buf *out)
{
    size_t unknown = 0;
    for (size_t j = 0; j < instance->job_count; j++)
        unknown += !instance->jobs[j].recorded_nodes;
    if (unknown == instance->job_count)
        buf_text(out, "The nodes that jobs really had are not known.");
    else if (unknown)
        buf_printf(out, "The nodes that %zu of the jobs really had are not known.", unknown);
    if (out->len)
        buf_text(out,
                 " They are taken to have been packed tightly, so a site that spreads its jobs "
                 "would save more.");
}

static void describe_teams(const struct instance *instance, const struct config *config,
                           struct buf *out)
{
    if (config->teams.count || config->teams.reservation_count)
        buf_text(out,
                 "Teams have their configured weights, but no guarantees, caps or reservations.");
    else if (instance->team_count)
        buf_text(out, "Each account or namespace is a team, and all have the same weight.");
}

static int compare_steps(const void *left, const void *right)
{
    const struct use_step *a = left, *b = right;
    if (a->time_s != b->time_s)
        return a->time_s < b->time_s ? -1 : 1;
    return a->gpus - b->gpus;
}

/* Records are in whole seconds, so a job's last one may be the next job's first. */
static int64_t peak_gpus(const struct shapes *shapes, int type)
{
    const struct instance *instance = shapes->instance;
    const struct site_job *from = shapes->history->jobs; /* in the same order, with more */
    struct use_step *steps = MEM_NEW(struct use_step, 2 * instance->job_count);
    size_t count = 0;
    for (size_t j = 0; j < instance->job_count; j++) {
        const struct instance_job *job = &instance->jobs[j];
        int gpus = snapshot_gpus_of(instance->workloads[job->workload].configs, type);
        while (!text_equal(from->name, job->spec.name))
            from++;
        double start_s = job->recorded_start_s + from->fringe_s;
        double end_s = instance_recorded_end_s(instance, job) - from->fringe_s - 1;
        if (!gpus || end_s <= start_s)
            continue;
        steps[count++] = (struct use_step){start_s, gpus};
        steps[count++] = (struct use_step){end_s, -gpus};
    }
    qsort(steps, count, sizeof *steps, compare_steps);
    int64_t busy = 0, peak = 0;
    for (size_t i = 0; i < count; i++) {
        busy += steps[i].gpus;
        peak = busy > peak ? busy : peak;
    }
    free(steps);
    return peak;
}

static void describe_overflow(const struct shapes *shapes, size_t type, struct buf *out)
{
    int64_t peak = peak_gpus(shapes, (int)type);
    if (peak > shapes_gpus_of(shapes, type))
        buf_printf(out,
                   "The jobs really held up to %lld %s GPUs at once, but the nodes have "
                   "%d. andreas has only those, so its waits are too long; check --nodes.",
                   (long long)peak, shapes->instance->types[type].name,
                   shapes_gpus_of(shapes, type));
}

void assumptions_list(const struct shapes *shapes, const struct replay_rules *rules,
                      struct instance_history *history)
{
    const struct instance *instance = shapes->instance;
    struct names *out = &history->assumptions;
    struct buf sentence = {0};
    for (size_t t = 0; t < instance->type_count; t++) {
        describe_overflow(shapes, t, &sentence);
        end_sentence(&sentence, &history->warnings);
    }
    describe_knowledge(instance, &sentence);
    end_sentence(&sentence, out);
    deadline_rule_describe(&rules->deadline, &sentence);
    end_sentence(&sentence, out);
    describe_time_costs(instance, rules, &sentence);
    end_sentence(&sentence, out);
    describe_stops(rules, &sentence);
    end_sentence(&sentence, out);
    names_add(out, "Jobs arrive when they really became ready to run. Only GPUs hold them up: the "
                   "replay knows no outages, partitions, quotas, CPUs or memory. Real waits that "
                   "these caused count against the real scheduler alone.");
    if (shapes->history->caveat)
        names_add(out, shapes->history->caveat);
    describe_watts(shapes, &sentence);
    end_sentence(&sentence, out);
    describe_placement(instance, &sentence);
    end_sentence(&sentence, out);
    describe_teams(instance, rules->config, &sentence);
    end_sentence(&sentence, out);
}

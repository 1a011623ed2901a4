/* A job that declares no time is judged by hazards. Time is cut into bins that grow by a factor of
 * the square root of 2, and a group of like runs counts, for each bin, how many entered it and how
 * many ended in it. So a run that has not ended counts for the bins that it got through, and a job
 * that has run for a while is judged by the bins ahead of it alone. Each group's hazard is shrunk
 * toward that of the next wider one, and the widest toward the prior. Runs with a limit are
 * measured in shares of it, and apart from the others.
 *
 * Bins are too coarse for a declared time, and for a job that has been run before exactly as it is.
 * There the latest runs themselves are mixed with a prior, and quantiles are read off the mixture,
 * which a single odd run cannot move far. */
#include "andreas/model/run_time.h"

#include <math.h>
#include <stdlib.h>

#include "andreas/base/digest.h"
#include "andreas/base/mem.h"

#define PRIOR_SIGMA 2.0
#define MOST_SIGMA 3.0
/* The share of like runs that outlast the 9 in 10 bound. A few runs understate a heavy tail. */
#define TAIL 0.06
#define TAIL_WITH_LIMIT 0.1
/* Each bound that fails takes about TAIL_GAIN off that share, and those that hold put it back. The
 * aim is below 1 in 10, since a sweep has all its bounds before the first of them fails. */
#define WANTED_MISSES 0.08
#define TAIL_GAIN 0.04
#define LEAST_TAIL 0.005
#define MOST_TAIL 0.25
#define BIN_WIDTH (M_LN2 / 2)
/* How many runs a declaration counts for, and the hazards beside runs of the very same job. */
#define DECLARATION_WEIGHT 2
#define HAZARDS_WEIGHT 0.7
/* A run of another variant says this much about a declaration, and nothing if it took less than
 * this share of its own: that was a trial. */
#define OTHER_VARIANT_WEIGHT 0.5
#define TRIAL_SHARE 0.1
/* A run that takes this share of its limit was ended by it. */
#define LIMIT_SHARE 0.97
/* One run of the very same job leaves at least this sigma. */
#define REPEAT_SIGMA 0.25
/* A job that has run this many sigmas past the median proves that prediction wrong. */
#define OVERRUN_SIGMAS 2.5

enum {
    BINS = 50,       /* from a second to a year, or up to the limit */
    SAMPLES = 24,    /* the latest that a group keeps */
    FEWEST_RUNS = 3, /* of other jobs, to be called a basis */
};

enum level {
    LEVEL_CLUSTER,
    LEVEL_OWNER,
    LEVEL_SIZE, /* and limit */
    LEVEL_RECENT,
    LEVEL_KIND,
    HAZARD_LEVELS,
    LEVEL_VARIANT = HAZARD_LEVELS,
    LEVEL_DECLARED, /* by owner */
};

static const struct {
    double fade;         /* of a bin's counts, for each run that enters it */
    double wider_weight; /* how many runs the wider group counts for */
    enum run_time_basis basis;
} levels[HAZARD_LEVELS] = {
    [LEVEL_CLUSTER] = {0.995, 16, RUN_TIME_CLUSTER}, [LEVEL_OWNER] = {0.97, 12, RUN_TIME_OWNER},
    [LEVEL_SIZE] = {0.975, 3, RUN_TIME_OWNER},       [LEVEL_RECENT] = {0.5, 1.5, RUN_TIME_OWNER},
    [LEVEL_KIND] = {0.9, 3, RUN_TIME_KIND},
};

struct bin {
    float entered, ended;
};

struct run_sample {
    double value; /* the logarithm of its time, over the declared one if there is one */
    uint64_t variant;
    bool ended;
};

struct run_group {
    uint64_t key; /* 0 for a free slot */
    int ended;
    unsigned sample_count;      /* ever */
    struct bin *bins;           /* at a level of hazards, */
    struct run_sample *samples; /* or else a ring */
};

struct run_time_history {
    struct run_time_defaults defaults;
    double tails[2];            /* see TAIL; without a limit and with one */
    double prior_hazards[BINS]; /* with no limit */
    struct run_group *groups;   /* open addressing, at most half full */
    size_t slot_count, group_count;
};

/* 0 if the job is in no group of that level. */
static uint64_t group_key(const struct run_time_job *job, enum level level)
{
    uint64_t key = digest_word(level, level < HAZARD_LEVELS && job->limit_s > 0);
    if (level == LEVEL_CLUSTER)
        return key | 1;
    bool by_kind = level == LEVEL_KIND || level == LEVEL_VARIANT;
    if (!job->owner || (by_kind && !job->kind) || (level == LEVEL_VARIANT && !job->variant) ||
        (level == LEVEL_DECLARED && job->declared_s <= 0))
        return 0;
    key = digest_word(key, job->owner);
    if (level == LEVEL_OWNER || level == LEVEL_DECLARED)
        return key | 1;
    key = digest_word(digest_word(key, (uint64_t)job->gpus), by_kind ? job->kind : 0);
    return (level == LEVEL_VARIANT ? digest_word(key, job->variant)
                                   : digest_number(key, job->limit_s)) |
           1;
}

static uint64_t variant_key(const struct run_time_job *job)
{
    return group_key(job, LEVEL_VARIANT);
}

static struct run_group *slot_of(const struct run_time_history *history, uint64_t key)
{
    size_t mask = history->slot_count - 1, at = (size_t)(key >> 8) & mask;
    while (history->groups[at].key && history->groups[at].key != key)
        at = (at + 1) & mask;
    return &history->groups[at];
}

static const struct run_group *find_group(const struct run_time_history *history,
                                          const struct run_time_job *job, enum level level)
{
    uint64_t key = group_key(job, level);
    const struct run_group *group = key ? slot_of(history, key) : NULL;
    return group && group->key ? group : NULL;
}

static void grow(struct run_time_history *history)
{
    struct run_group *old = history->groups;
    size_t old_count = history->slot_count;
    history->slot_count = old_count ? 2 * old_count : 64;
    history->groups = MEM_NEW(struct run_group, history->slot_count);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].key)
            *slot_of(history, old[i].key) = old[i];
    free(old);
}

static struct run_group *join_group(struct run_time_history *history,
                                    const struct run_time_record *record, enum level level)
{
    uint64_t key = group_key(&record->job, level);
    if (!key)
        return NULL;
    if (2 * history->group_count >= history->slot_count)
        grow(history);
    struct run_group *group = slot_of(history, key);
    history->group_count += !group->key;
    group->key = key;
    group->ended += record->ended;
    return group;
}

/* The logarithm of the time at which the job's first bin begins. The last is for runs that
 * reach its limit. */
static double origin_of(const struct run_time_job *job)
{
    return job->limit_s > 0 ? log(LIMIT_SHARE * job->limit_s) - (BINS - 1) * BIN_WIDTH : 0;
}

static int bin_of(const struct run_time_job *job, double time_s)
{
    return time_s > 0 ? (int)fmin(fmax((log(time_s) - origin_of(job)) / BIN_WIDTH, 0), BINS - 1)
                      : 0;
}

static void count_bins(struct run_group *group, float fade, int reached, bool ended)
{
    if (!group->bins)
        group->bins = MEM_NEW(struct bin, BINS);
    for (int b = 0; b < reached + ended; b++)
        group->bins[b] =
            (struct bin){group->bins[b].entered * fade + 1, group->bins[b].ended * fade};
    group->bins[reached].ended += ended ? 1.0F : 0.0F;
}

static void add_sample(struct run_group *group, const struct run_time_record *record, double unit_s)
{
    if (group->sample_count < SAMPLES)
        group->samples = mem_grow(group->samples, group->sample_count, sizeof *group->samples);
    group->samples[group->sample_count++ % SAMPLES] =
        (struct run_sample){log(record->ran_s / unit_s), variant_key(&record->job), record->ended};
}

/* Bounds that fail too often make the next ones wider, and the other way round. */
static void calibrate(struct run_time_history *history, const struct run_time_record *record)
{
    bool missed = record->ran_s > record->bound_s * (1 + 1e-6);
    if (record->bound_s <= 0 || record->job.declared_s > 0 || !(missed || record->ended))
        return;
    double *tail = &history->tails[record->job.limit_s > 0];
    *tail *= 1 - TAIL_GAIN * (missed - WANTED_MISSES);
    *tail = fmin(fmax(*tail, LEAST_TAIL), MOST_TAIL);
}

static void add_record(struct run_time_history *history, const struct run_time_record *record)
{
    int reached = bin_of(&record->job, record->ran_s);
    struct run_group *group;
    calibrate(history, record);
    for (enum level level = 0; level < HAZARD_LEVELS; level++)
        if ((group = join_group(history, record, level)))
            count_bins(group, (float)levels[level].fade, reached, record->ended);
    if (record->ended && (group = join_group(history, record, LEVEL_VARIANT)))
        add_sample(group, record, 1);
    if ((record->ended || record->ran_s > record->job.declared_s) &&
        (group = join_group(history, record, LEVEL_DECLARED)))
        add_sample(group, record, record->job.declared_s);
}

struct start {
    double time_s;
    const struct run_time_record *record;
};

static int compare_starts(const void *left, const void *right)
{
    const struct start *a = left, *b = right;
    if (a->time_s != b->time_s)
        return a->time_s < b->time_s ? -1 : 1;
    return a->record < b->record ? -1 : a->record > b->record;
}

/* The chance that a run of the prior that enters the bin at exp(from) ends in it. */
static double prior_hazard(const struct run_time_history *history, double from)
{
    double z = (from - log(history->defaults.median_s)) / PRIOR_SIGMA * M_SQRT1_2;
    return z < 20 ? 1 - erfc(z + BIN_WIDTH / PRIOR_SIGMA * M_SQRT1_2) / erfc(z) : 1;
}

struct run_time_history *run_time_history_new(const struct run_time_record *records, size_t count,
                                              struct run_time_defaults defaults)
{
    struct run_time_history *history = MEM_NEW(struct run_time_history, 1);
    history->defaults = defaults;
    history->tails[0] = TAIL;
    history->tails[1] = TAIL_WITH_LIMIT;
    for (int b = 0; b < BINS; b++)
        history->prior_hazards[b] = prior_hazard(history, b * BIN_WIDTH);
    grow(history);
    /* By their ends, the long runs would seem the latest in every bin. */
    struct start *starts = MEM_NEW(struct start, count);
    size_t kept = 0;
    for (const struct run_time_record *record = records; record < records + count; record++)
        if (record->ran_s > 0 && isfinite(record->at_s - record->ran_s))
            starts[kept++] = (struct start){record->at_s - record->ran_s, record};
    qsort(starts, kept, sizeof *starts, compare_starts);
    for (size_t i = 0; i < kept; i++)
        add_record(history, starts[i].record);
    free(starts);
    return history;
}

void run_time_history_free(struct run_time_history *history)
{
    for (size_t i = 0; history && i < history->slot_count; i++) {
        free(history->groups[i].bins);
        free(history->groups[i].samples);
    }
    if (history)
        free(history->groups);
    free(history);
}

/* `groups` go from wide to narrow. Runs that a narrower one has are not counted twice. */
static double shrunk_hazard(double hazard, const struct run_group *const *groups, int b)
{
    for (enum level level = 0; level < HAZARD_LEVELS; level++) {
        if (!groups[level] || groups[level]->bins[b].entered <= 0)
            continue;
        struct bin own = groups[level]->bins[b];
        double entered = own.entered;
        if (level + 1 < HAZARD_LEVELS && groups[level + 1])
            entered = fmax(entered - groups[level + 1]->bins[b].entered, 0);
        hazard +=
            (own.ended / own.entered - hazard) * entered / (entered + levels[level].wider_weight);
    }
    return hazard;
}

/* It holds from the beginning of the bin that ran_s is in, and so changes only now and then. */
static struct run_time_prediction by_hazards(const struct run_time_history *history,
                                             const struct run_time_job *job, double ran_s)
{
    struct run_time_prediction prediction = {0};
    const struct run_group *groups[HAZARD_LEVELS];
    for (enum level level = 0; level < HAZARD_LEVELS; level++) {
        groups[level] = find_group(history, job, level);
        if (groups[level] && groups[level]->ended >= FEWEST_RUNS &&
            levels[level].basis > prediction.basis) {
            prediction.basis = levels[level].basis;
            prediction.runs = groups[level]->ended;
        }
    }
    double still_running[] = {0.5, history->tails[job->limit_s > 0]};
    double origin = origin_of(job), lasts = 1, times_s[2];
    int first = bin_of(job, ran_s), found = 0;
    for (int b = first; found < 2; b++) {
        double from = origin + b * BIN_WIDTH;
        double prior = job->limit_s > 0 ? prior_hazard(history, from) : history->prior_hazards[b];
        double after = b + 1 < BINS ? lasts * (1 - shrunk_hazard(prior, groups, b)) : 0;
        for (; found < 2 && after <= still_running[found]; found++)
            times_s[found] =
                exp(from + BIN_WIDTH * (lasts - still_running[found]) / (lasts - after));
        lasts = after;
    }
    prediction.whole = duration_through(first ? exp(origin + first * BIN_WIDTH) : 0, times_s[0],
                                        times_s[1], MOST_SIGMA);
    return prediction;
}

/* A normal prior of logarithms, and some runs beside it in rising order. */
struct mixture {
    struct duration prior;
    double prior_weight;
    struct {
        double time_s, weight;
    } runs[SAMPLES];
    size_t count;
    double run_weight; /* of all */
};

static void mix_in(struct mixture *mixture, double time_s, double weight)
{
    size_t at = mixture->count++;
    for (; at && mixture->runs[at - 1].time_s > time_s; at--)
        mixture->runs[at] = mixture->runs[at - 1];
    mixture->runs[at].time_s = time_s;
    mixture->runs[at].weight = weight;
    mixture->run_weight += weight;
}

static double mixture_quantile_s(const struct mixture *mixture, double chance)
{
    double wanted = chance * (mixture->prior_weight + mixture->run_weight);
    for (size_t i = 0; i < mixture->count; i++) {
        double time_s = mixture->runs[i].time_s;
        double below = mixture->prior_weight * (1 - duration_chance_over(mixture->prior, time_s));
        if (below > wanted)
            break;
        wanted -= mixture->runs[i].weight;
        if (below >= wanted)
            return time_s;
    }
    return duration_quantile_s(mixture->prior,
                               fmin(fmax(wanted / mixture->prior_weight, 1e-6), 1 - 1e-6));
}

static struct duration mixture_fit(const struct mixture *mixture, double least_sigma)
{
    if (!mixture->count)
        return mixture->prior;
    struct duration fitted = duration_through(0, mixture_quantile_s(mixture, 0.5),
                                              mixture_quantile_s(mixture, 0.9), MOST_SIGMA);
    fitted.sigma = fmax(fitted.sigma, least_sigma);
    return fitted;
}

static size_t kept_samples(const struct run_group *group)
{
    return !group ? 0 : group->sample_count < SAMPLES ? group->sample_count : SAMPLES;
}

static bool has_overrun(struct duration whole, double ran_s)
{
    return ran_s > whole.median_s * exp(OVERRUN_SIGMAS * whole.sigma);
}

static struct run_time_prediction by_declaration(const struct run_time_history *history,
                                                 const struct run_time_job *job, double ran_s)
{
    double sigma = job->declared_sigma > 0 ? job->declared_sigma : history->defaults.declared_sigma;
    struct mixture mixture = {{job->declared_s, sigma, 0}, DECLARATION_WEIGHT, .count = 0};
    const struct run_group *group = find_group(history, job, LEVEL_DECLARED);
    uint64_t variant = variant_key(job);
    int runs = 0;
    for (size_t i = 0; i < kept_samples(group); i++) {
        const struct run_sample *sample = &group->samples[i];
        bool same = variant && sample->variant == variant;
        if (!sample->ended || (!same && sample->value < log(TRIAL_SHARE)))
            continue;
        mix_in(&mixture, job->declared_s * exp(sample->value), same ? 1 : OTHER_VARIANT_WEIGHT);
        runs++;
    }
    /* A run that has not ended is news only once it is longer than most. */
    double half_s = mixture.count ? mixture_quantile_s(&mixture, 0.5) : job->declared_s;
    for (size_t i = 0; i < kept_samples(group); i++)
        if (!group->samples[i].ended && job->declared_s * exp(group->samples[i].value) > half_s)
            mix_in(&mixture, job->declared_s * exp(group->samples[i].value), OTHER_VARIANT_WEIGHT);
    /* A range is about this job, whatever others did. */
    double doubt = DECLARATION_WEIGHT / (DECLARATION_WEIGHT + mixture.run_weight);
    struct duration whole = mixture_fit(&mixture, fmax(sigma * sqrt(doubt), job->declared_sigma));
    /* Having been wrong by some factor, it may be wrong by as much again. */
    if (has_overrun(whole, ran_s))
        whole.sigma = exp2(ceil(log2(fmax(log(ran_s / whole.median_s), 0.01))));
    whole.sigma = fmin(whole.sigma, MOST_SIGMA);
    return (struct run_time_prediction){whole, RUN_TIME_DECLARED, runs};
}

static struct run_time_prediction by_runs(const struct run_time_history *history,
                                          const struct run_time_job *job, double ran_s)
{
    const struct run_group *same = find_group(history, job, LEVEL_VARIANT);
    if (same) {
        struct mixture mixture = {by_hazards(history, job, 0).whole, HAZARDS_WEIGHT, .count = 0};
        for (size_t i = 0; i < kept_samples(same); i++)
            mix_in(&mixture, exp(same->samples[i].value), 1);
        struct duration whole = mixture_fit(&mixture, REPEAT_SIGMA / sqrt(mixture.run_weight));
        if (!has_overrun(whole, ran_s))
            return (struct run_time_prediction){whole, RUN_TIME_KIND, (int)mixture.count};
    }
    return by_hazards(history, job, ran_s);
}

struct run_time_prediction run_time_predict(const struct run_time_history *history,
                                            const struct run_time_job *job, double ran_s)
{
    struct run_time_prediction prediction =
        (job->declared_s > 0 ? by_declaration : by_runs)(history, job, ran_s);
    prediction.whole.limit_s = job->limit_s;
    return prediction;
}

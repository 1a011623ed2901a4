#include "andreas/model/progress.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"

/* Reports that cover this share of the work count as much as the estimate does. */
static const double half_trust_share = 0.02;

struct progress progress_copy(const struct progress *progress)
{
    struct progress copy = {.report = progress->report, .anchor = progress->anchor};
    for (size_t i = 0; i < progress->stint_count; i++)
        *MEM_PUSH(copy.stints, copy.stint_count) = progress->stints[i];
    return copy;
}

void progress_clear(struct progress *progress)
{
    free(progress->stints);
    *progress = (struct progress){0};
}

struct run_config stint_config(const struct stint *stint)
{
    /* Only the layout is kept, so one GPU a pod stands for any split. */
    return (struct run_config){.gpu_type = stint->gpu_type,
                               .pods = stint->layout.gpus,
                               .gpus = 1,
                               .nodes = stint->layout.nodes,
                               .crosses_switches = stint->layout.crosses_switches};
}

static struct stint *find(const struct progress *progress, const struct run_config *config)
{
    struct layout layout = run_config_layout(config);
    for (size_t i = 0; i < progress->stint_count; i++) {
        struct stint *stint = &progress->stints[i];
        if (stint->layout.gpus == layout.gpus && stint->layout.nodes == layout.nodes &&
            stint->layout.crosses_switches == layout.crosses_switches &&
            strncmp(stint->gpu_type, config->gpu_type, GPU_TYPE_SIZE - 1) == 0)
            return stint;
    }
    return NULL;
}

static double trust(double share)
{
    return share / (share + half_trust_share);
}

/* True time over expected time: from its own stint, if any, and else from all of them. */
static double correction(const struct progress *progress, const struct stint *own, double *trusted)
{
    double expected = 0, share = 0;
    for (size_t i = 0; i < progress->stint_count; i++) {
        expected += progress->stints[i].known_s / progress->stints[i].expected_s;
        share += progress->stints[i].known_share;
    }
    *trusted = 0;
    if (share <= 0 || expected <= 0)
        return 1;
    double log_ratio = trust(share) * log(expected / share);
    *trusted = trust(share) / 2;
    if (own && own->known_share > 0 && own->known_s > 0) {
        double weight = trust(own->known_share);
        log_ratio += weight * (log(own->known_s / own->known_share / own->expected_s) - log_ratio);
        *trusted = fmax(*trusted, weight);
    }
    return exp(log_ratio);
}

static double unreported_share(const struct progress *progress, const struct stint *stint)
{
    double trusted;
    return stint->seconds / (stint->expected_s * correction(progress, stint, &trusted));
}

void progress_run(struct progress *progress, const struct run_config *config, double expected_s,
                  double seconds)
{
    struct stint *stint = find(progress, config);
    if (!stint) {
        if (seconds <= 0)
            return;
        if (progress->stint_count == PROGRESS_MAX_STINTS) {
            progress->anchor += unreported_share(progress, &progress->stints[0]);
            memmove(progress->stints, progress->stints + 1,
                    --progress->stint_count * sizeof *stint);
        }
        stint = MEM_PUSH(progress->stints, progress->stint_count);
        *stint = (struct stint){.layout = run_config_layout(config)};
        TEXT_SET(stint->gpu_type, config->gpu_type);
    }
    stint->expected_s = fmax(expected_s, 1e-3);
    stint->seconds = fmax(stint->seconds + seconds, 0);
}

void progress_report(struct progress *progress, double share)
{
    if (fabs(share - progress->report) < 1e-6)
        return;
    double gain = share - progress->anchor, thought = progress_done(progress) - progress->anchor;
    double parts[PROGRESS_MAX_STINTS] = {0};
    for (size_t i = 0; i < progress->stint_count && gain > 0 && thought > 0; i++)
        parts[i] = gain * unreported_share(progress, &progress->stints[i]) / thought;
    for (size_t i = 0; i < progress->stint_count; i++) {
        struct stint *stint = &progress->stints[i];
        stint->known_s += parts[i] > 0 ? stint->seconds : 0;
        stint->known_share += parts[i];
        stint->seconds = 0;
    }
    progress->anchor = progress->report = share;
}

void progress_restart(struct progress *progress)
{
    progress->anchor = 0;
    for (size_t i = 0; i < progress->stint_count; i++)
        progress->stints[i].seconds = 0;
}

double progress_done(const struct progress *progress)
{
    double done = progress->anchor;
    for (size_t i = 0; i < progress->stint_count; i++)
        done += unreported_share(progress, &progress->stints[i]);
    return done;
}

struct estimate progress_correct(const struct progress *progress, const struct run_config *config,
                                 struct estimate estimate)
{
    static const double least_uncertainty = 0.03;
    double trusted;
    estimate.seconds *= correction(progress, find(progress, config), &trusted);
    estimate.uncertainty =
        fmax(estimate.uncertainty * (1 - trusted), fmin(estimate.uncertainty, least_uncertainty));
    return estimate;
}

#include "time_limits.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/objects/constraints.h"
#include "needs.h"

static int64_t places_on(const struct inventory *inventory, const struct gpu_node *gpu_node,
                         const struct set_needs *needs, int gpus)
{
    const struct resource_amount plain[] = {{"cpu", needs->each.cpu_milli},
                                            {"memory", needs->each.memory_bytes}};
    int64_t places = gpu_node->gpus / gpus;
    for (size_t i = 0;; i++) {
        struct resource_amount asked =
            i < COUNT_OF(plain)
                ? plain[i]
                : requests_other_at(&needs->shared->pod.requests, i - COUNT_OF(plain));
        if (!asked.resource)
            return places;
        int64_t room = gpu_node_left(inventory, gpu_node, asked.resource, PODS_RESIDENT);
        if (asked.amount > 0)
            places = MIN(places, MAX(room, 0) / asked.amount);
    }
}

static bool fits(const struct inventory *inventory, const struct set_needs *needs,
                 const struct job_config *config)
{
    const char *text = needs->shared->pod.constraints;
    struct constraints *constraints = constraints_new(text);
    int64_t places = 0;
    for (const struct gpu_node *gpu_node = inventory->nodes;
         gpu_node < inventory->nodes + inventory->node_count && places < config->pods; gpu_node++)
        if (gpu_node->type == config->type && constraints_allow(constraints, gpu_node->node))
            places += places_on(inventory, gpu_node, needs, config->gpus);
    constraints_free(constraints);
    return places >= config->pods;
}

static double chance_of_reaching(const struct job_config *config, double limit_s)
{
    return duration_chance_over((struct duration){config->run.median_s, config->run.sigma, 0},
                                limit_s);
}

void time_limits_drop_slow_configs(const struct cycle *cycle, struct managed_job *managed,
                                   int requested_gpus)
{
    struct job_configs *configs = &managed->configs;
    double limit_s = job_time_limit_s(managed->job);
    double stated = managed->job->spec->annotations.confidence;
    double tolerated = 1 - (stated ? stated : cycle->config->jobs.confidence);
    struct appraisal {
        double chance;
        bool tried, fits, slow;
    } *of = MEM_NEW(struct appraisal, configs->count);
    for (size_t i = 0; i < configs->count; i++)
        of[i].chance = chance_of_reaching(&configs->items[i], limit_s);
    for (size_t i = 0; i < configs->count; i++) {
        int most_gpus = MAX(configs->items[i].gpus * configs->items[i].pods, requested_gpus);
        for (size_t j = 0; j < configs->count && of[i].chance > tolerated && !of[i].slow; j++) {
            const struct job_config *safer = &configs->items[j];
            if (of[j].chance + tolerated >= of[i].chance || safer->gpus * safer->pods > most_gpus)
                continue;
            if (!of[j].tried)
                of[j].fits = fits(&cycle->inventory, &managed->needs[0], safer);
            of[j].tried = true;
            of[i].slow = of[j].fits;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < configs->count; i++)
        if (!of[i].slow)
            configs->items[kept++] = configs->items[i];
    configs->count = kept;
    free(of);
}

#include "schedule.h"

#include <string.h>

#include "andreas/base/mem.h"

enum {
    BLOCK_NODES = 4096
};

static const uint64_t *find_node_set(struct schedule *schedule, const bool *allowed)
{
    struct map_key key = map_key_of((uintptr_t)allowed);
    uint64_t *set = map_get(&schedule->node_sets, key.text);
    if (set)
        return set;
    set = MEM_NEW(uint64_t, schedule->capacity.words);
    for (size_t n = 0; n < schedule->snap->node_count; n++)
        set[n / 64] |= (uint64_t)allowed[n] << (n % 64);
    map_put(&schedule->node_sets, key.text, set);
    return set;
}

const uint64_t *schedule_node_set(struct schedule *schedule, const bool *allowed)
{
    if (allowed && allowed != schedule->last_allowed) {
        schedule->last_allowed = allowed;
        schedule->last_node_set = find_node_set(schedule, allowed);
    }
    return allowed ? schedule->last_node_set : NULL;
}

int *schedule_new_nodes(struct schedule *schedule, int pods)
{
    if (schedule->block_left < (size_t)pods) {
        schedule->block_left = (size_t)(pods > BLOCK_NODES ? pods : BLOCK_NODES);
        *MEM_PUSH(schedule->blocks, schedule->block_count) =
            mem_resize(NULL, schedule->block_left, sizeof(int));
    }
    schedule->block_left -= (size_t)pods;
    return schedule->blocks[schedule->block_count - 1] + schedule->block_left;
}

const int *schedule_keep_nodes(struct schedule *schedule, const int *nodes, int pods)
{
    if (pods == 1)
        return &schedule->node_numbers[*nodes];
    return memcpy(schedule_new_nodes(schedule, pods), nodes, (size_t)pods * sizeof *nodes);
}

double schedule_quota_earliest(const struct schedule *schedule, const struct schedule_job *job,
                               const struct snapshot_config *config, double from_s, double length_s)
{
    const struct snapshot_job_spec *spec = &job->input->spec;
    /* Goes round the quotas until all in a row agree. */
    for (size_t q = 0, agreed = 0; agreed < spec->quota_count && isfinite(from_s);
         q = q + 1 < spec->quota_count ? q + 1 : 0) {
        double start_s =
            timeline_earliest(&schedule->quotas[spec->quotas[q]], from_s, length_s,
                              terms_quota_use(schedule->snap, config, spec->quotas[q]));
        agreed = start_s > from_s ? 1 : agreed + 1;
        from_s = start_s;
    }
    return from_s;
}

double schedule_earliest(const struct schedule *schedule, const struct schedule_job *job,
                         const struct node_assignment *assignment, double from_s, double length_s)
{
    const struct snapshot_config *config = assignment_config(job, assignment);
    for (double tried_s = -1; tried_s < from_s && isfinite(from_s);) {
        tried_s = from_s;
        from_s = schedule_quota_earliest(schedule, job, config, from_s, length_s);
        if (extras_in(config))
            from_s = extra_timelines_earliest(&schedule->extras, config, assignment->nodes, from_s,
                                              length_s);
        for (struct node_cursor at = assignment_cursor(job, assignment);
             isfinite(from_s) && node_cursor_next(&at);)
            from_s =
                timeline_earliest(&schedule->nodes[at.node].timeline, from_s, length_s, at.used);
    }
    return from_s;
}

#include "job_ids.h"

#include "andreas/base/mem.h"
#include "andreas/base/sort.h"

struct job_ids {
    size_t count;
    uint64_t ids[]; /* in the snapshot's order; sorted_ids() follow */
};

static struct sort_item *sorted_ids(const struct job_ids *ids)
{
    return (struct sort_item *)(ids->ids + ids->count);
}

struct job_ids *job_ids_of(const struct snapshot *snap)
{
    struct job_ids *ids =
        mem_unset(1, sizeof *ids + snap->job_count * (sizeof *ids->ids + sizeof(struct sort_item)));
    ids->count = snap->job_count;
    for (size_t j = 0; j < ids->count; j++)
        sorted_ids(ids)[j] = (struct sort_item){ids->ids[j] = snap->jobs[j].spec.id, j};
    sort_items(sorted_ids(ids), ids->count);
    return ids;
}

size_t job_ids_by_rank(const struct job_ids *ids, size_t rank)
{
    return sorted_ids(ids)[rank].index;
}

static size_t find(const struct job_ids *ids, uint64_t id, size_t guess)
{
    if (guess < ids->count && ids->ids[guess] == id)
        return guess;
    const struct sort_item *found = sort_find(sorted_ids(ids), ids->count, id);
    return found ? found->index : JOB_IDS_NONE;
}

/* Jobs mostly keep their order. */
size_t *job_ids_match(const struct job_ids *ids, const struct job_ids *earlier)
{
    size_t *indices = MEM_NEW(size_t, ids->count);
    for (size_t j = 0, next = 0; j < ids->count; j++) {
        indices[j] = earlier ? find(earlier, ids->ids[j], next) : JOB_IDS_NONE;
        next = indices[j] == JOB_IDS_NONE ? next : indices[j] + 1;
    }
    return indices;
}

#include "census.h"

#include <stdlib.h>

#include "andreas/base/mem.h"

static void census_fill(struct census *census)
{
    const struct snapshot *snap = census->snap;
    struct snapshot_node *nodes = MEM_NEW(struct snapshot_node, snap->node_count);
    for (size_t n = 0; n < snap->node_count; n++)
        nodes[n] = (struct snapshot_node){
            .type = snap->nodes[n].type,
            .gpus = snap->nodes[n].gpus,
            .cpu_milli = snap->nodes[n].cpu_milli,
            .memory_bytes = snap->nodes[n].memory_bytes,
        };
    census->empty = *snap;
    census->empty.nodes = nodes;
    board_init(&census->board, &census->empty);
}

enum plan_reason census_reason(struct census *census, const struct board *board,
                               const struct snapshot_job *job, double now_s)
{
    if (!census->empty.nodes)
        census_fill(census);
    enum plan_reason reason = REASON_NEVER_FITS;
    for (size_t c = 0; c < job->config_count && reason != REASON_NO_ROOM; c++)
        if (board_holds(&census->board, job, c))
            reason = board_within_quota(board, job, c) ? REASON_NO_ROOM : REASON_QUOTA;
    return reason != REASON_NEVER_FITS && job->not_before_s > now_s ? REASON_NOT_BEFORE : reason;
}

void census_clear(struct census *census)
{
    if (!census->empty.nodes)
        return;
    board_clear(&census->board);
    free((void *)census->empty.nodes);
}

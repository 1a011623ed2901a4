#include "board.h"

#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"

static int shelf_of(int gpus)
{
    return gpus < BOARD_SHELVES ? gpus : BOARD_SHELVES - 1;
}

static size_t shelf_index(int type, int shelf)
{
    return (size_t)type * BOARD_SHELVES + (size_t)shelf;
}

/* Puts the node on its shelf (+1) or takes it off (-1). */
static void shelve(struct board *board, int node, int change)
{
    const struct snapshot_node *spec = &board->snap->nodes[node];
    if (spec->closed || spec->evacuate || board->nodes[node].free_gpus <= 0)
        return;
    size_t shelf = shelf_index(spec->type, shelf_of(board->nodes[node].free_gpus));
    board->shelves[shelf * board->words + (size_t)node / 64] ^= UINT64_C(1) << (node % 64);
    board->shelf_counts[shelf] += change;
}

static int compare_ints(const void *a, const void *b)
{
    return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

static void number_domains(struct board *board, enum span span)
{
    const struct snapshot *snap = board->snap;
    int *ids = board->node_room;
    size_t count = 0, distinct = 0;
    for (size_t n = 0; n < snap->node_count; n++)
        if (snap->nodes[n].domain[span])
            ids[count++] = snap->nodes[n].domain[span];
    qsort(ids, count, sizeof *ids, compare_ints);
    for (size_t i = 0; i < count; i++)
        if (!distinct || ids[i] != ids[distinct - 1])
            ids[distinct++] = ids[i];
    board->domain_counts[span] = (int)distinct;
    for (size_t n = 0; distinct && n < snap->node_count; n++) {
        const int *id =
            bsearch(&snap->nodes[n].domain[span], ids, distinct, sizeof *ids, compare_ints);
        board->nodes[n].domain[span] = id ? (int)(id - ids) + 1 : 0;
    }
}

void board_init(struct board *board, const struct snapshot *snap)
{
    size_t words = (snap->node_count + 63) / 64;
    *board = (struct board){
        .snap = snap,
        .nodes = MEM_NEW(struct board_node, snap->node_count),
        .quota_left = MEM_NEW(int, snap->quota_count),
        .words = words,
        .shelves = MEM_NEW(uint64_t, snap->type_count * BOARD_SHELVES * words),
        .shelf_counts = MEM_NEW(int, snap->type_count *BOARD_SHELVES),
        .domain_room = MEM_NEW(int, snap->node_count + 2),
        .node_room = MEM_NEW(int, snap->node_count),
    };
    for (size_t n = 0; n < snap->node_count; n++) {
        const struct snapshot_node *spec = &snap->nodes[n];
        board->nodes[n] = (struct board_node){
            .free_gpus = spec->gpus - spec->held_gpus,
            .cpu_milli = spec->cpu_milli,
            .memory_bytes = spec->memory_bytes,
            .domain[SPAN_CLUSTER] = 1,
        };
        shelve(board, (int)n, +1);
    }
    for (enum span span = SPAN_CLIQUE; span < SPAN_CLUSTER; span++)
        number_domains(board, span);
    board->domain_counts[SPAN_CLUSTER] = 1;
    for (size_t q = 0; q < snap->quota_count; q++)
        board->quota_left[q] = snap->quotas[q].gpus;
}

void board_clear(struct board *board)
{
    free(board->nodes);
    free(board->quota_left);
    free(board->shelves);
    free(board->shelf_counts);
    free(board->domain_room);
    free(board->node_room);
}

static void move(struct board *board, const struct snapshot_job *job, size_t config,
                 const int *nodes, int sign)
{
    const struct snapshot_config *shape = &job->configs[config];
    for (int pod = 0; pod < shape->pods; pod++) {
        struct board_node *node = &board->nodes[nodes[pod]];
        shelve(board, nodes[pod], -1);
        node->free_gpus += sign * shape->gpus;
        node->cpu_milli += sign * job->cpu_milli;
        node->memory_bytes += sign * job->memory_bytes;
        shelve(board, nodes[pod], +1);
    }
    if (job->quota)
        board->quota_left[job->quota - board->snap->quotas] += sign * shape->gpus * shape->pods;
}

void board_take(struct board *board, const struct snapshot_job *job, size_t config,
                const int *nodes)
{
    move(board, job, config, nodes, -1);
}

void board_release(struct board *board, const struct snapshot_job *job, size_t config,
                   const int *nodes)
{
    move(board, job, config, nodes, +1);
}

int board_next_of(const struct board *board, int type, int shelf, int from, const uint64_t *among)
{
    size_t index = shelf_index(type, shelf);
    if (!board->shelf_counts[index])
        return -1;
    const uint64_t *set = &board->shelves[index * board->words];
    uint64_t mask = ~UINT64_C(0) << (from % 64);
    for (size_t word = (size_t)from / 64; word < board->words; word++, mask = ~UINT64_C(0)) {
        uint64_t found = set[word] & mask & (among ? among[word] : mask);
        if (found)
            return (int)word * 64 + __builtin_ctzll(found);
    }
    return -1;
}

static int64_t limit_room(int64_t room, int64_t left, int64_t each)
{
    return each > 0 && left < room * each ? left / each : room;
}

/* How many pods of a new start the node can take. */
static int pod_room(const struct board *board, const struct snapshot_job *job,
                    const struct snapshot_config *config, int node)
{
    if (job->allowed_nodes && !job->allowed_nodes[node])
        return 0;
    const struct snapshot_node *spec = &board->snap->nodes[node];
    if (spec->type != config->type || spec->closed || spec->evacuate)
        return 0;
    const struct board_node *left = &board->nodes[node];
    int64_t room = limit_room(config->pods, left->free_gpus, config->gpus);
    room = limit_room(room, left->cpu_milli, job->cpu_milli);
    room = limit_room(room, left->memory_bytes, job->memory_bytes);
    return room > 0 ? (int)room : 0;
}

bool board_within_quota(const struct board *board, const struct snapshot_job *job, size_t config)
{
    return !job->quota || board->quota_left[job->quota - board->snap->quotas] >=
                              job->configs[config].gpus * job->configs[config].pods;
}

bool board_can_stay(const struct board *board, const struct snapshot_job *job)
{
    const struct snapshot_config *config = &job->configs[job->config];
    if (!job->nodes || snapshot_must_leave(board->snap, job) ||
        !board_within_quota(board, job, job->config))
        return false;
    int *pods_on = board->node_room;
    for (int pod = 0; pod < config->pods; pod++)
        pods_on[job->nodes[pod]] = 0;
    for (int pod = 0; pod < config->pods; pod++) {
        const struct board_node *left = &board->nodes[job->nodes[pod]];
        int pods = ++pods_on[job->nodes[pod]];
        if (left->free_gpus < pods * config->gpus ||
            (job->cpu_milli && left->cpu_milli < pods * job->cpu_milli) ||
            (job->memory_bytes && left->memory_bytes < pods * job->memory_bytes))
            return false;
    }
    return true;
}

static bool fit_on_one_node(const struct board *board, const struct snapshot_job *job,
                            const struct snapshot_config *config, double min_speed, int *nodes)
{
    for (int shelf = shelf_of(config->gpus * config->pods); shelf < BOARD_SHELVES; shelf++)
        for (int n = -1; (n = board_next(board, config->type, shelf, n + 1)) >= 0;) {
            if (pod_room(board, job, config, n) < config->pods ||
                board->snap->nodes[n].speed < min_speed)
                continue;
            for (int pod = 0; pod < config->pods; pod++)
                nodes[pod] = n;
            return true;
        }
    return false;
}

bool board_may_fit(const struct board *board, const struct snapshot_config *config)
{
    const int *counts = &board->shelf_counts[shelf_index(config->type, 0)];
    if (counts[BOARD_SHELVES - 1] || config->gpus <= 0)
        return true;
    int pods = 0;
    for (int shelf = config->gpus; shelf < BOARD_SHELVES; shelf++)
        pods += counts[shelf] * (shelf / config->gpus);
    return pods >= config->pods;
}

/* Fills node_room, and returns the domain with the least room that is enough, or 0. */
static int tightest_domain(struct board *board, const struct snapshot_job *job,
                           const struct snapshot_config *config, enum span span, double min_speed)
{
    int *room = board->domain_room;
    memset(room, 0, ((size_t)board->domain_counts[span] + 1) * sizeof *room);
    for (int shelf = shelf_of(config->gpus); shelf < BOARD_SHELVES; shelf++)
        for (int n = -1; (n = board_next(board, config->type, shelf, n + 1)) >= 0;) {
            bool fast = board->snap->nodes[n].speed >= min_speed;
            board->node_room[n] = fast ? pod_room(board, job, config, n) : 0;
            room[board->nodes[n].domain[span]] += board->node_room[n];
        }
    int best = 0;
    for (int domain = 1; domain <= board->domain_counts[span]; domain++)
        if (room[domain] >= config->pods && (!best || room[domain] < room[best]))
            best = domain;
    return best;
}

/* The tightest node of the domain with room for `pods`, or -1. */
static int tightest_node(const struct board *board, const struct snapshot_config *config,
                         enum span span, int domain, int pods)
{
    for (int shelf = shelf_of(config->gpus * pods); shelf < BOARD_SHELVES; shelf++)
        for (int n = -1; (n = board_next(board, config->type, shelf, n + 1)) >= 0;)
            if (board->nodes[n].domain[span] == domain && board->node_room[n] >= pods)
                return n;
    return -1;
}

/* Roomy nodes first, so that the gang spans few; the last pods go to the tightest node that holds
 * them all. */
static void fill_domain(struct board *board, const struct snapshot_config *config, enum span span,
                        int domain, int *nodes)
{
    int left = config->pods;
    for (int shelf = BOARD_SHELVES - 1; left && shelf >= shelf_of(config->gpus); shelf--)
        for (int n = -1; left && (n = board_next(board, config->type, shelf, n + 1)) >= 0;) {
            if (board->nodes[n].domain[span] != domain)
                continue;
            int node =
                board->node_room[n] < left ? n : tightest_node(board, config, span, domain, left);
            for (; left && board->node_room[node] > 0; board->node_room[node]--)
                nodes[config->pods - left--] = node;
        }
}

/* The tightest domain of one level that holds all pods on nodes at least as fast as min_speed. */
static bool fit_span(struct board *board, const struct snapshot_job *job, size_t config,
                     enum span span, double min_speed, int *nodes)
{
    const struct snapshot_config *shape = &job->configs[config];
    if (span == SPAN_NODE)
        return fit_on_one_node(board, job, shape, min_speed, nodes);
    if (shape->pods == 1 || !board->domain_counts[span] || !board_may_fit(board, shape))
        return false;
    int domain = tightest_domain(board, job, shape, span, min_speed);
    if (domain)
        fill_domain(board, shape, span, domain, nodes);
    return domain != 0;
}

bool board_fit(struct board *board, const struct snapshot_job *job, size_t config, int *nodes)
{
    for (enum span span = SPAN_NODE; span < SPAN_COUNT; span++)
        if (fit_span(board, job, config, span, 0, nodes))
            return true;
    return false;
}

bool board_holds(const struct board *board, const struct snapshot_job *job, size_t config)
{
    const struct snapshot_config *shape = &job->configs[config];
    int pods = 0;
    if (!board_may_fit(board, shape))
        return false;
    for (int shelf = BOARD_SHELVES - 1; shelf >= shelf_of(shape->gpus); shelf--)
        for (int n = -1; (n = board_next(board, shape->type, shelf, n + 1)) >= 0;)
            if ((pods += pod_room(board, job, shape, n)) >= shape->pods)
                return true;
    return false;
}

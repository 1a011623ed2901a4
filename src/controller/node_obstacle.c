/* Each node is put through a row of tests, and each test leaves it room for so many of the pods.
 * The first test after which the nodes have room for too few is the obstacle:
 *
 *   its GPUs, the pod's constraints, each resource with only resident pods on it, its domain,
 *   whether it is open, the GPUs that others leave, each resource that others leave. */
#include "node_obstacle.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/objects/constraints.h"

#define TOO_FEW "the nodes that it may use cannot hold all its pods at once: "

/* A resource that the pod asks for. */
struct asked {
    const char *name;
    int64_t amount;
    int64_t most;        /* that an allowed node has */
    int64_t ever, today; /* places after its two tests */
};

struct survey {
    const struct inventory *inventory;
    const struct snapshot *snapshot;
    const struct snapshot_pod_set *set;
    const char *text;
    struct constraints *constraints; /* that text, once it is needed */
    struct asked *asked;
    size_t asked_count;
    int64_t wide, allowed, open, unheld, all; /* places */
    enum node_refusal refusal;                /* the last in order that any node met */
    const char *detail;
    enum span within;
    int64_t *domain_places, together; /* by domain, and the most in one; if `within` is set */
    bool labelled;                    /* an allowed node has a domain of that level */
    bool diminished;
    const struct gpu_node *backed_off; /* one that would do but for that, or NULL */
};

struct resource_noun node_obstacle_noun(const char *resource)
{
    struct resource_noun noun;
    bool is_port = text_starts(resource, PORT_PREFIX);
    snprintf(noun.text, sizeof noun.text, "%s%.100s", is_port ? "host port " : "",
             is_port                           ? resource + strlen(PORT_PREFIX)
             : text_equal(resource, "cpu")     ? "CPU"
             : text_equal(resource, POD_COUNT) ? "room for pods"
                                               : resource);
    return noun;
}

static bool is_allowed(struct survey *survey, int node)
{
    if (snapshot_allows(survey->set, node))
        return true;
    if (!survey->constraints)
        survey->constraints = constraints_new(survey->text);
    const char *detail = NULL;
    enum node_refusal refusal =
        constraints_refusal(survey->constraints, survey->inventory->nodes[node].node, &detail);
    if (refusal < REFUSED_FOR_NOW && refusal >= survey->refusal) {
        survey->refusal = refusal;
        survey->detail = detail;
    }
    return refusal >= REFUSED_FOR_NOW;
}

/* As the planner was told. */
static int64_t left_today(const struct survey *survey, int node, const char *resource)
{
    const struct snapshot *snapshot = survey->snapshot;
    if (text_equal(resource, "cpu"))
        return snapshot->nodes[node].spec.cpu_milli;
    if (text_equal(resource, "memory"))
        return snapshot->nodes[node].spec.memory_bytes;
    struct amounts scarce = snapshot_set_resources(survey->set);
    for (size_t i = 0; i < scarce.count; i++)
        if (text_equal(snapshot->resources[scarce.items[i].of].name, resource))
            return snapshot_node_resource(snapshot, node, scarce.items[i].of);
    return INT64_MAX;
}

static int64_t within(int64_t pods, int64_t room, int64_t each)
{
    return MIN(pods, MAX(room, 0) / each);
}

/* A node with no domain is one of its own. */
static void count_in_domain(struct survey *survey, int domain, int64_t pods)
{
    int64_t places = domain ? survey->domain_places[domain] += pods : pods;
    survey->together = MAX(survey->together, places);
    survey->labelled |= domain != 0;
}

static void survey_node(struct survey *survey, int node)
{
    const struct gpu_node *gpu_node = &survey->inventory->nodes[node];
    const struct snapshot_node_spec *spec = &survey->snapshot->nodes[node].spec;
    struct asked *end = survey->asked + survey->asked_count;
    int gpus = survey->set->requests.gpus;
    int64_t pods = gpus ? gpu_node->gpus / gpus : survey->set->count;
    survey->wide += pods;
    if (!pods || !is_allowed(survey, node))
        return;
    survey->allowed += pods;
    for (struct asked *asked = survey->asked; asked < end; asked++) {
        int64_t room = gpu_node_left(survey->inventory, gpu_node, asked->name, PODS_RESIDENT);
        asked->most = pods ? MAX(asked->most, room) : asked->most;
        asked->ever += pods = within(pods, room, asked->amount);
        survey->diminished |= left_today(survey, node, asked->name) < room;
    }
    if (survey->within)
        count_in_domain(survey, spec->domain[survey->within], pods);
    if (spec->closed || spec->evacuate || !snapshot_allows(survey->set, node)) {
        survey->diminished |= pods > 0;
        survey->backed_off = pods && gpu_node->backed_off_until_s ? gpu_node : survey->backed_off;
        return;
    }
    survey->open += pods;
    survey->unheld += pods = gpus ? within(pods, spec->gpus - spec->held_gpus, gpus) : pods;
    for (struct asked *asked = survey->asked; asked < end; asked++)
        asked->today += pods = within(pods, left_today(survey, node, asked->name), asked->amount);
    survey->all += pods;
}

static void word_refusal(const struct survey *survey, struct fit_obstacle *out)
{
    static const char *const causes[] = {
        [REFUSED_BY_DRIVER] =
            "the way that it asks for GPUs (by a ResourceClaim, or in its limits)",
        [REFUSED_BY_GPUS] = "its andreas.io/gpu-memory, gpu-types or shared-gpus",
        [REFUSED_BY_NAME] = "its nodeName",
        [REFUSED_BY_SELECTOR] = "its nodeSelector",
        [REFUSED_BY_AFFINITY] = "its node affinity",
        [REFUSED_BY_RUNTIME_CLASS] = "the nodeSelector of its RuntimeClass",
        [REFUSED_BY_VOLUME] = "the zone or node of its volume",
        [REFUSED_BY_SPOT] = "its being kept off spot nodes (see andreas.io/spot)",
        [REFUSED_BY_TAINT] = "a taint that it has no toleration for",
    };
    const char *detail = survey->detail;
    char cause[240];
    snprintf(cause, sizeof cause, detail ? "%s (%s%.150s)" : "%s", causes[survey->refusal],
             survey->refusal == REFUSED_BY_VOLUME ? "PersistentVolumeClaim " : "", detail);
    if (survey->allowed)
        snprintf(out->text, sizeof out->text, TOO_FEW "%s leaves room for %d of %d", cause,
                 (int)survey->allowed, survey->set->count);
    else
        snprintf(out->text, sizeof out->text,
                 "%s rules out every node that could otherwise hold it", cause);
}

static void word_shortage(const struct survey *survey, const struct asked *asked,
                          struct fit_obstacle *out)
{
    struct resource_noun noun = node_obstacle_noun(asked->name);
    bool is_port = text_starts(asked->name, PORT_PREFIX);
    if (asked->ever)
        snprintf(out->text, sizeof out->text, TOO_FEW "those of one GPU type have %s for %d of %d",
                 noun.text, (int)asked->ever, survey->set->count);
    else if (is_port)
        snprintf(out->text, sizeof out->text,
                 "a DaemonSet or a static pod has %s on every node that it may use", noun.text);
    else if (asked->most <= 0)
        snprintf(out->text, sizeof out->text, "no node that could otherwise hold it has any %s",
                 noun.text);
    else
        snprintf(out->text, sizeof out->text,
                 "no node that could otherwise hold it has enough %s: a pod needs %s, and the most "
                 "that one can have is %s",
                 noun.text, resource_format(asked->name, asked->amount).text,
                 resource_format(asked->name, asked->most).text);
}

static void word_topology(const struct survey *survey, struct fit_obstacle *out)
{
    const char *level = span_name(survey->within);
    if (survey->labelled)
        snprintf(
            out->text, sizeof out->text,
            "andreas.io/topology asks for one %s, and the largest has room for %d of its %d pods",
            level, (int)survey->together, survey->set->count);
    else
        snprintf(out->text, sizeof out->text,
                 "andreas.io/topology asks for one %s, but no node that it may use has one of the "
                 "labels in topology.%sLabels, and none holds all its pods",
                 level, level);
}

static int64_t depth_of(size_t test, int64_t places)
{
    return (int64_t)(test << 32) + places;
}

static struct fit_obstacle lasting_obstacle(const struct survey *survey)
{
    int count = survey->set->count;
    struct fit_obstacle out = {.class = OBSTACLE_OF_NODES, .depth = survey->wide};
    if (!survey->wide) {
        TEXT_SET(out.text, "no node has as many GPUs as one of its pods needs");
        return out;
    }
    if (survey->wide < count) {
        snprintf(out.text, sizeof out.text, TOO_FEW "those of one GPU type have GPUs for %d of %d",
                 (int)survey->wide, count);
        return out;
    }
    if (survey->allowed < count) {
        out.depth = depth_of(1, survey->allowed * NOT_REFUSED + survey->refusal);
        word_refusal(survey, &out);
        return out;
    }
    for (size_t i = 0; i < survey->asked_count; i++)
        if (survey->asked[i].ever < count) {
            const struct asked *asked = &survey->asked[i];
            out.depth = depth_of(2 + i, asked->ever * 1024 +
                                            MIN(asked->most, asked->amount) * 1023 / asked->amount);
            word_shortage(survey, asked, &out);
            return out;
        }
    if (survey->within && survey->together < count) {
        out.depth = depth_of(2 + survey->asked_count, 2 * survey->together + survey->labelled);
        word_topology(survey, &out);
        return out;
    }
    return (struct fit_obstacle){.class = OBSTACLE_NONE};
}

static struct fit_obstacle passing_obstacle(const struct survey *survey)
{
    int count = survey->set->count;
    if (survey->backed_off && survey->unheld < count) {
        struct fit_obstacle out = {.class = OBSTACLE_CLOSED_NODES, .depth = 1};
        snprintf(
            out.text, sizeof out.text,
            "Waits for the pool %s, which has failed to deliver a node and will be asked again",
            survey->backed_off->node->rent->pool);
        return out;
    }
    if (survey->open < count)
        return (struct fit_obstacle){
            OBSTACLE_CLOSED_NODES, .text = "Waits for nodes that are cordoned, unhealthy or being "
                                           "removed, or where a start of its own has failed"};
    if (survey->unheld < count)
        return (struct fit_obstacle){.class = OBSTACLE_OTHER_PODS};
    for (size_t i = 0; i < survey->asked_count; i++)
        if (survey->asked[i].today < count) {
            struct fit_obstacle out = {OBSTACLE_OTHER_PODS, .depth = depth_of(1 + i, 0)};
            snprintf(out.text, sizeof out.text, "Waits for %s that other pods hold",
                     node_obstacle_noun(survey->asked[i].name).text);
            return out;
        }
    return (struct fit_obstacle){.class = OBSTACLE_NONE};
}

static void ask(struct survey *survey, const char *resource, int64_t amount)
{
    if (amount > 0)
        *MEM_PUSH(survey->asked, survey->asked_count) = (struct asked){resource, .amount = amount};
}

struct fit_obstacle node_obstacle_of(const struct cycle *cycle, const struct snapshot *snapshot,
                                     const struct snapshot_config *config,
                                     const struct snapshot_pod_set *set,
                                     const struct shared_needs *needs, bool all_nodes)
{
    struct survey survey = {&cycle->inventory, snapshot, set, .text = needs->pod.constraints,
                            .within = (enum span)config->within};
    if (survey.within) /* domains are numbered by their first nodes */
        survey.domain_places = MEM_NEW(int64_t, snapshot->node_count + 1);
    struct resource_amount other;
    for (size_t i = 0; (other = requests_other_at(&needs->pod.requests, i)).resource; i++)
        ask(&survey, other.resource, other.amount);
    ask(&survey, "cpu", set->requests.cpu_milli);
    ask(&survey, "memory", set->requests.memory_bytes);
    for (size_t node = 0;
         node < snapshot->node_count && (all_nodes || survey.within || survey.all < set->count);
         node++)
        if (snapshot->nodes[node].spec.type == snapshot_set_type(config, set))
            survey_node(&survey, (int)node);
    struct fit_obstacle obstacle = lasting_obstacle(&survey);
    if (obstacle.class == OBSTACLE_NONE)
        obstacle = passing_obstacle(&survey);
    obstacle.diminished = survey.diminished;
    constraints_free(survey.constraints);
    free(survey.asked);
    free(survey.domain_places);
    return obstacle;
}

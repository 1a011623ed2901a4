#include "request.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/kube/wire.h"
#include "scan.h"

/* An annotation may hold \u0000. A repeated key could make the scanner and jansson disagree. */
#define PARSE_FLAGS (JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES | JSON_DECODE_ANY)

/* NULL for a key that is missing or null. */
static json_t *member(json_t *object, const char *name)
{
    json_t *found = json_object_get(object, name);
    for (void *at = json_object_iter(object); at && !found; at = json_object_iter_next(object, at))
        if (strcasecmp(json_object_iter_key(at), name) == 0)
            found = json_object_iter_value(at);
    return json_is_null(found) ? NULL : found;
}

/* NULL unless it is a string that C can hold whole. */
static const char *whole_text(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

static enum status parse(const struct http_request *http, struct extender_request *out,
                         struct error *err)
{
    if (!http->body_len)
        return error_set(err, STATUS_INVALID, "the body is empty; send a JSON object");
    json_error_t cause;
    out->document = json_loadb(http->body, http->body_len, PARSE_FLAGS, &cause);
    if (!out->document)
        return error_set(err, STATUS_INVALID, "the body is not valid JSON at byte %d: %s",
                         cause.position, cause.text);
    if (!json_is_object(out->document))
        return error_set(err, STATUS_INVALID, "the body must be a JSON object");
    return STATUS_OK;
}

void remainder_free(struct remainder *remainder)
{
    if (!remainder)
        return;
    buf_clear(&remainder->text);
    kept_scores_clear(&remainder->scores);
    json_arena_clear(&remainder->arena);
    free(remainder);
}

/* Takes `text`. The result is borrowed from *known, and NULL unless the text is JSON. */
static json_t *parse_remainder(struct buf text, struct remainder **known)
{
    if (*known && (*known)->text.len == text.len &&
        memcmp((*known)->text.data, text.data, text.len) == 0) {
        buf_clear(&text);
        return (*known)->document;
    }
    remainder_free(*known);
    *known = MEM_NEW(struct remainder, 1);
    (*known)->text = text;
    (*known)->document = json_arena_load(&(*known)->arena, text.data, text.len, PARSE_FLAGS, NULL);
    return (*known)->document;
}

/* The fast path. Whatever it declines is parsed whole, so errors give true positions. */
static bool parse_around_names(const struct http_request *http, struct extender_request *out)
{
    struct name_scan scan;
    if (!http->body_len || !extender_scan(http->body, http->body_len, EXTENDER_MAX_NODES, &scan))
        return false;
    wire_trim(&scan.rest);
    out->document = json_incref(parse_remainder(scan.rest, &out->remainder));
    if (!out->document) {
        free(scan.candidates);
        return false;
    }
    out->placement.candidates = scan.candidates;
    out->placement.candidate_count = scan.candidate_count;
    return true;
}

static enum status read_pod(struct extender_request *out, struct error *err)
{
    out->placement.pod = member(out->document, "Pod");
    if (!out->placement.pod)
        return error_set(err, STATUS_INVALID, "Pod is missing");
    if (!json_is_object(out->placement.pod))
        return error_set(err, STATUS_INVALID, "Pod must be an object");
    return STATUS_OK;
}

static enum status make_candidates(struct placement *placement, size_t count, struct error *err)
{
    if (count > EXTENDER_MAX_NODES)
        return error_set(err, STATUS_INVALID, "%zu nodes are offered; the limit is %d", count,
                         EXTENDER_MAX_NODES);
    placement->candidates = MEM_NEW(struct candidate, count);
    placement->candidate_count = count;
    return STATUS_OK;
}

static enum status read_names(const json_t *names, struct placement *placement, struct error *err)
{
    if (!json_is_array(names))
        return error_set(err, STATUS_INVALID, "NodeNames must be an array of strings");
    enum status st = make_candidates(placement, json_array_size(names), err);
    for (size_t i = 0; i < placement->candidate_count; i++) {
        const char *name = whole_text(json_array_get(names, i));
        if (!name)
            return error_set(err, STATUS_INVALID, "NodeNames[%zu] must be a node's name", i);
        placement->candidates[i] = (struct candidate){.name = name, .name_len = strlen(name)};
    }
    return st;
}

static enum status read_nodes(json_t *list, struct placement *placement, struct error *err)
{
    const json_t *items = member(list, "items");
    if (!json_is_object(list) || (items && !json_is_array(items)))
        return error_set(err, STATUS_INVALID, "Nodes must be an object whose items are an array");
    enum status st = make_candidates(placement, json_array_size(items), err);
    for (size_t i = 0; i < placement->candidate_count; i++) {
        const json_t *node = json_array_get(items, i);
        const char *name = whole_text(json_at(node, "metadata.name"));
        if (!name)
            return error_set(err, STATUS_INVALID, "Nodes.items[%zu] has no metadata.name", i);
        placement->candidates[i] =
            (struct candidate){.name = name, .name_len = strlen(name), .node = node};
    }
    return st;
}

enum status extender_read_candidates(const struct http_request *http, struct extender_request *out,
                                     struct error *err)
{
    out->scanned = parse_around_names(http, out);
    enum status st = out->scanned ? STATUS_OK : parse(http, out, err);
    if (st == STATUS_OK)
        st = read_pod(out, err);
    if (st != STATUS_OK || out->scanned)
        return st;
    const json_t *names = member(out->document, "NodeNames");
    if (names)
        return read_names(names, &out->placement, err);
    json_t *nodes = member(out->document, "Nodes");
    if (!nodes)
        return error_set(err, STATUS_INVALID, "NodeNames and Nodes are both missing");
    out->whole_nodes = true;
    return read_nodes(nodes, &out->placement, err);
}

/* Takes one node's victims, as whole pods or as bare UIDs. */
static enum status add_victims(json_t *victims, struct extender_request *out, struct error *err)
{
    const json_t *pods = member(victims, "Pods");
    const json_t *violations = member(victims, "NumPDBViolations");
    if (!json_is_object(victims) || (pods && !json_is_array(pods)))
        return error_set(err, STATUS_INVALID, "must be an object whose Pods are an array");
    if (violations && !json_is_integer(violations))
        return error_set(err, STATUS_INVALID, "NumPDBViolations must be an integer");
    json_array_append_new(out->pdb_violations, json_integer(json_integer_value(violations)));
    json_t *uids = json_array();
    json_array_append_new(out->victim_uids, uids);
    for (size_t i = 0; i < json_array_size(pods); i++) {
        json_t *pod = json_array_get(pods, i);
        json_t *uid = out->whole_nodes ? json_at(pod, "metadata.uid") : member(pod, "UID");
        if (!whole_text(uid))
            return error_set(err, STATUS_INVALID, "Pods[%zu] has no UID", i);
        json_array_append(uids, uid);
    }
    return STATUS_OK;
}

static enum status read_victim_map(struct extender_request *out, struct error *err)
{
    out->whole_nodes = !member(out->document, "NodeNameToMetaVictims");
    const char *key = out->whole_nodes ? "NodeNameToVictims" : "NodeNameToMetaVictims";
    json_t *by_node = member(out->document, key);
    if (!by_node)
        return error_set(err, STATUS_INVALID,
                         "NodeNameToMetaVictims and NodeNameToVictims are both missing");
    if (!json_is_object(by_node))
        return error_set(err, STATUS_INVALID, "%s must be an object", key);
    enum status st = make_candidates(&out->placement, json_object_size(by_node), err);
    out->victim_uids = json_array();
    out->pdb_violations = json_array();
    void *at = json_object_iter(by_node);
    for (size_t i = 0; i < out->placement.candidate_count; i++) {
        const char *name = json_object_iter_key(at);
        out->placement.candidates[i] = (struct candidate){.name = name, .name_len = strlen(name)};
        if (add_victims(json_object_iter_value(at), out, err) != STATUS_OK)
            return error_wrap(err, STATUS_INVALID, "%s.%.253s", key, name);
        at = json_object_iter_next(by_node, at);
    }
    return st;
}

enum status extender_read_victims(const struct http_request *http, struct extender_request *out,
                                  struct error *err)
{
    enum status st = parse(http, out, err);
    if (st == STATUS_OK)
        st = read_pod(out, err);
    return st == STATUS_OK ? read_victim_map(out, err) : st;
}

enum status extender_read_bind(const struct http_request *http, struct extender_request *out,
                               struct error *err)
{
    enum status st = parse(http, out, err);
    if (st != STATUS_OK)
        return st;
    const struct {
        const char *key;
        const char **text;
    } fields[] = {
        {"PodName", &out->bind.name},
        {"PodNamespace", &out->bind.namespace},
        {"PodUID", &out->bind.uid},
        {"Node", &out->bind.node},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const char *text = whole_text(member(out->document, fields[i].key));
        if (!text || !*text || strlen(text) > 253)
            return error_set(err, STATUS_INVALID, "%s must be a string of 1 to 253 characters",
                             fields[i].key);
        *fields[i].text = text;
    }
    return STATUS_OK;
}

void extender_request_clear(struct extender_request *request)
{
    /* placement_clear() owns only the texts. */
    free(request->placement.candidates);
    request->placement.candidates = NULL;
    request->placement.candidate_count = 0;
    placement_clear(&request->placement);
    json_decref(request->victim_uids);
    json_decref(request->pdb_violations);
    json_decref(request->document);
    remainder_free(request->remainder);
    *request = (struct extender_request){0};
}

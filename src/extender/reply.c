#include "reply.h"

#include <string.h>
#include <sys/param.h>

#include "andreas/base/json.h"
#include "scan.h"

/* Inlined, since a reply is made of tens of thousands of short pieces. finish() adds the NUL. */
static inline void put(struct buf *out, const char *bytes, size_t len)
{
    if (out->len + len >= out->capacity)
        buf_reserve(out, len);
    memcpy(out->data + out->len, bytes, len);
    out->len += len;
}

#define PUT(out, literal) put(out, literal, sizeof(literal) - 1)

/* Every element is followed by a comma; this drops the last one. */
static void finish(struct buf *out, const char *closing)
{
    if (out->data[out->len - 1] == ',')
        out->len--;
    buf_text(out, closing);
}

static inline void put_name(const struct extender_request *request,
                            const struct candidate *candidate, struct buf *out)
{
    if (!request->scanned) {
        buf_json_string(out, candidate->name);
        return;
    }
    /* A scanned name still lies between its quotes. */
    put(out, candidate->name - 1, candidate->name_len + 2);
}

/* Growing step by step would copy the reply several times. Names are mostly of one length. */
static void reserve(const struct extender_request *request, size_t around_name, struct buf *out)
{
    const struct placement *placement = &request->placement;
    if (placement->candidate_count)
        buf_reserve(out, placement->candidate_count *
                             (MIN(placement->candidates[0].name_len, 64) + around_name));
}

static void write_accepted(const struct extender_request *request, struct buf *out)
{
    buf_text(out,
             request->whole_nodes ? "\"Nodes\":{\"metadata\":{},\"items\":[" : "\"NodeNames\":[");
    const struct candidate *candidates = request->placement.candidates;
    for (size_t i = 0, count = request->placement.candidate_count; i < count; i++) {
        struct candidate run = candidates[i];
        if (run.refusal)
            continue;
        if (request->scanned) {
            i += extender_scan_run(&candidates[i], &candidates[count]) - 1;
            run.name_len = (size_t)(candidates[i].name - run.name) + candidates[i].name_len;
        }
        if (request->whole_nodes)
            json_append(out, run.node);
        else
            put_name(request, &run, out);
        PUT(out, ",");
    }
    finish(out, request->whole_nodes ? "]}" : "]");
}

/* Where each refusal already stands in the reply, escaped, so that it can be copied. */
struct written_refusals {
    struct {
        const char *refusal;
        size_t start, len;
    } seen[16];
    size_t count;
};

static void put_refusal(struct written_refusals *written, const char *refusal, struct buf *out)
{
    size_t slots = sizeof written->seen / sizeof written->seen[0];
    for (size_t i = 0; i < written->count && i < slots; i++) {
        if (written->seen[i].refusal == refusal) {
            buf_reserve(out, written->seen[i].len); /* before taking an address inside it */
            put(out, out->data + written->seen[i].start, written->seen[i].len);
            return;
        }
    }
    /* A refusal may quote a user's text, cut in the middle of a character. */
    json_t *mended = json_mended_string(refusal);
    size_t slot = written->count++ % slots;
    written->seen[slot].refusal = refusal;
    written->seen[slot].start = out->len;
    buf_json_string(out, json_string_value(mended));
    written->seen[slot].len = out->len - written->seen[slot].start;
    json_decref(mended);
}

static void write_refused(const struct extender_request *request, bool unresolvable,
                          struct buf *out)
{
    struct written_refusals written = {0};
    buf_text(out, unresolvable ? ",\"FailedAndUnresolvableNodes\":{" : ",\"FailedNodes\":{");
    for (size_t i = 0; i < request->placement.candidate_count; i++) {
        const struct candidate *candidate = &request->placement.candidates[i];
        if (!candidate->refusal || candidate->unresolvable != unresolvable)
            continue;
        put_name(request, candidate, out);
        PUT(out, ":");
        put_refusal(&written, candidate->refusal, out);
        PUT(out, ",");
    }
    finish(out, "}");
}

void extender_write_filter(const struct extender_request *request, struct buf *out)
{
    reserve(request, sizeof "\"\",", out);
    buf_text(out, "{");
    write_accepted(request, out);
    write_refused(request, false, out);
    write_refused(request, true, out);
    buf_text(out, ",\"Error\":\"\"}\n");
}

void extender_write_scores(const struct extender_request *request, struct buf *out)
{
    reserve(request, sizeof "{\"Host\":\"\",\"Score\":10},", out);
    buf_text(out, "[");
    for (size_t i = 0; i < request->placement.candidate_count; i++) {
        const struct candidate *candidate = &request->placement.candidates[i];
        PUT(out, "{\"Host\":");
        put_name(request, candidate, out);
        if (candidate->score >= 10) {
            PUT(out, ",\"Score\":10},");
        } else {
            PUT(out, ",\"Score\":0},");
            out->data[out->len - strlen("0},")] = "0123456789"[MAX(candidate->score, 0)];
        }
    }
    finish(out, "]\n");
}

void extender_write_victims(const struct extender_request *request, struct buf *out)
{
    buf_text(out, "{\"NodeNameToMetaVictims\":{");
    for (size_t i = 0; i < request->placement.candidate_count; i++) {
        const struct candidate *candidate = &request->placement.candidates[i];
        const json_t *uids = json_array_get(request->victim_uids, i);
        /* kube-scheduler takes a node with no victims as an error. */
        if (candidate->refusal || !json_array_size(uids))
            continue;
        put_name(request, candidate, out);
        PUT(out, ":{\"Pods\":[");
        for (size_t k = 0; k < json_array_size(uids); k++) {
            PUT(out, "{\"UID\":");
            buf_json_string(out, json_string_value(json_array_get(uids, k)));
            PUT(out, "},");
        }
        finish(out, "],\"NumPDBViolations\":");
        json_append(out, json_array_get(request->pdb_violations, i));
        PUT(out, "},");
    }
    finish(out, "}}\n");
}

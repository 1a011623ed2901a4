#include "andreas/config/fabric.h"

#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"

static const char *const transfers[] = {"direct", "pipelined", "staged", NULL};
static const char *const algorithms[] = {"fastest", "ring", "tree", "two-level", NULL};

static const struct number_key {
    const char *key;
    size_t offset;
    double unit, low, high;
} number_keys[] = {
    {"gpuLinkGBps", offsetof(struct fabric, gpu.bytes_per_s), 1e9, 1e-3, 1e5},
    {"gpuLinkLatencyMicros", offsetof(struct fabric, gpu.latency_s), 1e-6, 0, 1e6},
    {"nicGbps", offsetof(struct fabric, nic.bytes_per_s), 1e9 / 8, 1e-3, 1e6},
    {"nicLatencyMicros", offsetof(struct fabric, nic.latency_s), 1e-6, 0, 1e6},
    {"nicMessagesPerSecond", offsetof(struct fabric, messages_per_s), 1, 1, 1e12},
    {"launchMicros", offsetof(struct fabric, launch_s), 1e-6, 0, 1e6},
    {"oversubscription", offsetof(struct fabric, oversubscription), 1, 1, 1000},
    {"switchLatencyMicros", offsetof(struct fabric, switch_latency_s), 1e-6, 0, 1e6},
    {"hostLinkGBps", offsetof(struct fabric, host.bytes_per_s), 1e9, 1e-3, 1e5},
    {"hostLinkLatencyMicros", offsetof(struct fabric, host.latency_s), 1e-6, 0, 1e6},
    {"chunkKiB", offsetof(struct fabric, chunk_bytes), 1024, 1, 1e7},
    {"eagerBandwidthShare", offsetof(struct fabric, eager_bandwidth_share), 1, 1e-4, 1},
    {"bulkLatencyFactor", offsetof(struct fabric, bulk_latency_factor), 1, 1, 1e4},
};

int choice_find(const char *const *names, const char *text)
{
    for (int i = 0; names[i]; i++)
        if (strcasecmp(names[i], text) == 0)
            return i;
    return -1;
}

int choice_read(struct fields *fields, const char *key, const char *const *names, int fallback)
{
    const char *text = fields_text(fields, key, names[fallback]);
    int found = choice_find(names, text);
    if (found >= 0)
        return found;
    struct buf all = {0};
    for (const char *const *name = names; *name; name++)
        buf_printf(&all, "%s%s", all.len ? ", " : "", *name);
    fields_fail(fields, key, "\"%.40s\" is not one of %s", text, buf_string(&all));
    buf_clear(&all);
    return fallback;
}

void fabric_read(struct fields *fields, struct fabric *out)
{
    *out = fabric_default;
    for (const struct number_key *key = number_keys; key < number_keys + COUNT_OF(number_keys);
         key++) {
        double value;
        if (fields_number(fields, key->key, key->low, key->high, &value))
            *(double *)((char *)out + key->offset) = value * key->unit;
    }
    fields_int(fields, "nics", 1, 256, &out->nics);
    out->transfer =
        (enum transfer_path)choice_read(fields, "transfer", transfers, (int)out->transfer);
    out->all_reduce = (enum all_reduce_algorithm)choice_read(fields, "allReduce", algorithms,
                                                             (int)out->all_reduce);
}

static double number_of(const struct fabric *fabric, const struct number_key *key)
{
    return *(const double *)((const char *)fabric + key->offset) / key->unit;
}

void fabric_write(const struct fabric *fabric, const char *indent, struct buf *out)
{
    for (const struct number_key *key = number_keys; key < number_keys + COUNT_OF(number_keys);
         key++) {
        double value = fmin(fmax(number_of(fabric, key), key->low), key->high);
        if (value != number_of(&fabric_default, key))
            buf_printf(out, value < 1000 ? "%s%s: %.4g\n" : "%s%s: %.0f\n", indent, key->key,
                       value);
    }
    if (fabric->nics != fabric_default.nics)
        buf_printf(out, "%snics: %d\n", indent, fabric->nics);
    if (fabric->transfer != fabric_default.transfer)
        buf_printf(out, "%stransfer: %s\n", indent, transfers[fabric->transfer]);
    if (fabric->all_reduce != fabric_default.all_reduce)
        buf_printf(out, "%sallReduce: %s\n", indent, algorithms[fabric->all_reduce]);
}

#include "andreas/model/gpu.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"
#include "andreas/base/text.h"

/* All figures are estimates, not measurements. gpu_watts is roughly two thirds of the rated power,
 * base_watts is the host's rise from idle, and speed is a rough ratio of training throughput. The
 * V100 and T4 watts are those of the ANDREAS authors' two servers. The first match wins. */
static const struct catalogue_entry {
    const char *name;
    const char *family;
    const char *patterns; /* alternatives, each a set of words that must all appear */
    double base_watts, gpu_watts, speed, memory_gib;
} catalogue[] = {
    {"K80", NULL, "K80|p2 xlarge|p2 8xlarge|p2 16xlarge", 300, 110, 0.2, 12},
    {"P4", NULL, "tesla P4", 250, 55, 0.25, 8},
    {"P40", NULL, "P40", 320, 170, 0.5, 24},
    {"P100", NULL, "P100", 340, 170, 0.6, 16},
    {"V100-32GB", "V100", "V100 32GB|V100S|V100D|V100DX|p3dn|ND40rs v2", 360, 170, 1, 32},
    {"V100", NULL, "V100|V100X|p3|NC6s v3|NC12s v3|NC24s v3", 360, 170, 1, 16},
    {"T4", NULL, "T4|g4dn", 320, 80, 0.4, 16},
    {"A10G", "A10", "A10G|g5", 320, 180, 1, 24},
    {"A10", NULL, "A10", 320, 110, 1, 24},
    {"A16", NULL, "A16", 320, 45, 0.25, 16},
    {"A30", NULL, "A30", 340, 120, 1.3, 24},
    {"A40", NULL, "A40", 360, 210, 1.3, 48},
    {"A100-80GB", "A100", "A100 80GB|A100D|A100DX|p4de|A100 v4", 450, 280, 2.4, 80},
    {"A100", NULL, "A100|A100X|p4d|ND96asr", 450, 260, 2.2, 40},
    {"L4", NULL, "L4|g6|gr6|g6f|gr6f", 280, 60, 0.75, 24},
    {"L40S", NULL, "L40S|g6e", 380, 250, 2.2, 48},
    {"L40", NULL, "L40", 380, 210, 1.6, 48},
    {"H100-PCIe", "H100", "H100 PCIe", 450, 260, 3.5, 80},
    {"H100-NVL", "H100", "H100 NVL|H100L|NC40ads H100|NC80adis H100", 450, 290, 4, 94},
    {"H100", NULL, "H100|H100XM|p5", 600, 480, 4.8, 80},
    {"H800-PCIe", "H800", "H800 PCIe", 450, 260, 3.5, 80},
    {"H800", NULL, "H800|H800XM", 600, 480, 4.6, 80},
    {"H20-141GB", "H20", "H20 3e|H20 141GB", 550, 330, 1.6, 141},
    {"H20", NULL, "H20", 550, 280, 1.5, 96},
    {"H200", NULL, "H200|H200X|p5e|p5en", 600, 500, 5.4, 141},
    {"GH200", NULL, "GH200", 300, 500, 5.4, 96},
    {"B200", NULL, "B200", 700, 700, 10, 180},
    {"B300", NULL, "B300", 700, 760, 11, 268},
    {"GB200", NULL, "GB200", 600, 820, 11, 186},
    {"GB300", NULL, "GB300", 600, 950, 12, 279},
    {"RTX-A4000", NULL, "A4000", 200, 110, 0.7, 16},
    {"RTX-A5000", NULL, "A5000|RTXA5000", 220, 170, 1, 24},
    {"RTX-A6000", NULL, "A6000|RTXA6000", 250, 220, 1.4, 48},
    {"RTX-PRO-6000-Max-Q", "RTX-PRO-6000", "RTX PRO 6000 Max Q", 250, 220, 2.6, 96},
    {"RTX-PRO-6000", NULL, "RTX PRO 6000|g7e", 380, 400, 3.2, 96},
    {"RTX-3090", NULL, "3090", 200, 260, 1.2, 24},
    {"RTX-4090", NULL, "4090", 200, 320, 2.1, 24},
    {"MI210", NULL, "MI210", 380, 210, 1.6, 64},
    {"MI250", NULL, "MI250|MI250X", 500, 190, 1.5, 64},
    {"MI300X", NULL, "MI300X", 650, 530, 4.8, 192},
    {"MI325X", NULL, "MI325X|MI325", 700, 700, 5.4, 256},
    {"MI350X", NULL, "MI350X|MI350", 700, 700, 8.5, 288},
    {"MI355X", NULL, "MI355X|MI355", 750, 950, 10, 288},
};

static bool has_word(const char *label, const char *word, size_t len)
{
    for (const char *at = label; *at; at++)
        if ((at == label || !isalnum((unsigned char)at[-1])) && strncasecmp(at, word, len) == 0 &&
            !isalnum((unsigned char)at[len]))
            return true;
    return false;
}

static bool matches(const char *label, const char *patterns)
{
    for (bool all = true;; patterns++) {
        size_t len = strcspn(patterns, " |");
        all = all && has_word(label, patterns, len);
        patterns += len;
        if (*patterns != ' ' && (all || !*patterns))
            return all;
        all = all || *patterns == '|';
    }
}

static struct gpu_type type_of(const struct catalogue_entry *entry)
{
    struct gpu_type type = {.family = entry->family,
                            .base_watts = entry->base_watts,
                            .gpu_watts = entry->gpu_watts,
                            .speed = entry->speed,
                            .memory_gib = entry->memory_gib,
                            .figures = FIGURES_ESTIMATED};
    TEXT_SET(type.name, entry->name);
    return type;
}

bool gpu_catalogue_match(const char *label, struct gpu_type *out)
{
    for (size_t i = 0; i < COUNT_OF(catalogue); i++)
        if (matches(label, catalogue[i].patterns)) {
            *out = type_of(&catalogue[i]);
            return true;
        }
    return false;
}

static bool has_about(const struct catalogue_entry *entry, double memory_gib)
{
    return fabs(memory_gib / entry->memory_gib - 1) < 0.1;
}

bool gpu_catalogue_variant(const struct gpu_type *model, const char *machine, double memory_gib,
                           struct gpu_type *out)
{
    if (fabs(memory_gib - model->memory_gib) < 0.1 * model->memory_gib)
        return false;
    for (size_t i = 0; i < COUNT_OF(catalogue); i++)
        if (text_equal(catalogue[i].family, model->name) &&
            catalogue[i].memory_gib != model->memory_gib &&
            (has_about(&catalogue[i], memory_gib) ||
             (machine && matches(machine, catalogue[i].patterns)))) {
            *out = type_of(&catalogue[i]);
            return true;
        }
    return false;
}

static void take_part(struct gpu_type *type, double part, const char *infix, const char *suffix)
{
    size_t len = strlen(type->name);
    snprintf(type->name + len, sizeof type->name - len, "%s%s", infix, suffix);
    type->family = NULL;
    type->part = true;
    type->gpu_watts *= part;
    type->speed *= part;
}

void gpu_type_slice(struct gpu_type *type, const char *mig_profile)
{
    double slices =
        text_equal(type->name, "A30") || text_starts(type->name, "RTX-PRO-6000") ? 4 : 7;
    const char *memory = strstr(mig_profile, "g.");
    type->memory_gib = memory ? (double)strtol(memory + 2, NULL, 10) : 0;
    take_part(type, fmin(fmax((double)strtol(mig_profile, NULL, 10), 1) / slices, 1), "-MIG-",
              mig_profile);
}

const char *gpu_vgpu_profile(const char *product)
{
    const char *dash = strrchr(product, '-');
    size_t digits = dash ? strspn(dash + 1, "0123456789") : 0;
    const char *series = digits ? dash + 1 + digits : "";
    return *series && strchr("ABCQ", *series) && !series[1] ? dash + 1 : NULL;
}

/* The profile's number is its memory. Under load, vGPUs share the card's time as they share that.
 */
bool gpu_type_virtualize(struct gpu_type *type, const char *vgpu_profile)
{
    double memory_gib = fmax((double)strtol(vgpu_profile, NULL, 10), 0.5);
    if (memory_gib > 0.9 * type->memory_gib)
        return false;
    take_part(type, memory_gib / type->memory_gib, "-", vgpu_profile);
    type->memory_gib = memory_gib;
    return true;
}

bool gpu_type_partition(struct gpu_type *type, const char *mode)
{
    static const struct {
        const char *name;
        int parts;
    } modes[] = {{"DPX", 2}, {"TPX", 3}, {"QPX", 4}, {"CPX", 8}};
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        if (has_word(mode, modes[i].name, strlen(modes[i].name))) {
            type->memory_gib /= modes[i].parts;
            take_part(type, 1.0 / modes[i].parts, "-", modes[i].name);
            return true;
        }
    return false;
}

void gpu_type_share(struct gpu_type *type, int shares)
{
    type->shares = shares;
    type->memory_gib /= shares;
    take_part(type, 1.0 / shares, "-", "SHARED");
}

int gpu_type_devices(const struct gpu_type *type, int count)
{
    return type->shares > 1 ? (count + type->shares - 1) / type->shares : count;
}

static bool is_product(const char *name)
{
    static const char *const vendors[] = {"nvidia-", "grid-", "amd_"};
    for (size_t i = 0; i < COUNT_OF(vendors); i++)
        if (strncasecmp(name, vendors[i], strlen(vendors[i])) == 0)
            return true;
    return false;
}

/* The entry with the longest name that is the whole text, or is followed by a dash. */
static const struct catalogue_entry *entry_starting(const char *text)
{
    const struct catalogue_entry *best = NULL;
    for (size_t i = 0; i < COUNT_OF(catalogue); i++) {
        size_t len = strlen(catalogue[i].name);
        if (strncasecmp(text, catalogue[i].name, len) == 0 && (!text[len] || text[len] == '-') &&
            (!best || len > strlen(best->name)))
            best = &catalogue[i];
    }
    return best;
}

/* The type that nodes would have, under its own name. A name does not tell a share's size. */
static bool resolve(const char *name, struct gpu_type *out)
{
    const struct catalogue_entry *entry = entry_starting(name);
    if (entry)
        *out = type_of(entry);
    if (entry && !name[strlen(entry->name)])
        return true;
    if (text_ends(name, "-SHARED") ||
        !(entry || (is_product(name) && gpu_catalogue_match(name, out))))
        return false;
    const char *slice = strstr(name, "-MIG-"), *vgpu = gpu_vgpu_profile(name);
    if (slice)
        gpu_type_slice(out, slice + strlen("-MIG-"));
    else if (vgpu)
        gpu_type_virtualize(out, vgpu);
    else
        gpu_type_partition(out, name);
    return !entry || strcasecmp(out->name, name) == 0;
}

struct gpu_type gpu_type_named(const char *name)
{
    struct gpu_type type;
    if (!resolve(name, &type))
        type = (struct gpu_type){.base_watts = 360, .gpu_watts = 200, .speed = 1};
    if (strcasecmp(type.name, name) != 0)
        TEXT_SET(type.name, name);
    type.part |= text_ends(name, "-SHARED") || strstr(name, "-MIG-");
    return type;
}

/* A model that the catalogue does not know goes by its product label, which stays good later. */
static bool is_product_of(const struct gpu_type *type, const char *name)
{
    char product[GPU_NAME_SIZE];
    TEXT_SET(product, name);
    bool shared = text_ends(product, "-SHARED");
    if (shared)
        product[strlen(product) - strlen("-SHARED")] = '\0';
    struct gpu_type named;
    if (!resolve(product, &named))
        return false;
    if (shared)
        gpu_type_share(&named, 2);
    return text_equal(named.name, type->name);
}

bool gpu_type_is_called(const struct gpu_type *type, const char *name)
{
    return strcasecmp(type->name, name) == 0 ||
           (type->family && strcasecmp(type->family, name) == 0) ||
           (is_product(name) && is_product_of(type, name));
}

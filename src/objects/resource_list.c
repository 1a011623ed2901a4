#include "andreas/objects/resource_list.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "andreas/base/digest.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/model/quantity.h"

enum {
    MAX_ENTRIES = 256 /* later ones are left to kube-scheduler */
};

struct resource_list resource_list_read(const json_t *allocatable)
{
    struct resource_list list = {0};
    const char *resource;
    json_t *value;
    json_object_foreach ((json_t *)allocatable, resource, value)
        if (!text_equal(resource, "cpu") && !text_equal(resource, "memory"))
            resource_list_put(&list, resource, resource_quantity(allocatable, resource));
    return list;
}

int64_t resource_list_get(const struct resource_list *list, const char *resource)
{
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->items[i].resource, resource))
            return list->items[i].amount;
    return 0;
}

void resource_list_put(struct resource_list *list, const char *resource, int64_t amount)
{
    size_t at = 0;
    while (at < list->count && strcmp(list->items[at].resource, resource) < 0)
        at++;
    if (at < list->count && text_equal(list->items[at].resource, resource)) {
        list->items[at].amount = MAX(list->items[at].amount, amount);
    } else if (amount > 0 && list->count < MAX_ENTRIES) {
        list->items = mem_resize(list->items, list->count + 1, sizeof *list->items);
        memmove(&list->items[at + 1], &list->items[at], (list->count++ - at) * sizeof *list->items);
        list->items[at] = (struct resource_amount){mem_string(resource), amount};
    }
}

uint64_t resource_list_digest(uint64_t digest, const struct resource_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        digest = digest_number(digest_text(digest, list->items[i].resource),
                               (double)list->items[i].amount);
    return digest;
}

void resource_list_clear(struct resource_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].resource);
    free(list->items);
    *list = (struct resource_list){0};
}

static bool is_cpu(const char *resource)
{
    return text_equal(resource, "cpu") || text_ends(resource, ".cpu");
}

int64_t resource_quantity(const json_t *resources, const char *resource)
{
    const char *text = json_text_of(resources, resource);
    const json_t *bare = text ? NULL : json_object_get(resources, resource);
    char digits[32];
    if (json_is_number(bare)) { /* the API server makes a string of it, but not in a CRD's object */
        snprintf(digits, sizeof digits, "%.15g", json_number_value(bare));
        text = digits;
    }
    int64_t amount;
    return text && quantity_parse(text, is_cpu(resource) ? 1000 : 1, &amount) ? amount : -1;
}

struct quantity_text resource_format(const char *resource, int64_t amount)
{
    static const char *const binary[] = {"", "Ki", "Mi", "Gi", "Ti"};
    const char *suffix = "";
    if (is_cpu(resource)) {
        suffix = amount % 1000 ? "m" : "";
        amount /= amount % 1000 ? 1 : 1000;
    } else if (strstr(resource, "memory") || strstr(resource, "storage") ||
               strstr(resource, "hugepages-")) {
        for (size_t i = 1; i < COUNT_OF(binary) && amount && amount % 1024 == 0; amount /= 1024)
            suffix = binary[i++];
    }
    struct quantity_text out;
    snprintf(out.text, sizeof out.text, "%" PRId64 "%s", amount, suffix);
    return out;
}

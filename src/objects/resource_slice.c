#include "andreas/objects/resource_slice.h"

#include <stdlib.h>
#include <string.h>

#include "andreas/base/digest.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/model/quantity.h"

/* A name may be written with its driver's domain before it, or without. */
static const json_t *entry_of(const json_t *device, const char *list, const char *driver,
                              const char *name)
{
    const json_t *entries = json_object_get(device, list), *entry = json_object_get(entries, name);
    char qualified[160];
    snprintf(qualified, sizeof qualified, "%s/%s", driver, name);
    return entry ? entry : json_object_get(entries, qualified);
}

static bool is_whole_gpu(const json_t *device, const char *driver)
{
    const char *type = json_text_of(entry_of(device, "attributes", driver, "type"), "string");
    return !type || text_ends(type, "gpu");
}

static bool is_tainted(const json_t *device)
{
    size_t index;
    const json_t *taint;
    json_array_foreach (json_object_get(device, "taints"), index, taint)
        if (text_equal(json_text_of(taint, "effect"), "NoSchedule") ||
            text_equal(json_text_of(taint, "effect"), "NoExecute"))
            return true;
    return false;
}

static void add_gpu(struct resource_slice *slice, const json_t *device, const char *driver)
{
    const char *memory = json_text_of(entry_of(device, "capacity", driver, "memory"), "value");
    int64_t bytes = 0;
    if (memory)
        quantity_parse(memory, 1, &bytes);
    double gib = (double)bytes / 0x1p30;
    slice->gpus += !is_tainted(device);
    if (*slice->product && gib >= slice->memory_gib)
        return;
    slice->memory_gib = gib;
    TEXT_SET(slice->product,
             json_text_of(entry_of(device, "attributes", driver, "productName"), "string"));
    TEXT_MEND(slice->product);
    for (char *space = slice->product; (space = strchr(space, ' '));)
        *space = '-';
}

static void slice_clear(struct object *object)
{
    struct resource_slice *slice = (struct resource_slice *)object;
    free(slice->node);
    free(slice->pool);
    free(slice->resource);
}

struct resource_slice *resource_slice_decode(const json_t *json, const struct config *config)
{
    const json_t *spec = json_object_get(json, "spec"), *device;
    const struct config_driver *driver = config_driver_named(config, json_text_of(spec, "driver"));
    if (!driver || !*json_text_or_empty(spec, "nodeName"))
        return NULL;
    struct resource_slice *slice =
        object_new(sizeof *slice, KIND_RESOURCE_SLICE, json, slice_clear);
    slice->node = mem_string(json_text_of(spec, "nodeName"));
    slice->pool = mem_printf("%s/%s", driver->name, json_text_or_empty(spec, "pool.name"));
    slice->generation = json_int_at(spec, "pool.generation", 0);
    slice->resource = mem_string(driver->resource);
    size_t index;
    json_array_foreach (json_object_get(spec, "devices"), index, device)
        if (is_whole_gpu(device, driver->name))
            add_gpu(slice, device, driver->name);
    const double numbers[] = {slice->generation, slice->gpus, slice->memory_gib};
    slice->object.digest = digest_numbers(
        digest_text(digest_text(0, slice->resource), slice->product), numbers, COUNT_OF(numbers));
    return slice;
}

static void class_clear(struct object *object)
{
    free(((struct device_class *)object)->resource);
}

/* The API server drops the field unless the cluster acts on it. */
struct device_class *device_class_decode(const json_t *json)
{
    struct device_class *class = object_new(sizeof *class, KIND_DEVICE_CLASS, json, class_clear);
    const char *resource = json_text_at(json, "spec.extendedResourceName");
    class->resource = resource ? mem_string(resource) : NULL;
    class->object.digest = digest_text(0, resource);
    return class;
}

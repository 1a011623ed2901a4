#include "andreas/objects/object.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/digest.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"

static const char *append(char **end, const char *text)
{
    char *start = *end;
    *end = stpcpy(start, text) + 1;
    return start;
}

void *object_new(size_t size, enum object_kind kind, const json_t *json,
                 void (*clear)(struct object *object))
{
    const json_t *metadata = json_object_get(json, "metadata");
    const char *uid = json_text_or_empty(metadata, "uid");
    const char *namespace = json_text_or_empty(metadata, "namespace");
    const char *name = json_text_or_empty(metadata, "name");
    struct object *object = mem_array(1, size + strlen(uid) + strlen(namespace) + strlen(name) + 3);
    char *end = (char *)object + size;
    object->references = 1;
    object->kind = kind;
    object->uid = append(&end, uid);
    object->namespace = append(&end, namespace);
    object->name = append(&end, name);
    object->version = strtoull(json_text_or_empty(metadata, "resourceVersion"), NULL, 10);
    object->created_s = json_time_at(metadata, "creationTimestamp", 0);
    object->deleted_s = json_time_at(metadata, "deletionTimestamp", 0);
    object->digest = digest_number(0, object->deleted_s);
    object->clear = clear;
    return object;
}

void *object_alias(size_t size, const struct object *original, void (*clear)(struct object *object))
{
    struct object *object = mem_array(1, size);
    *object = (struct object){.references = 1,
                              .kind = original->kind,
                              .uid = original->uid,
                              .namespace = original->namespace,
                              .name = original->name,
                              .version = original->version,
                              .digest = original->digest,
                              .created_s = original->created_s,
                              .deleted_s = original->deleted_s,
                              .clear = clear};
    return object;
}

void *object_keep(const void *object)
{
    if (object)
        ((struct object *)object)->references++;
    return (void *)object;
}

void object_drop(void *object)
{
    struct object *header = object;
    if (!header || --header->references > 0)
        return;
    if (header->clear)
        header->clear(header);
    free(header);
}

bool object_kind_is_named(enum object_kind kind)
{
    return kind == KIND_PROFILE || kind == KIND_LEDGER || kind == KIND_NAMESPACE ||
           kind == KIND_ADMISSION_CHECK || kind == KIND_FLAVOR || kind == KIND_RESOURCE_CLAIM ||
           kind == KIND_CLAIM_TEMPLATE || (kind >= KIND_MPI_JOB && kind <= KIND_POD_WORKLOAD);
}

json_t *object_guard(json_t *patch, uint64_t version)
{
    json_put(patch, "metadata", "resourceVersion", json_sprintf("%" PRIu64, version));
    return patch;
}

const json_t *object_controller(const json_t *json)
{
    size_t index;
    const json_t *owner, *owners = json_at(json, "metadata.ownerReferences");
    json_array_foreach (owners, index, owner)
        if (json_true_at(owner, "controller"))
            return owner;
    return NULL;
}

const json_t *object_condition(const json_t *json, const char *type)
{
    size_t index;
    const json_t *condition, *conditions = json_at(json, "status.conditions");
    json_array_foreach (conditions, index, condition)
        if (text_equal(json_text_at(condition, "type"), type))
            return condition;
    return NULL;
}

bool object_condition_is(const json_t *condition, const char *status)
{
    return text_equal(json_text_at(condition, "status"), status);
}

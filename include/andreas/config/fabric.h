/* An item of the configuration's `fabrics` list. */
#pragma once

#include "andreas/base/buf.h"
#include "andreas/base/fields.h"
#include "andreas/model/fabric.h"

/* Starts from fabric_default. Leaves `name`, `nodeSelector` and fields_done() to the caller. */
void fabric_read(struct fields *fields, struct fabric *out);

/* The keys that differ from fabric_default, as lines of YAML. */
void fabric_write(const struct fabric *fabric, const char *indent, struct buf *out);

/* The index of the value among `names`, which end with NULL. Letter case does not matter. */
int choice_find(const char *const *names, const char *text);
int choice_read(struct fields *fields, const char *key, const char *const *names, int fallback);

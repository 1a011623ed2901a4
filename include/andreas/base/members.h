/* Structs to JSON objects and back, by a table of their members that ends with {0}. A member that
 * is zero or empty is left out, and a missing key reads as zero. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "andreas/base/names.h"

enum member_type {
    MEMBER_IS_BOOL,
    MEMBER_IS_INT,
    MEMBER_IS_INT64,
    MEMBER_IS_DOUBLE,
    MEMBER_IS_NAMES,
    MEMBER_IS_ALWAYS,  /* a double that is written even when it is zero */
    MEMBER_IS_TIME,    /* RFC 3339, to the second */
    MEMBER_IS_INSTANT, /* RFC 3339, to the microsecond */
    MEMBER_IS_TEXT,    /* an array of char */
    MEMBER_IS_STRING,  /* a char * that the struct owns */
    MEMBER_IS_OTHER,   /* passed over here; the user of the table deals with it */
};

struct member {
    const char *key;
    enum member_type type;
    size_t offset;
    size_t size;
};

// clang-format off
#define MEMBER_AS(kind, owner, name, key) {key, kind, offsetof(owner, name), sizeof(((owner *)0)->name)}
#define MEMBER(owner, name, key) MEMBER_AS(_Generic(((owner *)0)->name, bool: MEMBER_IS_BOOL, \
    int: MEMBER_IS_INT, int64_t: MEMBER_IS_INT64, double: MEMBER_IS_DOUBLE, \
    struct names: MEMBER_IS_NAMES), owner, name, key)
// clang-format on
#define MEMBER_ALWAYS(owner, name, key) MEMBER_AS(MEMBER_IS_ALWAYS, owner, name, key)
#define MEMBER_TIME(owner, name, key) MEMBER_AS(MEMBER_IS_TIME, owner, name, key)
#define MEMBER_INSTANT(owner, name, key) MEMBER_AS(MEMBER_IS_INSTANT, owner, name, key)
#define MEMBER_TEXT(owner, name, key) MEMBER_AS(MEMBER_IS_TEXT, owner, name, key)
#define MEMBER_STRING(owner, name, key) MEMBER_AS(MEMBER_IS_STRING, owner, name, key)

// clang-format off
#define MEMBER_OTHER(owner, name, key) {key, MEMBER_IS_OTHER, offsetof(owner, name), sizeof(__typeof__(((owner *)0)->name))}
// clang-format on

json_t *members_write(const struct member *members, const void *from);
/* Overwrites the members without freeing what they held. json may be NULL. */
void members_read(const struct member *members, const json_t *json, void *to);

/* A digest of a struct, by the table of its members. It is inline, and its loop unrolled, so that
 * the compiler reads the table and the program only the members. */
#pragma once

#include "andreas/base/digest.h"
#include "andreas/base/members.h"

enum {
    MEMBERS_MOST_DIGESTED = 32
};

static inline uint64_t members_text_word(uint64_t word, const char *text)
{
    return digest_by_words(word, text ? text : "", text ? strlen(text) : 0);
}

__attribute__((always_inline)) static inline uint64_t members_word(enum member_type type,
                                                                   const void *at)
{
    const struct names *names = at;
    uint64_t word = 0;
    switch (type) {
    case MEMBER_IS_BOOL:
        return *(const bool *)at;
    case MEMBER_IS_INT:
        return (uint64_t) * (const int *)at;
    case MEMBER_IS_NAMES:
        for (size_t i = 0; i < names->count; i++)
            word = members_text_word(word, names->items[i]);
        return word;
    case MEMBER_IS_TEXT:
        return members_text_word(0, at);
    case MEMBER_IS_STRING:
        return members_text_word(0, *(char *const *)at);
    default:
        memcpy(&word, at, sizeof word);
        return word;
    }
}

/* Adds the members to a digest that is never stored. */
__attribute__((always_inline)) static inline uint64_t
members_digest(uint64_t digest, const struct member *members, const void *from)
{
    uint64_t sum = 0; /* no term waits for the one before, so the processor works on several */
#pragma GCC unroll MEMBERS_MOST_DIGESTED
    for (size_t i = 0; i < MEMBERS_MOST_DIGESTED; i++) {
        if (!members[i].key)
            break;
        if (members[i].type != MEMBER_IS_OTHER)
            sum +=
                digest_word((i + 1) * 0xd6e8feb86659fd93U,
                            members_word(members[i].type, (const char *)from + members[i].offset));
    }
    return digest_word(digest, sum);
}

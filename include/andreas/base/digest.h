/* A 64-bit hash (FNV-1a) for telling whether something changed. Not for secrets. Start from 0. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t digest_bytes(uint64_t digest, const void *bytes, size_t len)
{
    digest ^= 0xcbf29ce484222325U;
    for (size_t i = 0; i < len; i++)
        digest = (digest ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3U;
    return digest;
}

/* NULL counts as "". */
static inline uint64_t digest_text(uint64_t digest, const char *text)
{
    return digest_bytes(digest, text ? text : "", text ? strlen(text) + 1 : 1);
}

static inline uint64_t digest_number(uint64_t digest, double number)
{
    unsigned char bytes[sizeof number];
    memcpy(bytes, &number, sizeof number);
    return digest_bytes(digest, bytes, sizeof bytes);
}

static inline uint64_t digest_numbers(uint64_t digest, const double *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        digest = digest_number(digest, numbers[i]);
    return digest;
}

/* Quicker than digest_bytes(), and another function: for digests that are never stored. */
static inline uint64_t digest_word(uint64_t digest, uint64_t word)
{
    digest = (digest ^ word ^ 0xcbf29ce484222325U) * 0x9e3779b97f4a7c15U;
    return digest ^ digest >> 32;
}

static inline uint64_t digest_by_words(uint64_t digest, const void *bytes, size_t len)
{
    const unsigned char *at = bytes, *end = at + len;
    uint64_t word;
    for (; end - at >= (ptrdiff_t)sizeof word; at += sizeof word) {
        memcpy(&word, at, sizeof word);
        digest = digest_word(digest, word);
    }
    for (word = len; at < end; at++)
        word = word << 8 | *at;
    return digest_word(digest, word);
}

static inline uint64_t digest_as_words(uint64_t digest, const double *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t word;
        memcpy(&word, &numbers[i], sizeof word);
        digest = digest_word(digest, word);
    }
    return digest;
}

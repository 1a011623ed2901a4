/* HMAC-SHA256 over text that is kept where tenants can write. */
#pragma once

#include <stdbool.h>

struct sign_key {
    unsigned char bytes[32];
};

/* 43 characters of URL-safe base64. */
struct signature {
    char text[44];
};

/* The signature holds only for this purpose and for the object with this UID. */
struct signature sign_text(const struct sign_key *key, const char *purpose, const char *uid,
                           const char *text);

/* Compares in constant time. A NULL signature is a wrong one. */
bool sign_check(const struct sign_key *key, const char *purpose, const char *uid, const char *text,
                const char *signature);

struct sign_key sign_key_random(void);

/* An error is a code plus a sentence that an operator can act on. */
#pragma once

enum status {
    STATUS_OK,
    STATUS_INVALID,     /* bad input */
    STATUS_NOT_FOUND,   /* no such file or object */
    STATUS_CONFLICT,    /* someone else wrote first */
    STATUS_EXPIRED,     /* a resource version or continue token is too old */
    STATUS_REJECTED,    /* refused for certain: nothing changed */
    STATUS_UNAVAILABLE, /* no clear answer: a write may have landed */
};

struct error {
    char text[512];
};

void error_format(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Puts "context: " before the text that err already holds. */
void error_prefix(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Both yield `status`, so that a caller can return them. */
#define error_set(err, status, ...) (error_format(err, __VA_ARGS__), (status))
#define error_wrap(err, status, ...) (error_prefix(err, __VA_ARGS__), (status))

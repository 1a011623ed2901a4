/* Self-made serving certificates. Each has an authority of its own, whose key is thrown away. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "andreas/base/buf.h"
#include "andreas/base/error.h"

/* All PEM. Start from {0}. */
struct certificate {
    struct buf authority, cert, key;
};

/* hosts is an array of DNS names and IP addresses. Replaces what *out held. */
enum status certificate_issue(const json_t *hosts, double expiry_s, struct certificate *out,
                              struct error *err);

/* The key fits, the authority signed it, it names every host and it is valid at that Unix time. */
bool certificate_serves(const struct certificate *certificate, const json_t *hosts, double at_s);

void certificate_copy(struct certificate *to, const struct certificate *from);
void certificate_clear(struct certificate *certificate);

/* Whom a MutatingWebhookConfiguration calls, and whom it trusts. No I/O. A configuration of NULL
 * has no webhooks. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

/* A new array of the names that the API server expects in the certificate. */
json_t *webhook_config_hosts(const json_t *config);

/* Every webhook's caBundle has this authority. */
bool webhook_config_trusts(const json_t *config, const char *authority_pem);

/* Adds the authority to each caBundle or, if `alone`, makes it the only one. True if that changed
 * anything. */
bool webhook_config_trust(json_t *config, const char *authority_pem, bool alone);

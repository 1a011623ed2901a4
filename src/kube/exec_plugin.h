/* Runs a kubeconfig's credential plugin. */
#pragma once

#include <jansson.h>

#include "andreas/base/error.h"
#include "andreas/base/signal_flag.h"

/* exec is the user's "exec" mapping, and cluster is what provideClusterInfo hands over. On OK,
 * *status is the "status" of the ExecCredential, and has a token or a certificate. */
enum status exec_plugin_run(const json_t *exec, json_t *cluster, struct signal_flag *cancel,
                            json_t **status, struct error *err);

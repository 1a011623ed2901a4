/* The running service: everything that `andreas serve` starts, wired together. */
#pragma once

#include "andreas/config/config.h"
#include "andreas/kube/client.h"

struct serve_flags {
    struct kube_client_options client;
    const char *config;
    const char *namespace; /* NULL for the client's own */
    const char *name;      /* starts the names of its Lease, Secret and ConfigMaps */
    const char *identity;
    const char *extender_address, *metrics_address;
    const char *webhook_address, *plan_address; /* NULL if not given */
    const char *cert_file, *key_file;
    double lease_s;
    int shortlist_above; /* 0 if not given */
    bool dry_run;
};

struct service;

/* After a failed start, too, call service_stop(). */
enum status service_start(const struct serve_flags *flags, struct service **out, struct error *err);
/* The main thread calls this several times a second. */
void service_tend(struct service *service);
/* Frees it. */
void service_stop(struct service *service);

/* Logs what a valid configuration says but is unlikely to mean. */
void service_warn_of_config(const struct config *config);

/* Loads the configuration, and again whenever it or a price file that it names changes. */
#include <sys/stat.h>

#include "andreas/base/digest.h"
#include "andreas/base/log.h"
#include "andreas/base/mem.h"
#include "andreas/objects/node.h"
#include "parts.h"

static uint64_t digest_file(uint64_t digest, const char *path)
{
    struct stat info = {0};
    if (path)
        stat(path, &info);
    const double facts[] = {(double)info.st_ino, (double)info.st_size, (double)info.st_ctim.tv_sec,
                            (double)info.st_ctim.tv_nsec};
    return digest_numbers(digest, facts, COUNT_OF(facts));
}

static uint64_t digest_series(const struct service *service)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < service->config_files.count; i++)
        digest ^= digest_file(i, service->config_files.items[i]);
    return digest;
}

void service_warn_of_config(const struct config *config)
{
    for (size_t i = 0; i < config->pool_count; i++) {
        struct node *node = node_of_pool(&config->pools[i], config);
        if (!node->rent)
            log_warn("a scaling pool has no pricePerHour, so its nodes are planned as if they were "
                     "owned",
                     "pool", config->pools[i].name);
        object_drop(node);
    }
}

enum status service_load_config(struct service *service, struct error *err)
{
    uint64_t digest = digest_file(0, service->flags.config);
    struct config *config = NULL;
    names_clear(&service->config_files);
    enum status status = config_load(service->flags.config, &config, &service->config_files, err);
    service->config_digest = digest + digest_series(service);
    metric_set(&service->config_valid, status == STATUS_OK);
    if (status == STATUS_OK) {
        config_drop(service->config);
        service->config = config;
        service_warn_of_config(config);
    }
    return status;
}

void service_reload_config(struct service *service)
{
    if (digest_file(0, service->flags.config) + digest_series(service) == service->config_digest)
        return;
    struct config *old = config_keep(service->config);
    struct error err;
    if (service_load_config(service, &err) == STATUS_OK) {
        cache_set_config(service->cache, service->config);
        if (service->watch && config_reads_differently(old, service->config))
            watch_relist(service->watch);
        log_info("configuration reloaded", "file", service->flags.config);
    } else {
        log_error("the new configuration is refused, and the old one stays in force", "error",
                  err.text);
    }
    config_drop(old);
}

#include "kubeconfig.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "andreas/base/file.h"
#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/yaml.h"

enum {
    MAX_FILE_BYTES = 16 << 20
};

static const char SERVICE_ACCOUNT_DIR[] = "/var/run/secrets/kubernetes.io/serviceaccount";

static const char *env_or_null(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* NULL outside a pod. */
static json_t *in_cluster(const char *dir)
{
    const char *host = env_or_null("KUBERNETES_SERVICE_HOST");
    const char *port = env_or_null("KUBERNETES_SERVICE_PORT");
    char *token = mem_printf("%s/token", dir), *namespace_file = mem_printf("%s/namespace", dir);
    json_t *config = NULL;
    if (host && port && access(token, F_OK) == 0) {
        struct buf namespace = {0};
        struct error ignored;
        bool named = file_read(namespace_file, 1024, &namespace, &ignored) == STATUS_OK;
        json_t *server =
            json_sprintf(strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port);
        config = json_pack("{s{so ss+} s{ss} ss*}", "cluster", "server", server,
                           "certificate-authority", dir, "/ca.crt", "user", "tokenFile", token,
                           "namespace", named ? text_trim(namespace.data) : NULL);
        buf_clear(&namespace);
    }
    free(token);
    free(namespace_file);
    return config;
}

/* A relative path starts from the folder of the file that holds it. */
static void anchor(json_t *object, const char *key, const char *file)
{
    const char *path = json_text_of(object, key), *slash = strrchr(file, '/');
    if (path && *path && *path != '/' && slash)
        json_object_set_new(object, key, json_sprintf("%.*s/%s", (int)(slash - file), file, path));
}

static void anchor_paths(json_t *entry, const char *file)
{
    const char *keys[] = {"certificate-authority", "client-certificate", "client-key", "tokenFile"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        anchor(entry, keys[i], file);
    if (strchr(json_text_or_empty(entry, "exec.command"), '/'))
        anchor(json_at(entry, "exec"), "command", file);
}

/* YAML reads a name such as 2024 as a number. The caller frees the result. */
static char *name_at(const json_t *object, const char *key)
{
    const json_t *name = json_at(object, key);
    return json_is_number(name) ? json_to_text(name) : mem_string(json_text_or_empty(object, key));
}

/* As in kubectl, the first file to define a name or the current context wins. */
static void merge(json_t *merged, const json_t *document, const char *file)
{
    const char *lists[][2] = {{"clusters", "cluster"}, {"users", "user"}, {"contexts", "context"}};
    for (size_t k = 0; k < COUNT_OF(lists); k++) {
        json_t *by_name = json_at(merged, lists[k][1]), *item;
        size_t i;
        json_array_foreach (json_at(document, lists[k][0]), i, item) {
            char *name = name_at(item, "name");
            json_t *entry = json_at(item, lists[k][1]);
            anchor_paths(entry, file);
            if (!json_object_get(by_name, name))
                json_object_set_new(by_name, name, entry ? json_incref(entry) : json_object());
            free(name);
        }
    }
    char *current = name_at(document, "current-context");
    if (*current && !json_at(merged, "current"))
        json_object_set_new(merged, "current", json_string(current));
    free(current);
}

static enum status merge_file(json_t *merged, const char *file, struct error *err)
{
    struct buf text = {0};
    json_t *document = NULL;
    enum status st = file_read(file, MAX_FILE_BYTES, &text, err);
    if (st == STATUS_OK)
        st = yaml_read(file, text.data, text.len, &document, NULL, err);
    if (st == STATUS_OK)
        merge(merged, document, file);
    json_decref(document);
    buf_clear(&text);
    return st;
}

/* Files that do not exist are passed over, as long as one does. */
static enum status merge_list(json_t *merged, const char *list, struct error *err)
{
    char *files = mem_string(list), *rest = files;
    enum status st = error_set(err, STATUS_NOT_FOUND,
                               "no cluster to connect to: this is not a pod with a service account "
                               "token, and there is no kubeconfig at %s; give --kubeconfig FILE",
                               list);
    for (char *file; st != STATUS_INVALID && (file = strsep(&rest, ":"));)
        if (access(file, F_OK) == 0)
            st = merge_file(merged, file, err);
    free(files);
    return st;
}

static enum status find(const json_t *merged, const char *kind, const char *name, json_t **out,
                        struct error *err)
{
    json_t *by_name = json_at(merged, kind), *entry;
    if ((*out = json_object_get(by_name, name)))
        return STATUS_OK;
    struct buf known = {0};
    const char *key;
    json_object_foreach (by_name, key, entry)
        buf_printf(&known, "%s%s", known.len ? ", " : "", key);
    error_format(err, "there is no %s named \"%s\" (known: %s)", kind, name,
                 known.len ? known.data : "none");
    buf_clear(&known);
    return STATUS_INVALID;
}

static enum status select_context(const json_t *merged, const char *name, json_t **out,
                                  struct error *err)
{
    if (!name && !(name = json_text_at(merged, "current")))
        return error_set(err, STATUS_INVALID, "current-context is not set");
    json_t *context, *cluster = NULL, *user = NULL;
    enum status st = find(merged, "context", name, &context, err);
    if (st != STATUS_OK)
        return st;
    char *cluster_name = name_at(context, "cluster"), *user_name = name_at(context, "user");
    char *namespace = name_at(context, "namespace");
    st = find(merged, "cluster", cluster_name, &cluster, err);
    if (st == STATUS_OK && *user_name)
        st = find(merged, "user", user_name, &user, err);
    if (st == STATUS_OK)
        *out = json_pack("{sO sO* ss}", "cluster", cluster, "user", user, "namespace", namespace);
    free(cluster_name);
    free(user_name);
    free(namespace);
    return st;
}

static char *default_files(void)
{
    const char *list = env_or_null("KUBECONFIG"), *home = env_or_null("HOME");
    return list ? mem_string(list) : mem_printf("%s/.kube/config", home ? home : "~");
}

enum status kubeconfig_load(const struct kube_client_options *options, json_t **out,
                            struct error *err)
{
    const char *dir = options->service_account_dir;
    if (!options->kubeconfig && !options->context &&
        (*out = in_cluster(dir ? dir : SERVICE_ACCOUNT_DIR)))
        return STATUS_OK;
    json_t *merged = json_pack("{s{} s{} s{}}", "cluster", "user", "context");
    char *files = options->kubeconfig ? mem_string(options->kubeconfig) : default_files();
    enum status st =
        options->kubeconfig ? merge_file(merged, files, err) : merge_list(merged, files, err);
    if (st == STATUS_OK && (st = select_context(merged, options->context, out, err)) != STATUS_OK)
        error_prefix(err, "%s", files);
    json_decref(merged);
    free(files);
    return st;
}

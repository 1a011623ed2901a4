/* `config check`: reads a configuration as `serve` does. The chart runs it before it changes
 * anything. */
#include <stdio.h>

#include "andreas/base/file.h"
#include "andreas/base/text.h"
#include "andreas/base/yaml.h"
#include "andreas/cli/commands.h"
#include "andreas/service/service.h"

static const char usage[] =
    "Usage: andreas config check FILE\n"
    "\n"
    "Reads a configuration, and the price files that it names, as andreas serve does. Exits with\n"
    "0 if serve would accept it, and otherwise prints the file, line, key and cause. FILE is what\n"
    "the chart has under `config`; - is standard input. It needs no cluster.\n";

static bool holds_chart_values(const char *path)
{
    struct buf text = {0};
    struct error err;
    json_t *document = NULL;
    if (!text_equal(path, "-") && file_read(path, CONFIG_MAX_BYTES, &text, &err) == STATUS_OK)
        yaml_read(path, buf_string(&text), text.len, &document, NULL, &err);
    bool values = json_object_get(document, "config");
    json_decref(document);
    buf_clear(&text);
    return values;
}

int command_config(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (text_equal(argv[i], "--help") || text_equal(argv[i], "-h"))
            return fputs(usage, stdout) == EOF;
    if (argc != 3 || !text_equal(argv[1], "check") || (argv[2][0] == '-' && argv[2][1])) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    struct config *config;
    struct error err;
    if (config_load(argv[2], &config, NULL, &err) != STATUS_OK) {
        fprintf(stderr, "andreas config check: %s\n", err.text);
        if (holds_chart_values(argv[2]))
            fputs("These look like the chart's values. Check only what stands under `config`.\n",
                  stderr);
        return 1;
    }
    service_warn_of_config(config);
    printf("%s is valid\n", argv[2]);
    config_drop(config);
    return 0;
}

#include "check.h"

#include "andreas/base/yaml.h"
#include "objects.h"

json_t *yaml_object(const char *format, ...)
{
    char text[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    json_t *object = NULL;
    struct error err;
    assert_ok(yaml_read("test", text, strlen(text), &object, NULL, &err), &err);
    return object;
}

struct decoder decoder_for(const char *configuration)
{
    struct config *config = NULL;
    struct error err;
    assert_ok(config_parse("test", configuration, strlen(configuration), &config, &err), &err);
    return (struct decoder){.config = config};
}

#include "job_hardware.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/buf.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"

#define GIB 0x1p30
#define LEAST_GIB 0x1p-10
#define MOST_GIB 65536

struct job_hardware *job_hardware_of(struct job_annotations *annotations)
{
    if (!annotations->hardware)
        annotations->hardware = MEM_NEW(struct job_hardware, 1);
    return annotations->hardware;
}

void job_hardware_free(struct job_hardware *hardware)
{
    if (hardware)
        free(hardware->gpu_types);
    free(hardware);
}

/* Of "Gi", "GiB", "G" or "GB" and the like, in any letter case; 0 for anything else. */
static double unit_bytes(const char *unit)
{
    static const char prefixes[] = "kmgt";
    if (!*unit)
        return 1;
    const char *prefix = strchr(prefixes, tolower((unsigned char)*unit++));
    bool binary = tolower((unsigned char)*unit) == 'i';
    unit += binary;
    if (!prefix || (*unit && strcasecmp(unit, "b") != 0))
        return 0;
    return pow(binary ? 1024 : 1000, (double)(prefix - prefixes + 1));
}

bool job_hardware_set_memory(struct job_annotations *annotations, char *text, const char **why)
{
    char *unit = text + strlen(text);
    while (unit > text && isalpha((unsigned char)unit[-1]))
        unit--;
    double bytes = unit_bytes(unit), number;
    *unit = '\0';
    if (!bytes || !text_to_double(text, &number))
        return false;
    double gib = number * bytes / GIB;
    if (gib < LEAST_GIB || gib > MOST_GIB) {
        *why = gib > MOST_GIB             ? "it is above 64Ti"
               : bytes == 1 && number > 0 ? "it has no unit"
                                          : "it is below 1Mi";
        return false;
    }
    job_hardware_of(annotations)->gpu_memory_gib = gib;
    return true;
}

static bool is_pattern(const char *text, const char **why)
{
    for (const char *c = text; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("-_.+*?", *c)) {
            *why = *c == ' ' ? "a type's name has no spaces" : NULL;
            return false;
        }
    return strlen(text) < GPU_NAME_SIZE;
}

bool job_hardware_set_types(struct job_annotations *annotations, char *text, const char **why)
{
    struct buf types = {0};
    int count = 0;
    bool ok = true;
    for (char *item; ok && (item = strsep(&text, ",;|\n"));) {
        if (!*(item = text_trim(item)))
            continue;
        ok = is_pattern(item, why) && ++count <= ANNOTATION_MAX_GPU_TYPES;
        buf_printf(&types, "%s%s", types.len ? ", " : "", item);
    }
    if (ok && count) {
        free(job_hardware_of(annotations)->gpu_types);
        annotations->hardware->gpu_types = buf_take(&types);
    }
    buf_clear(&types);
    return ok && count;
}

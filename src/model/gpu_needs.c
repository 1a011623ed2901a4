#include "andreas/model/gpu_needs.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "andreas/base/text.h"

static bool matches(const char *pattern, const struct gpu_type *type)
{
    return gpu_type_is_called(type, pattern) || fnmatch(pattern, type->name, FNM_CASEFOLD) == 0 ||
           (type->family && fnmatch(pattern, type->family, FNM_CASEFOLD) == 0);
}

static bool is_listed(const char *types, const struct gpu_type *type)
{
    for (int len; *types; types += len + (int)strspn(types + len, ", ")) {
        char pattern[GPU_NAME_SIZE];
        len = (int)strcspn(types, ",");
        snprintf(pattern, sizeof pattern, "%.*s", len, types);
        if (matches(pattern, type))
            return true;
    }
    return false;
}

enum gpu_refusal gpu_needs_refusal(const struct gpu_needs *needs, const struct gpu_type *type)
{
    if (needs->types && !is_listed(needs->types, type))
        return GPU_OF_OTHER_TYPE;
    if (needs->whole && type->part)
        return GPU_NOT_WHOLE;
    return type->memory_gib < needs->memory_gib ? GPU_TOO_SMALL : GPU_SUITS;
}

bool gpu_needs_names_part(const char *resource)
{
    return text_ends(resource, ".shared") || strstr(resource, "/mig-") || strstr(resource, "_nps");
}

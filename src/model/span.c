#include "andreas/model/span.h"

#include <strings.h>

enum span span_required(const char *name)
{
    for (enum span span = SPAN_CLIQUE; span < SPAN_CLUSTER; span++)
        if (strcasecmp(name, span_name(span)) == 0)
            return span;
    return SPAN_NODE;
}

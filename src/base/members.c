#include "andreas/base/members.h"

#include <math.h>

#include "andreas/base/json.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/timefmt.h"

static json_t *number_value(enum member_type type, double number)
{
    static const double last_time_s = 253402300799; /* the end of the year 9999 */
    if (!isfinite(number) || (number == 0 && type != MEMBER_IS_ALWAYS))
        return NULL;
    if (type == MEMBER_IS_TIME)
        return json_string(timefmt_utc(fmin(round(number), last_time_s)).text);
    if (type == MEMBER_IS_INSTANT)
        return json_string(timefmt_utc_micro(fmin(number, last_time_s)).text);
    number = round(number * 1e6) / 1e6;
    return number == round(number) && fabs(number) < 1e15 ? json_integer((json_int_t)number)
                                                          : json_real(number);
}

static json_t *text_value(const char *text)
{
    return text && *text ? json_mended_string(text) : NULL;
}

static json_t *value_of(enum member_type type, const void *at)
{
    switch (type) {
    case MEMBER_IS_BOOL:
        return *(const bool *)at ? json_true() : NULL;
    case MEMBER_IS_INT:
        return number_value(type, *(const int *)at);
    case MEMBER_IS_INT64:
        return *(const int64_t *)at ? json_integer(*(const int64_t *)at) : NULL;
    case MEMBER_IS_OTHER:
        return NULL;
    case MEMBER_IS_NAMES:
        return ((const struct names *)at)->count ? names_to_json(at) : NULL;
    case MEMBER_IS_TEXT:
        return text_value(at);
    case MEMBER_IS_STRING:
        return text_value(*(char *const *)at);
    default:
        return number_value(type, *(const double *)at);
    }
}

json_t *members_write(const struct member *members, const void *from)
{
    json_t *json = json_object();
    for (const struct member *member = members; member->key; member++) {
        json_t *value = value_of(member->type, (const char *)from + member->offset);
        if (value)
            json_object_set_new(json, member->key, value);
    }
    return json;
}

void members_read(const struct member *members, const json_t *json, void *to)
{
    for (const struct member *member = members; member->key; member++) {
        void *at = (char *)to + member->offset;
        const char *text = json_text_of(json, member->key);
        switch (member->type) {
        case MEMBER_IS_BOOL:
            *(bool *)at = json_true_at(json, member->key);
            break;
        case MEMBER_IS_INT:
            *(int *)at = json_int_at(json, member->key, 0);
            break;
        case MEMBER_IS_INT64:
            *(int64_t *)at = json_integer_value(json_object_get(json, member->key));
            break;
        case MEMBER_IS_OTHER:
            break;
        case MEMBER_IS_NAMES:
            *(struct names *)at = names_from_json(json_object_get(json, member->key));
            break;
        case MEMBER_IS_TIME:
        case MEMBER_IS_INSTANT:
            *(double *)at = json_time_at(json, member->key, 0);
            break;
        case MEMBER_IS_TEXT:
            text_copy(at, member->size, text);
            break;
        case MEMBER_IS_STRING:
            *(char **)at = text ? mem_string(text) : NULL;
            break;
        default:
            *(double *)at = json_number_at(json, member->key, 0);
        }
    }
}

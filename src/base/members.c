#include "andreas/base/members.h"

#include <math.h>

#include "andreas/base/digest.h"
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

static uint64_t word_of(enum member_type type, const void *at)
{
    const struct names *names = at;
    uint64_t word = 0;
    switch (type) {
    case MEMBER_IS_BOOL:
        return *(const bool *)at;
    case MEMBER_IS_INT:
        return (uint64_t) * (const int *)at;
    case MEMBER_IS_NAMES:
        for (size_t i = 0; i < names->count; i++)
            word = digest_text(word, names->items[i]);
        return word;
    case MEMBER_IS_TEXT:
        return digest_text(0, at);
    case MEMBER_IS_STRING:
        return digest_text(0, *(char *const *)at);
    default:
        memcpy(&word, at, sizeof word);
        return word;
    }
}

uint64_t members_digest(uint64_t digest, const struct member *members, const void *from)
{
    /* No term waits for the one before, so the processor works on several at once. */
    uint64_t sum = 0, place = 0;
    for (const struct member *member = members; member->key; member++) {
        const char *at = (const char *)from + member->offset;
        place += 0xd6e8feb86659fd93U;
        if (member->type == MEMBER_IS_DOUBLE) /* most are, and this spares them the switch */
            sum += digest_word(place, word_of(MEMBER_IS_DOUBLE, at));
        else if (member->type != MEMBER_IS_OTHER)
            sum += digest_word(place, word_of(member->type, at));
    }
    return digest_word(digest, sum);
}

#include "andreas/model/quantity.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/text.h"

/* The suffix as a power of ten and a power of two. */
static bool read_suffix(const char *suffix, int *tens, int *twos)
{
    static const char decimal[] = "num kMGTPE";
    static const char binary[] = "KMGTPE";
    if (!suffix[0])
        return true;
    const char *found = strchr(decimal, suffix[0]);
    if (found && *found != ' ' && !suffix[1]) {
        *tens = 3 * ((int)(found - decimal) - 3);
        return true;
    }
    found = strchr(binary, suffix[0]);
    if (found && text_equal(suffix + 1, "i")) {
        *twos = 10 * ((int)(found - binary) + 1);
        return true;
    }
    if (suffix[0] != 'e' && suffix[0] != 'E')
        return false;
    const char *digits = suffix + 1 + (suffix[1] == '+' || suffix[1] == '-');
    if (!*digits || digits[strspn(digits, "0123456789")])
        return false;
    *tens = (int)fmax(-1000, fmin(1000, strtod(suffix + 1, NULL)));
    return true;
}

bool quantity_parse(const char *text, int scale, int64_t *out)
{
    /* The digits are kept whole and divided once, so that 0.1 CPU is exactly 100 thousandths. */
    long double digits = 0;
    int count = 0, decimals = 0, tens = 0, twos = 0;
    bool point = false;
    for (text += *text == '+'; (*text >= '0' && *text <= '9') || (*text == '.' && !point); text++) {
        if (*text == '.') {
            point = true;
            continue;
        }
        if (++count > 100)
            return false;
        digits = digits * 10 + (*text - '0');
        decimals += point;
    }
    if (!count || !read_suffix(text, &tens, &twos))
        return false;
    tens -= decimals;
    long double amount = ldexpl(digits * scale, twos);
    amount = ceill(tens < 0 ? amount / powl(10, -tens) : amount * powl(10, tens));
    *out = amount < (long double)QUANTITY_MAX ? (int64_t)amount : QUANTITY_MAX;
    return true;
}

int64_t quantity_add(int64_t a, int64_t b)
{
    return a + b < QUANTITY_MAX ? a + b : QUANTITY_MAX;
}

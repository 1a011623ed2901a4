/* What stands just before "/kWh" decides, so that the "C" of "Zone C $/MWh" is no cent. A word that
 * is in none of the lists could be a hundredth of some currency, and is not understood. */
#include "unit.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "andreas/base/text.h"
#include "andreas/prices/series.h"
#include "andreas/prices/stamp.h"

#define SHORT_HUNDREDTHS "c|p|ct|gr"
#define HUNDREDTHS                                                                                 \
    "cts|cent|cents|eurocent|eurocents|centime|centimes|centimos|céntimos|centavos|centesimi|"    \
    "pence|penny|ore|oere|øre|Øre|öre|Öre|rp|rappen|snt|senttiä|grosz|groszy|paise|fen|sen|¢|gbx"
#define JOINED_HUNDREDTHS "c€|€c|ct€|€ct|€cent|€cents|cent€|ceur|cteur|eurc|eurct|usc|us¢|¢$"
#define CURRENCIES                                                                                  \
    "eur|euro|euros|usd|dollar|dollars|gbp|pound|pounds|chf|fr|nok|sek|dkk|isk|kr|pln|zł|zl|czk|"  \
    "kč|huf|ft|ron|lei|bgn|rsd|uah|try|tl|rub|cad|aud|nzd|mxn|brl|clp|cop|ars|zar|inr|rs|jpy|yen|" \
    "cny|rmb|yuan|krw|won|twd|hkd|sgd|myr|thb|php|idr|vnd|ils|aed|sar"
#define SYMBOLS "€|$|£|¥|₹|₩|₺|â‚¬|Â£"
#define PRICE_NOUNS                                                                                \
    "price|prices|preis|prix|precio|pris|prijs|prezzo|cena|hinta|rate|cost|costs|tariff|tarif|"    \
    "value|spot|total|energy|lmp|vat|tax"
#define OTHER_ENERGY "wh|gwh|twh|mj|gj|mmbtu|therm|kw|mw"

struct numerator {
    char word[32];
    bool divides; /* "/" or "per" follows it */
};

static bool is_one_of(const char *word, const char *words)
{
    for (size_t len; *words; words += len + (words[len] == '|')) {
        len = strcspn(words, "|");
        if (strlen(word) == len && strncasecmp(word, words, len) == 0)
            return true;
    }
    return false;
}

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || (unsigned char)c >= 0x80 || c == '$';
}

/* "priceEur" is two words, and "kEUR" is one. */
static const char *word_start(const char *text, const char *end)
{
    const char *at = end;
    while (at > text && is_in_word(at[-1]) &&
           !(at < end && isupper((unsigned char)*at) && islower((unsigned char)at[-1]) &&
             at - 1 > text && isalpha((unsigned char)at[-2])))
        at--;
    return at;
}

static struct numerator numerator_before(const char *text, const char *end)
{
    struct numerator out = {"", false};
    for (;;) {
        while (end > text && !is_in_word(end[-1]))
            out.divides |= *--end == '/';
        const char *start = word_start(text, end);
        snprintf(out.word, sizeof out.word, "%.*s", (int)(end - start), start);
        if (is_one_of(out.word, "per|pro|par|por|pr|je") && !out.divides)
            end = start;
        else if (text_ends(out.word, "per") && !out.divides)
            end -= strlen("per");
        else if (text_ends(out.word, "\u00a0"))
            end -= strlen("\u00a0");
        else
            return out;
        out.divides |= !text_ends(out.word, "\u00a0");
    }
}

/* Also "US$", and "R" for the rand. */
static bool is_currency(const char *word)
{
    size_t country = strspn(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return is_one_of(word, CURRENCIES "|r") || is_one_of(word, SYMBOLS) ||
           (country <= 3 && text_equal(word + country, "$"));
}

bool price_unit_names_currency(const char *text)
{
    return stamp_has_word(text, CURRENCIES "|" SYMBOLS);
}

/* A sign in an older code page, which the table has replaced: that of the euro, pound or cent. */
static bool is_lost_sign(const char *word)
{
    return text_equal(word, "\ufffd");
}

static struct price_unit money_unit(const char *text, const char *energy, double per_kwh)
{
    const struct price_unit whole = {UNIT_KNOWN, per_kwh}, cents = {UNIT_KNOWN, per_kwh / 100},
                            unknown = {UNIT_NOT_UNDERSTOOD, 0};
    struct numerator numerator = numerator_before(text, energy);
    const char *word = numerator.word;
    if (is_one_of(word, SHORT_HUNDREDTHS "|" HUNDREDTHS "|" JOINED_HUNDREDTHS) ||
        text_equal(word, "GBp"))
        return cents;
    if (is_one_of(word, "mill|mills"))
        return (struct price_unit){UNIT_KNOWN, per_kwh / 1000};
    bool named = is_currency(word);
    if (!named && *word && !is_lost_sign(word) && !is_one_of(word, PRICE_NOUNS) &&
        (numerator.divides || isdigit((unsigned char)*word)))
        return unknown;
    /* Nobody prices a MWh in cents. */
    if (stamp_has_word(text, HUNDREDTHS) || strstr(text, "GBp"))
        return per_kwh == 1 ? cents : unknown;
    if (per_kwh != 1)
        return whole;
    if (stamp_has_word(text, SHORT_HUNDREDTHS) && !text_equal(word, "C$"))
        return named ? unknown : cents;
    return named || price_unit_names_currency(text) ? whole
                                                    : (struct price_unit){UNIT_NO_CURRENCY, 1};
}

static struct price_unit mass_unit(const char *text, double per_kwh)
{
    double grams = stamp_has_word(text, "lb|lbs")         ? 453.59237
                   : stamp_has_word(text, "kg|kgco")      ? 1e3
                   : stamp_has_word(text, "t|tco|tonnes") ? 1e6
                                                          : stamp_has_word(text, "g|gco|grams");
    return (struct price_unit){grams ? UNIT_KNOWN : UNIT_NOT_UNDERSTOOD, grams * per_kwh};
}

struct price_unit price_unit_in(const char *text, bool carbon)
{
    const char *mwh = strcasestr(text, "mwh"), *kwh = strcasestr(text, "kwh");
    if (mwh && kwh)
        return (struct price_unit){UNIT_NOT_UNDERSTOOD, 0};
    if (mwh || kwh)
        return carbon ? mass_unit(text, mwh ? 0.001 : 1)
                      : money_unit(text, mwh ? mwh : kwh, mwh ? 0.001 : 1);
    bool half_stated = stamp_has_word(text, OTHER_ENERGY) ||
                       (carbon ? stamp_has_word(text, "lb|lbs|kg|kgco|tco|tonnes")
                               : stamp_has_word(text, HUNDREDTHS "|ct") || strstr(text, "GBp"));
    return (struct price_unit){half_stated ? UNIT_NOT_UNDERSTOOD : UNIT_NONE, 0};
}

double series_unit_scale(const char *text, bool carbon)
{
    return price_unit_in(text, carbon).scale;
}

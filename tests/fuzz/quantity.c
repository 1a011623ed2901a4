#include "andreas/model/quantity.h"
#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    int64_t units = -1, thousandths = -1;
    bool valid = quantity_parse(text, 1, &units);
    REQUIRE(valid == quantity_parse(text, 1000, &thousandths));
    if (valid) {
        REQUIRE(0 <= units && units <= thousandths && thousandths <= QUANTITY_MAX);
        bool zero = strspn(text, "+.0") == strspn(text, "+.0123456789");
        REQUIRE(zero == (units == 0));
        /* Past 18 digits, rounding may add one. */
        if (thousandths < QUANTITY_MAX)
            REQUIRE(llabs((thousandths + 999) / 1000 - units) <= (size > 15));
    }
    free(text);
    return 0;
}

/* What every libFuzzer target shares. Each checks properties too, since a wrong answer seldom
 * crashes. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "andreas/base/mem.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

/* A copy that ends with NUL and has no byte to spare, so that ASan sees any read past it. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    char *text = MEM_NEW(char, size + 1);
    memcpy(text, data, size);
    return text;
}

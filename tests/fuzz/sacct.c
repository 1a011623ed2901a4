/* The input is a file from sacct. */
#include "andreas/history/sacct.h"
#include "fuzz/history.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct site_history history;
    struct error err;
    site_init(&history, fuzz_config()->time_zone);
    REQUIRE(site_add_nodes(&history, "V100=3x8,A100=2x4", fuzz_config(), &err) == STATUS_OK);
    if (sacct_read(fuzz_file(data, size), DATE_ORDER_UNKNOWN, (struct site_progress){0}, &history,
                   &err) == STATUS_OK)
        check_history(&history);
    site_clear(&history);
    return 0;
}

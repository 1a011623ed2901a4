/* The input is a list of Nodes, Jobs and Pods from kubectl, or a recording's journal. */
#include "andreas/history/cluster.h"
#include "fuzz/history.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct site_history history;
    struct error err;
    site_init(&history, fuzz_config()->time_zone);
    REQUIRE(site_add_nodes(&history, "V100=3x8", fuzz_config(), &err) == STATUS_OK);
    if (cluster_history_read(fuzz_file(data, size), fuzz_config(), (struct site_progress){0},
                             &history, &err) == STATUS_OK)
        check_history(&history);
    site_clear(&history);
    return 0;
}

/* The what-if flags of `andreas simulate`: each changes an instance before it is replayed. */
#pragma once

#include "andreas/prices/prices.h"
#include "andreas/sim/instance.h"

/* "TYPE=COUNT": adds nodes like the type's last, or removes its last ones. */
enum status simulate_change_nodes(struct instance *instance, const char *change, struct error *err);
enum status simulate_change_price(struct instance *instance, const char *price, struct error *err);
/* Takes prices and PUE from the `energy` section of a service configuration. */
enum status simulate_change_energy(struct instance *instance, const char *path, struct error *err);
/* From the date of the instance's time 0 on. */
void simulate_change_prices(struct instance *instance, const struct prices *prices);

#include "andreas/model/tariff.h"

#include <assert.h>
#include <stdlib.h>

#include "andreas/base/mem.h"
#include "andreas/model/cost.h"

static inline double integral_to(const struct tariff *tariff, double time_s)
{
    const struct tariff_step *step = &tariff->steps[tariff_step_at(tariff, time_s)];
    return step->integral + step->price_per_kwh * (time_s - step->start_s);
}

void tariff_add(struct tariff *tariff, double start_s, double price_per_kwh)
{
    assert(tariff->count == 0 || start_s > tariff->steps[tariff->count - 1].start_s);
    double integral = tariff->count ? integral_to(tariff, start_s) : 0;
    *MEM_PUSH(tariff->steps, tariff->count) =
        (struct tariff_step){start_s, price_per_kwh, integral};
}

void tariff_clear(struct tariff *tariff)
{
    free(tariff->steps);
    *tariff = (struct tariff){0};
}

size_t tariff_step_at(const struct tariff *tariff, double time_s)
{
    if (tariff->count < 2 ||
        time_s < tariff->steps[1].start_s) /* as for most runs that start now */
        return 0;
    size_t low = 1, high = tariff->count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (tariff->steps[middle].start_s <= time_s)
            low = middle;
        else
            high = middle;
    }
    return low;
}

double tariff_price(const struct tariff *tariff, double time_s)
{
    return tariff->steps[tariff_step_at(tariff, time_s)].price_per_kwh;
}

double tariff_cost_per_watt(const struct tariff *tariff, double from_s, double to_s)
{
    return (integral_to(tariff, to_s) - integral_to(tariff, from_s)) / JOULES_PER_KWH;
}

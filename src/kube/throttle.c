#include "andreas/kube/throttle.h"

#include <math.h>

double throttle_take(struct throttle *throttle, enum kube_lane lane, double now_s)
{
    if (lane == KUBE_LANE_EXEMPT || throttle->qps <= 0)
        return 0;
    throttle->spent = fmax(0, throttle->spent - (now_s - throttle->updated_s) * throttle->qps);
    throttle->updated_s = now_s;
    for (enum kube_lane above = KUBE_LANE_NORMAL; above < lane; above++)
        if (throttle->waiting[above])
            return 1 / throttle->qps;
    double lacking = throttle->spent + 1 - fmax(1, throttle->burst);
    if (lacking > 0)
        return lacking / throttle->qps;
    throttle->spent++;
    return 0;
}

/* A job's accounts, as its status and a ledger's receipts keep them. */
#include "andreas/base/json.h"
#include "andreas/base/members.h"
#include "andreas/objects/job_status.h"

static const struct member account_members[] = {
    MEMBER_ALWAYS(struct accounts, kwh, "kWh"),
    MEMBER_ALWAYS(struct accounts, energy_cost, "energyCost"),
    MEMBER(struct accounts, credit, "credit"),
    MEMBER(struct accounts, rent, "rent"),
    MEMBER(struct accounts, charge, "charge"),
    MEMBER(struct accounts, co2_kg, "co2Kg"),
    MEMBER(struct accounts, interruptions, "interruptions"),
    MEMBER_ALWAYS(struct accounts, late_cost, "lateCost"),
    MEMBER(struct accounts, late_s, "lateSeconds"),
    MEMBER_ALWAYS(struct accounts, run_s, "runSeconds"),
    MEMBER(struct accounts, gpu_s, "gpuSeconds"),
    MEMBER_ALWAYS(struct accounts, restarts, "restarts"),
    MEMBER(struct accounts, gpu_joules, "gpuJoules"),
    MEMBER(struct accounts, baseline_cost, "baselineCost"),
    MEMBER(struct accounts, baseline_bill, "baselineBill"),
    MEMBER(struct accounts, baseline_work_s, "baselineWork"),
    MEMBER_INSTANT(struct accounts, until_s, "until"),
    {0},
};

static const struct member predicted_members[] = {
    MEMBER_ALWAYS(struct accounts, predicted_kwh, "kWh"),
    MEMBER_ALWAYS(struct accounts, predicted_cost, "energyCost"),
    MEMBER(struct accounts, predicted_run_s, "runSeconds"),
    MEMBER_TIME(struct accounts, predicted_finish_p90_s, "finish90"),
    {0},
};

static const struct member measured_members[] = {
    MEMBER_ALWAYS(struct accounts, measured_kwh, "kWh"),
    MEMBER_ALWAYS(struct accounts, measured_cost, "energyCost"),
    MEMBER(struct accounts, measured_gpu_joules, "gpuJoules"),
    {0},
};

struct accounts accounts_read(const json_t *json)
{
    struct accounts accounts = {0};
    members_read(account_members, json_at(json, "accounts"), &accounts);
    members_read(predicted_members, json_at(json, "predicted"), &accounts);
    members_read(measured_members, json_at(json, "measured"), &accounts);
    return accounts;
}

static void add_figures(json_t *json, const char *key, const struct member *members,
                        const struct accounts *accounts, const char *source)
{
    json_t *figures = members_write(members, accounts);
    json_object_set_new(figures, "source", json_string(source));
    json_object_set_new(json, key, figures);
}

void accounts_write(const struct accounts *accounts, json_t *json)
{
    add_figures(json, "accounts", account_members, accounts, "modelled");
    if (accounts->predicted_run_s > 0)
        add_figures(json, "predicted", predicted_members, accounts, "modelled");
    if (accounts->measured_gpu_joules > 0)
        add_figures(json, "measured", measured_members, accounts, "measured");
}

struct usage accounts_usage(const struct accounts *accounts)
{
    bool measured = accounts->measured_gpu_joules > 0 && accounts->kwh > 0;
    return (struct usage){{
        [USAGE_GPU_S] = accounts->gpu_s,
        [USAGE_KWH] = measured ? accounts->measured_kwh : accounts->kwh,
        [USAGE_CO2_KG] = accounts->co2_kg * (measured ? accounts->measured_kwh / accounts->kwh : 1),
        [USAGE_ENERGY_COST] = measured ? accounts->measured_cost : accounts->energy_cost,
        [USAGE_RENT] = accounts->rent,
        [USAGE_CHARGE] = accounts->charge,
    }};
}

double accounts_bill(const struct accounts *accounts)
{
    return accounts->energy_cost + accounts->rent;
}

double accounts_saving(const struct accounts *accounts)
{
    return accounts->baseline_bill != 0 ? accounts->baseline_bill - accounts_bill(accounts) : 0;
}

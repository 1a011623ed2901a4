/* Answers an energy_request from Prometheus. */
#pragma once

#include "andreas/telemetry/energy.h"
#include "andreas/telemetry/prometheus.h"

/* A request that owns its text. */
struct meter_question {
    char *namespace;
    char *pods; /* a regular expression */
    double from_s;
    double to_s;
    double gpu_seconds;
};

/* False, with nothing to clear, if the request cannot name any pod's energy. */
bool meter_question_init(struct meter_question *question, const struct energy_request *request);
void meter_question_clear(struct meter_question *question);

enum status meter_ask(struct prometheus *prometheus, const struct meter_question *question,
                      struct energy_reading *out, struct error *err);

/* Results of range queries over the same steps. */
struct meter_answers {
    json_t *millijoules;  /* the counter, for each pod and GPU or MIG instance */
    json_t *sample_times; /* when those values were scraped */
    json_t *sharers;      /* for each UUID, how many such series repeat its counter, if several */
};

struct energy_reading meter_add_up(const struct meter_answers *answers,
                                   const struct meter_question *question);

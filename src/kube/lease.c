/* The times written in the Lease are for people. A follower counts the duration on its own steady
 * clock from when it saw the record change, which is after the holder sent it; the holder counts
 * two thirds of it from before it sent it. So the holder stops first, whatever the clocks say and
 * however long either process was paused. */
#include "andreas/kube/lease.h"

#include <math.h>
#include <stdlib.h>

#include "andreas/base/clock.h"
#include "andreas/base/json.h"
#include "andreas/base/log.h"
#include "andreas/base/mem.h"
#include "andreas/base/text.h"
#include "andreas/base/timefmt.h"
#include "backoff.h"

/* Shares of the duration. */
static const double HOLD_SHARE = 2.0 / 3;
static const double PERIOD_SHARE = 2.0 / 15;
static const double TIMEOUT_SHARE = 0.2;

struct lease {
    struct lease_options options;
    struct kube_ref ref;
    pthread_t thread;
    struct signal_flag stop;
    pthread_mutex_t lock; /* guards the next three */
    unsigned term;
    double leads_until_s;
    double held_until_s; /* by whomever */

    /* The thread's own. */
    struct kube_scope scope;
    json_t *record; /* as last seen, even if deleted since; NULL if never seen */
    bool deleted;
    double changed_s;   /* when it was seen to change or go */
    unsigned announced; /* the term last reported, or 0 */
    struct backoff backoff;
};

unsigned lease_term(struct lease *lease)
{
    pthread_mutex_lock(&lease->lock);
    unsigned term = clock_steady_s() < lease->leads_until_s ? lease->term : 0;
    pthread_mutex_unlock(&lease->lock);
    return term;
}

bool lease_is_held(struct lease *lease)
{
    pthread_mutex_lock(&lease->lock);
    bool held = clock_steady_s() < lease->held_until_s;
    pthread_mutex_unlock(&lease->lock);
    return held;
}

static void announce(struct lease *lease)
{
    unsigned term = lease_term(lease);
    if (term == lease->announced)
        return;
    lease->announced = term;
    log_info(term ? "leading" : "no longer leading", "lease", lease->options.name, "identity",
             lease->options.identity);
    if (lease->options.changed)
        lease->options.changed(lease->options.context);
}

/* Leadership that lapsed, even unnoticed, comes back as a new term. */
static void lead_until(struct lease *lease, double until_s)
{
    announce(lease);
    pthread_mutex_lock(&lease->lock);
    double now_s = clock_steady_s();
    if (now_s >= lease->leads_until_s && now_s < until_s)
        lease->term++;
    lease->leads_until_s = until_s;
    pthread_mutex_unlock(&lease->lock);
    announce(lease);
}

static bool names_us(const struct lease *lease)
{
    return text_equal(json_text_at(lease->record, "spec.holderIdentity"), lease->options.identity);
}

/* When it lapses unless it is renewed; 0 if nobody holds it. */
static double held_until_s(const struct lease *lease)
{
    if (!*json_text_or_empty(lease->record, "spec.holderIdentity"))
        return 0;
    return lease->changed_s +
           json_number_at(lease->record, "spec.leaseDurationSeconds", lease->options.duration_s);
}

/* Takes over the record; NULL if there is none. */
static void observe(struct lease *lease, json_t *record)
{
    if (lease->deleted != !record ||
        (record && !json_equal(json_at(record, "spec"), json_at(lease->record, "spec"))))
        lease->changed_s = clock_steady_s();
    lease->deleted = !record;
    if (record) {
        json_decref(lease->record);
        lease->record = record;
    }
    pthread_mutex_lock(&lease->lock);
    lease->held_until_s = held_until_s(lease);
    pthread_mutex_unlock(&lease->lock);
    if (!names_us(lease))
        lead_until(lease, 0);
}

/* Deleting the Lease does not tell its holder to stop, so that is waited out too. */
static double time_until_free_s(const struct lease *lease)
{
    return names_us(lease) || !held_until_s(lease) ? 0 : held_until_s(lease) - clock_steady_s();
}

static enum status read_record(struct lease *lease, struct error *err)
{
    json_t *record = NULL;
    enum status st = kube_get(&lease->scope.api, &lease->ref, &record, err);
    if (st != STATUS_OK && st != STATUS_NOT_FOUND)
        return st;
    observe(lease, record);
    return STATUS_OK;
}

static json_t *next_record(const struct lease *lease, const char *holder)
{
    const json_t *old = lease->record;
    struct time_text now = timefmt_utc_micro(clock_wall_s());
    const char *acquired = names_us(lease) ? json_text_at(old, "spec.acquireTime") : NULL;
    json_int_t transitions = json_int_at(old, "spec.leaseTransitions", 0);
    json_t *metadata = lease->deleted ? json_pack("{ss}", "name", lease->options.name)
                                      : json_incref(json_at(old, "metadata"));
    return json_pack("{ss ss so s{ss si ss ss sI}}", "apiVersion", "coordination.k8s.io/v1", "kind",
                     "Lease", "metadata", metadata, "spec", "holderIdentity", holder,
                     "leaseDurationSeconds", (int)ceil(lease->options.duration_s), "acquireTime",
                     acquired ? acquired : now.text, "renewTime", now.text, "leaseTransitions",
                     transitions + (old && !names_us(lease)));
}

/* A PUT with no resourceVersion creates a Lease and cannot replace one. Unlike a POST, RBAC can
 * limit it to one name. */
static enum status write_record(struct lease *lease, const char *holder, struct error *err)
{
    json_t *wanted = next_record(lease, holder), *stored = NULL;
    enum status st = kube_update(&lease->scope.api, &lease->ref, wanted, &stored, err);
    if (st == STATUS_OK)
        observe(lease, stored);
    else if (lease->deleted && lease->scope.details.code == 422)
        st = STATUS_CONFLICT;
    json_decref(wanted);
    return st;
}

static enum status claim(struct lease *lease, struct error *err)
{
    double sent_s = clock_steady_s();
    enum status st = write_record(lease, lease->options.identity, err);
    if (st == STATUS_OK)
        lead_until(lease, sent_s + HOLD_SHARE * lease->options.duration_s);
    return st;
}

static enum status contend(struct lease *lease, struct error *err)
{
    if (lease_term(lease) && !lease->backoff.failures) {
        enum status st = claim(lease, err);
        if (st != STATUS_CONFLICT && st != STATUS_NOT_FOUND)
            return st;
    }
    enum status st = read_record(lease, err);
    return st == STATUS_OK && time_until_free_s(lease) <= 0 ? claim(lease, err) : st;
}

static enum status stand_by(struct lease *lease, struct error *err)
{
    lead_until(lease, 0);
    enum status st = read_record(lease, err);
    return st == STATUS_OK && names_us(lease) && !lease->deleted ? write_record(lease, "", err)
                                                                 : st;
}

double lease_round(struct lease *lease)
{
    const struct lease_options *options = &lease->options;
    struct error err;
    bool eligible = !options->eligible || options->eligible(options->context);
    enum status st = eligible ? contend(lease, &err) : stand_by(lease, &err);
    announce(lease);
    double period_s = PERIOD_SHARE * options->duration_s;
    if (st != STATUS_OK && st != STATUS_CONFLICT && !signal_flag_wait(&lease->stop, 0))
        return fmin(period_s, backoff_fail(&lease->backoff, "cannot reach the Lease", &err));
    lease->backoff.failures = 0;
    if (!eligible)
        return period_s / 4; /* so that a replica that has just started leads soon */
    double free_in_s = time_until_free_s(lease);
    return free_in_s > 0 ? fmin(free_in_s, period_s / 2) : period_s;
}

static void *elect(void *context)
{
    struct lease *lease = context;
    while (!signal_flag_wait(&lease->stop, lease_round(lease)))
        ;
    /* A claim that was cancelled may have landed, so the record is read again. */
    struct error err;
    lease->scope.cancel = NULL;
    if (time_until_free_s(lease) <= 0 && stand_by(lease, &err) != STATUS_OK && names_us(lease))
        log_warn("cannot give up the Lease", "error", err.text);
    return NULL;
}

struct lease *lease_new(const struct kube_api *api, const struct lease_options *options)
{
    struct lease *lease = MEM_NEW(struct lease, 1);
    lease->options = *options;
    lease->options.namespace = mem_string(options->namespace);
    lease->options.name = mem_string(options->name);
    lease->options.identity = mem_string(options->identity);
    lease->ref = (struct kube_ref){"/apis/coordination.k8s.io/v1", "leases",
                                   lease->options.namespace, .name = lease->options.name};
    signal_flag_init(&lease->stop);
    pthread_mutex_init(&lease->lock, NULL);
    kube_scope_init(&lease->scope, api, TIMEOUT_SHARE * options->duration_s, &lease->stop);
    return lease;
}

struct lease *lease_start(const struct kube_api *api, const struct lease_options *options)
{
    struct lease *lease = lease_new(api, options);
    if (pthread_create(&lease->thread, NULL, elect, lease) != 0)
        abort();
    return lease;
}

void lease_stop(struct lease *lease)
{
    if (!lease)
        return;
    signal_flag_raise(&lease->stop);
    pthread_join(lease->thread, NULL);
    lease_free(lease);
}

void lease_free(struct lease *lease)
{
    signal_flag_clear(&lease->stop);
    pthread_mutex_destroy(&lease->lock);
    json_decref(lease->record);
    free((char *)lease->options.namespace);
    free((char *)lease->options.name);
    free((char *)lease->options.identity);
    free(lease);
}

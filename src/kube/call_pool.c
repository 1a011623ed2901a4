#include "andreas/kube/call_pool.h"

#include <stdlib.h>

#include "andreas/base/clock.h"
#include "andreas/base/mem.h"
#include "andreas/kube/late_call.h"

struct call_worker {
    struct call_pool *pool;
    pthread_t thread;
    pthread_cond_t woken;

    /* Guarded by the pool's lock. The worker alone uses `call` while it has a `result`. */
    struct late_call *result; /* NULL while it is idle */
    struct kube_call call;    /* owns its path and body */
    bool awaited;
};

struct call_pool {
    struct kube_api api;
    const struct kube_api *inner;
    struct signal_flag *answered;
    pthread_mutex_t lock;
    struct call_worker **workers;
    size_t worker_count;
    bool closing;
};

static void perform(struct call_worker *worker, struct late_call *result)
{
    const struct kube_api *inner = worker->pool->inner;
    struct kube_details details = {0};
    struct kube_call call = worker->call;
    call.details = &details;
    result->status = inner->call(inner->context, &call, &result->reply, &result->err);
    result->code = details.code;
    free((char *)call.path);
    json_decref((json_t *)call.body);
}

static void *work(void *context)
{
    struct call_worker *worker = context;
    struct call_pool *pool = worker->pool;
    pthread_mutex_lock(&pool->lock);
    while (worker->result || !pool->closing) {
        struct late_call *result = worker->result;
        if (!result) {
            pthread_cond_wait(&worker->woken, &pool->lock);
            continue;
        }
        pthread_mutex_unlock(&pool->lock);
        perform(worker, result);
        pthread_mutex_lock(&pool->lock);
        worker->result = NULL;
        signal_flag_raise(&result->ended);
        if (!worker->awaited)
            signal_flag_raise(pool->answered);
        late_call_drop(result);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static void worker_free(struct call_worker *worker)
{
    pthread_cond_destroy(&worker->woken);
    free(worker);
}

/* NULL if no thread can be had. */
static struct call_worker *idle_worker(struct call_pool *pool)
{
    for (size_t i = 0; i < pool->worker_count; i++)
        if (!pool->workers[i]->result)
            return pool->workers[i];
    struct call_worker *worker = MEM_NEW(struct call_worker, 1);
    worker->pool = pool;
    pthread_cond_init(&worker->woken, NULL);
    if (pthread_create(&worker->thread, NULL, work, worker) == 0)
        return *MEM_PUSH(pool->workers, pool->worker_count) = worker;
    worker_free(worker);
    return NULL;
}

static struct call_worker *hand_over(struct call_pool *pool, const struct kube_call *call,
                                     struct late_call *result)
{
    pthread_mutex_lock(&pool->lock);
    struct call_worker *worker = idle_worker(pool);
    if (worker) {
        worker->result = late_call_keep(result);
        worker->call = *call;
        worker->call.path = mem_string(call->path);
        worker->call.body = json_deep_copy(call->body);
        worker->call.arena = NULL; /* the caller may be gone before the reply */
        worker->awaited = true;
        pthread_cond_signal(&worker->woken);
    }
    pthread_mutex_unlock(&pool->lock);
    return worker;
}

/* Whether it ended in time. */
static bool await(struct call_worker *worker, struct late_call *result, double patience_s)
{
    signal_flag_wait(&result->ended, patience_s);
    pthread_mutex_lock(&worker->pool->lock);
    bool ended = worker->result != result;
    if (!ended)
        worker->awaited = false;
    pthread_mutex_unlock(&worker->pool->lock);
    return ended;
}

static enum status call_with_patience(void *context, const struct kube_call *call, json_t **reply,
                                      struct error *err)
{
    struct call_pool *pool = context;
    struct kube_details *details = call->details;
    if (!details || !details->patience_s)
        return pool->inner->call(pool->inner->context, call, reply, err);
    double began_s = clock_steady_s();
    struct late_call *result = late_call_new();
    struct call_worker *worker = hand_over(pool, call, result);
    if (!worker) {
        late_call_drop(result);
        return error_set(err, STATUS_REJECTED, "cannot start a thread for the call");
    }
    bool ended = await(worker, result, details->patience_s);
    details->waited_s = clock_steady_s() - began_s;
    if (!ended) {
        details->late = result;
        return error_set(err, STATUS_UNAVAILABLE, "no answer yet");
    }
    enum status status = result->status;
    details->code = result->code;
    if (status != STATUS_OK)
        *err = result->err;
    else if (reply)
        *reply = json_incref(result->reply);
    late_call_drop(result);
    return status;
}

struct call_pool *call_pool_new(const struct kube_api *inner, struct signal_flag *answered)
{
    struct call_pool *pool = MEM_NEW(struct call_pool, 1);
    pool->api = (struct kube_api){call_with_patience, pool};
    pool->inner = inner;
    pool->answered = answered;
    pthread_mutex_init(&pool->lock, NULL);
    return pool;
}

void call_pool_free(struct call_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    for (size_t i = 0; i < pool->worker_count; i++)
        pthread_cond_signal(&pool->workers[i]->woken);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->worker_count; i++) {
        pthread_join(pool->workers[i]->thread, NULL);
        worker_free(pool->workers[i]);
    }
    pthread_mutex_destroy(&pool->lock);
    free(pool->workers);
    free(pool);
}

const struct kube_api *call_pool_api(struct call_pool *pool)
{
    return &pool->api;
}

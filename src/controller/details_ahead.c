#include "details_ahead.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#include "andreas/base/mem.h"

enum {
    BATCH_JOBS = 128,
};

struct details_ahead {
    const struct plan *plan;
    pthread_t thread;
    sem_t batches; /* that are done, and not yet counted in `ready` */
    size_t ready;
};

static void *weigh_all(void *context)
{
    struct details_ahead *ahead = context;
    for (size_t done = 0; done < ahead->plan->job_count;) {
        plan_weigh_alternative(ahead->plan, done++);
        if (done % BATCH_JOBS == 0 || done == ahead->plan->job_count)
            sem_post(&ahead->batches);
    }
    return NULL;
}

struct details_ahead *details_ahead_start(const struct plan *plan)
{
    struct details_ahead *ahead = MEM_NEW(struct details_ahead, 1);
    ahead->plan = plan;
    sem_init(&ahead->batches, 0, 0);
    if (pthread_create(&ahead->thread, NULL, weigh_all, ahead) == 0)
        return ahead;
    sem_destroy(&ahead->batches);
    free(ahead);
    return NULL;
}

void details_ahead_wait(struct details_ahead *ahead, size_t count)
{
    while (ahead && ahead->ready < count)
        if (sem_wait(&ahead->batches) == 0)
            ahead->ready += BATCH_JOBS;
}

void details_ahead_finish(struct details_ahead *ahead)
{
    if (!ahead)
        return;
    pthread_join(ahead->thread, NULL);
    sem_destroy(&ahead->batches);
    free(ahead);
}

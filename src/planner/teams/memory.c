#include "memory.h"

#include <math.h>
#include <sys/param.h>

struct job_memory job_memory_of(const struct job_memory *before, const struct draft *draft,
                                size_t job, const struct plan_job *planned)
{
    const struct snapshot_job *input = &draft->source->jobs[job];
    struct job_memory memory = {
        .start_s = planned->chosen.known ? planned->chosen.start_s : INFINITY,
        .blocked_since_s = INFINITY,
        .taken_gpus = before ? before->taken_gpus : 0,
        .by_choice = plan_reason_is_choice(planned->reason),
        .late = planned->nodes && planned->chosen.known && planned->chosen.on_time_chance < 0.5,
    };
    if (planned->nodes && draft->edits[job].start_s != 0)
        memory.taken_gpus =
            MAX(memory.taken_gpus,
                snapshot_requests(&input->spec.configs[planned->chosen.config]).gpus);
    if (!planned->nodes && !memory.by_choice)
        memory.blocked_since_s = before ? fmin(before->blocked_since_s, draft->now_s)
                                 : input->status.has_run ? draft->now_s
                                                         : input->spec.submit_s;
    return memory;
}

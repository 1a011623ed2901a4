#include "support/check.h"

#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "andreas/base/mem.h"

enum {
    THREADS = 8,
    PROCESSES = 100,
};

static void *trim(void *start)
{
    pthread_barrier_wait(start);
    mem_trim();
    return NULL;
}

static void trim_at_once(void)
{
    pthread_barrier_t start;
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, trim, &start);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* As the informers do after their first lists. Only a process's first trim is at risk. */
static void threads_may_all_trim_first(void **state)
{
    (void)state;
    for (int i = 0; i < PROCESSES; i++) {
        pid_t child = fork();
        if (!child) {
            signal(SIGSEGV, SIG_DFL);
            trim_at_once();
            _exit(0);
        }
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
}

static void a_recycled_array_comes_back_zeroed_and_large_enough(void **state)
{
    (void)state;
    for (size_t size = 200 << 10; size < 2 << 20; size += size / 11) {
        char *arrays[3];
        for (size_t i = 0; i < COUNT_OF(arrays); i++) {
            arrays[i] = mem_array(size, 1);
            assert_true(!*arrays[i] && !memcmp(arrays[i], arrays[i] + 1, size - 1));
            memset(arrays[i], 1, size);
        }
        for (size_t i = 0; i < COUNT_OF(arrays); i++)
            mem_recycle(arrays[i]);
    }
    mem_recycle(NULL);
    mem_trim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_may_all_trim_first),
        cmocka_unit_test(a_recycled_array_comes_back_zeroed_and_large_enough),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

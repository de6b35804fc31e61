#include "tests/support/test.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/thread_pool.h"

enum {
    THREADS = 5,
    MAX_TASKS = 40,
};

struct counts {
    int runs[MAX_TASKS];
    atomic_int busy[THREADS];
    atomic_int clashes;
};

static void count_task(void *context, size_t task, size_t thread)
{
    struct counts *counts = context;
    counts->clashes += atomic_fetch_add(&counts->busy[thread], 1);
    counts->runs[task]++;
    counts->busy[thread]--;
}

static void every_task_runs_once_before_the_loop_returns(void **state)
{
    (void)state;
    struct error error;
    struct thread_pool *pool = thread_pool_create(THREADS, &error);
    test_require(pool != NULL, &error);

    for (size_t round = 0; round < 5000; round++) {
        /* Now and then long enough for the threads to fall asleep. */
        if (round % 1000 == 0) {
            clock_sleep_ms(3);
        }

        struct counts counts = {0};
        size_t count = round % MAX_TASKS;
        thread_pool_run(pool, count, count_task, &counts);

        assert_int_equal(counts.clashes, 0);
        for (size_t task = 0; task < MAX_TASKS; task++) {
            assert_int_equal(counts.runs[task], task < count);
        }
    }
    thread_pool_destroy(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_task_runs_once_before_the_loop_returns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

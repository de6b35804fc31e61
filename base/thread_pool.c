/* A forward pass is hundreds of loops, some only microseconds long, so idle threads spin for a
 * while before they sleep. A loop waits for its tasks and never for a particular thread, and
 * spinning threads yield, so a pool that has fewer cores than threads still makes progress.
 *
 * Each thread has a share of neighbouring tasks, which it takes from the front: a kernel can then
 * prefetch for its next task. A thread that has run out takes from the back of the others'. */
#include "base/thread_pool.h"

#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "base/memory.h"

enum {
    SPINS_PER_YIELD = 64,
    /* Processors fetch cache lines in pairs. */
    SHARE_BYTES = 128,
    SPIN_BEFORE_SLEEP_NS = 500 * 1000,
};

struct helper {
    struct thread_pool *pool;
    pthread_t handle;
    size_t index;
};

/* The unclaimed tasks of one thread: the first in the low half, and their end in the high half. */
struct share {
    _Atomic uint64_t tasks;
    char padding[SHARE_BYTES - sizeof(uint64_t)];
};

struct thread_pool {
    struct helper *helpers;
    size_t helper_count;
    struct share *shares;
    size_t size;

    /* The current loop. These are read only after claiming a task, which keeps the loop alive. */
    thread_pool_task *task;
    void *context;

    atomic_size_t loops_begun;
    atomic_size_t unfinished;
    atomic_size_t sleepers;
    atomic_bool stopping;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
};

static void relax(unsigned spin)
{
    if (spin % SPINS_PER_YIELD == 0) {
        sched_yield();
    }
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static bool claim(struct share *share, bool from_front, size_t *task)
{
    uint64_t tasks = atomic_load(&share->tasks);
    for (;;) {
        uint64_t first = (uint32_t)tasks;
        uint64_t end = tasks >> 32;
        if (first == end) {
            return false;
        }

        *task = from_front ? first++ : --end;
        if (atomic_compare_exchange_weak(&share->tasks, &tasks, end << 32 | first)) {
            return true;
        }
    }
}

static void run_unclaimed(struct thread_pool *pool, size_t thread)
{
    for (size_t i = 0; i < pool->size; i++) {
        struct share *share = &pool->shares[(thread + i) % pool->size];
        size_t done = 0;
        for (size_t task = 0; claim(share, i == 0, &task); done++) {
            pool->task(pool->context, task, thread);
        }

        if (done > 0) {
            atomic_fetch_sub(&pool->unfinished, done);
        }
    }
}

static bool has_news(struct thread_pool *pool, size_t loops_seen)
{
    return atomic_load(&pool->loops_begun) != loops_seen || atomic_load(&pool->stopping);
}

static void await_news(struct thread_pool *pool, size_t loops_seen)
{
    uint64_t deadline_ns = clock_now_ns() + SPIN_BEFORE_SLEEP_NS;
    for (unsigned spin = 1; spin % SPINS_PER_YIELD != 0 || clock_now_ns() < deadline_ns; spin++) {
        if (has_news(pool, loops_seen)) {
            return;
        }
        relax(spin);
    }

    pthread_mutex_lock(&pool->mutex);
    atomic_fetch_add(&pool->sleepers, 1);
    while (!has_news(pool, loops_seen)) {
        pthread_cond_wait(&pool->wake, &pool->mutex);
    }
    atomic_fetch_sub(&pool->sleepers, 1);
    pthread_mutex_unlock(&pool->mutex);
}

static void wake_sleepers(struct thread_pool *pool)
{
    if (atomic_load(&pool->sleepers) > 0) {
        pthread_mutex_lock(&pool->mutex);
        pthread_cond_broadcast(&pool->wake);
        pthread_mutex_unlock(&pool->mutex);
    }
}

static void *run_helper(void *argument)
{
    struct helper *helper = argument;
    while (!atomic_load(&helper->pool->stopping)) {
        size_t loops_seen = atomic_load(&helper->pool->loops_begun);
        run_unclaimed(helper->pool, helper->index);
        await_news(helper->pool, loops_seen);
    }
    return NULL;
}

struct thread_pool *thread_pool_create(size_t size, struct error *error)
{
    assert(size > 0);
    struct thread_pool *pool = memory_allocate(1, sizeof *pool);
    pool->helpers = memory_allocate(size - 1, sizeof *pool->helpers);
    pool->shares = memory_allocate(size, sizeof *pool->shares);
    pool->size = size;
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->wake, NULL);

    for (size_t index = 1; index < size; index++) {
        struct helper *helper = &pool->helpers[pool->helper_count];
        *helper = (struct helper){.pool = pool, .index = index};

        errno = pthread_create(&helper->handle, NULL, run_helper, helper);
        if (errno != 0) {
            error_set_errno(error, "starting thread %zu of %zu", index + 1, size);
            thread_pool_destroy(pool);
            return NULL;
        }
        pool->helper_count++;
    }
    return pool;
}

void thread_pool_destroy(struct thread_pool *pool)
{
    if (pool == NULL) {
        return;
    }

    atomic_store(&pool->stopping, true);
    wake_sleepers(pool);
    for (size_t i = 0; i < pool->helper_count; i++) {
        pthread_join(pool->helpers[i].handle, NULL);
    }

    pthread_cond_destroy(&pool->wake);
    pthread_mutex_destroy(&pool->mutex);
    free(pool->shares);
    free(pool->helpers);
    free(pool);
}

size_t thread_pool_size(const struct thread_pool *pool)
{
    return pool->size;
}

void thread_pool_run(struct thread_pool *pool, size_t count, thread_pool_task *task, void *context)
{
    if (count == 1) {
        task(context, 0, 0);
        return;
    }

    assert(count <= UINT32_MAX);
    pool->task = task;
    pool->context = context;
    atomic_store(&pool->unfinished, count);

    for (size_t thread = 0; thread < pool->size; thread++) {
        uint64_t first = size_divide_up(count * thread, pool->size);
        uint64_t end = size_divide_up(count * (thread + 1), pool->size);
        atomic_store_explicit(&pool->shares[thread].tasks, end << 32 | first, memory_order_release);
    }
    atomic_fetch_add(&pool->loops_begun, 1);
    wake_sleepers(pool);

    run_unclaimed(pool, 0);
    for (unsigned spin = 1; atomic_load(&pool->unfinished) > 0; spin++) {
        relax(spin);
    }
}

bool thread_pool_ends_share(const struct thread_pool *pool, size_t count, size_t task)
{
    return (task + 1) * pool->size / count != task * pool->size / count;
}

/* A fixed set of threads that share out the numbered tasks of one loop.
 * One thread at a time calls thread_pool_run, and works on the loop too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct thread_pool;

/* `thread` is below the pool's size, and no two tasks run at once with the same one. */
typedef void thread_pool_task(void *context, size_t task, size_t thread);

/* `size` counts the calling thread. */
struct thread_pool *thread_pool_create(size_t size, struct error *error);

/* Accepts NULL. */
void thread_pool_destroy(struct thread_pool *pool);

size_t thread_pool_size(const struct thread_pool *pool);

/* Runs tasks 0 to count - 1, and returns when all have ended. A thread mostly runs neighbouring
 * tasks, in order. */
void thread_pool_run(struct thread_pool *pool, size_t count, thread_pool_task *task, void *context);

/* Whether, in a loop of `count` tasks, the one after `task` is meant for another thread or none. */
bool thread_pool_ends_share(const struct thread_pool *pool, size_t count, size_t task);

#include "daemon/dispatch/store_thread.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <time.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"

enum {
    RETRY_SECONDS = 1
};

struct task_queue {
    struct task *first;
    struct task *last;
};

struct store_thread {
    struct store *store;
    bool closes_store;
    int wake_fd;
    pthread_t thread;
    atomic_bool is_stopping;

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t changed;
    struct task_queue waiting;
    struct task_queue done;
    struct totals totals;
    struct error pause_cause;
    uint64_t failures;
    uint64_t busy_since_ms; /* 0 between tasks */
    bool has_ended;
};

static void push(struct task_queue *queue, struct task *task)
{
    task->next = NULL;
    if (queue->first) {
        queue->last->next = task;
    } else {
        queue->first = task;
    }
    queue->last = task;
}

/* NULL once it is stopped and none is left. */
static struct task *await_task(struct store_thread *self)
{
    pthread_mutex_lock(&self->lock);
    while (!self->waiting.first && !self->is_stopping) {
        pthread_cond_wait(&self->changed, &self->lock);
    }

    struct task *task = self->waiting.first;
    if (task) {
        self->waiting.first = task->next;
        self->busy_since_ms = clock_now_ms();
    }
    pthread_mutex_unlock(&self->lock);
    return task;
}

static void hand_back(struct store_thread *self, struct task *task)
{
    pthread_mutex_lock(&self->lock);
    bool is_first = self->done.first == NULL;
    push(&self->done, task);
    self->totals = store_totals(self->store);
    self->pause_cause.code = ERROR_NONE;
    self->busy_since_ms = 0;
    pthread_mutex_unlock(&self->lock);

    if (is_first) {
        eventfd_write(self->wake_fd, 1);
    }
}

static void report_and_rest(struct store_thread *self, const struct error *error)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += RETRY_SECONDS;

    pthread_mutex_lock(&self->lock);
    self->pause_cause = *error;
    self->failures++;
    eventfd_write(self->wake_fd, 1);

    int status = 0;
    while (status == 0 && !self->is_stopping) {
        status = pthread_cond_timedwait(&self->changed, &self->lock, &until);
    }
    pthread_mutex_unlock(&self->lock);
}

static bool persevere(struct store_thread *self, struct task *task, struct error *error)
{
    for (;;) {
        bool is_last_try = self->is_stopping;
        if (task_perform(task, self->store, &self->is_stopping, error)) {
            return true;
        }
        if (is_last_try || store_is_lost(self->store)) {
            return false;
        }
        report_and_rest(self, error);
    }
}

static bool work(struct store_thread *self, struct error *error)
{
    for (struct task *task; (task = await_task(self));) {
        if (!persevere(self, task, error)) {
            task_free(task);
            return false;
        }
        hand_back(self, task);
    }

    struct task *last = task_create(TASK_COMMIT);
    if (!task_perform(last, self->store, &self->is_stopping, error)) {
        task_free(last);
        return false;
    }
    hand_back(self, last);
    return true;
}

static void *run(void *context)
{
    struct store_thread *self = context;

    struct error error;
    bool ok = work(self, &error);
    if (self->closes_store) {
        store_close(self->store);
    }

    pthread_mutex_lock(&self->lock);
    self->pause_cause = ok ? (struct error){0} : error;
    self->has_ended = true;
    pthread_mutex_unlock(&self->lock);

    eventfd_write(self->wake_fd, 1);
    return NULL;
}

static void free_tasks(struct task *task)
{
    while (task) {
        struct task *next = task->next;
        task_free(task);
        task = next;
    }
}

static void free_store_thread(struct store_thread *self)
{
    free_tasks(self->waiting.first);
    free_tasks(self->done.first);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

struct store_thread *store_thread_start(struct store *store, bool closes_store, int wake_fd,
                                        struct error *error)
{
    struct store_thread *self = memory_allocate(1, sizeof *self);
    self->store = store;
    self->closes_store = closes_store;
    self->wake_fd = wake_fd;
    self->totals = store_totals(store);
    pthread_mutex_init(&self->lock, NULL);

    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&self->changed, &attributes);
    pthread_condattr_destroy(&attributes);

    /* With SIGXFSZ blocked too, a limit on the size of files fails a write as a full disk does. */
    if (!thread_start_without_signals(&self->thread, run, self)) {
        error_set_errno(error, "starting a thread");
        free_store_thread(self);
        return NULL;
    }
    return self;
}

void store_thread_give(struct store_thread *store_thread, struct task *task)
{
    pthread_mutex_lock(&store_thread->lock);
    push(&store_thread->waiting, task);
    pthread_mutex_unlock(&store_thread->lock);
    pthread_cond_signal(&store_thread->changed);
}

void store_thread_stop(struct store_thread *store_thread)
{
    pthread_mutex_lock(&store_thread->lock);
    store_thread->is_stopping = true;
    pthread_mutex_unlock(&store_thread->lock);
    pthread_cond_signal(&store_thread->changed);
}

void store_thread_take_news(struct store_thread *store_thread, struct store_status *out)
{
    pthread_mutex_lock(&store_thread->lock);
    *out = (struct store_status){
        .done = store_thread->done.first,
        .totals = store_thread->totals,
        .failures = store_thread->failures,
        .busy_ms =
            store_thread->busy_since_ms > 0 ? clock_now_ms() - store_thread->busy_since_ms : 0,
        .has_ended = store_thread->has_ended,
    };
    if (store_thread->pause_cause.code != ERROR_NONE) {
        out->pause_cause = store_thread->pause_cause;
    }
    store_thread->done.first = NULL;
    pthread_mutex_unlock(&store_thread->lock);
}

void store_thread_destroy(struct store_thread *store_thread)
{
    if (!store_thread) {
        return;
    }

    store_thread_stop(store_thread);
    pthread_join(store_thread->thread, NULL);
    free_store_thread(store_thread);
}

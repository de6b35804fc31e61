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
    struct store_task *first;
    struct store_task *last;
};

struct store_thread {
    struct job_store base;
    struct store *store;
    bool closes_store;
    int wake_fd;
    pthread_t thread;
    atomic_bool is_stopping;

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t changed;
    struct task_queue waiting;
    struct task_queue done;
    struct store_status status;
    uint64_t busy_since_ms; /* 0 between tasks */
};

static void push(struct task_queue *queue, struct store_task *task)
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
static struct store_task *await_task(struct store_thread *self)
{
    pthread_mutex_lock(&self->lock);
    while (!self->waiting.first && !self->is_stopping) {
        pthread_cond_wait(&self->changed, &self->lock);
    }

    struct store_task *task = self->waiting.first;
    if (task) {
        self->waiting.first = task->next;
        self->busy_since_ms = clock_now_ms();
    }
    pthread_mutex_unlock(&self->lock);
    return task;
}

static void hand_back(struct store_thread *self, struct store_task *task)
{
    pthread_mutex_lock(&self->lock);
    bool is_first = self->done.first == NULL;
    push(&self->done, task);
    self->status.totals = store_totals(self->store);
    self->status.pause_cause = (struct error){0};
    self->busy_since_ms = 0;
    pthread_mutex_unlock(&self->lock);

    if (is_first) {
        eventfd_write(self->wake_fd, 1);
    }
}

static void report_and_wait(struct store_thread *self, const struct error *error)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += RETRY_SECONDS;

    pthread_mutex_lock(&self->lock);
    self->status.pause_cause = *error;
    self->status.failures++;
    eventfd_write(self->wake_fd, 1);

    int status = 0;
    while (status == 0 && !self->is_stopping) {
        status = pthread_cond_timedwait(&self->changed, &self->lock, &until);
    }
    pthread_mutex_unlock(&self->lock);
}

/* Takes the task, and tries it until it succeeds, the thread is stopped or the store is lost. */
static bool complete(struct store_thread *self, struct store_task *task, struct error *error)
{
    for (;;) {
        bool is_last_try = self->is_stopping;
        if (store_task_perform(task, self->store, &self->is_stopping, error)) {
            hand_back(self, task);
            return true;
        }
        if (is_last_try || store_is_lost(self->store)) {
            store_task_free(task);
            return false;
        }
        report_and_wait(self, error);
    }
}

static bool work(struct store_thread *self, struct error *error)
{
    for (struct store_task *task; (task = await_task(self));) {
        if (!complete(self, task, error)) {
            return false;
        }
    }
    return complete(self, store_task_create(STORE_TASK_COMMIT), error);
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
    self->status.pause_cause = ok ? (struct error){0} : error;
    self->status.has_ended = true;
    pthread_mutex_unlock(&self->lock);

    eventfd_write(self->wake_fd, 1);
    return NULL;
}

static void free_store_thread(struct store_thread *self)
{
    store_task_free_all(self->waiting.first);
    store_task_free_all(self->done.first);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static void give(struct job_store *store, struct store_task *task)
{
    struct store_thread *self = (struct store_thread *)store;
    pthread_mutex_lock(&self->lock);
    push(&self->waiting, task);
    pthread_mutex_unlock(&self->lock);
    pthread_cond_signal(&self->changed);
}

static void take_status(struct job_store *store, struct store_status *out)
{
    struct store_thread *self = (struct store_thread *)store;
    pthread_mutex_lock(&self->lock);
    *out = self->status;
    out->busy_ms = self->busy_since_ms > 0 ? clock_now_ms() - self->busy_since_ms : 0;
    out->done = self->done.first;
    self->done.first = NULL;
    pthread_mutex_unlock(&self->lock);
}

static void stop(struct job_store *store)
{
    struct store_thread *self = (struct store_thread *)store;
    pthread_mutex_lock(&self->lock);
    self->is_stopping = true;
    pthread_mutex_unlock(&self->lock);
    pthread_cond_signal(&self->changed);
}

static void destroy(struct job_store *store)
{
    struct store_thread *self = (struct store_thread *)store;
    stop(store);
    pthread_join(self->thread, NULL);
    free_store_thread(self);
}

struct job_store *store_thread_start(struct store *store, bool closes_store, int wake_fd,
                                     struct error *error)
{
    struct store_thread *self = memory_allocate(1, sizeof *self);
    self->base = (struct job_store){
        .give = give,
        .take_status = take_status,
        .stop = stop,
        .destroy = destroy,
        .header = store_header(store),
        .job_revision = store_job_revision(store),
        .item_count = store_item_count(store),
        .finished = store_finished(store),
        .totals = store_totals(store),
        .good_item = store_good_item(store),
    };
    if (store_header(store)->n_points > 1) {
        self->base.typical_row = store_last_row_items(store);
    }

    self->store = store;
    self->closes_store = closes_store;
    self->wake_fd = wake_fd;
    self->status.totals = self->base.totals;
    pthread_mutex_init(&self->lock, NULL);

    clock_init_condition(&self->changed);

    /* With SIGXFSZ blocked too, a limit on the size of files fails a write as a full disk does. */
    if (!thread_start_without_signals(&self->thread, run, self)) {
        error_set_errno(error, "starting a thread");
        free_store_thread(self);
        return NULL;
    }
    return &self->base;
}

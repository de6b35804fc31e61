#include "daemon/dispatch/clerk.h"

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

struct clerk {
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
    struct error trouble;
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
static struct task *await_task(struct clerk *self)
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

static void hand_back(struct clerk *self, struct task *task)
{
    pthread_mutex_lock(&self->lock);
    bool is_first = self->done.first == NULL;
    push(&self->done, task);
    self->totals = store_totals(self->store);
    self->trouble.code = ERROR_NONE;
    self->busy_since_ms = 0;
    pthread_mutex_unlock(&self->lock);

    if (is_first) {
        eventfd_write(self->wake_fd, 1);
    }
}

static void report_and_rest(struct clerk *self, const struct error *error)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += RETRY_SECONDS;

    pthread_mutex_lock(&self->lock);
    self->trouble = *error;
    self->failures++;
    eventfd_write(self->wake_fd, 1);

    int status = 0;
    while (status == 0 && !self->is_stopping) {
        status = pthread_cond_timedwait(&self->changed, &self->lock, &until);
    }
    pthread_mutex_unlock(&self->lock);
}

static bool persevere(struct clerk *self, struct task *task, struct error *error)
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

static bool work(struct clerk *self, struct error *error)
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
    struct clerk *self = context;

    struct error error;
    bool ok = work(self, &error);
    if (self->closes_store) {
        store_close(self->store);
    }

    pthread_mutex_lock(&self->lock);
    self->trouble = ok ? (struct error){0} : error;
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

static void free_clerk(struct clerk *self)
{
    free_tasks(self->waiting.first);
    free_tasks(self->done.first);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

struct clerk *clerk_start(struct store *store, bool closes_store, int wake_fd, struct error *error)
{
    struct clerk *self = memory_allocate(1, sizeof *self);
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
    if (!thread_start_deaf(&self->thread, run, self)) {
        error_set_errno(error, "starting a thread");
        free_clerk(self);
        return NULL;
    }
    return self;
}

void clerk_give(struct clerk *clerk, struct task *task)
{
    pthread_mutex_lock(&clerk->lock);
    push(&clerk->waiting, task);
    pthread_mutex_unlock(&clerk->lock);
    pthread_cond_signal(&clerk->changed);
}

void clerk_stop(struct clerk *clerk)
{
    pthread_mutex_lock(&clerk->lock);
    clerk->is_stopping = true;
    pthread_mutex_unlock(&clerk->lock);
    pthread_cond_signal(&clerk->changed);
}

void clerk_take_news(struct clerk *clerk, struct clerk_news *out)
{
    pthread_mutex_lock(&clerk->lock);
    *out = (struct clerk_news){
        .done = clerk->done.first,
        .totals = clerk->totals,
        .failures = clerk->failures,
        .busy_ms = clerk->busy_since_ms > 0 ? clock_now_ms() - clerk->busy_since_ms : 0,
        .has_ended = clerk->has_ended,
    };
    if (clerk->trouble.code != ERROR_NONE) {
        out->trouble = clerk->trouble;
    }
    clerk->done.first = NULL;
    pthread_mutex_unlock(&clerk->lock);
}

void clerk_destroy(struct clerk *clerk)
{
    if (!clerk) {
        return;
    }

    clerk_stop(clerk);
    pthread_join(clerk->thread, NULL);
    free_clerk(clerk);
}

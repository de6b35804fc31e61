#include "worker/runner.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/memory.h"
#include "base/range_set.h"

struct grant_list {
    Sheaf__Envelope **envelopes;
    size_t count;
    size_t capacity;
};

struct runner {
    Sheaf__Envelope *load;
    struct runner_options options;
    pthread_t thread;

    /* The thread's own. */
    struct engine *engine;
    struct range_set running;

    /* Under the lock. */
    pthread_mutex_t lock;
    pthread_cond_t has_news;
    bool should_stop;
    struct grant_list grants;
    struct finished_list finished;
    struct runner_status status;
};

void finished_list_free(struct finished_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        buffer_free(&list->items[i].outcome);
    }
    free(list->items);
    *list = (struct finished_list){0};
}

static void grant_list_free(struct grant_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        wire_free(list->envelopes[i]);
    }
    free(list->envelopes);
}

/* The engine's thread */

static void announce(struct runner *self, enum runner_phase phase, const struct error *error)
{
    pthread_mutex_lock(&self->lock);
    self->status.phase = phase;
    self->status.capacity = self->engine ? engine_capacity(self->engine) : 0;
    if (error) {
        self->status.error = *error;
    }
    pthread_mutex_unlock(&self->lock);

    eventfd_write(self->options.wake_fd, 1);
}

static void pack_outcome(const struct runner *self, const struct engine_outcome *outcome,
                         struct buffer *out)
{
    size_t count = outcome->needed_bytes > 0 ? 0 : outcome->result_count;

    /* Shallow copies, to which the worker's name can be added. */
    struct signed_result {
        Sheaf__Result result;
        Sheaf__Provenance provenance;
    } *copies = memory_allocate(count, sizeof *copies);

    Sheaf__Outcome message = SHEAF__OUTCOME__INIT;
    message.has_item = true;
    message.item = outcome->tag;
    message.has_needed_bytes = outcome->needed_bytes > 0;
    message.needed_bytes = outcome->needed_bytes;
    message.n_results = count;
    message.results = memory_allocate(count, sizeof(Sheaf__Result *));

    for (size_t i = 0; i < count; i++) {
        struct signed_result *copy = &copies[i];
        copy->result = outcome->results[i];
        sheaf__provenance__init(&copy->provenance);
        if (copy->result.provenance) {
            copy->provenance = *copy->result.provenance;
        }

        copy->provenance.worker = (char *)self->options.worker_name;
        copy->result.provenance = &copy->provenance;
        message.results[i] = &copy->result;
    }

    wire_pack(&message.base, out);
    free(message.results);
    free(copies);
}

static void on_finished(void *context, const struct engine_outcome *outcome)
{
    struct runner *self = context;
    range_set_remove(&self->running, (struct range){outcome->tag, outcome->tag + 1});

    struct finished_item item = {.item = outcome->tag};
    pack_outcome(self, outcome, &item.outcome);

    pthread_mutex_lock(&self->lock);
    struct finished_list *list = &self->finished;
    list->items = memory_grow(list->items, &list->capacity, list->count + 1, sizeof item);
    list->items[list->count++] = item;
    pthread_mutex_unlock(&self->lock);
}

static void submit_shard(struct runner *self, const Sheaf__Shard *shard)
{
    for (size_t i = 0; i < shard->n_items; i++) {
        const Sheaf__ShardItem *sent = shard->items[i];
        if (range_set_contains(&self->running, sent->number)) {
            continue;
        }

        struct engine_item item = {
            .tag = sent->number,
            .row = shard->rows[sent->row_position],
            .point_id = sent->point_id,
            .first_sample = sent->first_sample,
            .sample_count = sent->sample_count,
        };
        range_set_add(&self->running, (struct range){item.tag, item.tag + 1});
        engine_submit(self->engine, &item);
    }
}

/* Gives the engine what was granted, and sleeps while it has nothing. False when told to stop. */
static bool take_work(struct runner *self)
{
    pthread_mutex_lock(&self->lock);
    while (!self->should_stop && self->grants.count == 0 && engine_item_count(self->engine) == 0) {
        pthread_cond_wait(&self->has_news, &self->lock);
    }

    bool should_stop = self->should_stop;
    struct grant_list grants = self->grants;
    self->grants = (struct grant_list){0};
    pthread_mutex_unlock(&self->lock);

    for (size_t i = 0; i < grants.count; i++) {
        const Sheaf__Grant *grant = grants.envelopes[i]->grant;
        for (size_t j = 0; j < grant->n_leases; j++) {
            submit_shard(self, grant->leases[j]->shard);
        }
    }
    grant_list_free(&grants);
    return !should_stop;
}

static bool step(struct runner *self, struct error *error)
{
    struct engine_listener listener = {.finished = on_finished, .context = self};
    if (!engine_step(self->engine, &listener, error)) {
        return false;
    }

    pthread_mutex_lock(&self->lock);
    self->status.steps++;
    bool has_finished_items = self->finished.count > 0;
    pthread_mutex_unlock(&self->lock);

    if (has_finished_items) {
        eventfd_write(self->options.wake_fd, 1);
    }
    return true;
}

static void *run_engine(void *context)
{
    struct runner *self = context;
    struct error error = {0};

    self->engine = engine_open(self->load->load->header, &self->options.engine, &error);
    if (!self->engine) {
        announce(self, RUNNER_REFUSED, &error);
        return NULL;
    }
    announce(self, RUNNER_READY, NULL);

    bool ok = true;
    while (ok && take_work(self)) {
        if (engine_item_count(self->engine) > 0) {
            ok = step(self, &error);
        }
    }

    engine_close(self->engine);
    self->engine = NULL;
    announce(self, ok ? RUNNER_STOPPED : RUNNER_BROKEN, &error);
    return NULL;
}

/* The link's thread */

static void release(struct runner *runner)
{
    grant_list_free(&runner->grants);
    finished_list_free(&runner->finished);
    range_set_free(&runner->running);
    pthread_cond_destroy(&runner->has_news);
    pthread_mutex_destroy(&runner->lock);
    wire_free(runner->load);
    free(runner);
}

struct runner *runner_start(Sheaf__Envelope *load, const struct runner_options *options,
                            struct error *error)
{
    struct runner *runner = memory_allocate(1, sizeof *runner);
    runner->load = load;
    runner->options = *options;
    runner->status.phase = RUNNER_LOADING;
    pthread_mutex_init(&runner->lock, NULL);
    pthread_cond_init(&runner->has_news, NULL);

    int failure = pthread_create(&runner->thread, NULL, run_engine, runner);
    if (failure != 0) {
        errno = failure;
        error_set_errno(error, "starting the engine's thread");
        release(runner);
        return NULL;
    }
    return runner;
}

void runner_stop(struct runner *runner)
{
    pthread_mutex_lock(&runner->lock);
    runner->should_stop = true;
    pthread_cond_signal(&runner->has_news);
    pthread_mutex_unlock(&runner->lock);
}

void runner_destroy(struct runner *runner)
{
    if (!runner) {
        return;
    }

    runner_stop(runner);
    pthread_join(runner->thread, NULL);
    release(runner);
}

const char *runner_job_id(const struct runner *runner)
{
    return runner->load->job_id;
}

void runner_submit(struct runner *runner, Sheaf__Envelope *grant)
{
    pthread_mutex_lock(&runner->lock);
    struct grant_list *list = &runner->grants;
    list->envelopes =
        memory_grow(list->envelopes, &list->capacity, list->count + 1, sizeof(Sheaf__Envelope *));
    list->envelopes[list->count++] = grant;
    pthread_cond_signal(&runner->has_news);
    pthread_mutex_unlock(&runner->lock);
}

void runner_read_status(struct runner *runner, struct runner_status *out)
{
    pthread_mutex_lock(&runner->lock);
    *out = runner->status;
    pthread_mutex_unlock(&runner->lock);
}

struct finished_list runner_collect(struct runner *runner)
{
    pthread_mutex_lock(&runner->lock);
    struct finished_list finished = runner->finished;
    runner->finished = (struct finished_list){0};
    pthread_mutex_unlock(&runner->lock);
    return finished;
}

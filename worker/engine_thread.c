#include "worker/engine_thread.h"

#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <time.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/range_set.h"
#include "decoding/settings/settings.h"
#include "engine/profile.h"
#include "job/models/model_roots.h"
#include "proto/framing.h"

enum {
    /* Leaves room in a message for provenance, and for the rest of a batch. */
    OUTCOME_LIMIT_BYTES = TRANSPORT_INBOUND_BYTES - (1 << 20)
};

static_assert((int)SETTINGS_MAX_BEAMS <= (int)MAX_ITEM_SAMPLES, "a search's item must fit a grant");

struct message_list {
    Sheaf__Envelope **envelopes;
    size_t count;
    size_t capacity;
};

struct engine_thread {
    Sheaf__Envelope *load;
    struct engine_thread_options options;
    pthread_t thread;

    /* The thread's own. */
    struct engine *engine;
    struct range_set running;
    bool has_handed_back;

    /* Under the lock. */
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool should_wind_down;
    bool should_stop; /* at once; implies the above */
    struct message_list inbox;
    struct finished_list finished;
    struct engine_thread_status status;
};

void finished_list_free(struct finished_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        buffer_free(&list->items[i].outcome);
    }
    free(list->items);
    *list = (struct finished_list){0};
}

static void message_list_free(struct message_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        wire_free(list->envelopes[i]);
    }
    free(list->envelopes);
}

/* The engine's thread */

static void set_phase(struct engine_thread *self, enum engine_thread_phase phase,
                      const struct error *error)
{
    pthread_mutex_lock(&self->lock);
    self->status.phase = phase;
    self->status.is_idle = true;
    self->status.error = *error;
    if (self->engine) {
        self->status.capacity = engine_capacity(self->engine);
        self->status.memory_bytes = engine_memory_bytes(self->engine);
    }
    pthread_mutex_unlock(&self->lock);

    eventfd_write(self->options.wake_fd, 1);
}

/* The result's key, with an error in place of what came out. */
static Sheaf__Result failed_result(const Sheaf__Result *result, Sheaf__Error *cause)
{
    Sheaf__Result failed = SHEAF__RESULT__INIT;
    failed.has_index = failed.has_point_id = failed.has_sample = failed.has_finish_reason = true;
    failed.index = result->index;
    failed.point_id = result->point_id;
    failed.sample = result->sample;
    failed.finish_reason = SHEAF__RESULT__FINISH_REASON__FINISH_ERROR;
    failed.error = cause;
    return failed;
}

/* With a `cause`, every result fails. */
static void pack_outcome(const struct engine_thread *self, const struct engine_outcome *outcome,
                         Sheaf__Error *cause, struct buffer *out)
{
    size_t count = outcome->needed_bytes > 0 ? 0 : outcome->result_count;

    /* Shallow copies, to which the worker's name can be added. */
    struct result_copy {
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
        struct result_copy *copy = &copies[i];
        copy->result = cause ? failed_result(&outcome->results[i], cause) : outcome->results[i];
        sheaf__provenance__init(&copy->provenance);
        if (copy->result.provenance) {
            copy->provenance = *copy->result.provenance;
        }

        copy->provenance.worker = (char *)self->options.worker_name;
        copy->result.provenance = &copy->provenance;
        message.results[i] = &copy->result;
    }

    framing_append(out, &message.base);
    free(message.results);
    free(copies);
}

/* Provenance is left out, so that whether an item fails does not depend on how it was run. */
static bool is_too_large(const struct engine_outcome *outcome)
{
    size_t bytes = 0;
    for (size_t i = 0; i < outcome->result_count; i++) {
        Sheaf__Result result = outcome->results[i];
        result.provenance = NULL;
        bytes += sheaf__result__get_packed_size(&result);
    }
    return bytes > OUTCOME_LIMIT_BYTES;
}

/* Results too large for any message would otherwise block the worker's later ones for ever. */
static void pack_as_too_large(const struct engine_thread *self,
                              const struct engine_outcome *outcome, struct buffer *out)
{
    Sheaf__Error cause = SHEAF__ERROR__INIT;
    cause.code = (char *)error_code_name(ERROR_BAD_SETTING);
    cause.message = memory_format("the results take too many bytes: at most %d can be sent; lower "
                                  "logprobs or max_tokens",
                                  OUTCOME_LIMIT_BYTES);

    buffer_free(out);
    pack_outcome(self, outcome, &cause, out);
    free(cause.message);
}

static void add_finished(struct engine_thread *self, struct finished_item item,
                         uint64_t generated_tokens)
{
    pthread_mutex_lock(&self->lock);
    struct finished_list *list = &self->finished;
    list->items = memory_grow(list->items, &list->capacity, list->count + 1, sizeof item);
    list->items[list->count++] = item;
    list->generated_tokens += generated_tokens;
    pthread_mutex_unlock(&self->lock);
}

static void on_finished(void *context, const struct engine_outcome *outcome)
{
    struct engine_thread *self = context;
    range_set_remove(&self->running, (struct range){outcome->tag, outcome->tag + 1});

    struct finished_item item = {.item = outcome->tag};
    pack_outcome(self, outcome, NULL, &item.outcome);
    if (item.outcome.size > OUTCOME_LIMIT_BYTES && is_too_large(outcome)) {
        pack_as_too_large(self, outcome, &item.outcome);
    }

    uint64_t generated_tokens = 0;
    for (size_t i = 0; i < outcome->result_count; i++) {
        generated_tokens += outcome->results[i].completion_tokens;
    }
    add_finished(self, item, generated_tokens);
}

static void submit_shard(struct engine_thread *self, const Sheaf__Shard *shard)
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

static void cancel(struct engine_thread *self, uint64_t item)
{
    if (range_set_contains(&self->running, item)) {
        range_set_remove(&self->running, (struct range){item, item + 1});
        engine_cancel(self->engine, item);
    }
}

static void pass_to_engine(struct engine_thread *self, const Sheaf__Envelope *message)
{
    if (message->body_case == SHEAF__ENVELOPE__BODY_WITHDRAWAL) {
        for (size_t i = 0; i < message->withdrawal->n_items; i++) {
            cancel(self, message->withdrawal->items[i]);
        }
        return;
    }

    for (size_t i = 0; i < message->grant->n_leases; i++) {
        const Sheaf__Lease *lease = message->grant->leases[i];
        while (lease->alone && self->running.count > 0) {
            cancel(self, self->running.ranges[0].begin);
        }
        submit_shard(self, lease->shard);
    }
}

static void hand_back_unstarted(struct engine_thread *self)
{
    struct range_set items = {0};
    engine_cancel_unstarted(self->engine, &items);

    for (size_t i = 0; i < items.count; i++) {
        range_set_remove(&self->running, items.ranges[i]);
        for (uint64_t item = items.ranges[i].begin; item < items.ranges[i].end; item++) {
            add_finished(self, (struct finished_item){.item = item}, 0);
        }
    }
    range_set_free(&items);
}

/* Passes grants and withdrawals to the engine, or sleeps until there are some. False to end. */
static bool take_work(struct engine_thread *self)
{
    pthread_mutex_lock(&self->lock);
    while (!self->should_wind_down && self->inbox.count == 0 && self->running.count == 0) {
        self->status.is_idle = true;
        pthread_cond_wait(&self->wake, &self->lock);
    }
    self->status.is_idle = false;

    bool should_stop = self->should_stop;
    bool should_wind_down = self->should_wind_down;
    struct message_list inbox = self->inbox;
    self->inbox = (struct message_list){0};
    pthread_mutex_unlock(&self->lock);

    for (size_t i = 0; i < inbox.count; i++) {
        pass_to_engine(self, inbox.envelopes[i]);
    }
    message_list_free(&inbox);

    if (should_wind_down && !self->has_handed_back) {
        self->has_handed_back = true;
        hand_back_unstarted(self);
    }
    return !should_stop && !(should_wind_down && self->running.count == 0);
}

static bool step(struct engine_thread *self, struct error *error)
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

/* Sleeps for `retry_ms`; false when it is to end instead. */
static bool await_retry(struct engine_thread *self)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += (time_t)size_divide_up(self->options.retry_ms, 1000);

    pthread_mutex_lock(&self->lock);
    int status = 0;
    while (!self->should_wind_down && status == 0) {
        status = pthread_cond_timedwait(&self->wake, &self->lock, &until);
    }
    bool should_retry = !self->should_wind_down;
    pthread_mutex_unlock(&self->lock);
    return should_retry;
}

/* Tries until it succeeds or is to end, since a missing model may yet be put in place. False only
 * when the backend has failed, after which this process need not try again. */
static bool open_engine(struct engine_thread *self, struct error *error)
{
    const Sheaf__JobHeader *header = self->load->load->header;

    do {
        if (model_roots_check_seal(self->options.model_roots, header->seal, error)) {
            self->engine = engine_open(header, &self->options.engine, error);
        }
        if (!self->engine && error->code == ERROR_BACKEND) {
            return false;
        }
        set_phase(self, self->engine ? ENGINE_THREAD_READY : ENGINE_THREAD_REFUSED, error);
    } while (!self->engine && await_retry(self));

    return true;
}

static void log_profile(const struct engine_thread *self)
{
    char *text = profile_format(engine_profile(self->engine));
    log_write(LOG_LEVEL_INFO, "worker %s: %s", self->options.worker_name, text);
    free(text);
}

static void *run_engine(void *context)
{
    struct engine_thread *self = context;
    struct error error = {0};

    bool ok = open_engine(self, &error);
    bool is_open = self->engine != NULL;
    while (is_open && ok && take_work(self)) {
        if (engine_item_count(self->engine) > 0) {
            ok = step(self, &error);
        }
    }

    if (is_open && self->options.engine.logs_profile) {
        log_profile(self);
    }
    engine_close(self->engine);
    self->engine = NULL;
    set_phase(self, ok ? ENGINE_THREAD_STOPPED : ENGINE_THREAD_BROKEN, &error);
    return NULL;
}

/* The worker loop's thread */

static void release(struct engine_thread *self)
{
    message_list_free(&self->inbox);
    finished_list_free(&self->finished);
    range_set_free(&self->running);
    pthread_cond_destroy(&self->wake);
    pthread_mutex_destroy(&self->lock);
    wire_free(self->load);
    free(self);
}

struct engine_thread *engine_thread_start(Sheaf__Envelope *load,
                                          const struct engine_thread_options *options,
                                          struct error *error)
{
    struct engine_thread *self = memory_allocate(1, sizeof *self);
    self->load = load;
    self->options = *options;
    self->status.phase = ENGINE_THREAD_LOADING;
    pthread_mutex_init(&self->lock, NULL);
    clock_init_condition(&self->wake);

    int failure = pthread_create(&self->thread, NULL, run_engine, self);
    if (failure != 0) {
        errno = failure;
        error_set_errno(error, "starting the engine's thread");
        release(self);
        return NULL;
    }
    return self;
}

static void ask_to_end(struct engine_thread *self, bool at_once)
{
    pthread_mutex_lock(&self->lock);
    self->should_wind_down = true;
    self->should_stop |= at_once;
    pthread_cond_signal(&self->wake);
    pthread_mutex_unlock(&self->lock);
}

void engine_thread_stop(struct engine_thread *self)
{
    ask_to_end(self, true);
}

void engine_thread_wind_down(struct engine_thread *self)
{
    ask_to_end(self, false);
}

void engine_thread_abandon(struct engine_thread *self)
{
    pthread_detach(self->thread);
}

void engine_thread_destroy(struct engine_thread *self)
{
    if (!self) {
        return;
    }

    engine_thread_stop(self);
    pthread_join(self->thread, NULL);
    release(self);
}

const Sheaf__Envelope *engine_thread_load(const struct engine_thread *self)
{
    return self->load;
}

void engine_thread_submit(struct engine_thread *self, Sheaf__Envelope *message)
{
    pthread_mutex_lock(&self->lock);
    struct message_list *list = &self->inbox;
    list->envelopes =
        memory_grow(list->envelopes, &list->capacity, list->count + 1, sizeof(Sheaf__Envelope *));
    list->envelopes[list->count++] = message;
    pthread_cond_signal(&self->wake);
    pthread_mutex_unlock(&self->lock);
}

void engine_thread_read_status(struct engine_thread *self, struct engine_thread_status *out)
{
    pthread_mutex_lock(&self->lock);
    *out = self->status;
    pthread_mutex_unlock(&self->lock);
}

struct finished_list engine_thread_collect(struct engine_thread *self)
{
    pthread_mutex_lock(&self->lock);
    struct finished_list finished = self->finished;
    self->finished = (struct finished_list){0};
    pthread_mutex_unlock(&self->lock);
    return finished;
}

#include "model/backend/cuda/logits.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "model/backend/cuda/buffers.h"
#include "model/backend/cuda/staging.h"

enum {
    /* Starting and awaiting a copy takes longer than moving a row, and copies take turns. So where
     * a slot's last pass had most of its rows read, they are fetched this much at a time. */
    RUN_BYTES = 4 << 20
};

/* On the host. */
struct slot_logits {
    struct logit_summary *summaries;
    size_t row_count;
    float *rows; /* from the first that is asked for */

    size_t read_count;
    size_t run_rows;  /* fetched together, from a multiple of this */
    bool *is_fetched; /* for each run */
};

struct cuda_logits {
    /* Those of the model's logits; 0 before its first pass. */
    size_t max_rows;
    size_t stride;

    struct logit_summary *summaries; /* on the device */
    struct slot_logits slots[PASS_SLOTS];
    pthread_mutex_t fetch_lock;
};

void cuda_logits_open(struct cuda_backend *cuda)
{
    cuda->logits = memory_allocate(1, sizeof *cuda->logits);
    pthread_mutex_init(&cuda->logits->fetch_lock, NULL);
}

void cuda_logits_close(struct cuda_backend *cuda)
{
    struct cuda_logits *self = cuda->logits;
    for (size_t slot = 0; slot < PASS_SLOTS; slot++) {
        cuda->module->release_host(cuda->queue, self->slots[slot].summaries);
        cuda->module->release_host(cuda->queue, self->slots[slot].rows);
        free(self->slots[slot].is_fetched);
    }
    cuda->module->release(cuda->queue, self->summaries);
    pthread_mutex_destroy(&self->fetch_lock);
    free(self);
}

static void make_room(struct cuda_backend *cuda, const struct activations *logits)
{
    struct cuda_logits *self = cuda->logits;
    self->max_rows = cuda_buffers_capacity(cuda, logits);
    self->stride = logits->stride;

    size_t size = self->max_rows * sizeof *self->summaries;
    self->summaries = cuda->module->allocate(cuda->queue, size);
    for (size_t slot = 0; slot < PASS_SLOTS; slot++) {
        self->slots[slot].summaries = cuda->module->allocate_host(cuda->queue, size);
        self->slots[slot].is_fetched = memory_allocate(self->max_rows, sizeof(bool));
    }
}

static void reuse_slot(struct slot_logits *slot, const struct activations *logits)
{
    bool were_most_read = slot->read_count > slot->row_count / 2;
    size_t row_bytes = logits->stride * sizeof(float);

    slot->run_rows = were_most_read ? size_divide_up(RUN_BYTES, row_bytes) : 1;
    slot->row_count = logits->rows;
    slot->read_count = 0;
    memset(slot->is_fetched, 0, logits->rows * sizeof(bool));
}

const struct logit_summary *cuda_logits_summarise(struct backend *backend,
                                                  const struct activations *logits)
{
    struct cuda_backend *cuda = cuda_of(backend);
    struct cuda_logits *self = cuda->logits;
    if (self->max_rows == 0) {
        make_room(cuda, logits);
    }
    assert(logits->stride == self->stride && logits->rows == cuda->pass->scored_count);

    struct slot_logits *slot = &self->slots[cuda->pass->slot];
    reuse_slot(slot, logits);

    struct cuda_summarising work = {
        .logits = cuda_buffers_view(cuda, logits),
        .named = cuda_staging_tables(cuda)->named,
        .kept = cuda_buffers_spare(cuda, cuda->pass->slot),
        .out = self->summaries,
    };
    cuda->module->summarise(cuda->queue, &work);
    cuda->module->download(cuda->queue, slot->summaries, self->summaries,
                           logits->rows * sizeof *self->summaries);
    cuda->module->mark(cuda->queue, cuda->pass->slot);
    return slot->summaries;
}

static void fetch_run(struct cuda_backend *cuda, size_t slot, size_t run)
{
    struct cuda_logits *self = cuda->logits;
    struct slot_logits *own = &self->slots[slot];
    size_t row_bytes = self->stride * sizeof(float);

    if (own->rows == NULL) {
        own->rows = cuda->module->allocate_host(cuda->queue, self->max_rows * row_bytes);
    }
    if (own->rows == NULL) {
        return;
    }

    size_t first = run * own->run_rows;
    size_t count = size_min(own->run_rows, own->row_count - first);
    cuda->module->fetch(cuda->queue, own->rows + first * self->stride,
                        cuda_buffers_spare(cuda, slot) + first * self->stride, count * row_bytes);
    own->is_fetched[run] = true;
}

const float *cuda_logits_read_row(struct backend *backend, size_t slot, size_t row,
                                  struct error *error)
{
    struct cuda_backend *cuda = cuda_of(backend);
    struct cuda_logits *self = cuda->logits;
    struct slot_logits *own = &self->slots[slot];
    assert(row < own->row_count);

    pthread_mutex_lock(&self->fetch_lock);
    own->read_count++;
    if (!own->is_fetched[row / own->run_rows]) {
        fetch_run(cuda, slot, row / own->run_rows);
    }
    const float *found = cuda_check(cuda, error) ? own->rows + row * self->stride : NULL;
    pthread_mutex_unlock(&self->fetch_lock);
    return found;
}

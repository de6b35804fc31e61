#include "model/backend/cuda/logits.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/backend/cuda/buffers.h"
#include "model/backend/cuda/staging.h"

/* On the host. */
struct slot_logits {
    struct logit_summary *summaries;
    size_t row_count;
    float *rows; /* from the first that is asked for */
    bool *is_fetched;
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
    slot->row_count = logits->rows;
    memset(slot->is_fetched, 0, logits->rows * sizeof(bool));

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

static void fetch_row(struct cuda_backend *cuda, size_t slot, size_t row)
{
    struct cuda_logits *self = cuda->logits;
    struct slot_logits *own = &self->slots[slot];
    size_t row_bytes = self->stride * sizeof(float);

    if (own->rows == NULL) {
        own->rows = cuda->module->allocate_host(cuda->queue, self->max_rows * row_bytes);
    }
    if (own->rows != NULL) {
        cuda->module->fetch(cuda->queue, own->rows + row * self->stride,
                            cuda_buffers_spare(cuda, slot) + row * self->stride, row_bytes);
        own->is_fetched[row] = true;
    }
}

const float *cuda_logits_read_row(struct backend *backend, size_t slot, size_t row,
                                  struct error *error)
{
    struct cuda_backend *cuda = cuda_of(backend);
    struct cuda_logits *self = cuda->logits;
    struct slot_logits *own = &self->slots[slot];
    assert(row < own->row_count);

    pthread_mutex_lock(&self->fetch_lock);
    if (!own->is_fetched[row]) {
        fetch_row(cuda, slot, row);
    }
    const float *found = cuda_check(cuda, error) ? own->rows + row * self->stride : NULL;
    pthread_mutex_unlock(&self->fetch_lock);
    return found;
}

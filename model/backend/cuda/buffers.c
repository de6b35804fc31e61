#include "model/backend/cuda/buffers.h"

#include <assert.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"

struct buffer_record {
    const float *data;
    uint16_t *narrow;
    bool is_narrow_outdated;
    size_t max_rows;
    float *mirrors[PASS_SLOTS]; /* on the host, from their first use */
};

struct cuda_buffers {
    struct buffer_record *records;
    size_t count;
    size_t capacity;

    float *spares[PASS_SLOTS];
    size_t spare_bytes;
};

void cuda_buffers_open(struct cuda_backend *cuda)
{
    cuda->buffers = memory_allocate(1, sizeof *cuda->buffers);
}

void cuda_buffers_close(struct cuda_backend *cuda)
{
    struct cuda_buffers *buffers = cuda->buffers;
    for (size_t slot = 0; slot < PASS_SLOTS; slot++) {
        cuda->module->release(cuda->queue, buffers->spares[slot]);
        for (size_t i = 0; i < buffers->count; i++) {
            cuda->module->release_host(cuda->queue, buffers->records[i].mirrors[slot]);
        }
    }
    free(buffers->records);
    free(buffers);
}

static void enlarge_spares(struct cuda_backend *cuda, size_t size)
{
    struct cuda_buffers *buffers = cuda->buffers;
    for (size_t slot = 0; slot < PASS_SLOTS; slot++) {
        cuda->module->release(cuda->queue, buffers->spares[slot]);
        buffers->spares[slot] = cuda->module->allocate(cuda->queue, size);
    }
    cuda->backend.allocated_bytes += PASS_SLOTS * (size - buffers->spare_bytes);
    buffers->spare_bytes = size;
}

bool cuda_buffers_allocate(struct backend *backend, size_t max_rows, size_t width,
                           struct activations *out, struct error *error)
{
    struct cuda_backend *cuda = cuda_of(backend);
    struct cuda_buffers *buffers = cuda->buffers;
    *out = (struct activations){.width = width, .stride = size_round_up(width, CUDA_PADDING)};

    size_t count = size_round_up(max_rows, CUDA_PADDING) * out->stride;
    out->data = cuda_take(cuda, count * sizeof(float));
    if (count * sizeof(float) > buffers->spare_bytes) {
        enlarge_spares(cuda, count * sizeof(float));
    }

    buffers->records = memory_grow(buffers->records, &buffers->capacity, buffers->count + 1,
                                   sizeof *buffers->records);
    buffers->records[buffers->count++] = (struct buffer_record){
        .data = out->data,
        .narrow = cuda->is_bf16 ? cuda_take(cuda, count * sizeof(uint16_t)) : NULL,
        .max_rows = max_rows,
    };
    return cuda_check(cuda, error);
}

static struct buffer_record *record_of(struct cuda_backend *cuda,
                                       const struct activations *activations)
{
    struct buffer_record *record = cuda->buffers->records;
    while (record->data != activations->data) {
        record++;
        assert(record < cuda->buffers->records + cuda->buffers->count);
    }
    return record;
}

const float *cuda_buffers_read(struct backend *backend, const struct activations *activations)
{
    struct cuda_backend *cuda = cuda_of(backend);
    struct buffer_record *record = record_of(cuda, activations);
    size_t row_bytes = activations->stride * sizeof(float);

    float **mirror = &record->mirrors[cuda->pass->slot];
    if (*mirror == NULL) {
        *mirror = cuda->module->allocate_host(cuda->queue, record->max_rows * row_bytes);
    }
    cuda->module->download(cuda->queue, *mirror, activations->data, activations->rows * row_bytes);
    cuda->module->mark(cuda->queue, cuda->pass->slot);
    return *mirror;
}

struct cuda_rows cuda_buffers_view(struct cuda_backend *cuda, const struct activations *activations)
{
    return (struct cuda_rows){
        .data = activations->data,
        .narrow = record_of(cuda, activations)->narrow,
        .count = (uint32_t)activations->rows,
        .width = (uint32_t)activations->width,
        .stride = (uint32_t)activations->stride,
    };
}

struct cuda_rows cuda_buffers_write(struct cuda_backend *cuda, struct activations *out, size_t rows)
{
    struct buffer_record *record = record_of(cuda, out);
    assert(rows <= record->max_rows);
    record->is_narrow_outdated = false;
    out->rows = rows;
    return cuda_buffers_view(cuda, out);
}

void cuda_buffers_outdate_narrow(struct cuda_backend *cuda, const struct activations *activations)
{
    record_of(cuda, activations)->is_narrow_outdated = true;
}

const void *cuda_buffers_operand(struct cuda_backend *cuda, const struct activations *in)
{
    if (!cuda->is_bf16) {
        return in->data;
    }

    struct buffer_record *record = record_of(cuda, in);
    if (record->is_narrow_outdated) {
        struct cuda_epilogue rewrite = {
            .sums = in->data, .epilogue = EPILOGUE_STORE, .out = cuda_buffers_view(cuda, in)};
        cuda->module->end(cuda->queue, &rewrite);
        record->is_narrow_outdated = false;
    }
    return record->narrow;
}

float *cuda_buffers_spare(struct cuda_backend *cuda, size_t slot)
{
    return cuda->buffers->spares[slot];
}

size_t cuda_buffers_capacity(struct cuda_backend *cuda, const struct activations *activations)
{
    return record_of(cuda, activations)->max_rows;
}

/* The CUDA backends. This half is plain C and part of every build. Whatever needs CUDA is in the
 * module (module/module.h), which is loaded only when a model is. */
#include <assert.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "model/backend/cuda/buffers.h"
#include "model/backend/cuda/cache.h"
#include "model/backend/cuda/library.h"
#include "model/backend/cuda/logits.h"
#include "model/backend/cuda/matrix.h"
#include "model/backend/cuda/self_check.h"
#include "model/backend/cuda/staging.h"

enum {
    /* For the kernels that CUDA loads at their first use, and for the tables of passes. */
    MARGIN_BYTES = 512 << 20,
    MOST_HEADS = 65535, /* the height of a grid */
};

static struct backend *open_cuda(const struct backend_options *options, bool is_bf16,
                                 struct error *error);

static void close_cuda(struct backend *backend)
{
    struct cuda_backend *cuda = cuda_of(backend);
    cuda_logits_close(cuda);
    cuda_cache_close(cuda);
    cuda_staging_close(cuda);
    cuda_buffers_close(cuda);
    cuda_matrices_close(cuda);

    for (size_t i = 0; i < cuda->taken_count; i++) {
        cuda->module->release(cuda->queue, cuda->taken[i]);
    }
    cuda->module->close(cuda->queue);
    free(cuda->taken);
    free(cuda);
}

static bool free_bytes(struct backend *backend, size_t *out, struct error *error)
{
    struct cuda_backend *cuda = cuda_of(backend);
    struct cuda_memory memory = cuda->module->measure(cuda->queue);

    /* Or the first of several workers would leave the others nothing. */
    size_t share = memory.total_bytes / cuda->sharers;
    size_t rest_of_share = share - size_min(share, backend->allocated_bytes + MARGIN_BYTES);
    size_t usable = size_min(memory.free_bytes, cuda->sharers > 1 ? rest_of_share : SIZE_MAX);

    *out = usable - size_min(usable, MARGIN_BYTES);
    return cuda_check(cuda, error);
}

/* The self-check runs here, because only now is the size of the model's heads known. */
static bool open_cache(struct backend *backend, size_t group, const struct attention_shape *shape,
                       size_t block_count, struct error *error)
{
    const struct cuda_backend *cuda = cuda_of(backend);
    if (shape->head_size > CUDA_MOST_HEAD_SIZE || shape->head_count > MOST_HEADS) {
        return error_set(error, ERROR_BAD_INPUT,
                         "the cuda backend takes up to %d heads of up to %d dimensions, and the "
                         "model has %zu of %zu",
                         MOST_HEADS, CUDA_MOST_HEAD_SIZE, shape->head_count, shape->head_size);
    }

    if (group > 0 &&
        shape->head_count != shape->kv_head_count * cuda_cache_queries_per_head(cuda)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "the cuda backend needs the same number of query heads for each key head "
                         "in all layers");
    }

    if (!cuda->is_for_self_check) {
        struct backend *second = open_cuda(&cuda->options, cuda->is_bf16, error);
        if (second == NULL || !cuda_self_check(second, shape, error)) {
            return false;
        }
    }
    return cuda_cache_open(backend, group, shape, block_count, error);
}

static void begin(struct backend *backend, const struct pass *pass)
{
    struct cuda_backend *cuda = cuda_of(backend);
    cuda->pass = pass;
    cuda_cache_flush_copies(cuda);
    cuda_staging_upload(cuda, cuda_cache_queries_per_head(cuda));
}

static void rope_table(struct backend *backend, const struct rotary *rotary,
                       struct activations *out)
{
    struct cuda_backend *cuda = cuda_of(backend);
    struct cuda_rotation work = {
        .rows = cuda_staging_tables(cuda)->rows,
        .frequencies = rotary->frequencies,
        .out = cuda_buffers_write(cuda, out, cuda->pass->row_count),
    };
    cuda->module->rope_table(cuda->queue, &work);
}

static void normalise(struct backend *backend, const struct norm *norm, enum epilogue epilogue,
                      const struct activations *in, struct activations *out)
{
    assert(in->width == out->width);
    struct cuda_backend *cuda = cuda_of(backend);
    struct cuda_normalisation work = {
        .norm = *norm,
        .epilogue = epilogue,
        .in = in->data,
        .out = cuda_buffers_write(cuda, out, in->rows),
    };
    cuda->module->normalise(cuda->queue, &work);
}

static void select_rows(struct backend *backend, enum row_selection selection,
                        const struct activations *in, struct activations *out)
{
    assert(in->width == out->width);
    struct cuda_backend *cuda = cuda_of(backend);
    const struct cuda_tables *tables = cuda_staging_tables(cuda);
    bool takes_outputs = selection == SELECT_OUTPUTS;
    size_t count = takes_outputs ? cuda->pass->output_count : cuda->pass->scored_count;

    struct cuda_selection work = {
        .chosen = takes_outputs ? tables->outputs : tables->scored,
        .in = in->data,
        .out = cuda_buffers_write(cuda, out, count),
    };
    cuda->module->select(cuda->queue, &work);
}

static bool finish(struct backend *backend, size_t slot, struct error *error)
{
    struct cuda_backend *cuda = cuda_of(backend);
    cuda->module->wait(cuda->queue, slot);
    return cuda_check(cuda, error);
}

static const struct backend_operations operations = {
    .close = close_cuda,
    .load_matrix = cuda_matrix_load,
    .load_vector = cuda_vector_load,
    .allocate = cuda_buffers_allocate,
    .open_cache = open_cache,
    .copy_block = cuda_cache_copy_block,
    .begin = begin,
    .embed = cuda_matrix_embed,
    .rope_table = rope_table,
    .normalise = normalise,
    .linear = cuda_matrix_linear,
    .gated_linear = cuda_matrix_gated_linear,
    .attend = cuda_cache_attend,
    .select = select_rows,
    .read = cuda_buffers_read,
    .finish = finish,
    .free_bytes = free_bytes,
    .summarise = cuda_logits_summarise,
    .read_row = cuda_logits_read_row,
};

/* Workers divide a device within their group, a run of `worker_count` turns. */
static size_t count_sharers(const struct device_choice *choice, size_t device_count)
{
    size_t group_size = size_max(choice->worker_count, 1);
    size_t first = choice->turn / group_size * group_size;

    size_t sharers = 0;
    for (size_t turn = first; turn < first + group_size; turn++) {
        sharers += choice->is_named || turn % device_count == choice->turn % device_count;
    }
    return sharers;
}

static bool choose_device(struct cuda_backend *cuda, struct error *error)
{
    const struct device_choice *choice = &cuda->options.device;
    size_t count = cuda->module->count_devices(error);
    if (count == 0) {
        return false;
    }
    if (choice->is_named && choice->number >= count) {
        return error_set(error, ERROR_SYSTEM,
                         "there is no CUDA device %zu: this process sees %zu, numbered from 0",
                         choice->number, count);
    }

    cuda->device = choice->is_named ? choice->number : choice->turn % count;
    cuda->sharers = count_sharers(choice, count);
    return true;
}

static struct backend *open_cuda(const struct backend_options *options, bool is_bf16,
                                 struct error *error)
{
    struct cuda_backend *cuda = memory_allocate(1, sizeof *cuda);
    cuda->backend.operations = &operations;
    cuda->options = *options;
    cuda->is_bf16 = is_bf16;
    cuda->module = cuda_library_load(error);
    if (cuda->module == NULL || !choose_device(cuda, error)) {
        free(cuda);
        return NULL;
    }

    cuda->queue = cuda->module->open(cuda->device, is_bf16);
    cuda_matrices_open(cuda);
    cuda_buffers_open(cuda);
    cuda_staging_open(cuda);
    cuda_logits_open(cuda);
    if (!cuda_check(cuda, error)) {
        close_cuda(&cuda->backend);
        return NULL;
    }
    return &cuda->backend;
}

static struct backend *open_f32(const struct backend_options *options, struct error *error)
{
    return open_cuda(options, false, error);
}

static struct backend *open_bf16(const struct backend_options *options, struct error *error)
{
    return open_cuda(options, true, error);
}

static size_t column_bytes_f32(const struct matrix_source *source)
{
    return source->inputs * sizeof(float);
}

static size_t column_bytes_bf16(const struct matrix_source *source)
{
    return source->inputs * sizeof(uint16_t);
}

const struct backend_kind backend_cuda_f32 = {
    .name = "cuda",
    .precision = "f32",
    .is_device = true,
    .column_bytes = column_bytes_f32,
    .block_bytes = cuda_cache_block_bytes_f32,
    .open = open_f32,
};

const struct backend_kind backend_cuda_bf16 = {
    .name = "cuda",
    .precision = "bf16",
    .is_device = true,
    .column_bytes = column_bytes_bf16,
    .block_bytes = cuda_cache_block_bytes_bf16,
    .open = open_bf16,
};

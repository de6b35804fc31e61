#include "model/backend/cuda/matrix.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "model/backend/cuda/buffers.h"
#include "model/backend/cuda/staging.h"

enum {
    LOAD_BYTES = 8 << 20
};

struct matrix {
    struct cuda_weights weights;
    const struct cuda_plan *plan;
    size_t entries;
    struct matrix *next;
};

struct cuda_matrices {
    struct matrix *all;

    /* Weights pass through these, a piece at a time. */
    void *host_piece;
    void *device_piece;
    size_t piece_bytes;
};

void cuda_matrices_open(struct cuda_backend *cuda)
{
    cuda->matrices = memory_allocate(1, sizeof *cuda->matrices);
}

static void release_pieces(struct cuda_backend *cuda)
{
    cuda->module->release_host(cuda->queue, cuda->matrices->host_piece);
    cuda->module->release(cuda->queue, cuda->matrices->device_piece);
}

void cuda_matrices_close(struct cuda_backend *cuda)
{
    struct cuda_matrices *self = cuda->matrices;
    while (self->all != NULL) {
        struct matrix *matrix = self->all;
        self->all = matrix->next;
        free(matrix);
    }
    release_pieces(cuda);
    free(self);
}

static bool reserve_pieces(struct cuda_backend *cuda, size_t size, struct error *error)
{
    struct cuda_matrices *self = cuda->matrices;
    if (size > self->piece_bytes) {
        release_pieces(cuda);
        self->host_piece = cuda->module->allocate_host(cuda->queue, size);
        self->device_piece = cuda->module->allocate(cuda->queue, size);
        self->piece_bytes = size;
    }
    return cuda_check(cuda, error);
}

static bool load_part(struct cuda_backend *cuda, const struct tensor *tensor,
                      struct cuda_packing packing, struct error *error)
{
    struct cuda_matrices *self = cuda->matrices;
    size_t row_count = tensor->shape[0];
    size_t columns = tensor->shape[1];
    packing.type = tensor_float_type(tensor);
    size_t row_bytes = columns * tensor_type_bytes(packing.type);
    size_t piece_rows = size_min(row_count, size_divide_up(LOAD_BYTES, row_bytes));
    if (!reserve_pieces(cuda, piece_rows * row_bytes, error)) {
        return false;
    }

    packing.stored = self->device_piece;
    packing.columns = (uint32_t)columns;
    uint32_t *first =
        packing.layout == MATRIX_BY_INPUT ? &packing.first_input : &packing.first_output;

    for (size_t row = 0; row < row_count; row += piece_rows) {
        packing.rows = (uint32_t)size_min(piece_rows, row_count - row);
        size_t count = packing.rows * columns;
        bool ok = packing.type == TENSOR_F32
                      ? tensor_read_floats(tensor, row * columns, count, self->host_piece, error)
                      : tensor_read(tensor, row * columns, count, self->host_piece, error);
        if (!ok) {
            return false;
        }

        cuda->module->upload(cuda->queue, self->device_piece, self->host_piece,
                             packing.rows * row_bytes);
        cuda->module->pack(cuda->queue, &packing);
        if (!cuda_settle(cuda, error)) {
            return false;
        }
        *first += packing.rows;
    }
    return true;
}

const struct matrix *cuda_matrix_load(struct backend *backend, const struct matrix_source *source,
                                      struct error *error)
{
    struct cuda_backend *cuda = cuda_of(backend);
    struct matrix *matrix = memory_allocate(1, sizeof *matrix);
    matrix->next = cuda->matrices->all;
    cuda->matrices->all = matrix;

    size_t inputs = size_round_up(source->inputs, CUDA_PADDING);
    size_t outputs = size_round_up(source->outputs, CUDA_PADDING);
    size_t number_bytes = cuda->is_bf16 ? sizeof(uint16_t) : sizeof(float);
    matrix->weights = (struct cuda_weights){
        .data = cuda_take(cuda, inputs * outputs * number_bytes),
        .inputs = (uint32_t)inputs,
        .outputs = (uint32_t)outputs,
    };
    matrix->plan = cuda->module->plan(cuda->queue, &matrix->weights);
    matrix->entries = source->outputs;

    struct cuda_packing packing = {.layout = source->layout, .weights = matrix->weights};
    for (size_t part = 0; part < source->part_count; part++) {
        if (!load_part(cuda, source->parts[part], packing, error)) {
            return NULL;
        }
        packing.first_output += (uint32_t)(source->parts[part]->element_count / source->inputs);
    }
    return matrix;
}

const float *cuda_vector_load(struct backend *backend, const float *values, size_t size,
                              struct error *error)
{
    struct cuda_backend *cuda = cuda_of(backend);
    float *vector = cuda_take(cuda, size_round_up(size, CUDA_PADDING) * sizeof *vector);
    if (!reserve_pieces(cuda, size * sizeof *values, error)) {
        return NULL;
    }

    memcpy(cuda->matrices->host_piece, values, size * sizeof *values);
    cuda->module->upload(cuda->queue, vector, cuda->matrices->host_piece, size * sizeof *values);
    return cuda_settle(cuda, error) ? vector : NULL;
}

void cuda_matrix_embed(struct backend *backend, const struct embedding *embedding,
                       struct activations *out)
{
    struct cuda_backend *cuda = cuda_of(backend);
    const struct matrix *table = embedding->table;
    assert(out->stride == table->weights.inputs);

    for (size_t i = 0; i < cuda->pass->row_count; i++) {
        const struct pass_row *row = &cuda->pass->rows[i];
        assert((embedding->by_position ? row->position : (size_t)row->token) < table->entries);
    }

    struct cuda_embedding work = {
        .rows = cuda_staging_tables(cuda)->rows,
        .table = table->weights,
        .scale = embedding->scale,
        .by_position = embedding->by_position,
        .out = cuda_buffers_write(cuda, out, cuda->pass->row_count),
    };
    cuda->module->embed(cuda->queue, &work);
}

void cuda_matrix_linear(struct backend *backend, const struct linear *linear,
                        enum epilogue epilogue, const struct activations *in,
                        struct activations *out)
{
    struct cuda_backend *cuda = cuda_of(backend);
    const struct matrix *matrix = linear->weights;
    assert(in->stride == matrix->weights.inputs && out->stride == matrix->weights.outputs);

    /* The rows that pad the batch hold leftovers, and give results that nothing reads. */
    struct cuda_product product = {
        .plan = matrix->plan,
        .weights = matrix->weights,
        .in = cuda_buffers_operand(cuda, in),
        .out =
            epilogue == EPILOGUE_MULTIPLY ? cuda_buffers_spare(cuda, cuda->pass->slot) : out->data,
        .rows = (uint32_t)size_round_up(in->rows, CUDA_PADDING),
        .adds = epilogue == EPILOGUE_ADD,
    };
    struct cuda_epilogue rest = {
        .sums = product.out,
        .bias = linear->bias,
        .epilogue = product.adds ? EPILOGUE_STORE : epilogue,
        .out = cuda_buffers_write(cuda, out, in->rows),
    };

    cuda->module->multiply(cuda->queue, &product);
    if (rest.bias != NULL || rest.epilogue != EPILOGUE_STORE) {
        cuda->module->end(cuda->queue, &rest);
    } else {
        cuda_buffers_outdate_narrow(cuda, out);
    }
}

void cuda_matrix_gated_linear(struct backend *backend, const struct gated_linear *linear,
                              const struct activations *in, struct activations *out)
{
    cuda_matrix_linear(backend, &linear->gate, linear->activation, in, out);
    cuda_matrix_linear(backend, &linear->up, EPILOGUE_MULTIPLY, in, out);
}

#include "tests/model/conformance/rig.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/backend/registry.h"
#include "model/files/memory_tensor.h"
#include "tests/support/test.h"

struct rig *rig_adopt(struct backend *backend, struct thread_pool *threads)
{
    struct rig *rig = memory_allocate(1, sizeof *rig);
    rig->backend = backend;
    rig->op = backend->operations;
    rig->threads = threads;
    rig->seed = 1;
    rig->pass = (struct pass){.rows = rig->rows};
    return rig;
}

struct rig *rig_open_with_cache(const struct subject *subject, const struct attention_shape *shape,
                                size_t block_count)
{
    struct error error;
    const struct backend_kind *kind = backend_find(subject->backend, subject->precision, &error);
    struct backend_options options = {.isa = subject->isa,
                                      .threads = thread_pool_create(2, &error)};
    struct backend *backend = kind->open(&options, &error);
    test_require(backend != NULL, &error);
    assert(backend != NULL);

    struct rig *rig = rig_adopt(backend, options.threads);
    rig->subject = subject;
    rig->pass.blocks = (const block_id *)rig->blocks;
    rig->pass.group_count = RIG_GROUPS;
    rig->pass.block_count = RIG_BLOCKS;

    struct attention_shape small = {1, shape->head_count, shape->kv_head_count, 2, KV_BLOCK_TOKENS};
    test_require(rig->op->open_cache(rig->backend, 0, &small, 1, &error), &error);
    test_require(rig->op->open_cache(rig->backend, RIG_GROUP, shape, block_count, &error), &error);
    return rig;
}

struct rig *rig_open(const struct subject *subject)
{
    static const struct attention_shape least = {1, 1, 1, 2, KV_BLOCK_TOKENS};
    return rig_open_with_cache(subject, &least, RIG_BLOCKS);
}

struct rig *rig_open_native(enum isa isa, size_t thread_count)
{
    struct error error;
    struct backend_options options = {
        .isa = isa,
        .threads = thread_pool_create(thread_count, &error),
    };
    struct backend *backend = backend_find("native", "f32", &error)->open(&options, &error);
    test_require(backend != NULL, &error);
    assert(backend != NULL);
    return rig_adopt(backend, options.threads);
}

void rig_close(struct rig *rig)
{
    rig->op->close(rig->backend);
    thread_pool_destroy(rig->threads);
    for (size_t i = 0; i < rig->array_count; i++) {
        free(rig->arrays[i]);
    }
    free(rig->arrays);
    free(rig);
}

void *rig_array(struct rig *rig, size_t count, size_t element_bytes)
{
    rig->arrays =
        memory_grow(rig->arrays, &rig->array_capacity, rig->array_count + 1, sizeof(void *));
    rig->arrays[rig->array_count] = memory_allocate(count, element_bytes);
    return rig->arrays[rig->array_count++];
}

float *rig_random(struct rig *rig, size_t count, float centre, float spread)
{
    float *values = rig_array(rig, count, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        values[i] = centre + spread * test_random_float(&rig->seed);
    }
    return values;
}

const float *rig_vector(struct rig *rig, const float *values, size_t size)
{
    struct error error;
    const float *vector = rig->op->load_vector(rig->backend, values, size, &error);
    test_require(vector != NULL, &error);
    return vector;
}

const struct matrix *rig_matrix_after_norm(struct rig *rig, const float *by_output,
                                           const float *gains, size_t inputs, size_t outputs)
{
    struct error error;
    struct tensor tensor;
    test_require(memory_tensor_open(TENSOR_F32, outputs, inputs, by_output, &tensor, &error),
                 &error);

    struct matrix_source source = {
        .parts = {&tensor},
        .part_count = 1,
        .layout = MATRIX_BY_OUTPUT,
        .type = TENSOR_F32,
        .inputs = inputs,
        .outputs = outputs,
        .input_gains = gains != NULL ? rig_vector(rig, gains, inputs) : NULL,
    };
    const struct matrix *matrix = rig->op->load_matrix(rig->backend, &source, &error);
    test_require(matrix != NULL, &error);
    memory_tensor_close(&tensor);
    return matrix;
}

const struct matrix *rig_matrix(struct rig *rig, const float *by_output, size_t inputs,
                                size_t outputs)
{
    return rig_matrix_after_norm(rig, by_output, NULL, inputs, outputs);
}

struct activations rig_activations(struct rig *rig, size_t width)
{
    struct error error;
    struct activations activations;
    test_require(rig->op->allocate(rig->backend, RIG_MAX_ROWS, width, &activations, &error),
                 &error);
    return activations;
}

void rig_begin(struct rig *rig, size_t first, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        rig->rows[i].token = (token_id)(first + i);
    }
    rig->pass.row_count = count;
    rig->op->begin(rig->backend, &rig->pass);
}

float *rig_read(struct rig *rig, const struct activations *activations)
{
    struct error error;
    const float *strided = rig->op->read(rig->backend, activations);
    test_require(rig->op->finish(rig->backend, rig->pass.slot, &error), &error);

    size_t width = activations->width;
    float *dense = rig_array(rig, activations->rows * width, sizeof *dense);
    for (size_t row = 0; row < activations->rows; row++) {
        memcpy(dense + row * width, strided + row * activations->stride, width * sizeof *dense);
    }
    return dense;
}

float *rig_fill(struct rig *rig, struct activations *activations, size_t rows)
{
    /* With this scale the numbers use all of a float's bits, whatever the table keeps. */
    const float *values = rig_random(rig, rows * activations->width, 0.0F, 1.0F);
    struct embedding embedding = {rig_matrix(rig, values, activations->width, rows), .scale = 1.1F};

    rig_begin(rig, 0, rows);
    rig->op->embed(rig->backend, &embedding, activations);
    return rig_read(rig, activations);
}

void rig_require_near(const char *what, size_t index, double got, double expected, double tolerance)
{
    if (!(fabs(got - expected) <= tolerance)) {
        fail_msg("%s: number %zu is %.9g, not %.9g", what, index, got, expected);
    }
}

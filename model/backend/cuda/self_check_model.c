#include "model/backend/cuda/self_check_model.h"

#include <math.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "model/files/memory_tensor.h"

enum {
    WIDTH = 40,
    VOCABULARY = 300,
    KV_HEADS = 2,
    MOST_GROUP_SIZE = 3,
    BLOCKS = 5,
    ROWS = BLOCKS * KV_BLOCK_TOKENS - 10,
    WINDOW = ROWS - 3,
    OUTPUTS = 3,
};

struct self_check_model {
    struct backend *backend;
    const struct backend_operations *op;
    uint32_t random;
    struct error *error; /* while it loads */
    bool has_failed;

    struct embedding tokens;
    struct embedding positions;
    const float *frequencies;
    struct norm layer_norm;
    struct norm rms_norm;
    struct linear to_qkv;
    struct attention attention;
    struct linear from_heads;

    struct activations stream;
    struct activations rope_table;
    struct activations normed;
    struct activations qkv;
    struct activations mixed;
    struct activations kept;
    struct activations logits;

    struct pass_row rows[ROWS];
    block_id blocks[2 * BLOCKS];
    struct pass pass;
};

/* Uniform between centre ± spread, from a linear congruential generator. */
static float *draw(struct self_check_model *model, size_t count, float centre, float spread)
{
    float *values = memory_allocate(count, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        model->random = model->random * 1664525U + 1013904223U;
        values[i] = centre + spread * ((float)(model->random >> 8) * 0x1p-23F - 1.0F);
    }
    return values;
}

static const float *make_vector(struct self_check_model *model, size_t size, float centre)
{
    float *values = draw(model, size, centre, 0.5F);
    const float *vector = model->has_failed
                              ? NULL
                              : model->op->load_vector(model->backend, values, size, model->error);
    model->has_failed = vector == NULL;
    free(values);
    return vector;
}

static const struct matrix *make_matrix(struct self_check_model *model, size_t inputs,
                                        size_t outputs)
{
    if (model->has_failed) {
        return NULL;
    }

    float *values = draw(model, inputs * outputs, 0.0F, 2.0F / sqrtf((float)inputs));
    struct tensor tensor;
    struct matrix_source source = {
        .parts = {&tensor},
        .part_count = 1,
        .layout = MATRIX_BY_OUTPUT,
        .type = TENSOR_F32,
        .inputs = inputs,
        .outputs = outputs,
    };
    const struct matrix *matrix = NULL;
    if (memory_tensor_open(TENSOR_F32, outputs, inputs, values, &tensor, model->error)) {
        matrix = model->op->load_matrix(model->backend, &source, model->error);
    }

    model->has_failed = matrix == NULL;
    memory_tensor_close(&tensor);
    free(values);
    return matrix;
}

static struct activations make_rows(struct self_check_model *model, size_t width)
{
    struct activations rows = {0};
    model->has_failed =
        model->has_failed || !model->op->allocate(model->backend, ROWS, width, &rows, model->error);
    return rows;
}

static void make_network(struct self_check_model *model, const struct attention_shape *shape)
{
    size_t head_size = shape->head_size;
    size_t qkv_width = (shape->head_count + 2 * KV_HEADS) * head_size;

    model->tokens = (struct embedding){make_matrix(model, WIDTH, VOCABULARY), .scale = 3.0F};
    model->positions = (struct embedding){model->tokens.table, 1.0F, .by_position = true};
    model->frequencies = make_vector(model, size_divide_up(head_size, 2), 0.5F);
    model->rms_norm = (struct norm){make_vector(model, WIDTH, 1.0F), .epsilon = 1e-5F};
    model->layer_norm = model->rms_norm;
    model->layer_norm.bias = make_vector(model, WIDTH, 0.0F);
    model->to_qkv.weights = make_matrix(model, WIDTH, qkv_width);
    model->to_qkv.bias = make_vector(model, qkv_width, 0.0F);
    model->from_heads.weights = make_matrix(model, shape->head_count * head_size, WIDTH);

    model->attention =
        (struct attention){.scale = 1.0F / sqrtf((float)head_size), .window = WINDOW};
    if (head_size % 2 == 0) {
        struct norm norm = {make_vector(model, head_size, 1.0F), .epsilon = 1e-5F};
        model->attention.query_norm = norm;
        model->attention.key_norm = norm;
        model->attention.rope_table = &model->rope_table;
    }

    model->stream = make_rows(model, WIDTH);
    model->rope_table = make_rows(model, size_round_up(head_size, 2));
    model->normed = make_rows(model, WIDTH);
    model->qkv = make_rows(model, qkv_width);
    model->mixed = make_rows(model, shape->head_count * head_size);
    model->kept = make_rows(model, WIDTH);
    model->logits = make_rows(model, VOCABULARY);
}

static void make_pass(struct self_check_model *model)
{
    static const uint32_t outputs[OUTPUTS] = {0, ROWS / 2, ROWS - 1};
    static const uint32_t scored[OUTPUTS] = {0, 1, 2};
    static const token_id named[OUTPUTS] = {0};

    for (uint32_t i = 0; i < ROWS; i++) {
        model->rows[i] = (struct pass_row){.token = (token_id)(i * 37 % VOCABULARY), .position = i};
    }
    for (block_id i = 0; i < 2 * BLOCKS; i++) {
        model->blocks[i] = 2 * BLOCKS - 1 - i;
    }
    model->pass = (struct pass){
        .rows = model->rows,
        .row_count = ROWS,
        .blocks = model->blocks,
        .group_count = 1,
        .block_count = 2 * BLOCKS,
        .outputs = outputs,
        .output_count = OUTPUTS,
        .scored = scored,
        .scored_count = OUTPUTS,
        .named = named,
    };
}

struct self_check_model *self_check_model_load(struct backend *backend,
                                               const struct attention_shape *like,
                                               struct error *error)
{
    struct attention_shape shape = {
        .layer_count = 1,
        .head_count = KV_HEADS * size_min(like->head_count / like->kv_head_count, MOST_GROUP_SIZE),
        .kv_head_count = KV_HEADS,
        .head_size = like->head_size,
        .context_length = ROWS,
    };

    struct self_check_model *model = memory_allocate(1, sizeof *model);
    *model =
        (struct self_check_model){.backend = backend, .op = backend->operations, .error = error};
    make_network(model, &shape);
    make_pass(model);

    if (model->has_failed || !model->op->open_cache(backend, 0, &shape, 2 * BLOCKS, error)) {
        free(model);
        return NULL;
    }
    return model;
}

static const struct activations *embed(struct self_check_model *model)
{
    model->op->embed(model->backend, &model->tokens, &model->stream);
    model->op->embed(model->backend, &model->positions, &model->stream);
    return &model->stream;
}

static const struct activations *fill_rope_table(struct self_check_model *model)
{
    struct rotary rotary = {model->frequencies, .scale = 1};
    model->op->rope_table(model->backend, &rotary, &model->rope_table);
    return &model->rope_table;
}

static const struct activations *normalise(struct self_check_model *model)
{
    const struct activations *in = &model->stream;
    model->op->normalise(model->backend, &model->layer_norm, EPILOGUE_STORE, in, &model->normed);
    model->op->normalise(model->backend, &model->rms_norm, EPILOGUE_ADD, in, &model->normed);
    return &model->normed;
}

static const struct activations *multiply(struct self_check_model *model)
{
    model->op->linear(model->backend, &model->to_qkv, EPILOGUE_STORE, &model->normed, &model->qkv);
    return &model->qkv;
}

static const struct activations *attend(struct self_check_model *model)
{
    model->op->attend(model->backend, &model->attention, &model->qkv, &model->mixed);
    return &model->mixed;
}

static const struct activations *end_with_gelu(struct self_check_model *model)
{
    const struct linear *linear = &model->from_heads;
    model->op->linear(model->backend, linear, EPILOGUE_GELU, &model->mixed, &model->stream);
    model->op->linear(model->backend, linear, EPILOGUE_ADD, &model->mixed, &model->stream);
    return &model->stream;
}

static const struct activations *end_with_silu(struct self_check_model *model)
{
    const struct linear *linear = &model->from_heads;
    model->op->linear(model->backend, linear, EPILOGUE_SILU, &model->mixed, &model->normed);
    model->op->linear(model->backend, linear, EPILOGUE_MULTIPLY, &model->mixed, &model->normed);
    return &model->normed;
}

/* The last rows become those of a fork, which sees copies of the blocks. */
static void fork_sequence(struct self_check_model *model)
{
    for (size_t i = 0; i < BLOCKS; i++) {
        model->op->copy_block(model->backend, 0, model->blocks[i], model->blocks[BLOCKS + i],
                              KV_BLOCK_TOKENS);
    }
    for (size_t i = ROWS / 2; i < ROWS; i++) {
        model->rows[i].table = BLOCKS;
    }
    model->attention.outputs_only = true;
}

static const struct activations *attend_again(struct self_check_model *model)
{
    multiply(model);
    return attend(model);
}

static const struct activations *score(struct self_check_model *model)
{
    struct linear head = {.weights = model->tokens.table};
    model->op->select(model->backend, SELECT_OUTPUTS, &model->stream, &model->kept);
    model->op->select(model->backend, SELECT_SCORED, &model->kept, &model->normed);
    model->op->linear(model->backend, &head, EPILOGUE_STORE, &model->normed, &model->logits);
    return &model->logits;
}

static const struct {
    const char *name;
    const struct activations *(*run)(struct self_check_model *model);
    void (*prepare)(struct self_check_model *model); /* before the pass; may be NULL */
} steps[SELF_CHECK_STEPS] = {
    {"embeddings", embed, NULL},
    {"rotations", fill_rope_table, NULL},
    {"norms", normalise, NULL},
    {"a matrix product", multiply, NULL},
    {"attention", attend, NULL},
    {"GELU and addition", end_with_gelu, NULL},
    {"SiLU and multiplication", end_with_silu, NULL},
    {"attention over copied blocks", attend_again, fork_sequence},
    {"logits", score, NULL},
};

bool self_check_model_run(struct self_check_model *model, size_t step,
                          struct self_check_result *out, struct error *error)
{
    if (steps[step].prepare != NULL) {
        steps[step].prepare(model);
    }

    model->op->begin(model->backend, &model->pass);
    const struct activations *result = steps[step].run(model);
    *out = (struct self_check_result){
        .name = steps[step].name,
        .values = model->op->read(model->backend, result),
        .rows = result->rows,
        .width = result->width,
        .stride = result->stride,
    };
    if (result == &model->logits && model->op->summarise != NULL) {
        out->summaries = model->op->summarise(model->backend, result);
    }
    return model->op->finish(model->backend, model->pass.slot, error);
}

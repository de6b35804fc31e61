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
static float *draw(struct self_check_model *self_check_model, size_t count, float centre,
                   float spread)
{
    float *values = memory_allocate(count, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        self_check_model->random = self_check_model->random * 1664525U + 1013904223U;
        values[i] = centre + spread * ((float)(self_check_model->random >> 8) * 0x1p-23F - 1.0F);
    }
    return values;
}

static const float *make_vector(struct self_check_model *self_check_model, size_t size,
                                float centre)
{
    float *values = draw(self_check_model, size, centre, 0.5F);
    const float *vector = self_check_model->has_failed
                              ? NULL
                              : self_check_model->op->load_vector(self_check_model->backend, values,
                                                                  size, self_check_model->error);
    self_check_model->has_failed = vector == NULL;
    free(values);
    return vector;
}

static const struct matrix *make_matrix(struct self_check_model *self_check_model, size_t inputs,
                                        size_t outputs)
{
    if (self_check_model->has_failed) {
        return NULL;
    }

    float *values = draw(self_check_model, inputs * outputs, 0.0F, 2.0F / sqrtf((float)inputs));
    struct tensor tensor;
    struct matrix_source source = {{&tensor}, 1, MATRIX_BY_OUTPUT, TENSOR_F32, inputs, outputs};
    const struct matrix *matrix = NULL;
    if (memory_tensor_open(TENSOR_F32, outputs, inputs, values, &tensor, self_check_model->error)) {
        matrix = self_check_model->op->load_matrix(self_check_model->backend, &source,
                                                   self_check_model->error);
    }

    self_check_model->has_failed = matrix == NULL;
    memory_tensor_close(&tensor);
    free(values);
    return matrix;
}

static struct activations make_rows(struct self_check_model *self_check_model, size_t width)
{
    struct activations rows = {0};
    self_check_model->has_failed =
        self_check_model->has_failed ||
        !self_check_model->op->allocate(self_check_model->backend, ROWS, width, &rows,
                                        self_check_model->error);
    return rows;
}

static void make_network(struct self_check_model *self_check_model,
                         const struct attention_shape *shape)
{
    size_t head_size = shape->head_size;
    size_t qkv_width = (shape->head_count + 2 * KV_HEADS) * head_size;

    self_check_model->tokens =
        (struct embedding){make_matrix(self_check_model, WIDTH, VOCABULARY), .scale = 3.0F};
    self_check_model->positions =
        (struct embedding){self_check_model->tokens.table, 1.0F, .by_position = true};
    self_check_model->frequencies =
        make_vector(self_check_model, size_divide_up(head_size, 2), 0.5F);
    self_check_model->rms_norm =
        (struct norm){make_vector(self_check_model, WIDTH, 1.0F), .epsilon = 1e-5F};
    self_check_model->layer_norm = self_check_model->rms_norm;
    self_check_model->layer_norm.bias = make_vector(self_check_model, WIDTH, 0.0F);
    self_check_model->to_qkv.weights = make_matrix(self_check_model, WIDTH, qkv_width);
    self_check_model->to_qkv.bias = make_vector(self_check_model, qkv_width, 0.0F);
    self_check_model->from_heads.weights =
        make_matrix(self_check_model, shape->head_count * head_size, WIDTH);

    self_check_model->attention =
        (struct attention){.scale = 1.0F / sqrtf((float)head_size), .window = WINDOW};
    if (head_size % 2 == 0) {
        struct norm norm = {make_vector(self_check_model, head_size, 1.0F), .epsilon = 1e-5F};
        self_check_model->attention.query_norm = norm;
        self_check_model->attention.key_norm = norm;
        self_check_model->attention.rope_table = &self_check_model->rope_table;
    }

    self_check_model->stream = make_rows(self_check_model, WIDTH);
    self_check_model->rope_table = make_rows(self_check_model, size_round_up(head_size, 2));
    self_check_model->normed = make_rows(self_check_model, WIDTH);
    self_check_model->qkv = make_rows(self_check_model, qkv_width);
    self_check_model->mixed = make_rows(self_check_model, shape->head_count * head_size);
    self_check_model->kept = make_rows(self_check_model, WIDTH);
    self_check_model->logits = make_rows(self_check_model, VOCABULARY);
}

static void make_pass(struct self_check_model *self_check_model)
{
    static const uint32_t outputs[OUTPUTS] = {0, ROWS / 2, ROWS - 1};
    static const uint32_t scored[OUTPUTS] = {0, 1, 2};
    static const token_id named[OUTPUTS] = {0};

    for (uint32_t i = 0; i < ROWS; i++) {
        self_check_model->rows[i] =
            (struct pass_row){.token = (token_id)(i * 37 % VOCABULARY), .position = i};
    }
    for (block_id i = 0; i < 2 * BLOCKS; i++) {
        self_check_model->blocks[i] = 2 * BLOCKS - 1 - i;
    }
    self_check_model->pass = (struct pass){
        .rows = self_check_model->rows,
        .row_count = ROWS,
        .blocks = self_check_model->blocks,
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

    struct self_check_model *self_check_model = memory_allocate(1, sizeof *self_check_model);
    *self_check_model =
        (struct self_check_model){.backend = backend, .op = backend->operations, .error = error};
    make_network(self_check_model, &shape);
    make_pass(self_check_model);

    if (self_check_model->has_failed ||
        !self_check_model->op->open_cache(backend, &shape, 2 * BLOCKS, error)) {
        free(self_check_model);
        return NULL;
    }
    return self_check_model;
}

static const struct activations *embed(struct self_check_model *self_check_model)
{
    self_check_model->op->embed(self_check_model->backend, &self_check_model->tokens,
                                &self_check_model->stream);
    self_check_model->op->embed(self_check_model->backend, &self_check_model->positions,
                                &self_check_model->stream);
    return &self_check_model->stream;
}

static const struct activations *turn(struct self_check_model *self_check_model)
{
    self_check_model->op->rope_table(self_check_model->backend, self_check_model->frequencies,
                                     &self_check_model->rope_table);
    return &self_check_model->rope_table;
}

static const struct activations *normalise(struct self_check_model *self_check_model)
{
    const struct activations *in = &self_check_model->stream;
    self_check_model->op->normalise(self_check_model->backend, &self_check_model->layer_norm,
                                    EPILOGUE_STORE, in, &self_check_model->normed);
    self_check_model->op->normalise(self_check_model->backend, &self_check_model->rms_norm,
                                    EPILOGUE_ADD, in, &self_check_model->normed);
    return &self_check_model->normed;
}

static const struct activations *multiply(struct self_check_model *self_check_model)
{
    self_check_model->op->linear(self_check_model->backend, &self_check_model->to_qkv,
                                 EPILOGUE_STORE, &self_check_model->normed, &self_check_model->qkv);
    return &self_check_model->qkv;
}

static const struct activations *attend(struct self_check_model *self_check_model)
{
    self_check_model->op->attend(self_check_model->backend, &self_check_model->attention,
                                 &self_check_model->qkv, &self_check_model->mixed);
    return &self_check_model->mixed;
}

static const struct activations *end_with_gelu(struct self_check_model *self_check_model)
{
    const struct linear *linear = &self_check_model->from_heads;
    self_check_model->op->linear(self_check_model->backend, linear, EPILOGUE_GELU,
                                 &self_check_model->mixed, &self_check_model->stream);
    self_check_model->op->linear(self_check_model->backend, linear, EPILOGUE_ADD,
                                 &self_check_model->mixed, &self_check_model->stream);
    return &self_check_model->stream;
}

static const struct activations *end_with_silu(struct self_check_model *self_check_model)
{
    const struct linear *linear = &self_check_model->from_heads;
    self_check_model->op->linear(self_check_model->backend, linear, EPILOGUE_SILU,
                                 &self_check_model->mixed, &self_check_model->normed);
    self_check_model->op->linear(self_check_model->backend, linear, EPILOGUE_MULTIPLY,
                                 &self_check_model->mixed, &self_check_model->normed);
    return &self_check_model->normed;
}

/* The last rows become those of a fork, which sees copies of the blocks. */
static void fork_sequence(struct self_check_model *self_check_model)
{
    for (size_t i = 0; i < BLOCKS; i++) {
        self_check_model->op->copy_block(self_check_model->backend, self_check_model->blocks[i],
                                         self_check_model->blocks[BLOCKS + i], KV_BLOCK_TOKENS);
    }
    for (size_t i = ROWS / 2; i < ROWS; i++) {
        self_check_model->rows[i].table = BLOCKS;
    }
    self_check_model->attention.outputs_only = true;
}

static const struct activations *attend_again(struct self_check_model *self_check_model)
{
    multiply(self_check_model);
    return attend(self_check_model);
}

static const struct activations *score(struct self_check_model *self_check_model)
{
    struct linear head = {.weights = self_check_model->tokens.table};
    self_check_model->op->select(self_check_model->backend, SELECT_OUTPUTS,
                                 &self_check_model->stream, &self_check_model->kept);
    self_check_model->op->select(self_check_model->backend, SELECT_SCORED, &self_check_model->kept,
                                 &self_check_model->normed);
    self_check_model->op->linear(self_check_model->backend, &head, EPILOGUE_STORE,
                                 &self_check_model->normed, &self_check_model->logits);
    return &self_check_model->logits;
}

static const struct {
    const char *name;
    const struct activations *(*run)(struct self_check_model *self_check_model);
    void (*prepare)(struct self_check_model *self_check_model); /* before the pass; may be NULL */
} steps[SELF_CHECK_MODEL_STEPS] = {
    {"embeddings", embed, NULL},
    {"rotations", turn, NULL},
    {"norms", normalise, NULL},
    {"a matrix product", multiply, NULL},
    {"attention", attend, NULL},
    {"GELU and addition", end_with_gelu, NULL},
    {"SiLU and multiplication", end_with_silu, NULL},
    {"attention over copied blocks", attend_again, fork_sequence},
    {"logits", score, NULL},
};

bool self_check_model_run(struct self_check_model *self_check_model, size_t step,
                          struct self_check_model_result *out, struct error *error)
{
    if (steps[step].prepare != NULL) {
        steps[step].prepare(self_check_model);
    }

    self_check_model->op->begin(self_check_model->backend, &self_check_model->pass);
    const struct activations *result = steps[step].run(self_check_model);
    *out = (struct self_check_model_result){
        .name = steps[step].name,
        .values = self_check_model->op->read(self_check_model->backend, result),
        .rows = result->rows,
        .width = result->width,
        .stride = result->stride,
    };
    if (result == &self_check_model->logits && self_check_model->op->summarise != NULL) {
        out->summaries = self_check_model->op->summarise(self_check_model->backend, result);
    }
    return self_check_model->op->finish(self_check_model->backend, self_check_model->pass.slot,
                                        error);
}

#include "model/backend/cuda/trial.h"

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

struct trial {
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
    struct activations rotations;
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
static float *draw(struct trial *trial, size_t count, float centre, float spread)
{
    float *values = memory_allocate(count, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        trial->random = trial->random * 1664525U + 1013904223U;
        values[i] = centre + spread * ((float)(trial->random >> 8) * 0x1p-23F - 1.0F);
    }
    return values;
}

static const float *make_vector(struct trial *trial, size_t size, float centre)
{
    float *values = draw(trial, size, centre, 0.5F);
    const float *vector = trial->has_failed
                              ? NULL
                              : trial->op->load_vector(trial->backend, values, size, trial->error);
    trial->has_failed = vector == NULL;
    free(values);
    return vector;
}

static const struct matrix *make_matrix(struct trial *trial, size_t inputs, size_t outputs)
{
    if (trial->has_failed) {
        return NULL;
    }

    float *values = draw(trial, inputs * outputs, 0.0F, 2.0F / sqrtf((float)inputs));
    struct tensor tensor;
    struct matrix_source source = {{&tensor}, 1, MATRIX_BY_OUTPUT, TENSOR_F32, inputs, outputs};
    const struct matrix *matrix = NULL;
    if (memory_tensor_open(TENSOR_F32, outputs, inputs, values, &tensor, trial->error)) {
        matrix = trial->op->load_matrix(trial->backend, &source, trial->error);
    }

    trial->has_failed = matrix == NULL;
    memory_tensor_close(&tensor);
    free(values);
    return matrix;
}

static struct activations make_rows(struct trial *trial, size_t width)
{
    struct activations rows = {0};
    trial->has_failed =
        trial->has_failed || !trial->op->allocate(trial->backend, ROWS, width, &rows, trial->error);
    return rows;
}

static void make_network(struct trial *trial, const struct attention_shape *shape)
{
    size_t head_size = shape->head_size;
    size_t qkv_width = (shape->head_count + 2 * KV_HEADS) * head_size;

    trial->tokens = (struct embedding){make_matrix(trial, WIDTH, VOCABULARY), .scale = 3.0F};
    trial->positions = (struct embedding){trial->tokens.table, 1.0F, .by_position = true};
    trial->frequencies = make_vector(trial, size_divide_up(head_size, 2), 0.5F);
    trial->rms_norm = (struct norm){make_vector(trial, WIDTH, 1.0F), .epsilon = 1e-5F};
    trial->layer_norm = trial->rms_norm;
    trial->layer_norm.bias = make_vector(trial, WIDTH, 0.0F);
    trial->to_qkv.weights = make_matrix(trial, WIDTH, qkv_width);
    trial->to_qkv.bias = make_vector(trial, qkv_width, 0.0F);
    trial->from_heads.weights = make_matrix(trial, shape->head_count * head_size, WIDTH);

    trial->attention =
        (struct attention){.scale = 1.0F / sqrtf((float)head_size), .window = WINDOW};
    if (head_size % 2 == 0) {
        struct norm norm = {make_vector(trial, head_size, 1.0F), .epsilon = 1e-5F};
        trial->attention.query_norm = norm;
        trial->attention.key_norm = norm;
        trial->attention.rotations = &trial->rotations;
    }

    trial->stream = make_rows(trial, WIDTH);
    trial->rotations = make_rows(trial, size_round_up(head_size, 2));
    trial->normed = make_rows(trial, WIDTH);
    trial->qkv = make_rows(trial, qkv_width);
    trial->mixed = make_rows(trial, shape->head_count * head_size);
    trial->kept = make_rows(trial, WIDTH);
    trial->logits = make_rows(trial, VOCABULARY);
}

static void make_pass(struct trial *trial)
{
    static const uint32_t outputs[OUTPUTS] = {0, ROWS / 2, ROWS - 1};
    static const uint32_t scored[OUTPUTS] = {0, 1, 2};
    static const token_id named[OUTPUTS] = {0};

    for (uint32_t i = 0; i < ROWS; i++) {
        trial->rows[i] = (struct pass_row){.token = (token_id)(i * 37 % VOCABULARY), .position = i};
    }
    for (block_id i = 0; i < 2 * BLOCKS; i++) {
        trial->blocks[i] = 2 * BLOCKS - 1 - i;
    }
    trial->pass = (struct pass){
        .rows = trial->rows,
        .row_count = ROWS,
        .blocks = trial->blocks,
        .block_count = 2 * BLOCKS,
        .outputs = outputs,
        .output_count = OUTPUTS,
        .scored = scored,
        .scored_count = OUTPUTS,
        .named = named,
    };
}

struct trial *trial_load(struct backend *backend, const struct attention_shape *like,
                         struct error *error)
{
    struct attention_shape shape = {
        .layer_count = 1,
        .head_count = KV_HEADS * size_min(like->head_count / like->kv_head_count, MOST_GROUP_SIZE),
        .kv_head_count = KV_HEADS,
        .head_size = like->head_size,
        .context_length = ROWS,
    };

    struct trial *trial = memory_allocate(1, sizeof *trial);
    *trial = (struct trial){.backend = backend, .op = backend->operations, .error = error};
    make_network(trial, &shape);
    make_pass(trial);

    if (trial->has_failed || !trial->op->open_cache(backend, &shape, 2 * BLOCKS, error)) {
        free(trial);
        return NULL;
    }
    return trial;
}

static const struct activations *embed(struct trial *trial)
{
    trial->op->embed(trial->backend, &trial->tokens, &trial->stream);
    trial->op->embed(trial->backend, &trial->positions, &trial->stream);
    return &trial->stream;
}

static const struct activations *turn(struct trial *trial)
{
    trial->op->rotations(trial->backend, trial->frequencies, &trial->rotations);
    return &trial->rotations;
}

static const struct activations *normalise(struct trial *trial)
{
    const struct activations *in = &trial->stream;
    trial->op->normalise(trial->backend, &trial->layer_norm, ENDING_STORE, in, &trial->normed);
    trial->op->normalise(trial->backend, &trial->rms_norm, ENDING_ADD, in, &trial->normed);
    return &trial->normed;
}

static const struct activations *multiply(struct trial *trial)
{
    trial->op->linear(trial->backend, &trial->to_qkv, ENDING_STORE, &trial->normed, &trial->qkv);
    return &trial->qkv;
}

static const struct activations *attend(struct trial *trial)
{
    trial->op->attend(trial->backend, &trial->attention, &trial->qkv, &trial->mixed);
    return &trial->mixed;
}

static const struct activations *end_with_gelu(struct trial *trial)
{
    const struct linear *linear = &trial->from_heads;
    trial->op->linear(trial->backend, linear, ENDING_GELU, &trial->mixed, &trial->stream);
    trial->op->linear(trial->backend, linear, ENDING_ADD, &trial->mixed, &trial->stream);
    return &trial->stream;
}

static const struct activations *end_with_silu(struct trial *trial)
{
    const struct linear *linear = &trial->from_heads;
    trial->op->linear(trial->backend, linear, ENDING_SILU, &trial->mixed, &trial->normed);
    trial->op->linear(trial->backend, linear, ENDING_MULTIPLY, &trial->mixed, &trial->normed);
    return &trial->normed;
}

/* The last rows become those of a fork, which sees copies of the blocks. */
static void fork_sequence(struct trial *trial)
{
    for (size_t i = 0; i < BLOCKS; i++) {
        trial->op->copy_block(trial->backend, trial->blocks[i], trial->blocks[BLOCKS + i],
                              KV_BLOCK_TOKENS);
    }
    for (size_t i = ROWS / 2; i < ROWS; i++) {
        trial->rows[i].table = BLOCKS;
    }
    trial->attention.outputs_only = true;
}

static const struct activations *attend_again(struct trial *trial)
{
    multiply(trial);
    return attend(trial);
}

static const struct activations *score(struct trial *trial)
{
    struct linear head = {.weights = trial->tokens.table};
    trial->op->select(trial->backend, SELECT_OUTPUTS, &trial->stream, &trial->kept);
    trial->op->select(trial->backend, SELECT_SCORED, &trial->kept, &trial->normed);
    trial->op->linear(trial->backend, &head, ENDING_STORE, &trial->normed, &trial->logits);
    return &trial->logits;
}

static const struct {
    const char *name;
    const struct activations *(*run)(struct trial *trial);
    void (*prepare)(struct trial *trial); /* before the pass; may be NULL */
} steps[TRIAL_STEPS] = {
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

bool trial_run(struct trial *trial, size_t step, struct trial_result *out, struct error *error)
{
    if (steps[step].prepare != NULL) {
        steps[step].prepare(trial);
    }

    trial->op->begin(trial->backend, &trial->pass);
    const struct activations *result = steps[step].run(trial);
    *out = (struct trial_result){
        .name = steps[step].name,
        .values = trial->op->read(trial->backend, result),
        .rows = result->rows,
        .width = result->width,
        .stride = result->stride,
    };
    if (result == &trial->logits && trial->op->summarise != NULL) {
        out->summaries = trial->op->summarise(trial->backend, result);
    }
    return trial->op->finish(trial->backend, trial->pass.slot, error);
}

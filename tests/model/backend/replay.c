#include "tests/model/backend/replay.h"

#include <math.h>
#include <string.h>

#include "base/bounds.h"
#include "model/backend/cpu/cache.h"
#include "tests/support/test.h"

struct replay {
    struct rig *rig;
    const char *name;
    const struct sequences *sequences;
    struct attention attention;
    struct activations qkv;
    struct activations out;

    size_t table_size;
    block_id *blocks; /* [SEQUENCE_COUNT][table_size] */
    size_t stored[SEQUENCE_COUNT];
    size_t scheduled[SEQUENCE_COUNT]; /* with the pass being made */
    uint32_t outputs[RIG_MAX_ROWS];
};

static size_t random_below(struct replay *replay, size_t limit)
{
    return test_random(&replay->rig->seed) % limit;
}

/* Whole blocks of the shared part are the trunk's. Later positions have lower ids. */
static block_id block_of(const struct replay *replay, size_t index, size_t position)
{
    size_t entry = position / KV_BLOCK_TOKENS;
    bool is_shared = entry < replay->sequences->all[index].shared / KV_BLOCK_TOKENS;
    return (block_id)((replay->table_size - 1 - entry) * SEQUENCE_COUNT + (is_shared ? 0 : index));
}

/* A branch may read whole blocks that the trunk writes in the same pass. A part of a block must be
 * there already, to be copied. */
static bool has_begun(struct replay *replay, size_t index)
{
    size_t shared = replay->sequences->all[index].shared;
    if (replay->scheduled[index] >= shared) {
        return true;
    }

    size_t rest = shared % KV_BLOCK_TOKENS;
    if ((rest == 0 ? replay->scheduled[0] : replay->stored[0]) < shared) {
        return false;
    }
    if (rest > 0) {
        replay->rig->op->copy_block(replay->rig->backend, 0, block_of(replay, 0, shared),
                                    block_of(replay, index, shared), rest);
    }
    replay->scheduled[index] = shared;
    return true;
}

/* A row's token is the number of its sequence. */
static void add_rows(struct replay *replay, size_t index, size_t count)
{
    const struct sequences *sequences = replay->sequences;
    struct pass *pass = &replay->rig->pass;
    size_t first = replay->scheduled[index];
    size_t end = size_min(first + count, sequences->all[index].length);

    block_id *table = replay->blocks + index * replay->table_size;
    for (size_t entry = 0; entry < replay->table_size; entry++) {
        bool is_seen = entry >= sequences_window_start(sequences, first) / KV_BLOCK_TOKENS &&
                       entry * KV_BLOCK_TOKENS < end;
        table[entry] = is_seen ? block_of(replay, index, entry * KV_BLOCK_TOKENS) : NO_BLOCK;
    }

    for (size_t position = first; position < end; position++) {
        memcpy(replay->qkv.data + pass->row_count * replay->qkv.stride,
               sequences->all[index].qkv + position * sequences->qkv_width,
               sequences->qkv_width * sizeof(float));
        replay->rig->rows[pass->row_count++] = (struct pass_row){
            .token = (token_id)index,
            .position = (uint32_t)position,
            .table = (uint32_t)(index * replay->table_size),
        };
    }
    replay->scheduled[index] = end;
}

/* A third of the passes are like those that generate, with a row of each sequence. */
static void schedule(struct replay *replay)
{
    struct pass *pass = &replay->rig->pass;
    bool is_generating = random_below(replay, 3) == 0;
    pass->row_count = 0;

    for (size_t index = 0; index < SEQUENCE_COUNT; index++) {
        size_t most = index == 0 ? RIG_MAX_ROWS / 3 : 10;
        if (has_begun(replay, index)) {
            add_rows(replay, index, is_generating ? 1 : random_below(replay, most));
        }
    }
    replay->qkv.rows = pass->row_count;
}

static void choose_outputs(struct replay *replay)
{
    struct pass *pass = &replay->rig->pass;
    bool skips_some = random_below(replay, 4) == 0;
    pass->output_count = 0;

    for (uint32_t row = 0; row < pass->row_count; row++) {
        bool is_skipped = skips_some && random_below(replay, 3) == 0;
        if (pass->rows[row].position >= replay->sequences->shape.first_query && !is_skipped) {
            replay->outputs[pass->output_count++] = row;
        }
    }
    replay->attention.outputs_only = pass->output_count < pass->row_count;
}

static void run_pass(struct replay *replay)
{
    struct rig *rig = replay->rig;
    rig->op->begin(rig->backend, &rig->pass);
    rig->op->attend(rig->backend, &replay->attention, &replay->qkv, &replay->out);
    const float *got = rig_read(rig, &replay->out);
    assert_int_equal(replay->out.rows, rig->pass.output_count);

    size_t width = replay->out.width;
    for (size_t i = 0; i < replay->out.rows; i++) {
        struct pass_row row = rig->rows[replay->outputs[i]];
        const float *expected = replay->sequences->all[row.token].expected + row.position * width;
        if (memcmp(got + i * width, expected, width * sizeof *got) != 0) {
            fail_msg("%s: with heads of %zu, position %u of sequence %d differs", replay->name,
                     replay->sequences->shape.head_size, row.position, row.token);
        }
    }
    memcpy(replay->stored, replay->scheduled, sizeof replay->stored);
}

static bool is_finished(const struct replay *replay)
{
    for (size_t index = 0; index < SEQUENCE_COUNT; index++) {
        if (replay->stored[index] < replay->sequences->all[index].length) {
            return false;
        }
    }
    return true;
}

/* All of its memory starts out as NaN, which would spoil any result that it touched. */
static struct cpu_cache *open_spoilt_cache(const struct replay *replay)
{
    struct rig *rig = replay->rig;
    const struct sequence_shape *heads = &replay->sequences->shape;
    struct attention_shape shape = {
        .layer_count = 2,
        .head_count = heads->head_count,
        .kv_head_count = heads->kv_head_count,
        .head_size = heads->head_size,
        .context_length = replay->sequences->longest,
    };
    struct error error;
    test_require(rig->op->open_cache(rig->backend, 0, &shape, rig->pass.block_count, &error),
                 &error);

    struct cpu_cache *cache = cpu_of(rig->backend)->caches[0];
    size_t threads = thread_pool_size(rig->threads);
    memset(cache->blocks, 0xFF, rig->pass.block_count * cache->block_stride);
    memset(cache->scratch, 0xFF, threads * cache->scratch_bytes);
    memset(cache->scores, 0xFF, threads * cache->score_count * sizeof(float));
    return cache;
}

static struct replay prepare(struct rig *rig, const char *name, const struct sequences *sequences)
{
    const struct sequence_shape *shape = &sequences->shape;
    struct replay replay = {
        .rig = rig,
        .name = name,
        .sequences = sequences,
        .attention = {.layer = 1, .scale = sequences->scale, .window = shape->window},
        .qkv = rig_activations(rig, sequences->qkv_width),
        .out = rig_activations(rig, sequences->out_width),
        .table_size = size_divide_up(sequences->longest, KV_BLOCK_TOKENS),
    };
    replay.blocks = rig_array(rig, SEQUENCE_COUNT * replay.table_size, sizeof(block_id));

    if (shape->has_statistics) {
        size_t width = shape->kv_head_count * shape->head_size;
        replay.attention.key_centres = rig_vector(rig, sequences->key_centres, width);
        replay.attention.key_spreads = rig_vector(rig, sequences->key_spreads, width);
    }
    if (shape->has_sinks) {
        replay.attention.sinks = rig_vector(rig, sequences->sinks, shape->head_count);
    }
    return replay;
}

void replay_sequences(struct rig *rig, const char *name, const struct sequences *sequences)
{
    struct replay replay = prepare(rig, name, sequences);
    rig->pass.blocks = replay.blocks;
    rig->pass.group_count = 1;
    rig->pass.block_count = SEQUENCE_COUNT * replay.table_size;
    rig->pass.outputs = replay.outputs;
    struct cpu_cache *cache = open_spoilt_cache(&replay);

    /* Leave room for the scores of only a few queries, as a very long context does. */
    size_t threads = thread_pool_size(rig->threads);
    size_t all_scores = threads * cache->score_count;
    if (all_scores > 0 && random_below(&replay, 2) == 0) {
        size_t per_query = size_round_up(sequences->longest, CHUNK_POSITIONS);
        cache->score_count = per_query * (1 + random_below(&replay, 8));
    }

    while (!is_finished(&replay)) {
        schedule(&replay);
        choose_outputs(&replay);
        if (rig->pass.row_count > 0) {
            run_pass(&replay);
        }
    }

    for (size_t i = threads * cache->score_count; i < all_scores; i++) {
        assert_true(isnan(cache->scores[i]));
    }
}

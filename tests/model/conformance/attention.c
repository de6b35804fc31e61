/* Attention over the paged cache. Three sequences run side by side, of which the last is a fork of
 * the first. Every block starts out full of NaN, which would spoil any result that it touched. */
#include "tests/model/conformance/cases.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "model/backend/registry.h"
#include "tests/model/conformance/rig.h"

enum {
    SEQUENCES = 3,
    FORK = 2,
    FORK_AT = 37,
    TABLE_BLOCKS = 6,
    LONGEST = 83,
    ENTRIES = SEQUENCES * LONGEST, /* a token for each position of each sequence */
    MAX_HEAD = 256,
};

static const size_t lengths[SEQUENCES] = {LONGEST, 21, 50};

struct variant {
    size_t head_count;
    size_t kv_head_count;
    size_t head_size;
    size_t window;
    bool has_norms;
    bool has_rope;
};

static const struct variant variants[] = {
    {2, 2, 7, 0, false, false},  {6, 2, 20, 17, true, true},  {18, 1, 4, 1, false, true},
    {2, 2, 64, 0, false, false}, {2, 1, 80, 70, true, false}, {2, 1, 128, 0, true, true},
    {1, 1, 256, 32, true, true},
};

struct scene {
    struct rig *rig;
    struct variant variant;
    size_t spacing; /* between the ids of the blocks that it uses */
    struct attention attention;
    struct embedding table;
    const float *loaded_frequencies;
    struct activations qkv;
    struct activations rope_table;
    struct activations out;

    const float *entries; /* [ENTRIES][qkv.width] */
    const float *frequencies;
    const float *query_gain;
    const float *key_gain;
};

static size_t entry_of(size_t sequence, size_t position)
{
    return (sequence == FORK && position < FORK_AT ? 0 : sequence) * LONGEST + position;
}

/* A query or key as attention uses it. */
static void prepare(const struct scene *scene, size_t entry, size_t head, const float *gain,
                    double *out)
{
    size_t size = scene->variant.head_size;
    const float *raw = scene->entries + entry * scene->qkv.width + head * size;

    double square = 0;
    for (size_t d = 0; d < size; d++) {
        square += (double)raw[d] * raw[d] / (double)size;
    }
    double scale = 1 / sqrt(square + scene->attention.key_norm.epsilon);
    for (size_t d = 0; d < size; d++) {
        out[d] = scene->variant.has_norms ? raw[d] * scale * gain[d] : raw[d];
    }

    for (size_t d = 0; scene->variant.has_rope && d < size / 2; d++) {
        double angle = (float)(entry % LONGEST) * scene->frequencies[d];
        double x = out[d];
        out[d] = x * cos(angle) - out[d + size / 2] * sin(angle);
        out[d + size / 2] = x * sin(angle) + out[d + size / 2] * cos(angle);
    }
}

/* `keys` is [ENTRIES][head_size], for this head. */
static void check_query(const struct scene *scene, const double *keys, size_t sequence,
                        size_t position, size_t head, const float *got)
{
    const struct variant *variant = &scene->variant;
    size_t size = variant->head_size;
    size_t kv_head = head / (variant->head_count / variant->kv_head_count);
    size_t value_head = variant->head_count + variant->kv_head_count + kv_head;

    double query[MAX_HEAD] = {0};
    double mix[MAX_HEAD] = {0};
    double total = 0;
    prepare(scene, entry_of(sequence, position), head, scene->query_gain, query);

    for (size_t back = 0; back <= position && (variant->window == 0 || back < variant->window);
         back++) {
        size_t entry = entry_of(sequence, position - back);
        double score = 0;
        for (size_t d = 0; d < size; d++) {
            score += query[d] * keys[entry * size + d];
        }

        double weight = exp(score * scene->attention.scale);
        total += weight;
        for (size_t d = 0; d < size; d++) {
            mix[d] += weight * scene->entries[entry * scene->qkv.width + value_head * size + d];
        }
    }

    for (size_t d = 0; d < size; d++) {
        rig_require_near("attention", position, got[d], mix[d] / total,
                         scene->rig->subject->tolerance.attention);
    }
}

static void check_against_doubles(const struct scene *scene, const float *results)
{
    const struct variant *variant = &scene->variant;
    double *keys = rig_array(scene->rig, ENTRIES * variant->head_size, sizeof *keys);

    for (size_t head = 0; head < variant->head_count; head++) {
        size_t key_head = variant->head_count + head * variant->kv_head_count / variant->head_count;
        for (size_t entry = 0; entry < ENTRIES; entry++) {
            prepare(scene, entry, key_head, scene->key_gain, keys + entry * variant->head_size);
        }
        for (size_t sequence = 0; sequence < SEQUENCES; sequence++) {
            for (size_t position = 0; position < lengths[sequence]; position++) {
                const float *row = results + entry_of(sequence, position) * scene->out.width;
                check_query(scene, keys, sequence, position, head, row + head * variant->head_size);
            }
        }
    }
}

static const float *run_pass(struct scene *scene, const struct embedding *table,
                             const struct attention *attention)
{
    struct rig *rig = scene->rig;
    rig->op->begin(rig->backend, &rig->pass);
    rig->op->embed(rig->backend, table, &scene->qkv);
    struct rotary rotary = {scene->loaded_frequencies, .scale = 1};
    rig->op->rope_table(rig->backend, &rotary, &scene->rope_table);
    rig->op->attend(rig->backend, attention, &scene->qkv, &scene->out);
    return rig_read(rig, &scene->out);
}

/* Leaves each sequence a table of blocks of its own, in no order. */
static void spoil_cache(struct scene *scene)
{
    struct rig *rig = scene->rig;
    for (size_t i = 0; i < RIG_BLOCKS; i++) {
        rig->blocks[RIG_GROUP][i] = (block_id)(i * 7 % RIG_BLOCKS * scene->spacing);
    }
    for (uint32_t i = 0; i < KV_BLOCK_TOKENS; i++) {
        rig->rows[i] = (struct pass_row){.position = i};
    }
    rig->pass.row_count = KV_BLOCK_TOKENS;
    rig->pass.output_count = 0;

    struct attention storing = scene->attention;
    storing.outputs_only = true;
    run_pass(scene, &(struct embedding){scene->table.table, .scale = NAN}, &storing);
    for (size_t i = 1; i < RIG_BLOCKS; i++) {
        /* Each from the last, so that they must be made in order. */
        rig->op->copy_block(rig->backend, RIG_GROUP, rig->blocks[RIG_GROUP][i - 1],
                            rig->blocks[RIG_GROUP][i], KV_BLOCK_TOKENS);
    }
}

static void fork_first_sequence(struct rig *rig)
{
    block_id *table = rig->blocks[RIG_GROUP] + FORK * TABLE_BLOCKS;
    size_t whole = FORK_AT / KV_BLOCK_TOKENS;
    memcpy(table, rig->blocks[RIG_GROUP], whole * sizeof *table);
    rig->op->copy_block(rig->backend, RIG_GROUP, rig->blocks[RIG_GROUP][whole], table[whole],
                        FORK_AT % KV_BLOCK_TOKENS);
}

/* Takes the blocks that lie before each sequence's window out of its table. */
static void drop_old_blocks(struct rig *rig, const size_t *done, size_t window)
{
    for (size_t sequence = 0; window > 0 && sequence < SEQUENCES; sequence++) {
        size_t start = done[sequence] - size_min(done[sequence], window - 1);
        for (size_t i = 0; i < start / KV_BLOCK_TOKENS; i++) {
            rig->blocks[RIG_GROUP][sequence * TABLE_BLOCKS + i] = NO_BLOCK;
        }
    }
}

/* Makes a pass of up to `chunk` more rows of each sequence. Every third row is an output. */
static void schedule(struct rig *rig, size_t *done, size_t chunk, uint32_t *outputs)
{
    bool has_forked = done[FORK] > 0;
    rig->pass.row_count = 0;
    rig->pass.output_count = 0;
    rig->pass.outputs = outputs;

    for (size_t sequence = 0; sequence < (has_forked ? SEQUENCES : FORK); sequence++) {
        size_t end = size_min(done[sequence] + chunk, lengths[sequence]);
        end = has_forked ? end : size_min(end, FORK_AT);
        for (; done[sequence] < end; done[sequence]++) {
            if (done[sequence] % 3 == 0) {
                outputs[rig->pass.output_count++] = (uint32_t)rig->pass.row_count;
            }
            rig->rows[rig->pass.row_count++] = (struct pass_row){
                .token = (token_id)entry_of(sequence, done[sequence]),
                .position = (uint32_t)done[sequence],
                .table = (uint32_t)(sequence * TABLE_BLOCKS),
            };
        }
    }
}

/* Overwrites, in `results`, the rows that attend. */
static void run_sequences(struct scene *scene, size_t chunk, bool outputs_only, float *results)
{
    struct rig *rig = scene->rig;
    struct attention attention = scene->attention;
    attention.outputs_only = outputs_only;
    spoil_cache(scene);

    uint32_t outputs[RIG_MAX_ROWS] = {0};
    size_t done[SEQUENCES] = {0};
    while (memcmp(done, lengths, sizeof done) != 0) {
        if (done[0] == FORK_AT) {
            fork_first_sequence(rig);
            done[FORK] = FORK_AT;
        }
        drop_old_blocks(rig, done, attention.window);
        schedule(rig, done, chunk, outputs);

        const float *got = run_pass(scene, &scene->table, &attention);
        size_t width = scene->out.width;
        assert_int_equal(scene->out.rows,
                         outputs_only ? rig->pass.output_count : rig->pass.row_count);
        for (size_t i = 0; i < scene->out.rows; i++) {
            size_t entry = (size_t)rig->rows[outputs_only ? outputs[i] : i].token;
            memcpy(results + entry * width, got + i * width, width * sizeof *got);
        }
    }
}

static void set_scene(struct scene *scene)
{
    struct rig *rig = scene->rig;
    const struct variant *variant = &scene->variant;
    size_t size = variant->head_size;
    size_t width = (variant->head_count + 2 * variant->kv_head_count) * size;

    scene->qkv = rig_activations(rig, width);
    scene->rope_table = rig_activations(rig, size / 2 * 2);
    scene->out = rig_activations(rig, variant->head_count * size);
    scene->frequencies = rig_random(rig, size / 2, 0.5F, 0.5F);
    scene->loaded_frequencies = rig_vector(rig, scene->frequencies, size / 2);
    scene->query_gain = rig_random(rig, size, 1.0F, 0.5F);
    scene->key_gain = rig_random(rig, size, 1.0F, 0.5F);

    scene->attention = (struct attention){
        .group = RIG_GROUP,
        .layer = 1,
        .scale = (variant->has_norms ? 1.0F : 3.0F) / sqrtf((float)size),
        .window = variant->window,
        .rope_table = variant->has_rope ? &scene->rope_table : NULL,
    };
    if (variant->has_norms) {
        scene->attention.query_norm =
            (struct norm){rig_vector(rig, scene->query_gain, size), .epsilon = 0.01F};
        scene->attention.key_norm =
            (struct norm){rig_vector(rig, scene->key_gain, size), .epsilon = 0.01F};
    }

    const float *values = rig_random(rig, ENTRIES * width, 0.0F, 1.0F);
    scene->table = (struct embedding){rig_matrix(rig, values, width, ENTRIES), .scale = 1.1F};
    rig_begin(rig, 0, ENTRIES);
    rig->op->embed(rig->backend, &scene->table, &scene->qkv);
    scene->entries = rig_read(rig, &scene->qkv);
}

static struct attention_shape shape_of(struct variant variant)
{
    return (struct attention_shape){2, variant.head_count, variant.kv_head_count, variant.head_size,
                                    LONGEST};
}

static struct scene open_scene(const struct subject *subject, struct variant variant,
                               size_t spacing)
{
    struct attention_shape shape = shape_of(variant);
    return (struct scene){
        .rig = rig_open_with_cache(subject, &shape, RIG_BLOCKS * spacing),
        .variant = variant,
        .spacing = spacing,
    };
}

void attention_matches_doubles_however_it_is_batched(void **state)
{
    for (size_t v = 0; v < ARRAY_LENGTH(variants); v++) {
        struct scene scene = open_scene(*state, variants[v], 1);
        set_scene(&scene);

        size_t size = ENTRIES * scene.out.width * sizeof(float);
        float *together = rig_array(scene.rig, 1, size);
        run_sequences(&scene, LONGEST, false, together);
        check_against_doubles(&scene, together);

        /* Attention is batch-invariant on every backend. */
        float *apart = memcpy(rig_array(scene.rig, 1, size), together, size);
        run_sequences(&scene, v % 2 == 0 ? 5 : 1, v % 2 == 1, apart);
        assert_memory_equal(apart, together, size);
        run_sequences(&scene, 19, v % 2 == 0, apart);
        assert_memory_equal(apart, together, size);
        rig_close(scene.rig);
    }
}

/* A power of two, so that blocks would fall on each other if an offset were cut to 32 bits. */
static size_t widest_spacing(const struct subject *subject, struct variant variant)
{
    struct error error;
    struct rig *rig = rig_open(subject);
    struct attention_shape shape = shape_of(variant);
    const struct backend_kind *kind = backend_find(subject->backend, subject->precision, &error);
    size_t dense_bytes = RIG_BLOCKS * kind->block_bytes(&shape);
    size_t free_bytes = 0;
    test_require(rig->op->free_bytes(rig->backend, &free_bytes, &error), &error);
    rig_close(rig);

    size_t spacing = 1;
    while (2 * spacing * dense_bytes <= free_bytes / 3) {
        spacing *= 2;
    }
    return spacing;
}

void attention_reaches_all_of_a_large_cache(void **state)
{
    const struct variant variant = {1, 1, 32, 0, false, false};
    if (!subject_is_device(*state)) {
        skip();
    }

    setenv("SHIM_MEGABYTES", "163840", 1);
    struct scene scene = open_scene(*state, variant, widest_spacing(*state, variant));
    unsetenv("SHIM_MEGABYTES");
    set_scene(&scene);

    float *results = rig_array(scene.rig, ENTRIES * scene.out.width, sizeof *results);
    run_sequences(&scene, LONGEST, false, results);
    check_against_doubles(&scene, results);
    rig_close(scene.rig);
}

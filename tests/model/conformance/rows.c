/* The operations that take each row by itself, against their definitions in double precision. */
#include "tests/model/conformance/cases.h"

#include <math.h>

#include "base/half.h"
#include "base/memory.h"
#include "model/files/memory_tensor.h"
#include "tests/model/conformance/rig.h"

static const size_t widths[] = {1, 23, 64, 1030};

enum {
    TABLE_PARTS = 3
};

struct table {
    enum matrix_layout layout;
    size_t width;
    size_t entries;
    float *values; /* [entries][width] */
};

/* Stores a random number below 1 as that type, and returns it. */
static float draw_element(struct rig *rig, enum tensor_type type, void *elements, size_t index)
{
    uint64_t bits = test_random(&rig->seed);
    if (type == TENSOR_F32) {
        return ((float *)elements)[index] = test_random_float(&rig->seed);
    }

    uint16_t *narrow = (uint16_t *)elements + index;
    uint16_t magnitude = type == TENSOR_F16 ? 0x3000 + bits % 0xC00 : 0x3E00 + bits % 0x180;
    *narrow = (uint16_t)(magnitude | (bits >> 63) << 15);
    return type == TENSOR_F16 ? half_widen_f16(*narrow) : half_widen_bf16(*narrow);
}

static void add_part(struct rig *rig, struct table *table, enum tensor_type type, size_t entries,
                     struct tensor *out)
{
    bool by_input = table->layout == MATRIX_BY_INPUT;
    size_t width = table->width;
    void *elements = rig_array(rig, entries * width, tensor_type_bytes(type));
    for (size_t i = 0; i < entries * width; i++) {
        size_t stored = by_input ? i % width * entries + i / width : i;
        table->values[table->entries * width + i] = draw_element(rig, type, elements, stored);
    }
    table->entries += entries;

    struct error error;
    test_require(memory_tensor_open(type, by_input ? width : entries, by_input ? entries : width,
                                    elements, out, &error),
                 &error);
}

static void check_table(struct rig *rig, enum matrix_layout layout, const enum tensor_type *types,
                        size_t width)
{
    const size_t part_entries[TABLE_PARTS] = {19, 1, 50};
    struct table table = {layout, width, .values = rig_array(rig, 70 * width, sizeof(float))};
    struct tensor parts[TABLE_PARTS];
    struct matrix_source source = {.part_count = TABLE_PARTS, .layout = layout};
    for (size_t i = 0; i < TABLE_PARTS; i++) {
        add_part(rig, &table, types[i], part_entries[i], &parts[i]);
        source.parts[i] = &parts[i];
    }
    source.type = types[0] == types[1] ? types[0] : TENSOR_F32;
    source.inputs = width;
    source.outputs = table.entries;

    struct error error;
    const struct matrix *matrix = rig->op->load_matrix(rig->backend, &source, &error);
    test_require(matrix != NULL, &error);
    for (size_t i = 0; i < TABLE_PARTS; i++) {
        memory_tensor_close(&parts[i]);
    }

    struct activations out = rig_activations(rig, width);
    for (size_t row = 0; row < table.entries; row++) {
        rig->rows[row].position = (uint32_t)(table.entries - 1 - row);
    }
    rig_begin(rig, 0, table.entries);
    rig->op->embed(rig->backend, &(struct embedding){matrix, .scale = 2.0F}, &out);
    rig->op->embed(rig->backend, &(struct embedding){matrix, -0.5F, .by_position = true}, &out);
    const float *got = rig_read(rig, &out);

    const struct tolerance *tolerance = &rig->subject->tolerance;
    for (size_t i = 0; i < table.entries * width; i++) {
        double by_position = table.values[rig->rows[i / width].position * width + i % width];
        rig_require_near("embedding", i, got[i], 2.0 * table.values[i] - 0.5 * by_position,
                         2.5 * tolerance->table + tolerance->rows);
    }
}

void embeddings_read_every_kind_of_table(void **state)
{
    const enum tensor_type types[][TABLE_PARTS] = {
        {TENSOR_F16, TENSOR_F32, TENSOR_BF16},
        {TENSOR_F16, TENSOR_F16, TENSOR_F16},
        {TENSOR_BF16, TENSOR_BF16, TENSOR_BF16},
        {TENSOR_F32, TENSOR_F32, TENSOR_F32},
    };

    struct rig *rig = rig_open(*state);
    for (size_t i = 0; i < ARRAY_LENGTH(types); i++) {
        check_table(rig, MATRIX_BY_OUTPUT, types[i], widths[i]);
        check_table(rig, MATRIX_BY_INPUT, types[i], widths[(i + 1) % ARRAY_LENGTH(widths)]);
    }
    rig_close(rig);
}

void rope_table_are_cosines_and_sines(void **state)
{
    const uint32_t positions[] = {0, 1, 17, 4095, 131071};
    const size_t half = 37;

    struct rig *rig = rig_open(*state);
    const float *frequencies = rig_random(rig, half, 0.5F, 0.5F);
    const float *loaded = rig_vector(rig, frequencies, half);
    struct activations out = rig_activations(rig, 2 * half);
    for (size_t row = 0; row < ARRAY_LENGTH(positions); row++) {
        rig->rows[row].position = positions[row];
    }

    rig_begin(rig, 0, ARRAY_LENGTH(positions));
    rig->op->rope_table(rig->backend, &(struct rotary){loaded, .scale = 1}, &out);
    const float *got = rig_read(rig, &out);

    for (size_t i = 0; i < ARRAY_LENGTH(positions) * out.width; i++) {
        uint32_t position = positions[i / out.width];
        double angle = (float)position * frequencies[i % half];
        double expected = i % out.width < half ? cos(angle) : sin(angle);
        rig_require_near("rotation", i, got[i], expected, rig->subject->tolerance.rows);
    }
    rig_close(rig);
}

static void check_norm(struct rig *rig, size_t width, bool has_bias, enum epilogue epilogue)
{
    const size_t rows = 19;
    const float *gain = rig_random(rig, width, 1.0F, 0.5F);
    const float *bias = rig_random(rig, width, 0.0F, 0.5F);
    struct norm norm = {rig_vector(rig, gain, width),
                        has_bias ? rig_vector(rig, bias, width) : NULL, .epsilon = 0.01F};

    struct activations in = rig_activations(rig, width);
    struct activations out = rig_activations(rig, width);
    const float *x = rig_fill(rig, &in, rows);
    const float *before = rig_fill(rig, &out, rows);
    rig_begin(rig, 0, rows);
    rig->op->normalise(rig->backend, &norm, epilogue, &in, &out);
    const float *got = rig_read(rig, &out);

    for (size_t first = 0; first < rows * width; first += width) {
        double mean = 0;
        double square = 0;
        for (size_t i = first; i < first + width; i++) {
            mean += has_bias ? x[i] / (double)width : 0;
            square += (double)x[i] * x[i] / (double)width;
        }

        for (size_t i = first; i < first + width; i++) {
            double y = (x[i] - mean) / sqrt(square - mean * mean + norm.epsilon) * gain[i - first];
            y += has_bias ? bias[i - first] : 0;
            y += epilogue == EPILOGUE_ADD ? before[i] : 0;
            rig_require_near("norm", i, got[i], y, rig->subject->tolerance.rows);
        }
    }
}

void norms_match_their_definitions(void **state)
{
    struct rig *rig = rig_open(*state);
    for (size_t i = 0; i < 2 * ARRAY_LENGTH(widths); i++) {
        check_norm(rig, widths[i / 2], i % 2 == 0, i % 3 == 0 ? EPILOGUE_ADD : EPILOGUE_STORE);
    }
    rig_close(rig);
}

void selections_take_the_rows_of_the_pass(void **state)
{
    const uint32_t outputs[] = {2, 3, 17, 39};
    const uint32_t scored[] = {1, 3};
    const token_id named[] = {0, 0};
    const size_t width = 530;

    struct rig *rig = rig_open(*state);
    struct activations all = rig_activations(rig, width);
    struct activations some = rig_activations(rig, width);
    struct activations few = rig_activations(rig, width);
    const float *values = rig_fill(rig, &all, 40);
    rig->pass.outputs = outputs;
    rig->pass.scored = scored;
    rig->pass.named = named;

    for (size_t count = 0; count <= ARRAY_LENGTH(scored); count++) {
        rig->pass.output_count = 2 * count;
        rig->pass.scored_count = count;
        rig_begin(rig, 0, all.rows);
        rig->op->select(rig->backend, SELECT_OUTPUTS, &all, &some);
        rig->op->select(rig->backend, SELECT_SCORED, &some, &few);
        const float *got = rig_read(rig, &few);

        assert_int_equal(some.rows, 2 * count);
        assert_int_equal(few.rows, count);
        for (size_t row = 0; row < count; row++) {
            assert_memory_equal(got + row * width, values + outputs[scored[row]] * width,
                                width * sizeof *got);
        }
    }
    rig_close(rig);
}

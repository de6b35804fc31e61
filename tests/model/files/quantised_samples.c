#include "tests/model/files/quantised_samples.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/half.h"
#include "base/memory.h"
#include "model/files/memory_tensor.h"
#include "model/files/quantised_tensor.h"
#include "tests/support/test.h"

const struct sample_scheme sample_schemes[] = {
    {.format = &block_format_q4_k},
    {.format = &block_format_q6_k},
    {.format = &block_format_q2_k},
    {.format = &block_format_q3_k},
    {.format = &block_format_q5_k},
    {.format = &block_format_iq4_xs},
    {.format = &block_format_q8_0},
    {.format = &block_format_q4_0},
    {.format = &block_format_q4_1},
    {.format = &block_format_q5_0},
    {.format = &block_format_q5_1},
    {.format = &block_format_iq4_nl},
    {.format = &block_format_mxfp4},
    {&block_format_fp8, 0, 0, .scale_type = SCALE_F32},
    {&block_format_fp8, 1, 0, SCALE_BF16, .rounds = true},
    {&block_format_fp8, 1, 0, SCALE_F16, .rounds = true},
    {&block_format_fp8, 16, 128, .scale_type = SCALE_BF16},
    {&block_format_int8, 1, 0, SCALE_F16, .rounds = true},
    {&block_format_int8, 1, 0, SCALE_F32, .has_zero_points = true},
    {&block_format_packed_int8, 1, 96, SCALE_BF16, .rounds = true, .has_zero_points = true},
    {&block_format_packed_int4, 1, 128, SCALE_BF16, .rounds = true},
    {&block_format_packed_int4, 1, 32, SCALE_F16, .rounds = true, .has_zero_points = true},
    {&block_format_packed_int4, 1, 64, SCALE_F32, .has_zero_points = true},
    {&block_format_packed_int4, 1, 16, SCALE_BF16, .rounds = true},
    {&block_format_packed_fp4, 1, 32, .scale_type = SCALE_EXPONENT},
};

const size_t sample_scheme_count = ARRAY_LENGTH(sample_schemes);

/* Of either sign, down to zero, and small enough that no weight or product overflows. */
static bool is_moderate(enum scale_type type, uint32_t bits)
{
    switch (type) {
    case SCALE_F16:
        return fabsf(half_widen_f16((uint16_t)bits)) < 100;
    case SCALE_BF16:
        return fabsf(half_widen_bf16((uint16_t)bits)) < 100;
    case SCALE_F32:
        return fabsf(half_float_from_bits(bits)) < 100;
    default:
        return bits < 135;
    }
}

static bool accept_unit(const struct sample_scheme *scheme, const uint8_t *unit)
{
    struct block_scales scales = {0};
    scheme->format->unpack_scales(unit, &scales);
    return is_moderate(scheme->format->scale_type, scales.scale) &&
           is_moderate(SCALE_F16, scales.offset);
}

static bool accept_code(const struct sample_scheme *scheme, const uint8_t *code)
{
    return scheme->format->meaning != CODE_E4M3 || (*code & 0x7F) != 0x7F;
}

static bool accept_scale(const struct sample_scheme *scheme, const uint8_t *scale)
{
    uint32_t bits = 0;
    memcpy(&bits, scale, scale_type_bytes(scheme->scale_type));
    return is_moderate(scheme->scale_type, bits);
}

struct drawing {
    const struct sample_scheme *scheme;
    struct quantised_sample *sample;
    uint64_t *seed;
};

/* Each element is drawn again until it is accepted. */
static struct tensor draw_tensor(const struct drawing *drawing, size_t rows, size_t columns,
                                 size_t element_bytes,
                                 bool (*accept)(const struct sample_scheme *, const uint8_t *))
{
    size_t size = rows * columns * element_bytes;
    uint8_t *bytes = memory_allocate(size + 1, 1);
    for (uint8_t *element = bytes; element < bytes + size; element += element_bytes) {
        do {
            for (size_t i = 0; i < element_bytes; i++) {
                element[i] = (uint8_t)test_random(drawing->seed);
            }
        } while (!accept(drawing->scheme, element));
    }

    struct error error;
    struct tensor tensor;
    test_require(memory_tensor_open(TENSOR_F16, 1, (size + 1) / 2, bytes, &tensor, &error), &error);
    free(bytes);

    tensor.name = "sample";
    tensor.type = TENSOR_OTHER;
    tensor.element_bytes = element_bytes;
    tensor.shape[0] = rows;
    tensor.shape[1] = columns;
    tensor.element_count = rows * columns;
    drawing->sample->stored_bytes += size;
    return tensor;
}

static void draw_units(const struct drawing *drawing, size_t rows, size_t columns)
{
    const struct block_format *format = drawing->scheme->format;
    struct tensor *tensor = &drawing->sample->tensor;
    *tensor = draw_tensor(drawing, rows, columns / format->unit_elements, format->unit_bytes,
                          accept_unit);
    tensor->shape[1] = columns;
    tensor->element_count = rows * columns;
    quantised_tensor_set_format(tensor, format);
}

static void draw_scales(const struct drawing *drawing, size_t rows, size_t columns)
{
    const enum tensor_type types[] = {[SCALE_F16] = TENSOR_F16,
                                      [SCALE_BF16] = TENSOR_BF16,
                                      [SCALE_F32] = TENSOR_F32,
                                      [SCALE_EXPONENT] = TENSOR_OTHER};
    const struct sample_scheme *scheme = drawing->scheme;
    struct quantised_sample *sample = drawing->sample;
    sample->scales =
        draw_tensor(drawing, rows, columns, scale_type_bytes(scheme->scale_type), accept_scale);
    sample->scales.type = types[scheme->scale_type];
    sample->scales.type_name = "U8";

    if (scheme->has_zero_points) {
        sample->zero_points = draw_tensor(drawing, rows, columns, 1, accept_code);
        sample->zero_points.type_name = "I8";
    }
}

static size_t count_blocks(size_t size, size_t block)
{
    return block > 0 ? size_divide_up(size, block) : 1;
}

static void draw_parts(const struct drawing *drawing, size_t rows, size_t columns)
{
    const struct sample_scheme *scheme = drawing->scheme;
    struct quantised_sample *sample = drawing->sample;
    size_t element_bytes = strcmp(scheme->format->element_type, "I32") == 0 ? 4 : 1;
    size_t row_elements = size_divide_up(columns * scheme->format->code_bits, 8 * element_bytes);
    sample->tensor = draw_tensor(drawing, rows, row_elements, element_bytes, accept_code);
    sample->tensor.type_name = scheme->format->element_type;
    draw_scales(drawing, count_blocks(rows, scheme->block_rows),
                count_blocks(columns, scheme->block_columns));

    struct quantised_parts parts = {
        .format = scheme->format,
        .rank = 2,
        .shape = {rows, columns},
        .codes = &sample->tensor,
        .scales = &sample->scales,
        .zero_points = scheme->has_zero_points ? &sample->zero_points : NULL,
        .block_rows = scheme->block_rows,
        .block_columns = scheme->block_columns,
        .rounds_to_scale_type = scheme->rounds,
    };
    struct error error;
    test_require(quantised_tensor_join(&parts, &sample->tensor, &error), &error);
}

struct quantised_sample *quantised_sample_draw(const struct sample_scheme *scheme, size_t rows,
                                               size_t columns, uint64_t *seed)
{
    struct drawing drawing = {.scheme = scheme};
    drawing.sample = memory_allocate(1, sizeof *drawing.sample);
    drawing.seed = seed;

    if (scheme->format->unpack_scales != NULL) {
        draw_units(&drawing, rows, columns);
    } else {
        draw_parts(&drawing, rows, columns);
    }
    return drawing.sample;
}

void quantised_sample_free(struct quantised_sample *sample)
{
    if (sample->tensor.blocks.scales != NULL) {
        memory_tensor_close(&sample->scales);
    }
    if (sample->tensor.blocks.zero_points != NULL) {
        memory_tensor_close(&sample->zero_points);
    }
    memory_tensor_close(&sample->tensor);
    free(sample);
}

void require_same_floats(const char *what, const float *got, const float *expected, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (half_bits_from_float(got[i]) != half_bits_from_float(expected[i])) {
            fail_msg("%s: number %zu is %a, not %a", what, i, got[i], expected[i]);
        }
    }
}

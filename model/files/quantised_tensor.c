#include "model/files/quantised_tensor.h"

#include <assert.h>
#include <string.h>

#include "base/bounds.h"

void quantised_tensor_set_format(struct tensor *tensor, const struct block_format *format)
{
    size_t columns = tensor->shape[tensor->rank - 1];
    assert(format->unpack_scales != NULL && columns > 0 && columns % format->unit_elements == 0);

    tensor->type = TENSOR_QUANTISED;
    tensor->type_name = format->name;
    tensor->element_bytes = 0;
    tensor->coding = (struct coding){
        .format = format,
        .columns = columns,
        .block_elements = format->unit_elements,
        .scale_type = format->scale_type,
    };
    tensor->blocks = (struct tensor_blocks){
        .row_bytes = columns / format->unit_elements * format->unit_bytes,
    };
}

static bool has_type(const struct tensor *tensor, const char *name)
{
    return strcmp(tensor->type_name, name) == 0;
}

static bool check_type(const struct tensor *tensor, const char *name, struct error *error)
{
    return has_type(tensor, name) ||
           error_set(error, ERROR_BAD_INPUT, "tensor \"%s\" is %s; expected %s", tensor->name,
                     tensor->type_name, name);
}

/* The rows may be spread over several axes, and so may the columns. */
static bool check_size(const struct tensor *tensor, size_t rows, size_t columns,
                       struct error *error)
{
    size_t last_axes = 1;
    for (size_t axis = tensor->rank; axis > 0 && last_axes < columns; axis--) {
        last_axes *= tensor->shape[axis - 1];
    }
    if (last_axes != columns || tensor->element_count != rows * columns) {
        return error_set(error, ERROR_BAD_INPUT,
                         "tensor \"%s\" has the wrong shape: expected %zu rows of %zu",
                         tensor->name, rows, columns);
    }
    return true;
}

static bool count_elements(const struct quantised_parts *parts, size_t *out, struct error *error)
{
    size_t bits = parts->format->code_bits;
    for (size_t axis = 0; axis < parts->rank; axis++) {
        if (parts->shape[axis] == 0 || __builtin_mul_overflow(bits, parts->shape[axis], &bits) ||
            bits > SIZE_MAX / 2) {
            return error_set(error, ERROR_BAD_INPUT, "tensor \"%s\" has an impossible shape",
                             parts->codes->name);
        }
    }
    *out = bits / parts->format->code_bits;
    return true;
}

static bool choose_scale_type(const struct quantised_parts *parts, struct coding *coding,
                              struct error *error)
{
    const struct tensor *scales = parts->scales;
    if (parts->format == &block_format_packed_fp4) {
        coding->scale_type = SCALE_EXPONENT;
        return check_type(scales, "U8", error);
    }

    if (scales->type == TENSOR_F16) {
        coding->scale_type = SCALE_F16;
        coding->rounding = parts->rounds_to_scale_type ? ROUND_TO_F16 : ROUND_NEVER;
    } else if (scales->type == TENSOR_BF16) {
        coding->scale_type = SCALE_BF16;
        coding->rounding = parts->rounds_to_scale_type ? ROUND_TO_BF16 : ROUND_NEVER;
    } else if (scales->type == TENSOR_F32) {
        coding->scale_type = SCALE_F32;
    } else {
        return check_type(scales, "F32, F16 or BF16", error);
    }
    return true;
}

static bool check_blocks(const struct tensor *tensor, struct error *error)
{
    const struct coding *coding = &tensor->coding;
    const struct tensor_blocks *blocks = &tensor->blocks;
    size_t matrices = tensor->element_count / coding->columns / blocks->matrix_rows;
    size_t rows = size_divide_up(blocks->matrix_rows, blocks->block_rows);
    size_t columns = size_divide_up(coding->columns, coding->block_elements);
    if (!check_size(blocks->scales, matrices * rows, columns, error)) {
        return false;
    }

    const struct tensor *points = blocks->zero_points;
    if (points == NULL) {
        return true;
    }
    if (coding->format->meaning != CODE_INTEGER) {
        return error_set(error, ERROR_BAD_INPUT, "tensor \"%s\": %s has no zero points",
                         points->name, coding->format->name);
    }
    if (has_type(points, "I8")) {
        return check_size(points, matrices * rows, columns, error);
    }
    size_t word_rows = size_divide_up(rows * coding->format->code_bits, 32);
    return check_type(points, coding->format->element_type, error) &&
           check_size(points, matrices * word_rows, columns, error);
}

static size_t block_side(size_t wanted, size_t all)
{
    return wanted > 0 ? size_min(wanted, all) : all;
}

bool quantised_tensor_join(const struct quantised_parts *parts, struct tensor *out,
                           struct error *error)
{
    const struct block_format *format = parts->format;
    assert(format->element_type != NULL && parts->rank >= 2 && parts->rank <= TENSOR_MAX_RANK);

    struct tensor joined = *parts->codes;
    if (!check_type(parts->codes, format->element_type, error) ||
        !count_elements(parts, &joined.element_count, error)) {
        return false;
    }

    size_t rows = parts->shape[parts->rank - 2];
    size_t columns = parts->shape[parts->rank - 1];
    size_t element_bytes = parts->codes->element_bytes;
    size_t row_elements = size_divide_up(columns * format->code_bits, 8 * element_bytes);

    joined.rank = parts->rank;
    memcpy(joined.shape, parts->shape, sizeof joined.shape);
    joined.type = TENSOR_QUANTISED;
    joined.type_name = format->name;
    joined.element_bytes = 0;
    joined.coding = (struct coding){
        .format = format,
        .columns = columns,
        .block_elements = block_side(parts->block_columns, columns),
        .has_zero_points = parts->zero_points != NULL,
    };
    joined.blocks = (struct tensor_blocks){
        .row_bytes = row_elements * element_bytes,
        .scales = parts->scales,
        .zero_points = parts->zero_points,
        .matrix_rows = rows,
        .block_rows = block_side(parts->block_rows, rows),
    };

    if (!check_size(parts->codes, joined.element_count / columns, row_elements, error) ||
        !choose_scale_type(parts, &joined.coding, error) || !check_blocks(&joined, error)) {
        return false;
    }
    *out = joined;
    return true;
}

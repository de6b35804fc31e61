#include "model/files/tensor.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/half.h"
#include "base/memory.h"

enum {
    WIDENED_AT_ONCE = 64,
    /* Quantised rows are read about so many weights at a time. */
    BATCH_ELEMENTS = 1 << 17,
};

struct tensor tensor_select(const struct tensor *whole, struct row_selector rows)
{
    assert(whole->run_elements == 0 && whole->shape[0] % rows.period == 0);
    assert(rows.first + rows.run <= rows.period);
    size_t row_elements = whole->element_count / whole->shape[0];

    struct tensor selection = *whole;
    selection.shape[0] = whole->shape[0] / rows.period * rows.run;
    selection.element_count = selection.shape[0] * row_elements;
    selection.first_element += rows.first * row_elements;
    selection.run_elements = rows.run * row_elements;
    selection.period_elements = rows.period * row_elements;
    return selection;
}

struct tensor tensor_slice(const struct tensor *whole, size_t index)
{
    assert(whole->run_elements == 0 && whole->rank > 1 && index < whole->shape[0]);

    struct tensor slice = *whole;
    slice.rank--;
    memcpy(slice.shape, whole->shape + 1, slice.rank * sizeof *slice.shape);
    slice.element_count /= whole->shape[0];
    slice.first_element += index * slice.element_count;
    return slice;
}

struct tensor tensor_reorder(const struct tensor *whole, const uint32_t *order)
{
    assert(whole->first_element == 0 && whole->run_elements == 0 && whole->order == NULL);

    struct tensor reordered = *whole;
    reordered.order = order;
    reordered.ordered_elements = whole->element_count / whole->shape[0];
    return reordered;
}

/* Elements that are neighbours in the file. */
struct run {
    size_t first;
    size_t count;
};

/* Where element `index` is stored, with as many of the `count` from there on as follow it. */
static struct run find_run(const struct tensor *tensor, size_t index, size_t count)
{
    size_t length = tensor->run_elements > 0 ? tensor->run_elements : tensor->element_count;
    struct run run = {
        .first = tensor->first_element + index / length * tensor->period_elements + index % length,
        .count = size_min(count, length - index % length),
    };

    if (tensor->order != NULL) {
        size_t entry = tensor->ordered_elements;
        run.count = size_min(run.count, entry - run.first % entry);
        run.first = tensor->order[run.first / entry] * entry + run.first % entry;
    }
    return run;
}

static bool read_as_stored(const struct tensor *tensor, size_t first, size_t count, void *out,
                           struct error *error)
{
    assert(first <= tensor->element_count && count <= tensor->element_count - first);
    size_t element_bytes = tensor->element_bytes;

    for (size_t done = 0; done < count;) {
        struct run run = find_run(tensor, first + done, count - done);
        if (!file_read_at(tensor->descriptor, tensor->path,
                          tensor->offset_bytes + run.first * element_bytes,
                          run.count * element_bytes, (char *)out + done * element_bytes, error)) {
            return false;
        }
        done += run.count;
    }
    return true;
}

/* Rows of a quantised tensor that are neighbours in the file, as they are stored and unpacked. */
struct row_batch {
    const struct tensor *tensor;
    size_t block_count; /* in a row */
    uint8_t *stored;
    uint8_t *scales;
    uint8_t *zero_points;

    uint8_t *codes;
    struct block_scales *blocks;
};

static struct row_batch open_batch(const struct tensor *tensor, size_t most_rows)
{
    const struct coding *coding = &tensor->coding;
    size_t block_count = size_divide_up(coding->columns, coding->block_elements);
    size_t unit_bytes = coding->format->unit_bytes;
    return (struct row_batch){
        .tensor = tensor,
        .block_count = block_count,
        .stored = memory_allocate(most_rows * tensor->blocks.row_bytes + unit_bytes, 1),
        .scales = memory_allocate(most_rows * block_count, sizeof(float)),
        .zero_points = memory_allocate(most_rows * block_count, sizeof(uint32_t)),
        .codes = memory_allocate(coding->columns + coding->format->unit_elements, 1),
        .blocks = memory_allocate(block_count, sizeof(struct block_scales)),
    };
}

static void close_batch(struct row_batch *batch)
{
    free(batch->stored);
    free(batch->scales);
    free(batch->zero_points);
    free(batch->codes);
    free(batch->blocks);
}

/* A row of scales or zero points, and which of each element's values is meant. */
struct side_place {
    size_t row;
    size_t field;
};

static struct side_place find_in_side(const struct tensor *tensor, const struct tensor *side,
                                      size_t row)
{
    const struct tensor_blocks *blocks = &tensor->blocks;
    bool is_packed = side == blocks->zero_points && side->element_bytes > 1;
    size_t fields = is_packed ? 32 / tensor->coding.format->code_bits : 1;

    size_t matrix_rows = size_divide_up(blocks->matrix_rows, blocks->block_rows * fields);
    size_t block = row % blocks->matrix_rows / blocks->block_rows;
    return (struct side_place){row / blocks->matrix_rows * matrix_rows + block / fields,
                               block % fields};
}

/* Accepts a `side` of NULL. */
static bool read_side(const struct row_batch *batch, const struct tensor *side, struct run rows,
                      void *out, struct error *error)
{
    if (side == NULL) {
        return true;
    }
    size_t first = find_in_side(batch->tensor, side, rows.first).row;
    size_t last = find_in_side(batch->tensor, side, rows.first + rows.count - 1).row;
    return read_as_stored(side, first * batch->block_count, (last + 1 - first) * batch->block_count,
                          out, error);
}

static bool read_batch(const struct row_batch *batch, struct run rows, struct error *error)
{
    const struct tensor *tensor = batch->tensor;
    const struct tensor_blocks *blocks = &tensor->blocks;
    return file_read_at(tensor->descriptor, tensor->path,
                        tensor->offset_bytes + rows.first * blocks->row_bytes,
                        rows.count * blocks->row_bytes, batch->stored, error) &&
           read_side(batch, blocks->scales, rows, batch->scales, error) &&
           read_side(batch, blocks->zero_points, rows, batch->zero_points, error);
}

/* Where read_side has put what belongs to row `index` of the batch. */
static size_t side_offset(const struct row_batch *batch, const struct tensor *side, struct run rows,
                          size_t index)
{
    size_t first = find_in_side(batch->tensor, side, rows.first).row;
    size_t own = find_in_side(batch->tensor, side, rows.first + index).row;
    return (own - first) * batch->block_count * side->element_bytes;
}

static uint32_t read_element(const uint8_t *elements, size_t index, size_t element_bytes)
{
    uint32_t bits = 0;
    for (size_t i = 0; i < element_bytes; i++) {
        bits |= (uint32_t)elements[index * element_bytes + i] << 8 * i;
    }
    return bits;
}

static void unpack_zero_points(const struct row_batch *batch, struct run rows, size_t index)
{
    const struct block_format *format = batch->tensor->coding.format;
    const struct tensor *points = batch->tensor->blocks.zero_points;
    const uint8_t *stored = batch->zero_points + side_offset(batch, points, rows, index);
    size_t field = find_in_side(batch->tensor, points, rows.first + index).field;

    for (size_t i = 0; i < batch->block_count; i++) {
        uint32_t bits = read_element(stored, i, points->element_bytes);
        int code = (int)(bits >> field * format->code_bits & ((1U << format->code_bits) - 1));
        int point = points->element_bytes > 1 ? code - format->code_zero : (int)(bits ^ 128) - 128;
        batch->blocks[i].zero_point = (int16_t)point;
    }
}

static void unpack_row(const struct row_batch *batch, struct run rows, size_t index)
{
    const struct tensor *tensor = batch->tensor;
    const struct block_format *format = tensor->coding.format;
    const uint8_t *unit = batch->stored + index * tensor->blocks.row_bytes;
    for (size_t i = 0; i * format->unit_elements < tensor->coding.columns; i++) {
        format->unpack_codes(unit, batch->codes + i * format->unit_elements);
        if (format->unpack_scales != NULL) {
            format->unpack_scales(unit, &batch->blocks[i]);
        }
        unit += format->unit_bytes;
    }

    const struct tensor *scales = tensor->blocks.scales;
    if (scales != NULL) {
        const uint8_t *stored = batch->scales + side_offset(batch, scales, rows, index);
        for (size_t i = 0; i < batch->block_count; i++) {
            batch->blocks[i].scale = read_element(stored, i, scales->element_bytes);
        }
    }
    if (tensor->blocks.zero_points != NULL) {
        unpack_zero_points(batch, rows, index);
    }
}

/* Unpacks every row that holds some of the elements, and says which of its columns they are. */
static bool read_rows(const struct tensor *tensor, size_t first, size_t count,
                      void (*take)(void *context, const struct coded_row *row, struct run columns),
                      void *context, struct error *error)
{
    assert(first <= tensor->element_count && count <= tensor->element_count - first);
    size_t columns = tensor->coding.columns;
    size_t most_rows = size_min(size_divide_up(BATCH_ELEMENTS, columns), count / columns + 1);
    struct row_batch batch = open_batch(tensor, most_rows);
    struct coded_row row = {batch.codes, batch.blocks};

    bool ok = true;
    for (size_t done = 0; ok && done < count;) {
        struct run run = find_run(tensor, first + done, count - done);
        size_t start = run.first % columns;
        size_t end = size_min(start + run.count, most_rows * columns);
        struct run rows = {run.first / columns, size_divide_up(end, columns)};
        done += end - start;

        ok = read_batch(&batch, rows, error);
        for (size_t i = 0; ok && i < rows.count; i++) {
            unpack_row(&batch, rows, i);
            take(context, &row, (struct run){start, size_min(end - i * columns, columns) - start});
            start = 0;
        }
    }
    close_batch(&batch);
    return ok;
}

struct coded_reading {
    const struct coded_row_reader *reader;
    size_t index;
};

static void pass_row_on(void *context, const struct coded_row *row, struct run columns)
{
    struct coded_reading *reading = context;
    assert(columns.first == 0);
    reading->reader->take(reading->reader->context, reading->index++, row);
}

bool tensor_read_coded(const struct tensor *tensor, size_t first_row, size_t count,
                       const struct coded_row_reader *reader, struct error *error)
{
    assert(tensor->blocks.column_order == NULL);
    size_t columns = tensor->coding.columns;
    struct coded_reading reading = {reader, 0};
    return read_rows(tensor, first_row * columns, count * columns, pass_row_on, &reading, error);
}

struct expansion {
    const struct tensor *tensor;
    float *out;
};

/* Gathers each block's codes, expands them, and puts the weights back in their columns. */
static void expand_scattered(const struct tensor *tensor, const struct coded_row *row, float *out)
{
    const uint32_t *order = tensor->blocks.column_order;
    size_t columns = tensor->coding.columns;
    uint8_t *codes = memory_allocate(columns, sizeof *codes);
    float *weights = memory_allocate(columns, sizeof *weights);

    for (size_t i = 0; i < columns; i++) {
        codes[i] = row->codes[order[i]];
    }
    coding_expand(&tensor->coding, &(struct coded_row){codes, row->blocks}, weights);
    for (size_t i = 0; i < columns; i++) {
        out[order[i]] = weights[i];
    }

    free(weights);
    free(codes);
}

static void expand_whole_row(const struct tensor *tensor, const struct coded_row *row, float *out)
{
    if (tensor->blocks.column_order != NULL) {
        expand_scattered(tensor, row, out);
    } else {
        coding_expand(&tensor->coding, row, out);
    }
}

static void expand_row(void *context, const struct coded_row *row, struct run columns)
{
    struct expansion *expansion = context;
    const struct tensor *tensor = expansion->tensor;
    if (columns.count == tensor->coding.columns) {
        expand_whole_row(tensor, row, expansion->out);
    } else {
        float *whole = memory_allocate(tensor->coding.columns, sizeof *whole);
        expand_whole_row(tensor, row, whole);
        memcpy(expansion->out, whole + columns.first, columns.count * sizeof *whole);
        free(whole);
    }
    expansion->out += columns.count;
}

/* With a constant count and a copy that cannot overlap `out`, the compiler uses vectors. */
static inline void widen(enum tensor_type type, const char *narrow, size_t count, float *out)
{
    uint16_t bits[WIDENED_AT_ONCE];
    memcpy(bits, narrow, count * sizeof *bits);

    if (type == TENSOR_F16) {
        for (size_t i = 0; i < count; i++) {
            out[i] = half_widen_f16(bits[i]);
        }
    } else {
        for (size_t i = 0; i < count; i++) {
            out[i] = half_widen_bf16(bits[i]);
        }
    }
}

bool tensor_read_floats(const struct tensor *tensor, size_t first, size_t count, float *out,
                        struct error *error)
{
    if (tensor->type == TENSOR_F32) {
        return read_as_stored(tensor, first, count, out, error);
    }
    if (tensor->type == TENSOR_QUANTISED) {
        struct expansion expansion = {tensor, out};
        return read_rows(tensor, first, count, expand_row, &expansion, error);
    }
    if (tensor->type == TENSOR_OTHER) {
        return error_set(error, ERROR_BAD_INPUT, "tensor %s is %s; expected F32, F16 or BF16",
                         tensor->name, tensor->type_name);
    }

    /* Read into the second half of `out`: widening from the front never overtakes the source. */
    char *narrow = (char *)out + count * sizeof(uint16_t);
    if (!read_as_stored(tensor, first, count, narrow, error)) {
        return false;
    }

    size_t first_left = count - count % WIDENED_AT_ONCE;
    for (size_t i = 0; i < first_left; i += WIDENED_AT_ONCE) {
        widen(tensor->type, narrow + i * sizeof(uint16_t), WIDENED_AT_ONCE, out + i);
    }
    widen(tensor->type, narrow + first_left * sizeof(uint16_t), count - first_left,
          out + first_left);
    return true;
}

static bool read_narrowed(const struct tensor *tensor, size_t first, size_t count, uint16_t *out,
                          struct error *error)
{
    enum tensor_type type = tensor_float_type(tensor);
    assert(type != TENSOR_F32);
    float *floats = memory_allocate(size_min(count, BATCH_ELEMENTS), sizeof *floats);

    bool ok = true;
    for (size_t done = 0; ok && done < count; done += BATCH_ELEMENTS) {
        size_t size = size_min(count - done, BATCH_ELEMENTS);
        ok = tensor_read_floats(tensor, first + done, size, floats, error);
        for (size_t i = 0; i < size; i++) {
            out[done + i] =
                type == TENSOR_F16 ? half_narrow_f16(floats[i]) : half_narrow_bf16(floats[i]);
        }
    }
    free(floats);
    return ok;
}

bool tensor_read(const struct tensor *tensor, size_t first, size_t count, void *out,
                 struct error *error)
{
    return tensor->type == TENSOR_QUANTISED ? read_narrowed(tensor, first, count, out, error)
                                            : read_as_stored(tensor, first, count, out, error);
}

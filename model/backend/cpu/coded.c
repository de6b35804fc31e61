#include "model/backend/cpu/coded.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"

enum {
    MOST_PACKING_TASKS = 64,
    LEAST_TASK_ROWS = 32,
    /* So much of a column is expanded at once. */
    COLUMN_DEPTH = 128,
};

bool coded_can_hold(const struct coding *coding)
{
    return coding->block_elements % CODE_UNIT == 0 || coding->block_elements == coding->columns;
}

static size_t count_groups(const struct block_format *format)
{
    return format->group_elements > 0 ? format->unit_elements / format->group_elements : 0;
}

static size_t count_group_codes(const struct block_format *format)
{
    return count_groups(format) * (format->has_offset ? 2 : 1);
}

struct code_layout coded_layout(const struct coding *coding, size_t panel_columns)
{
    const struct block_format *format = coding->format;
    size_t word_bytes = panel_columns * sizeof(uint32_t);
    size_t group_words = size_divide_up(count_group_codes(format) * format->group_bits, 32);

    struct code_layout layout = {
        .coding = *coding,
        .columns = panel_columns,
        .block_depth = size_round_up(coding->block_elements, CODE_UNIT),
        .offset_start = panel_columns * scale_type_bytes(coding->scale_type),
        .unit_bytes = format->code_bits * word_bytes,
    };
    layout.zero_point_start =
        layout.offset_start + (format->has_offset ? panel_columns * sizeof(uint16_t) : 0);
    layout.groups_start = layout.zero_point_start + (coding->has_zero_points ? panel_columns : 0);
    layout.codes_start = layout.groups_start + group_words * word_bytes;
    layout.block_bytes = code_layout_bytes(&layout, layout.block_depth);

    for (size_t i = 0; i < ARRAY_LENGTH(layout.values); i++) {
        int code = (int)i % (1 << format->code_bits);
        layout.values[i] =
            format->meaning == CODE_TABLE ? format->values[i] : (float)(code - format->code_zero);
    }
    return layout;
}

/* Closes the gaps between eight codes that have a byte each. */
static inline uint64_t squeeze(const uint8_t *codes, unsigned bits)
{
    uint64_t all = 0;
    memcpy(&all, codes, sizeof all);
    all = (all & 0x00FF00FF00FF00FF) | (all & 0xFF00FF00FF00FF00) >> (8 - bits);
    all = (all & 0x0000FFFF0000FFFF) | (all & 0xFFFF0000FFFF0000) >> (16 - 2 * bits);
    return (all & 0x00000000FFFFFFFF) | (all & 0xFFFFFFFF00000000) >> (32 - 4 * bits);
}

/* Turns `count` codes, a multiple of 8, into a stream of bits. It has room for a byte a code. */
static void make_stream(const uint8_t *restrict codes, size_t count, unsigned bits,
                        uint64_t *restrict stream)
{
#pragma omp simd
    for (size_t i = 0; i < count / 8; i++) {
        stream[i] = squeeze(codes + 8 * i, bits);
    }
    for (size_t i = 0; i < count / 8; i++) {
        uint64_t eight = stream[i];
        memcpy((char *)stream + i * bits, &eight, sizeof eight);
    }
}

/* Puts words from a stream into one column. Returns the rest of the stream. */
static const char *write_words(const char *stream, size_t count, uint32_t *words, size_t stride)
{
    for (size_t i = 0; i < count; i++) {
        memcpy(&words[i * stride], stream + i * sizeof *words, sizeof *words);
    }
    return stream + count * sizeof *words;
}

static void write_groups(const struct code_layout *layout, const struct block_scales *scales,
                         uint32_t *words)
{
    const struct block_format *format = layout->coding.format;
    uint8_t codes[2 * MAX_BLOCK_GROUPS];
    memcpy(codes, scales->group_scales, MAX_BLOCK_GROUPS);
    memcpy(codes + count_groups(format), scales->group_offsets, MAX_BLOCK_GROUPS);

    uint64_t stream[sizeof codes / sizeof(uint64_t)];
    size_t count = count_group_codes(format);
    make_stream(codes, count, format->group_bits, stream);
    write_words((const char *)stream, size_divide_up(count * format->group_bits, 32), words,
                layout->columns);
}

static void write_scales(const struct code_layout *layout, const struct block_scales *scales,
                         char *block, size_t column)
{
    const struct coding *coding = &layout->coding;
    if (coding->scale_type == SCALE_EXPONENT) {
        ((uint8_t *)block)[column] = (uint8_t)(scales->scale + CODE_BYTE_BIAS);
    } else if (coding->scale_type == SCALE_F32) {
        ((uint32_t *)block)[column] = scales->scale;
    } else {
        ((uint16_t *)block)[column] = (uint16_t)scales->scale;
    }

    if (coding->format->has_offset) {
        ((uint16_t *)(block + layout->offset_start))[column] = scales->offset;
    }
    if (coding->has_zero_points) {
        uint8_t *points = (uint8_t *)block + layout->zero_point_start;
        points[column] = (uint8_t)(scales->zero_point + CODE_BYTE_BIAS);
    }
    if (coding->format->group_elements > 0) {
        write_groups(layout, scales, (uint32_t *)(block + layout->groups_start) + column);
    }
}

static bool has_nan(const uint8_t *codes, size_t count)
{
    return memchr(codes, 0x7F, count) != NULL || memchr(codes, 0xFF, count) != NULL;
}

/* Some neighbouring rows of a tensor. */
struct packing_task {
    const struct matrix_section *section;
    size_t first_output;
    uint64_t *stream;
    struct error error;
};

static void pack_row(void *context, size_t index, const struct coded_row *row)
{
    const struct packing_task *task = context;
    const struct code_layout *layout = &task->section->layout;
    const struct block_format *format = layout->coding.format;
    size_t inputs = layout->coding.columns;
    size_t output = task->first_output + index;
    size_t column = output % layout->columns;

    make_stream(row->codes, size_round_up(inputs, CODE_UNIT), format->code_bits, task->stream);
    const char *stream = (const char *)task->stream;
    char *block = cpu_section_panel(task->section, layout->columns, output);
    const struct block_scales *scales = row->blocks;

    for (size_t k = 0; k < inputs; k += layout->block_depth) {
        size_t depth = size_min(layout->block_depth, inputs - k);

        /* The kernels know no code for NaN. A scale of NaN gives the same products. In an embedding
         * it makes the whole block NaN, as the next norm would. */
        static const struct block_scales not_a_number = {.scale = UINT32_MAX};
        bool is_nan = format->meaning == CODE_E4M3 && has_nan(row->codes + k, depth);
        write_scales(layout, is_nan ? &not_a_number : scales, block, column);

        stream = write_words(stream, size_divide_up(depth, CODE_UNIT) * format->code_bits,
                             (uint32_t *)(block + layout->codes_start) + column, layout->columns);
        block += layout->block_bytes;
        scales++;
    }
}

struct packing {
    const struct tensor *tensor;
    size_t first_output;
    size_t rows;
    size_t task_count;
    struct packing_task tasks[MOST_PACKING_TASKS];
};

static void pack_rows(void *context, size_t index, size_t thread)
{
    (void)thread;
    struct packing *packing = context;
    size_t inputs = packing->tensor->coding.columns;
    size_t first = packing->rows * index / packing->task_count;
    size_t end = packing->rows * (index + 1) / packing->task_count;

    struct packing_task *task = &packing->tasks[index];
    task->first_output = packing->first_output + first;
    task->stream = memory_allocate(size_round_up(inputs, CODE_UNIT), 1);

    struct coded_row_reader reader = {pack_row, task};
    tensor_read_coded(packing->tensor, first, end - first, &reader, &task->error);
    free(task->stream);
}

bool coded_pack(const struct tensor *tensor, const struct matrix_section *section,
                size_t first_output, struct thread_pool *threads, struct error *error)
{
    struct packing packing = {.tensor = tensor, .first_output = first_output};
    packing.rows = tensor->element_count / tensor->coding.columns;
    packing.task_count =
        size_min(size_divide_up(packing.rows, LEAST_TASK_ROWS), MOST_PACKING_TASKS);
    for (size_t i = 0; i < packing.task_count; i++) {
        packing.tasks[i].section = section;
    }
    thread_pool_run(threads, packing.task_count, pack_rows, &packing);

    for (size_t i = 0; i < packing.task_count; i++) {
        if (packing.tasks[i].error.code != ERROR_NONE) {
            *error = packing.tasks[i].error;
            return false;
        }
    }
    return true;
}

/* The kernel expands the neighbouring columns too, which costs little beside a pass. */
void coded_read_column(const struct cpu_kernels *kernels, const struct matrix *matrix,
                       size_t output, float *out)
{
    size_t width = kernels->panel_columns;
    assert(width <= MAX_TILE_COLUMNS);
    struct product product = cpu_matrix_product(&(struct linear){.weights = matrix}, output);
    size_t column = product.first_column;

    _Alignas(CACHE_LINE_BYTES) float expanded[COLUMN_DEPTH * MAX_TILE_COLUMNS];
    for (size_t first = 0; first < matrix->inputs; first += COLUMN_DEPTH) {
        size_t end = size_min(first + COLUMN_DEPTH, matrix->inputs);
        kernels->expand_codes(&product, first, end, column - column % width, expanded, width);
        for (size_t k = first; k < end; k++) {
            out[k] = expanded[(k - first) * width + column % width];
        }
    }
}

#include "model/backend/cpu/int8/quantised.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "model/backend/cpu/int8/spreads.h"
#include "model/backend/cpu/int8/state.h"
#include "model/backend/cpu/patches.h"

size_t quantised_column_bytes(const struct matrix_source *source)
{
    return int8_column_bytes(source->inputs);
}

/* One output of a panel. */
struct column {
    float *scale;
    int32_t *start;
    int8_t *numbers;
    size_t block_stride;
};

static struct column column_at(const struct matrix *matrix, size_t output)
{
    struct int8_panel panel =
        int8_panel_at(cpu_matrix_panel(matrix, output), matrix->panel_columns);
    size_t index = output % matrix->panel_columns;
    size_t strip = index / INT8_STRIP_COLUMNS;

    return (struct column){
        .scale = panel.scales + index,
        .start = panel.starts + index,
        .numbers =
            panel.columns + strip * INT8_STRIP_BYTES + index % INT8_STRIP_COLUMNS * INT8_STEP,
        .block_stride = matrix->panel_columns * INT8_BLOCK,
    };
}

static int8_t *number_at(struct column column, size_t k)
{
    return column.numbers + k / INT8_BLOCK * column.block_stride +
           int8_place_in_strip(k % INT8_BLOCK);
}

struct packing {
    const struct cpu_backend *cpu;
    const struct matrix *matrix;
    float *inverse_spreads;
    uint8_t *bytes; /* [threads][whole blocks] */
};

static void store_column(struct column column, const uint8_t *bytes, size_t size)
{
    int32_t total = 0;
    for (size_t first = 0; first < size; first += INT8_BLOCK) {
        int8_t block[INT8_BLOCK];
        for (size_t k = 0; k < INT8_BLOCK; k++) {
            block[k] = (int8_t)(bytes[first + k] - INT8_ROW_OFFSET);
            total += block[k];
        }

        int8_t *strip = number_at(column, first);
        for (size_t k = 0; k < INT8_BLOCK; k += INT8_STEP) {
            memcpy(strip + int8_place_in_strip(k), block + k, INT8_STEP);
        }
    }

    /* Like the sums, it may wrap around. */
    uint32_t start = (uint32_t)-total * INT8_ROW_OFFSET;
    memcpy(column.start, &start, sizeof start);
}

static void quantise_patch(void *context, const struct patch *patch)
{
    const struct packing *packing = context;
    const struct matrix *matrix = packing->matrix;
    size_t size = size_round_up(matrix->inputs, INT8_BLOCK);
    float *values = cpu_matrix_row(packing->cpu, patch->thread);
    uint8_t *bytes = packing->bytes + patch->thread * size;
    const float *centres = matrix->centres;
    const float *inverse_spreads = packing->inverse_spreads;

    for (size_t o = 0; o < patch->output_count; o++) {
        const float *weights = patch_output(patch, o, matrix->inputs, values);
#pragma omp simd
        for (size_t i = 0; i < matrix->inputs; i++) {
            values[i] = (weights[i] - centres[i]) * inverse_spreads[i];
        }
        memset(values + matrix->inputs, 0, (size - matrix->inputs) * sizeof *values);

        struct column column = column_at(matrix, patch->first_output + o);
        *column.scale =
            int8_state_of(packing->cpu)->kernels->quantise(values, size, bytes, INT8_BLOCK);
        store_column(column, bytes, size);
    }
}

static bool quantise_matrix(const struct cpu_backend *cpu, const struct matrix_source *source,
                            const struct matrix *matrix, struct error *error)
{
    struct packing packing = {
        .cpu = cpu,
        .matrix = matrix,
        .inverse_spreads = memory_allocate(matrix->inputs, sizeof(float)),
        .bytes = memory_allocate(thread_pool_size(cpu->threads),
                                 size_round_up(matrix->inputs, INT8_BLOCK)),
    };
    for (size_t input = 0; input < matrix->inputs; input++) {
        float spread = matrix->spreads[input];
        packing.inverse_spreads[input] = spread > 0 ? 1.0F / spread : 0.0F;
    }

    struct patch_reader reader = {.type = TENSOR_F32, .take = quantise_patch, .context = &packing};
    bool ok = patches_read(source, &reader, cpu->threads, error);
    free(packing.bytes);
    free(packing.inverse_spreads);
    return ok;
}

static bool pack(struct cpu_backend *cpu, const struct matrix_source *sources,
                 struct matrix *matrices, size_t count, struct error *error)
{
    if (sources->inputs > INT8_MAX_DEPTH) {
        return error_set(error, ERROR_BAD_INPUT,
                         "tensor \"%s\" has %zu inputs, and int8 takes at most %d; use f32",
                         sources->parts[0]->name, sources->inputs, INT8_MAX_DEPTH);
    }

    size_t size = size_round_up(sources->inputs, INT8_BLOCK);
    float *centres = cpu_take(cpu, 2 * size * sizeof(float), error);
    if (centres == NULL) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        matrices[i].centres = centres;
        matrices[i].spreads = centres + size;
    }

    bool ok = spreads_measure(cpu, sources, matrices, count, error);
    for (size_t i = 0; ok && i < count; i++) {
        ok = quantise_matrix(cpu, &sources[i], &matrices[i], error);
    }
    return ok;
}

static void read_column(const struct cpu_backend *cpu, const struct matrix *matrix, size_t output,
                        float *out)
{
    struct column column = column_at(matrix, output);
    size_t size = size_round_up(matrix->inputs, INT8_BLOCK);
    for (size_t k = 0; k < size; k++) {
        out[k] = (float)*number_at(column, k) * *column.scale;
    }

    int8_state_of(cpu)->kernels->rotate_back(out, size);
    for (size_t i = 0; i < matrix->inputs; i++) {
        out[i] = matrix->centres[i] + matrix->spreads[i] * out[i];
    }
}

static size_t divide(const struct matrix_source *source, size_t panel_columns,
                     struct matrix_section *out)
{
    *out = (struct matrix_section){
        .end_output = source->outputs,
        .type = source->type,
        .panel_bytes = panel_columns * quantised_column_bytes(source),
    };
    return 1;
}

const struct matrix_format matrix_format_quantised = {
    .divide = divide,
    .pack = pack,
    .read_column = read_column,
};

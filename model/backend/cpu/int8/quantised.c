#include "model/backend/cpu/int8/quantised.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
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

struct moments {
    double sum;
    double squares;
};

struct packing {
    const struct cpu_backend *cpu;
    const struct matrix *matrix;
    struct moments *moments; /* [PATCH_STRIPS][inputs] */
    double *shares;          /* [outputs]: how much each counts in the moments */
    double all_shares;
    float *inverse_spreads;
    const float *gains; /* or NULL */
    double least_size;
    uint8_t *bytes; /* [threads][whole blocks] */
};

/* Until settle_shares, an output's share holds the sum of its squared weights. */
static void measure_outputs(void *context, const struct patch *patch)
{
    const struct packing *packing = context;
    double *squares = packing->shares + patch->first_output;

    /* The outputs are innermost, so that no sum waits for itself. */
    for (size_t i = 0; i < packing->matrix->inputs; i++) {
        const float *weights = (const float *)patch->weights + i * patch->input_stride;
        for (size_t o = 0; o < patch->output_count; o++) {
            double weight = weights[o * patch->output_stride];
            squares[o] += weight * weight;
        }
    }
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* A few large outputs would set the centres and spreads for all. So none counts for more than the
 * median one does. */
static void settle_shares(struct packing *packing)
{
    size_t count = packing->matrix->outputs;
    double *sorted = memory_copy(packing->shares, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_doubles);
    double median = sorted[count / 2];
    free(sorted);

    for (size_t output = 0; output < count; output++) {
        double squares = packing->shares[output];
        packing->shares[output] = median > 0 && squares > median ? median / squares : 1;
        packing->all_shares += packing->shares[output];
    }
}

static void measure_patch(void *context, const struct patch *patch)
{
    const struct packing *packing = context;
    struct moments *moments = packing->moments + patch->strip * packing->matrix->inputs;

    for (size_t o = 0; o < patch->output_count; o++) {
        const float *weights = (const float *)patch->weights + o * patch->output_stride;
        double share = packing->shares[patch->first_output + o];
        for (size_t i = 0; i < packing->matrix->inputs; i++) {
            double weight = weights[i * patch->input_stride];
            moments[i].sum += share * weight;
            moments[i].squares += share * weight * weight;
        }
    }
}

/* A small gain often belongs to an input that is huge before the norm, so it is not believed. */
static double least_input_size(const struct matrix_source *source)
{
    double total = INT8_SMALLEST_RANGE;
    for (size_t input = 0; source->input_gains != NULL && input < source->inputs; input++) {
        total += fabsf(source->input_gains[input]);
    }
    return total / (double)source->inputs / 8;
}

static void settle_input(const struct packing *packing, size_t input)
{
    const struct matrix *matrix = packing->matrix;
    struct moments all = {0};
    for (size_t strip = 0; strip < PATCH_STRIPS; strip++) {
        all.sum += packing->moments[strip * matrix->inputs + input].sum;
        all.squares += packing->moments[strip * matrix->inputs + input].squares;
    }

    double mean = all.sum / packing->all_shares;
    double variance = all.squares / packing->all_shares - mean * mean;
    double size = packing->gains != NULL ? fabsf(packing->gains[input]) + packing->least_size : 1;
    float spread = variance > INT8_SMALLEST_RANGE ? (float)sqrt(sqrt(variance) / size) : 0.0F;

    matrix->centres[input] = (float)mean;
    matrix->spreads[input] = spread;
    packing->inverse_spreads[input] = spread > 0 ? 1.0F / spread : 0.0F;
}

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

    for (size_t o = 0; o < patch->output_count; o++) {
        const float *weights = (const float *)patch->weights + o * patch->output_stride;
        for (size_t i = 0; i < matrix->inputs; i++) {
            float centred = weights[i * patch->input_stride] - matrix->centres[i];
            values[i] = centred * packing->inverse_spreads[i];
        }
        memset(values + matrix->inputs, 0, (size - matrix->inputs) * sizeof *values);

        struct column column = column_at(matrix, patch->first_output + o);
        *column.scale =
            int8_state_of(packing->cpu)->kernels->quantise(values, size, bytes, INT8_BLOCK);
        store_column(column, bytes, size);
    }
}

static bool pack(struct cpu_backend *cpu, const struct matrix_source *source, struct matrix *matrix,
                 struct error *error)
{
    if (matrix->inputs > INT8_MAX_DEPTH) {
        return error_set(error, ERROR_BAD_INPUT,
                         "tensor \"%s\" has %zu inputs, and int8 takes at most %d; use f32",
                         source->parts[0]->name, matrix->inputs, INT8_MAX_DEPTH);
    }

    size_t size = size_round_up(matrix->inputs, INT8_BLOCK);
    matrix->centres = cpu_take(cpu, 2 * size * sizeof(float), error);
    if (matrix->centres == NULL) {
        return false;
    }
    matrix->spreads = matrix->centres + size;

    struct packing packing = {
        .cpu = cpu,
        .matrix = matrix,
        .gains = source->input_gains,
        .least_size = least_input_size(source),
        .moments = memory_allocate(PATCH_STRIPS * matrix->inputs, sizeof(struct moments)),
        .shares = memory_allocate(matrix->outputs, sizeof(double)),
        .inverse_spreads = memory_allocate(matrix->inputs, sizeof(float)),
        .bytes = memory_allocate(thread_pool_size(cpu->threads), size),
    };
    struct patch_reader reader = {.type = TENSOR_F32, .take = measure_outputs, .context = &packing};
    bool ok = patches_read(source, &reader, cpu->threads, error);

    settle_shares(&packing);
    reader.take = measure_patch;
    ok = ok && patches_read(source, &reader, cpu->threads, error);

    for (size_t input = 0; input < matrix->inputs; input++) {
        settle_input(&packing, input);
    }
    reader.take = quantise_patch;
    ok = ok && patches_read(source, &reader, cpu->threads, error);

    free(packing.bytes);
    free(packing.inverse_spreads);
    free(packing.shares);
    free(packing.moments);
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

const struct matrix_format matrix_format_quantised = {
    .column_bytes = quantised_column_bytes,
    .pack = pack,
    .read_column = read_column,
};

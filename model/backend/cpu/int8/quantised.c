#include "model/backend/cpu/int8/quantised.h"

#include <math.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "model/backend/cpu/int8/kernels.h"
#include "model/backend/cpu/patches.h"

_Static_assert(PATCH_ROWS % INT8_BLOCK == 0, "a patch holds whole blocks");

size_t quantised_column_bytes(const struct matrix_source *source)
{
    return size_divide_up(source->inputs, INT8_BLOCK) * INT8_COLUMN_BLOCK_BYTES;
}

/* One block of one output. */
struct column_block {
    uint8_t *weights;
    float *scale;
};

static struct column_block block_at(const struct matrix *matrix, size_t input, size_t output)
{
    size_t columns = matrix->panel_columns;
    char *block =
        cpu_matrix_panel(matrix, output) + input / INT8_BLOCK * columns * INT8_COLUMN_BLOCK_BYTES;
    return (struct column_block){
        .weights = (uint8_t *)block + output % columns * matrix->step_depth,
        .scale = (float *)(block + INT8_BLOCK * columns) + output % columns,
    };
}

/* Where the k-th weight of a block lies, from its first. A step's depth is a power of two. */
static size_t place_in_block(const struct matrix *matrix, size_t k)
{
    size_t within_step = k & (matrix->step_depth - 1);
    return (k - within_step) * matrix->panel_columns + within_step;
}

struct moments {
    double sum;
    double squares;
};

struct packing {
    const struct matrix *matrix;
    struct moments *moments; /* [PATCH_STRIPS][inputs] */
    float *inverse_spreads;
};

static void measure_patch(void *context, const struct patch *patch)
{
    const struct packing *packing = context;
    struct moments *moments =
        packing->moments + patch->strip * packing->matrix->inputs + patch->first_input;

    for (size_t o = 0; o < patch->output_count; o++) {
        const float *weights = (const float *)patch->weights + o * patch->output_stride;
        for (size_t i = 0; i < patch->input_count; i++) {
            double weight = weights[i * patch->input_stride];
            moments[i].sum += weight;
            moments[i].squares += weight * weight;
        }
    }
}

static void settle_input(const struct packing *packing, size_t input)
{
    const struct matrix *matrix = packing->matrix;
    struct moments all = {0};
    for (size_t strip = 0; strip < PATCH_STRIPS; strip++) {
        all.sum += packing->moments[strip * matrix->inputs + input].sum;
        all.squares += packing->moments[strip * matrix->inputs + input].squares;
    }

    double mean = all.sum / (double)matrix->outputs;
    double variance = all.squares / (double)matrix->outputs - mean * mean;
    float spread = variance > INT8_SMALLEST_RANGE ? (float)sqrt(variance) : 0.0F;

    matrix->centres[input] = (float)mean;
    matrix->spreads[input] = spread;
    packing->inverse_spreads[input] = spread > 0 ? 1.0F / spread : 0.0F;
}

/* `i` and `o` count from the patch's corner. */
static void quantise_block(const struct packing *packing, const struct patch *patch, size_t i,
                           size_t o)
{
    const struct matrix *matrix = packing->matrix;
    const float *weights =
        (const float *)patch->weights + i * patch->input_stride + o * patch->output_stride;
    size_t input = patch->first_input + i;
    size_t count = size_min(INT8_BLOCK, patch->input_count - i);

    float values[INT8_BLOCK];
    float largest = INT8_SMALLEST_RANGE;
    for (size_t k = 0; k < count; k++) {
        float centred = weights[k * patch->input_stride] - matrix->centres[input + k];
        values[k] = centred * packing->inverse_spreads[input + k];
        largest = fabsf(values[k]) > largest ? fabsf(values[k]) : largest;
    }

    struct column_block block = block_at(matrix, input, patch->first_output + o);
    *block.scale = largest / (float)INT8_LIMIT;
    float factor = (float)INT8_LIMIT / largest;
    for (size_t k = 0; k < count; k++) {
        long stored = lrintf(values[k] * factor) + INT8_WEIGHT_OFFSET;
        block.weights[place_in_block(matrix, k)] = (uint8_t)stored;
    }
}

static void quantise_patch(void *context, const struct patch *patch)
{
    for (size_t i = 0; i < patch->input_count; i += INT8_BLOCK) {
        for (size_t o = 0; o < patch->output_count; o++) {
            quantise_block(context, patch, i, o);
        }
    }
}

static bool pack(struct cpu_backend *cpu, const struct matrix_source *source, struct matrix *matrix,
                 struct error *error)
{
    matrix->centres = cpu_take(cpu, 2 * matrix->inputs * sizeof(float), error);
    if (matrix->centres == NULL) {
        return false;
    }
    matrix->spreads = matrix->centres + matrix->inputs;

    struct packing packing = {
        .matrix = matrix,
        .moments = memory_allocate(PATCH_STRIPS * matrix->inputs, sizeof(struct moments)),
        .inverse_spreads = memory_allocate(matrix->inputs, sizeof(float)),
    };
    struct patch_reader reader = {.type = TENSOR_F32, .take = measure_patch, .context = &packing};
    bool ok = patches_read(source, &reader, cpu->threads, error);

    for (size_t input = 0; input < matrix->inputs; input++) {
        settle_input(&packing, input);
    }
    reader.take = quantise_patch;
    ok = ok && patches_read(source, &reader, cpu->threads, error);

    free(packing.inverse_spreads);
    free(packing.moments);
    return ok;
}

static float weight(const struct matrix *matrix, size_t input, size_t output)
{
    struct column_block block = block_at(matrix, input, output);
    int stored = block.weights[place_in_block(matrix, input % INT8_BLOCK)];
    float value = (float)(stored - INT8_WEIGHT_OFFSET) * *block.scale;
    return matrix->centres[input] + matrix->spreads[input] * value;
}

const struct matrix_format matrix_format_quantised = {
    .column_bytes = quantised_column_bytes,
    .pack = pack,
    .weight = weight,
};

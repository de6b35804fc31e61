#include "model/backend/cpu/int8/spreads.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/backend/cpu/int8/kernels.h"
#include "model/backend/cpu/patches.h"

enum {
    OUTPUTS_AT_ONCE = 4
};

struct measuring {
    const struct cpu_backend *cpu;
    const struct matrix *matrix; /* that is being read */
    double *sums;                /* [PATCH_STRIPS][inputs], as are the squares */
    double *squares;
    double *shares; /* [outputs]: how much each counts in those */
    double all_shares;
    const float *gains; /* or NULL */
    double least_size;
};

/* Until settle_shares, an output's share holds the sum of its squared weights. */
static void measure_outputs(void *context, const struct patch *patch)
{
    const struct measuring *measuring = context;
    double *squares = measuring->shares + patch->first_output;

    /* A few outputs side by side, so that no sum waits for itself. The last may be repeated. */
    for (size_t first = 0; first < patch->output_count; first += OUTPUTS_AT_ONCE) {
        const float *weights[OUTPUTS_AT_ONCE];
        double sums[OUTPUTS_AT_ONCE] = {0};
        for (size_t o = 0; o < OUTPUTS_AT_ONCE; o++) {
            size_t output = size_min(first + o, patch->output_count - 1);
            weights[o] = (const float *)patch->weights + output * patch->output_stride;
        }

        for (size_t i = 0; i < measuring->matrix->inputs; i++) {
#pragma GCC unroll 4
            for (size_t o = 0; o < OUTPUTS_AT_ONCE; o++) {
                double weight = weights[o][i * patch->input_stride];
                sums[o] += weight * weight;
            }
        }

        size_t count = size_min(OUTPUTS_AT_ONCE, patch->output_count - first);
        memcpy(squares + first, sums, count * sizeof *sums);
    }
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* A few large outputs would set the centres and spreads for all. So none counts for more than the
 * median one does. */
static void settle_shares(struct measuring *measuring)
{
    size_t count = measuring->matrix->outputs;
    double *sorted = memory_copy(measuring->shares, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_doubles);
    double median = sorted[count / 2];
    free(sorted);

    for (size_t output = 0; output < count; output++) {
        double squares = measuring->shares[output];
        measuring->shares[output] = median > 0 && squares > median ? median / squares : 1;
        measuring->all_shares += measuring->shares[output];
    }
}

static void measure_patch(void *context, const struct patch *patch)
{
    const struct measuring *measuring = context;
    size_t inputs = measuring->matrix->inputs;
    double *sums = measuring->sums + patch->strip * inputs;
    double *squares = measuring->squares + patch->strip * inputs;
    float *scratch = cpu_matrix_row(measuring->cpu, patch->thread);

    for (size_t o = 0; o < patch->output_count; o++) {
        const float *weights = patch_output(patch, o, inputs, scratch);
        double share = measuring->shares[patch->first_output + o];
#pragma omp simd
        for (size_t i = 0; i < inputs; i++) {
            double weight = weights[i];
            sums[i] += share * weight;
            squares[i] += share * weight * weight;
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

static void settle_input(const struct measuring *measuring, size_t input)
{
    const struct matrix *matrix = measuring->matrix;
    double sum = 0;
    double squares = 0;
    for (size_t strip = 0; strip < PATCH_STRIPS; strip++) {
        sum += measuring->sums[strip * matrix->inputs + input];
        squares += measuring->squares[strip * matrix->inputs + input];
    }

    double mean = sum / measuring->all_shares;
    double variance = squares / measuring->all_shares - mean * mean;
    double size =
        measuring->gains != NULL ? fabsf(measuring->gains[input]) + measuring->least_size : 1;
    float spread = variance > INT8_SMALLEST_RANGE ? (float)sqrt(sqrt(variance) / size) : 0.0F;

    matrix->centres[input] = (float)mean;
    matrix->spreads[input] = spread;
}

static bool measure_matrix(struct measuring *measuring, const struct matrix_source *source,
                           const struct matrix *matrix, struct error *error)
{
    measuring->matrix = matrix;
    measuring->shares = memory_allocate(matrix->outputs, sizeof(double));
    struct patch_reader reader = {
        .type = TENSOR_F32, .take = measure_outputs, .context = measuring};
    bool ok = patches_read(source, &reader, measuring->cpu->threads, error);

    settle_shares(measuring);
    reader.take = measure_patch;
    ok = ok && patches_read(source, &reader, measuring->cpu->threads, error);
    free(measuring->shares);
    return ok;
}

bool spreads_measure(const struct cpu_backend *cpu, const struct matrix_source *sources,
                     const struct matrix *matrices, size_t count, struct error *error)
{
    struct measuring measuring = {
        .cpu = cpu,
        .gains = sources->input_gains,
        .least_size = least_input_size(sources),
        .sums = memory_allocate(PATCH_STRIPS * sources->inputs, sizeof(double)),
        .squares = memory_allocate(PATCH_STRIPS * sources->inputs, sizeof(double)),
    };

    bool ok = measure_matrix(&measuring, sources, matrices, error);
    for (size_t i = 1; ok && i < count; i++) {
        ok = measure_matrix(&measuring, &sources[i], &matrices[i], error);
    }

    for (size_t input = 0; input < sources->inputs; input++) {
        settle_input(&measuring, input);
    }
    free(measuring.squares);
    free(measuring.sums);
    return ok;
}

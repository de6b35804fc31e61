#include "tests/model/plain/int8.h"

#include <assert.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"

enum {
    LIMIT = 127,
    LONGEST_RUN = 256,
    ROW_PADDING = 64,
    HEAD_PADDING = 16,

    PATCH_OUTPUTS = 64,
    PATCH_STRIPS = 32,

    CHUNK = 64,
    SEGMENT = 2048,
    OCTAVES = 60,
};

/* Rotating and rounding. */

static const char signs[LONGEST_RUN + 1] =
    "-+-+++-++++--+++-++++-++++--++-+++-++++-------++++-----++-+-+--+"
    "+-----++--++-----+--++-++-++---++---+-----++++++++-+--++---++---"
    "--+--++++-++-+++++-+++-+----++-----+++---+++-++-+--+-+-+++-++--+"
    "+---+----++++-+-+-+--++-+-+--+---++++++-+--++++++-+++-+-+---++--";

static void hadamard(float *x, size_t run)
{
    for (size_t distance = 1; distance < run; distance *= 2) {
        for (size_t i = 0; i < run; i++) {
            if ((i & distance) != 0) {
                float lower = x[i - distance];
                x[i - distance] = lower + x[i];
                x[i] = lower - x[i];
            }
        }
    }
}

static void sign_and_shrink(float *x, size_t run)
{
    float factor = 1 / sqrtf((float)run);
    for (size_t i = 0; i < run; i++) {
        x[i] *= signs[i] == '-' ? -factor : factor;
    }
}

static size_t run_length(size_t size)
{
    size_t run = LONGEST_RUN;
    while (run > size) {
        run /= 2;
    }
    return run;
}

static void rotate(float *x, size_t size)
{
    size_t run = run_length(size);
    for (size_t end = run; end < size + run; end += run) {
        float *first = x + size_min(end, size) - run;
        sign_and_shrink(first, run);
        hadamard(first, run);
    }
}

static void rotate_back(float *x, size_t size)
{
    size_t run = run_length(size);
    for (size_t end = size_round_up(size, run); end > 0; end -= run) {
        float *first = x + size_min(end, size) - run;
        hadamard(first, run);
        sign_and_shrink(first, run);
    }
}

static float largest_size(const float *x, size_t size, float at_least)
{
    float largest = at_least;
    for (size_t i = 0; i < size; i++) {
        largest = fmaxf(largest, fabsf(x[i]));
    }
    return largest;
}

static void round_numbers(const float *x, size_t size, float factor, int8_t *out)
{
    for (size_t i = 0; i < size; i++) {
        float number = rintf(fmaf(x[i], factor, 128)) - 128;
        assert(fabsf(number) <= LIMIT);
        out[i] = (int8_t)number;
    }
}

/* Returns the scale. */
static float quantise(float *x, size_t size, int8_t *out)
{
    rotate(x, size);
    float largest = largest_size(x, size, 0x1p-100F);
    round_numbers(x, size, LIMIT / largest, out);
    return largest / LIMIT;
}

static float dot(const int8_t *a, const int8_t *b, size_t size)
{
    int32_t sum = 0;
    for (size_t i = 0; i < size; i++) {
        sum += a[i] * b[i];
    }
    return (float)sum;
}

/* Products. */

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* How much each output counts in the inputs' means and variances. */
static void find_shares(const float *weights, size_t inputs, size_t outputs, double *shares)
{
    double *squares = memory_allocate(outputs, sizeof *squares);
    for (size_t i = 0; i < outputs * inputs; i++) {
        squares[i / inputs] += (double)weights[i] * weights[i];
    }

    memcpy(shares, squares, outputs * sizeof *shares);
    qsort(shares, outputs, sizeof *shares, compare_doubles);
    double median = shares[outputs / 2];
    for (size_t o = 0; o < outputs; o++) {
        shares[o] = median > 0 && squares[o] > median ? median / squares[o] : 1;
    }
    free(squares);
}

/* One input's centre and spread. Each tensor's weights fall into the same strips, which are summed
 * apart. */
static void measure_input(struct plain_matrix *matrix, const float *weights, const double *shares,
                          size_t tensor_outputs, size_t input, double size)
{
    size_t patch_count = size_divide_up(tensor_outputs, PATCH_OUTPUTS);
    double strip_sums[PATCH_STRIPS] = {0};
    double strip_squares[PATCH_STRIPS] = {0};
    double all_shares = 0;

    for (size_t first = 0, output = 0; first < matrix->outputs; first += tensor_outputs) {
        for (size_t strip = 0; strip < PATCH_STRIPS; strip++) {
            size_t end = patch_count * (strip + 1) / PATCH_STRIPS * PATCH_OUTPUTS;
            for (; output < first + size_min(end, tensor_outputs); output++) {
                double weight = weights[output * matrix->inputs + input];
                strip_sums[strip] += shares[output] * weight;
                strip_squares[strip] += shares[output] * weight * weight;
                all_shares += shares[output];
            }
        }
    }

    double sum = 0;
    double squares = 0;
    for (size_t strip = 0; strip < PATCH_STRIPS; strip++) {
        sum += strip_sums[strip];
        squares += strip_squares[strip];
    }

    double mean = sum / all_shares;
    double variance = squares / all_shares - mean * mean;
    matrix->centres[input] = (float)mean;
    matrix->spreads[input] = variance > 0x1p-100 ? (float)sqrt(sqrt(variance) / size) : 0;
}

/* How large an input is taken to be. */
static double input_size(const float *gains, size_t inputs, size_t input)
{
    if (gains == NULL) {
        return 1;
    }

    double total = 0x1p-100;
    for (size_t i = 0; i < inputs; i++) {
        total += fabsf(gains[i]);
    }
    return fabsf(gains[input]) + total / (double)inputs / 8;
}

struct plain_matrix plain_int8_quantise_all(const float *weights, const float *gains, size_t inputs,
                                            size_t tensor_outputs, size_t count)
{
    size_t outputs = tensor_outputs * count;
    size_t depth = size_round_up(inputs, ROW_PADDING);
    struct plain_matrix matrix = {
        .inputs = inputs,
        .outputs = outputs,
        .depth = depth,
        .centres = memory_allocate(inputs, sizeof(float)),
        .spreads = memory_allocate(inputs, sizeof(float)),
        .numbers = memory_allocate(outputs, depth),
        .scales = memory_allocate(outputs, sizeof(float)),
    };
    double *shares = memory_allocate(outputs, sizeof *shares);
    for (size_t first = 0; first < outputs; first += tensor_outputs) {
        find_shares(weights + first * inputs, inputs, tensor_outputs, shares + first);
    }
    for (size_t i = 0; i < inputs; i++) {
        measure_input(&matrix, weights, shares, tensor_outputs, i, input_size(gains, inputs, i));
    }
    free(shares);

    for (size_t output = 0; output < outputs; output++) {
        float *x = memory_allocate(depth, sizeof *x);
        for (size_t i = 0; i < inputs; i++) {
            float inverse = matrix.spreads[i] > 0 ? 1 / matrix.spreads[i] : 0;
            x[i] = (weights[output * inputs + i] - matrix.centres[i]) * inverse;
        }
        matrix.scales[output] = quantise(x, depth, matrix.numbers + output * depth);
        free(x);
    }
    return matrix;
}

struct plain_matrix plain_int8_quantise(const float *weights, const float *gains, size_t inputs,
                                        size_t outputs)
{
    return plain_int8_quantise_all(weights, gains, inputs, outputs, 1);
}

void plain_int8_free(struct plain_matrix *matrix)
{
    free(matrix->scales);
    free(matrix->numbers);
    free(matrix->spreads);
    free(matrix->centres);
}

void plain_int8_multiply(const struct plain_matrix *matrix, const float *row, const float *bias,
                         float *out)
{
    float *x = memory_allocate(matrix->depth, sizeof *x);
    int8_t *numbers = memory_allocate(matrix->depth, 1);

    float lanes[ROW_PADDING] = {0};
    for (size_t i = 0; i < matrix->inputs; i++) {
        lanes[i % ROW_PADDING] = fmaf(row[i], matrix->centres[i], lanes[i % ROW_PADDING]);
        x[i] = row[i] * matrix->spreads[i];
    }
    float start = plain_sum_lanes(lanes, ROW_PADDING);
    float scale = quantise(x, matrix->depth, numbers);

    for (size_t o = 0; o < matrix->outputs; o++) {
        float sum = dot(numbers, matrix->numbers + o * matrix->depth, matrix->depth);
        out[o] = fmaf(sum, matrix->scales[o] * scale, (bias != NULL ? bias[o] : 0) + start);
    }
    free(numbers);
    free(x);
}

void plain_int8_look_up(const struct plain_matrix *matrix, size_t output, float *out)
{
    float *x = memory_allocate(matrix->depth, sizeof *x);
    for (size_t i = 0; i < matrix->depth; i++) {
        x[i] = (float)matrix->numbers[output * matrix->depth + i] * matrix->scales[output];
    }

    rotate_back(x, matrix->depth);
    for (size_t i = 0; i < matrix->inputs; i++) {
        out[i] = matrix->centres[i] + matrix->spreads[i] * x[i];
    }
    free(x);
}

/* The cache. */

static float power_of_two(float exponent)
{
    return plain_exp(exponent * 0.693147181F);
}

/* A little more than log2(x). */
static float log2_above(float x)
{
    int exponent = 0;
    float fraction = 2 * frexpf(x, &exponent) - 1;
    return (float)(exponent - 1) + (fraction * (1.34375F - 0.34375F * fraction) + 0x1.2p-7F);
}

struct plain_entry plain_int8_store(const float *key, const float *value, size_t head_size,
                                    struct plain_key_statistics statistics)
{
    size_t size = size_round_up(head_size, HEAD_PADDING);
    float k[PLAIN_MAX_HEAD] = {0};
    float v[PLAIN_MAX_HEAD] = {0};
    for (size_t d = 0; d < head_size; d++) {
        k[d] = (key[d] - statistics.centres[d]) / statistics.spreads[d];
        v[d] = value[d];
    }

    struct plain_entry entry = {0};
    entry.key_scale = quantise(k, size, entry.key);

    rotate(v, size);
    entry.value_exponent = log2_above(largest_size(v, size, 0x1p-24F) / LIMIT);
    round_numbers(v, size, power_of_two(-entry.value_exponent), entry.value);
    return entry;
}

/* Attention. */

struct byte_query {
    int8_t numbers[PLAIN_MAX_HEAD];
    size_t size;
    float scale; /* gives scores as powers of two */
};

/* Weighted values and their total weight, both in units of 2^base. */
struct softmax {
    float base;
    float totals[PLAIN_LANES];
    float sums[PLAIN_MAX_HEAD];
};

static void merge(struct softmax *into, const struct softmax *next, size_t size)
{
    float base = fmaxf(into->base, next->base);
    float old_factor = power_of_two(into->base - base);
    float new_factor = power_of_two(next->base - base);

    into->base = base;
    for (size_t i = 0; i < PLAIN_LANES; i++) {
        into->totals[i] = fmaf(next->totals[i], new_factor, into->totals[i] * old_factor);
    }
    for (size_t d = 0; d < size; d++) {
        into->sums[d] = fmaf(next->sums[d], new_factor, into->sums[d] * old_factor);
    }
}

/* About 255 × 2^(octaves - OCTAVES). */
static float weight_from(float octaves)
{
    const float unit = ldexpf(255, -OCTAVES);
    float whole = floorf(octaves);
    float fraction = octaves - whole;
    float series = fmaf(fraction, 0.33984375F * unit, 0.66015625F * unit);
    return ldexpf(fmaf(fraction, series, unit), (int)whole);
}

/* The positions [start, end), which lie in one chunk. */
static struct softmax attend_chunk(const struct byte_query *query,
                                   const struct plain_entry *entries, size_t start, size_t end)
{
    float scores[CHUNK];
    float largest = -INFINITY;
    for (size_t position = start; position < end; position++) {
        const struct plain_entry *entry = &entries[position];
        float product = dot(query->numbers, entry->key, query->size) * entry->key_scale;
        scores[position % CHUNK] = fmaf(product, query->scale, entry->value_exponent);
        largest = fmaxf(largest, scores[position % CHUNK]);
    }

    struct softmax chunk = {.base = largest - OCTAVES};
    int32_t sums[PLAIN_MAX_HEAD] = {0};
    for (size_t position = start; position < end; position++) {
        const struct plain_entry *entry = &entries[position];
        float weight = weight_from(fmaxf(scores[position % CHUNK] - chunk.base, 0));
        float *total = &chunk.totals[position % PLAIN_LANES];
        *total = fmaf(weight, power_of_two(-entry->value_exponent), *total);

        int32_t byte = (int32_t)rintf(fminf(weight, UINT8_MAX));
        for (size_t d = 0; d < query->size; d++) {
            sums[d] += byte * entry->value[d];
        }
    }

    for (size_t d = 0; d < query->size; d++) {
        chunk.sums[d] = (float)sums[d];
    }
    return chunk;
}

/* Where a piece of that length ends, if pieces start at its multiples. */
static size_t piece_end(size_t start, size_t length, size_t end)
{
    return size_min(start - start % length + length, end);
}

/* The positions [start, end), which lie in one segment. */
static struct softmax attend_segment(const struct byte_query *query,
                                     const struct plain_entry *entries, size_t start, size_t end)
{
    struct softmax segment = {.base = -FLT_MAX};
    for (; start < end; start = piece_end(start, CHUNK, end)) {
        struct softmax chunk = attend_chunk(query, entries, start, piece_end(start, CHUNK, end));
        merge(&segment, &chunk, query->size);
    }
    return segment;
}

/* In units of 2^base. */
static float sink_weight(const struct plain_query *query, const float *centres, float base)
{
    float lanes[PLAIN_LANES] = {0};
    for (size_t d = 0; d < query->head_size; d++) {
        lanes[d % PLAIN_LANES] = fmaf(query->numbers[d], centres[d], lanes[d % PLAIN_LANES]);
    }

    float score = (*query->sink - plain_sum_lanes(lanes, PLAIN_LANES) * query->scale) * 1.44269504F;
    return power_of_two(score - (base + OCTAVES)) * 255;
}

void plain_int8_attend(const struct plain_query *query, const struct plain_entry *entries,
                       struct plain_key_statistics statistics, float *out)
{
    float q[PLAIN_MAX_HEAD] = {0};
    for (size_t d = 0; d < query->head_size; d++) {
        q[d] = query->numbers[d] * statistics.spreads[d];
    }
    struct byte_query bytes = {.size = size_round_up(query->head_size, HEAD_PADDING)};
    bytes.scale = quantise(q, bytes.size, bytes.numbers) * (query->scale * 1.44269504F);

    struct softmax all = {.base = -FLT_MAX};
    for (size_t start = query->start; start < query->end;) {
        size_t end = piece_end(start, SEGMENT, query->end);
        struct softmax segment = attend_segment(&bytes, entries, start, end);
        merge(&all, &segment, bytes.size);
        start = end;
    }

    rotate_back(all.sums, bytes.size);
    float total = plain_sum_lanes(all.totals, PLAIN_LANES);
    if (query->sink != NULL) {
        total += sink_weight(query, statistics.centres, all.base);
    }

    float factor = 1 / total;
    for (size_t d = 0; d < query->head_size; d++) {
        out[d] = all.sums[d] * factor;
    }
}

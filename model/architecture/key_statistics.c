/* Each dimension's mean and variance are followed through the projection, the head's norm and RoPE,
 * as if the layer's normalised inputs were independent, with a mean of 0 and a variance of 1. */
#include "model/architecture/key_statistics.h"

#include <math.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"

/* Positions are taken to be exponentially distributed, with this mean. */
static const double usual_position = 1024;

/* No dimension counts for less than this share of its head's variance. */
static const double least_share = 1e-12;

struct moments {
    double mean;
    double variance;
};

static double square(double x)
{
    return x * x;
}

static double mean_square(struct moments moments)
{
    return square(moments.mean) + moments.variance;
}

static void read_floats(struct loader *loader, const struct tensor *tensor, size_t first,
                        size_t count, float *out)
{
    loader->failed =
        loader->failed || !tensor_read_floats(tensor, first, count, out, loader->error);
}

/* Without a tensor, they are ones. */
static float *read_gains(struct loader *loader, const struct tensor *tensor, size_t count,
                         float offset)
{
    float *gains = memory_allocate(count, sizeof *gains);
    if (tensor != NULL) {
        read_floats(loader, tensor, 0, count, gains);
    }
    for (size_t i = 0; i < count; i++) {
        gains[i] += tensor != NULL ? offset : 1;
    }
    return gains;
}

/* Reads one stored row at a time, whichever way the weights lie. */
static void project(struct loader *loader, const struct key_sources *sources,
                    const struct head_tensors *tensors, size_t outputs, struct moments *out)
{
    size_t inputs = tensors->weights->shape[sources->layout == MATRIX_BY_INPUT ? 0 : 1];
    float *gains = read_gains(loader, sources->input_gain, inputs, sources->gain_offset);
    float *row = memory_allocate(size_max(inputs, outputs), sizeof *row);
    size_t stride = tensors->weights->shape[1];

    if (sources->layout == MATRIX_BY_INPUT) {
        for (size_t i = 0; i < inputs; i++) {
            read_floats(loader, tensors->weights, i * stride + tensors->first_output, outputs, row);
            for (size_t o = 0; o < outputs; o++) {
                out[o].variance += square(row[o] * gains[i]);
            }
        }
    } else {
        for (size_t o = 0; o < outputs; o++) {
            read_floats(loader, tensors->weights, (tensors->first_output + o) * stride, inputs,
                        row);
            for (size_t i = 0; i < inputs; i++) {
                out[o].variance += square(row[i] * gains[i]);
            }
        }
    }

    if (tensors->bias != NULL) {
        read_floats(loader, tensors->bias, tensors->first_output, outputs, row);
        for (size_t o = 0; o < outputs; o++) {
            out[o].mean = row[o];
        }
    }
    free(row);
    free(gains);
}

static void magnify(struct moments *moments, double factor)
{
    moments->mean *= factor;
    moments->variance *= factor * factor;
}

static void normalise(struct moments *head, const float *gains, size_t size)
{
    double squares = 0;
    for (size_t d = 0; d < size; d++) {
        squares += mean_square(head[d]);
    }

    double scale = squares > 0 ? sqrt((double)size / squares) : 0;
    for (size_t d = 0; d < size; d++) {
        magnify(&head[d], gains[d] * scale);
    }
}

/* RoPE multiplies the complex number x + iy by e^(iθ). If θ is exponentially distributed with the
 * mean t, then e^(iθ) has the mean 1 / (1 - it), and sin²θ the mean 2t² / (1 + 4t²). So a pair that
 * turns slowly keeps its mean, and in one that turns fast the mean becomes variance. */
static void turn(struct moments *x, struct moments *y, double frequency)
{
    double t = frequency * usual_position;
    double kept = 1 / (1 + t * t);
    double from_mean = (1 - kept) * (square(x->mean) + square(y->mean)) / 2;
    double exchanged = 2 * t * t / (1 + 4 * t * t) * (y->variance - x->variance);

    double x_mean = x->mean;
    x->mean = kept * (x_mean - t * y->mean);
    y->mean = kept * (y->mean + t * x_mean);
    x->variance += from_mean + exchanged;
    y->variance += from_mean - exchanged;
}

/* [head_count × head size], as attention multiplies them. */
static struct moments *estimate(struct loader *loader, const struct key_sources *sources,
                                const struct head_tensors *tensors, size_t head_count)
{
    size_t size = sources->shape->head_size;
    struct moments *heads = memory_allocate(head_count * size, sizeof *heads);
    project(loader, sources, tensors, head_count * size, heads);

    if (tensors->gain != NULL) {
        size_t norm_size = tensors->gain->element_count;
        float *gains = read_gains(loader, tensors->gain, norm_size, sources->gain_offset);
        for (size_t first = 0; first < head_count * size; first += norm_size) {
            normalise(heads + first, gains, norm_size);
        }
        free(gains);
    }

    const struct rope *rope = sources->rope;
    for (size_t head = 0; rope != NULL && head < head_count; head++) {
        for (size_t d = 0; d < rope->count; d++) {
            struct moments *x = &heads[head * size + d];
            turn(x, x + rope->count, rope->frequencies[d]);
            magnify(x, rope->rotary.scale);
            magnify(x + rope->count, rope->rotary.scale);
        }
    }
    return heads;
}

/* One key head, and the query heads that attend to it. */
static void balance(const struct attention_shape *shape, const struct moments *queries,
                    const struct moments *key, float *spreads)
{
    size_t size = shape->head_size;
    size_t query_count = shape->head_count / shape->kv_head_count;
    double *query_squares = memory_allocate(size, sizeof *query_squares);
    double query_total = 0;
    double key_total = 0;

    for (size_t d = 0; d < size; d++) {
        for (size_t head = 0; head < query_count; head++) {
            query_squares[d] += mean_square(queries[head * size + d]);
        }
        query_total += query_squares[d];
        key_total += key[d].variance;
    }

    for (size_t d = 0; d < size; d++) {
        double key_share = key_total > 0 ? key[d].variance / key_total : 0;
        double query_share = query_total > 0 ? query_squares[d] / query_total : 0;
        spreads[d] = (float)sqrt(sqrt((key_share + least_share) / (query_share + least_share)));
    }
    free(query_squares);
}

void key_statistics_load(struct loader *loader, const struct key_sources *sources,
                         struct attention *attention)
{
    const struct attention_shape *shape = sources->shape;
    size_t width = shape->kv_head_count * shape->head_size;
    if (!loader->kind->rounds_keys) {
        return;
    }
    if (!loader_is_loading(loader)) {
        loader->weight_bytes += 2 * width * sizeof(float);
        return;
    }

    struct moments *queries = estimate(loader, sources, &sources->queries, shape->head_count);
    struct moments *keys = estimate(loader, sources, &sources->keys, shape->kv_head_count);
    float *centres = memory_allocate(width, sizeof *centres);
    float *spreads = memory_allocate(width, sizeof *spreads);

    for (size_t i = 0; i < width; i++) {
        centres[i] = (float)keys[i].mean;
    }
    for (size_t first = 0; first < width; first += shape->head_size) {
        size_t first_query = first * shape->head_count / shape->kv_head_count;
        balance(shape, queries + first_query, keys + first, spreads + first);
    }

    attention->key_centres = loader_constants(loader, centres, width);
    attention->key_spreads = loader_constants(loader, spreads, width);
    free(spreads);
    free(centres);
    free(keys);
    free(queries);
}

#include "tests/model/backend/sequences.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "tests/support/test.h"

enum {
    LONGEST_BRANCH = 20
};

size_t sequences_first_query(const struct sequences *sequences, const struct sequence *sequence)
{
    return size_max(sequence->shared, sequences->shape.first_query);
}

size_t sequences_window_start(const struct sequences *sequences, size_t position)
{
    size_t window = sequences->shape.window;
    return window > 0 && position >= window ? position + 1 - window : 0;
}

/* Most heads have numbers of about 1. Some are all zeros, and some are smaller or larger. */
static void draw_row(const struct sequences *sequences, float *row, uint64_t *seed)
{
    const float sizes[] = {0, 1e-30F, 0.01F, 0.3F, 4};
    for (size_t first = 0; first < sequences->qkv_width; first += sequences->shape.head_size) {
        size_t kind = test_random(seed) % (5 * ARRAY_LENGTH(sizes));
        float size = kind < ARRAY_LENGTH(sizes) ? sizes[kind] : 1;
        for (size_t d = 0; d < sequences->shape.head_size; d++) {
            row[first + d] = size * test_random_float(seed);
        }
    }
}

static void draw_sequence(struct sequences *sequences, size_t index, uint64_t *seed)
{
    const struct sequence_shape *shape = &sequences->shape;
    struct sequence *sequence = &sequences->all[index];
    sequence->length = shape->length;
    if (index > 0) {
        size_t choices = shape->length - shape->first_query + 1;
        sequence->shared = shape->first_query + test_random(seed) % choices;
        sequence->length = sequence->shared + 1 + test_random(seed) % LONGEST_BRANCH;
    }
    if (index == 1) {
        sequence->shared -= sequence->shared % KV_BLOCK_TOKENS;
    }

    size_t row_bytes = sequences->qkv_width * sizeof(float);
    sequence->qkv = memory_allocate(sequence->length, row_bytes);
    sequence->expected = memory_allocate(sequence->length, sequences->out_width * sizeof(float));
    memmove(sequence->qkv, sequences->all[0].qkv, sequence->shared * row_bytes);
    for (size_t position = sequence->shared; position < sequence->length; position++) {
        draw_row(sequences, sequence->qkv + position * sequences->qkv_width, seed);
    }
}

/* The first takes nearly all of the weight, and the second nearly none. */
static float *draw_sinks(size_t head_count, uint64_t *seed)
{
    const float extremes[] = {200, -200};
    float *sinks = memory_allocate(head_count, sizeof *sinks);
    for (size_t head = 0; head < head_count; head++) {
        sinks[head] = head < ARRAY_LENGTH(extremes) ? extremes[head] : 2 + test_random_float(seed);
    }
    return sinks;
}

static void attend_in_doubles(const struct plain_query *query, const float *keys,
                              const float *values, size_t stride, float *out)
{
    double sums[PLAIN_MAX_HEAD] = {0};
    double total = query->sink != NULL ? exp((double)*query->sink) : 0;
    for (size_t position = query->start; position < query->end; position++) {
        double score = 0;
        for (size_t d = 0; d < query->head_size; d++) {
            score += (double)query->numbers[d] * keys[position * stride + d];
        }

        double weight = exp(score * query->scale);
        total += weight;
        for (size_t d = 0; d < query->head_size; d++) {
            sums[d] += weight * values[position * stride + d];
        }
    }

    for (size_t d = 0; d < query->head_size; d++) {
        out[d] = (float)(sums[d] / total);
    }
}

static void attend_head(const struct sequences *sequences, const struct sequence *sequence,
                        size_t head, enum arithmetic arithmetic)
{
    const struct sequence_shape *shape = &sequences->shape;
    size_t stride = sequences->qkv_width;
    size_t offset = head / (shape->head_count / shape->kv_head_count) * shape->head_size;
    const float *keys = sequence->qkv + sequences->out_width + offset;
    const float *values = keys + shape->kv_head_count * shape->head_size;

    struct plain_key_statistics statistics = {sequences->key_centres + offset,
                                              sequences->key_spreads + offset};
    struct plain_entry *entries = memory_allocate(sequence->length, sizeof *entries);
    for (size_t i = 0; arithmetic == ARITHMETIC_INT8 && i < sequence->length; i++) {
        entries[i] =
            plain_int8_store(keys + i * stride, values + i * stride, shape->head_size, statistics);
    }

    for (size_t i = sequences_first_query(sequences, sequence); i < sequence->length; i++) {
        struct plain_query query = {
            .numbers = sequence->qkv + i * stride + head * shape->head_size,
            .head_size = shape->head_size,
            .scale = sequences->scale,
            .start = sequences_window_start(sequences, i),
            .end = i + 1,
            .sink = shape->has_sinks ? &sequences->sinks[head] : NULL,
        };
        float *out = sequence->expected + i * sequences->out_width + head * shape->head_size;
        if (arithmetic == ARITHMETIC_INT8) {
            plain_int8_attend(&query, entries, statistics, out);
        } else if (arithmetic == ARITHMETIC_F32) {
            plain_attend(&query, keys, values, stride, out);
        } else {
            attend_in_doubles(&query, keys, values, stride, out);
        }
    }
    free(entries);
}

struct sequences sequences_draw(struct sequence_shape shape, uint64_t seed,
                                enum arithmetic arithmetic)
{
    size_t key_width = shape.kv_head_count * shape.head_size;
    struct sequences sequences = {
        .shape = shape,
        .qkv_width = shape.head_count * shape.head_size + 2 * key_width,
        .out_width = shape.head_count * shape.head_size,
        .longest = shape.length + LONGEST_BRANCH,
        .scale = 3 / sqrtf((float)shape.head_size),
        .key_centres = memory_allocate(key_width, sizeof(float)),
        .key_spreads = memory_allocate(key_width, sizeof(float)),
    };
    for (size_t i = 0; i < key_width; i++) {
        sequences.key_centres[i] = shape.has_statistics ? test_random_float(&seed) / 2 : 0;
        sequences.key_spreads[i] = shape.has_statistics ? 1 + test_random_float(&seed) / 2 : 1;
    }

    if (shape.has_sinks) {
        sequences.sinks = draw_sinks(shape.head_count, &seed);
    }

    for (size_t index = 0; index < SEQUENCE_COUNT; index++) {
        draw_sequence(&sequences, index, &seed);
        for (size_t head = 0; head < shape.head_count; head++) {
            attend_head(&sequences, &sequences.all[index], head, arithmetic);
        }
    }
    return sequences;
}

void sequences_free(struct sequences *sequences)
{
    for (size_t index = 0; index < SEQUENCE_COUNT; index++) {
        free(sequences->all[index].expected);
        free(sequences->all[index].qkv);
    }
    free(sequences->sinks);
    free(sequences->key_spreads);
    free(sequences->key_centres);
}

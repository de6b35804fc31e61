/* Random queries, keys and values of some sequences, and what attention must make of them. The
 * first sequence is the trunk, and each of the others begins with a part of it. */
#pragma once

#include "tests/model/plain/int8.h"

enum {
    SEQUENCE_COUNT = 5
};

struct sequence_shape {
    size_t head_count;
    size_t kv_head_count;
    size_t head_size;
    size_t window;
    size_t length;      /* of the trunk */
    size_t first_query; /* earlier positions only store their keys and values */
    bool has_statistics;
    bool has_sinks;
};

struct sequence {
    size_t shared; /* how many positions it has in common with the trunk */
    size_t length;
    float *qkv;      /* [length][qkv_width] */
    float *expected; /* [length][out_width], for its own positions that attend */
};

struct sequences {
    struct sequence_shape shape;
    size_t qkv_width;
    size_t out_width;
    size_t longest;
    float scale;
    float *key_centres; /* [kv heads × head size]; without statistics, zeros and ones */
    float *key_spreads;
    float *sinks; /* [heads], or NULL */
    struct sequence all[SEQUENCE_COUNT];
};

enum arithmetic {
    ARITHMETIC_F32,
    ARITHMETIC_INT8,
    ARITHMETIC_DOUBLE,
};

/* The same shape and seed give the same queries, keys and values. */
struct sequences sequences_draw(struct sequence_shape shape, uint64_t seed,
                                enum arithmetic arithmetic);
void sequences_free(struct sequences *sequences);

/* The first of a sequence's positions that has an expected result. */
size_t sequences_first_query(const struct sequences *sequences, const struct sequence *sequence);

/* The first position that a query at that one sees. */
size_t sequences_window_start(const struct sequences *sequences, size_t position);

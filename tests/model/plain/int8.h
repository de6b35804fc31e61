/* The arithmetic of `--precision int8`, in plain scalar C and with no layout. Every kernel gives
 * these bits, and so must a port to a device. docs/reference/int8.md says it in words. */
#pragma once

#include <stdint.h>

#include "tests/model/plain/floats.h"

struct plain_matrix {
    size_t inputs;
    size_t outputs;
    size_t depth; /* the inputs, padded to a multiple of 64 */

    float *centres;  /* [inputs] */
    float *spreads;  /* [inputs] */
    int8_t *numbers; /* [outputs][depth] */
    float *scales;   /* [outputs] */
};

/* `weights` is one tensor, [outputs][inputs]. `gains` are those of the norm before it, or NULL. */
struct plain_matrix plain_int8_quantise(const float *weights, const float *gains, size_t inputs,
                                        size_t outputs);

/* `count` such tensors in a row, which share their centres and spreads, as one matrix. */
struct plain_matrix plain_int8_quantise_all(const float *weights, const float *gains, size_t inputs,
                                            size_t tensor_outputs, size_t count);
void plain_int8_free(struct plain_matrix *matrix);

/* out = row · matrix + bias. The bias may be NULL. */
void plain_int8_multiply(const struct plain_matrix *matrix, const float *row, const float *bias,
                         float *out);

/* The weights of one output, as an embedding reads them. */
void plain_int8_look_up(const struct plain_matrix *matrix, size_t output, float *out);

/* Of one key and value head; see `struct attention`. Each has `head_size` numbers. */
struct plain_key_statistics {
    const float *centres;
    const float *spreads;
};

/* One position of one head in the cache. */
struct plain_entry {
    int8_t key[PLAIN_MAX_HEAD];
    int8_t value[PLAIN_MAX_HEAD];
    float key_scale;
    float value_exponent; /* the value's scale is 2 to this power */
};

struct plain_entry plain_int8_store(const float *key, const float *value, size_t head_size,
                                    struct plain_key_statistics statistics);

/* `entries` has one for each position from 0. */
void plain_int8_attend(const struct plain_query *query, const struct plain_entry *entries,
                       struct plain_key_statistics statistics, float *out);

/* Random quantised matrices in every format. Any error fails the test. */
#pragma once

#include "model/files/tensor.h"

struct sample_scheme {
    const struct block_format *format;

    /* Only if the scales lie in a second tensor; see quantised_tensor.h. */
    size_t block_rows;
    size_t block_columns;
    enum scale_type scale_type;
    bool rounds;
    bool has_zero_points;
};

extern const struct sample_scheme sample_schemes[];
extern const size_t sample_scheme_count;

struct quantised_sample {
    struct tensor tensor;
    struct tensor scales;
    struct tensor zero_points;
    size_t stored_bytes; /* of all three */
};

/* Its weights are finite. For a format of GGUF, `columns` is a whole number of units. */
struct quantised_sample *quantised_sample_draw(const struct sample_scheme *scheme, size_t rows,
                                               size_t columns, uint64_t *seed);
void quantised_sample_free(struct quantised_sample *sample);

/* Fails the test unless they have the same bits. */
void require_same_floats(const char *what, const float *got, const float *expected, size_t count);

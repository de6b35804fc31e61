/* The CPU's kernels: single-threaded arithmetic on one piece of an operation.
 * There is one table per instruction set, and all give the same bits. */
#pragma once

#include <stddef.h>

#include "base/bounds.h"
#include "base/isa.h"
#include "model/backend/backend.h"
#include "model/backend/cpu/kernels/attention_tile.h"
#include "model/backend/cpu/kernels/code_layout.h"

enum {
    CACHE_LINE_BYTES = 64,
    CACHE_LINE_FLOATS = 16,
    /* The most rows in one product. */
    PRODUCT_MAX_ROWS = 256,
    /* No table's panels are wider. */
    MAX_TILE_COLUMNS = 48,
    /* One vector. Every multiplier's panels are whole strips. */
    STRIP_COLUMNS = 16,
};

/* Some rows of activations times one panel of a matrix. */
struct product {
    const float *in; /* [rows][depth] */
    size_t in_stride;
    const void *prepared; /* all the rows of the operation, if the multiplier prepares them */
    float *out;           /* [rows][columns] */
    size_t out_stride;

    const void *panel; /* [depth][panel_columns], zero beyond `columns` */
    enum tensor_type type;
    const struct code_layout *layout; /* of the panel instead, if the type is TENSOR_QUANTISED */
    const float *bias;                /* [columns], or NULL */

    const float *addend; /* [rows][columns, in whole vectors], added after the bias; or NULL */
    size_t addend_stride;

    const void *next_panel; /* what the thread will probably multiply by next */

    size_t first_row; /* of `in` and `out`, among all the rows of the operation */
    size_t rows;
    size_t depth;
    enum epilogue epilogue;

    /* It gives the columns from `first_column` to `columns`. Those are all the panel's outputs,
     * unless two sections of a matrix meet in it. */
    size_t first_column;
    size_t columns;
    size_t panel_outputs;
};

/* Some rows times neighbouring strips of a narrow matrix. */
struct strip_product {
    const float *in; /* [rows][depth] */
    size_t in_stride;
    float *out; /* [rows][strip_count × STRIP_COLUMNS] */
    size_t out_stride;

    const void *weights;   /* [strip_count][depth][STRIP_COLUMNS] */
    enum tensor_type type; /* TENSOR_F32 or TENSOR_BF16 */

    size_t rows;
    size_t depth;
    size_t strip_count;
};

/* For each i: row places[i] of `out` += weights[i] × row i of `in`. */
struct weighted_rows {
    const float *in;
    size_t in_stride; /* whole vectors */
    const uint32_t *places;
    const float *weights;
    float *out;
    size_t out_stride;
    size_t rows;
    size_t columns;
};

/* Consecutive rows of a sequence, and one piece of its recurrent state. */
struct recurrence {
    const float *in;
    size_t in_stride;
    float *out;
    size_t out_stride;
    size_t rows;

    const float *from; /* the piece before the first row; it may be `to` */
    float *to;         /* and after the last */
};

static inline size_t head_padded_size(size_t head_size)
{
    return size_round_up(head_size, CACHE_LINE_FLOATS);
}

struct cpu_kernels {
    size_t panel_columns;
    void (*multiply)(const struct product *product);
    void (*multiply_strips)(const struct strip_product *product);
    void (*multiply_codes)(const struct product *product); /* by a quantised panel */

    /* Writes `panel_columns` columns of a quantised panel, from `column` on, as floats. `first_k`
     * starts a unit, and `out` is [whole units][out_stride]. */
    void (*expand_codes)(const struct product *product, size_t first_k, size_t end_k, size_t column,
                         float *out, size_t out_stride);

    /* For a product that was multiplied elsewhere: adds the bias to its sums, and ends it. */
    void (*end_product)(const struct product *product, const float *sums, size_t sums_stride);

    /* `count` is a multiple of 16. */
    void (*widen)(enum tensor_type type, const void *weights, size_t count, float *out);

    /* `out` may be `in`. */
    void (*normalise)(const struct norm *norm, enum epilogue epilogue, const float *in, float *out,
                      size_t width);
    void (*rescale)(const struct scaling *scaling, enum epilogue epilogue, const float *in,
                    float *out, size_t width);
    void (*rotate)(const float *rotation, float *head, size_t rotated_size);

    /* The result takes the place of the gates. */
    void (*clamped_swiglu)(struct clamped_swiglu clamp, float *gates, const float *ups,
                           size_t count);
    void (*add_weighted)(const struct weighted_rows *rows);

    /* values *= sigmoid(gates) */
    void (*gate)(const float *gates, float *values, size_t size);

    /* For `width` channels from `first` on, and for one value head. */
    void (*convolve)(const struct convolution *convolution, const struct recurrence *rows,
                     size_t first, size_t width);
    void (*delta_rule)(const struct delta_rule *rule, const struct recurrence *rows, size_t head);

    struct attention_kernels attention;
};

extern const struct cpu_kernels cpu_kernels_portable;
extern const struct cpu_kernels cpu_kernels_avx2;
extern const struct cpu_kernels cpu_kernels_avx512;
extern const struct cpu_kernels cpu_kernels_neon;

const struct cpu_kernels *cpu_kernels_for(enum isa isa);

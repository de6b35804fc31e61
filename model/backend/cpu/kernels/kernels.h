/* The CPU's kernels: single-threaded arithmetic on one piece of an operation.
 * There is one table per instruction set, and all give the same bits. */
#pragma once

#include <stddef.h>

#include "base/isa.h"
#include "model/backend/backend.h"

enum {
    CACHE_LINE_BYTES = 64,
    /* The most rows in one product. */
    PRODUCT_MAX_ROWS = 256,
    /* The most queries in one attention tile. */
    TILE_MAX_QUERIES = 4,
};

/* Some rows of activations times one panel of a matrix. */
struct product {
    const float *in; /* [rows][depth] */
    size_t in_stride;
    float *out; /* [rows][columns] */
    size_t out_stride;

    const void *panel; /* [depth][panel_columns], zero beyond `columns` */
    enum tensor_type type;
    const float *bias; /* [columns], or NULL */

    size_t first_row; /* of `in` and `out`, among all the rows of the operation */
    size_t rows;
    size_t depth;
    size_t columns;
    enum epilogue epilogue;
};

/* A few queries of one key and value head, which attend together for as long as their blocks are
 * the same. */
struct attention_tile {
    size_t query_count;
    const float *queries[TILE_MAX_QUERIES];
    const block_id *tables[TILE_MAX_QUERIES];
    size_t starts[TILE_MAX_QUERIES]; /* each sees positions [start, length) */
    size_t lengths[TILE_MAX_QUERIES];
    float *outs[TILE_MAX_QUERIES];
    size_t shared_blocks; /* the tables agree up to here, in the blocks that all queries see */

    /* This head's part of block 0: keys as [padded_size][KV_BLOCK_TOKENS], and straight after
     * them values as [KV_BLOCK_TOKENS][padded_size]. */
    const float *cache;
    size_t block_stride;
    size_t head_size;
    size_t padded_size; /* a multiple of 16 */
    float scale;

    /* Scratch, per query: a score for each position of whole blocks, and `padded_size` sums. */
    float *scores[TILE_MAX_QUERIES];
    float *sums[TILE_MAX_QUERIES];
};

struct cpu_kernels {
    size_t panel_columns;
    void (*multiply)(const struct product *product);

    /* For a product that was multiplied elsewhere: adds the bias to its sums, and ends it. */
    void (*end_product)(const struct product *product, const float *sums, size_t sums_stride);

    /* `count` is a multiple of 16. */
    void (*widen)(enum tensor_type type, const void *weights, size_t count, float *out);

    /* `out` may be `in`. */
    void (*normalise)(const struct norm *norm, enum epilogue epilogue, const float *in, float *out,
                      size_t width);
    void (*rotate)(const float *rotation, float *head, size_t head_size);
    void (*attend)(const struct attention_tile *tile);
};

extern const struct cpu_kernels cpu_kernels_portable;
extern const struct cpu_kernels cpu_kernels_avx2;
extern const struct cpu_kernels cpu_kernels_avx512;

const struct cpu_kernels *cpu_kernels_for(enum isa isa);

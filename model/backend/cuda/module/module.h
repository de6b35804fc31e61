/* The contract between the CUDA backend and libsheaf-cuda.so, the only part of Sheaf that is built
 * with CUDA. The backend decides what runs; the module holds the kernels and makes CUDA's calls.
 *
 * Work goes onto a queue, and runs later and in order. A queue keeps its first failure for `check`
 * to report, and does nothing more after it. Pointers are the device's unless named as the host's.
 * One thread at a time uses a queue. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "model/backend/backend.h"

enum {
    /* Widths, and the rows of a product, are rounded up to this, as the tensor cores want. */
    CUDA_PADDING = 16,
    CUDA_LEAST_HEAD_SIZE = 32,
    CUDA_MOST_HEAD_SIZE = 256,
    CUDA_TILE_QUERIES_F32 = 8,
    CUDA_TILE_QUERIES_BF16 = 16,
    CUDA_MOST_COPIES = 256,
};

struct cuda_queue;
struct cuda_plan;

/* Activations. Whatever kernel writes a whole row makes its padding zero. */
struct cuda_rows {
    float *data;
    uint16_t *narrow; /* the same in bf16, which is what a product reads; NULL at f32 */
    uint32_t count;
    uint32_t width;
    uint32_t stride;
};

/* [outputs][inputs] at the queue's precision. Both sizes are padded, with zeros. */
struct cuda_weights {
    void *data;
    uint32_t inputs;
    uint32_t outputs;
};

/* Puts [rows][columns] numbers, as a checkpoint stores them, into their place among weights. */
struct cuda_packing {
    const void *stored;
    enum tensor_type type;
    enum matrix_layout layout;
    uint32_t rows;
    uint32_t columns;
    uint32_t first_input;
    uint32_t first_output;
    struct cuda_weights weights;
};

struct cuda_embedding {
    const struct pass_row *rows;
    struct cuda_weights table;
    float scale;
    bool by_position;
    struct cuda_rows out;
};

struct cuda_rotation {
    const struct pass_row *rows;
    const float *frequencies;
    struct cuda_rows out;
};

struct cuda_normalisation {
    struct norm norm;
    enum epilogue epilogue;
    const float *in; /* with the stride of `out` */
    struct cuda_rows out;
};

struct cuda_selection {
    const uint32_t *chosen;
    const float *in; /* with the stride of `out` */
    struct cuda_rows out;
};

/* out = in · weights, or out += it. The strides are the weights' sizes. */
struct cuda_product {
    const struct cuda_plan *plan;
    struct cuda_weights weights;
    const void *in; /* at the queue's precision */
    float *out;
    uint32_t rows; /* a multiple of CUDA_PADDING */
    bool adds;
};

/* Adds any bias to `sums`, which may be `out` itself, and applies any epilogue but EPILOGUE_ADD. */
struct cuda_epilogue {
    const float *sums;
    const float *bias;
    enum epilogue epilogue;
    struct cuda_rows out;
};

/* Neighbouring queries of one sequence, which read its keys and values together. A key and value
 * head's queries are numbered row by row, and within a row head by head. */
struct cuda_tile {
    uint32_t first_query;
    uint32_t query_count;
    uint32_t table;
    uint32_t least_position;
    uint32_t most_position;
};

struct cuda_attention {
    const struct pass_row *rows;
    const block_id *blocks;
    const uint32_t *sources; /* the row of the pass for each row of `out`; NULL if the same */
    const struct cuda_tile *tiles;
    uint32_t tile_count;

    /* This layer's [block][kv head][keys, values][KV_BLOCK_TOKENS × padded_size], zero at first. */
    void *cache;
    uint32_t head_count;
    uint32_t kv_head_count;
    uint32_t head_size;
    uint32_t padded_size; /* a power of two between the two limits */

    float scale;
    uint32_t window;
    struct norm query_norm;
    struct norm key_norm;
    struct cuda_rows rope_table; /* none without data */

    struct cuda_rows qkv;
    struct cuda_rows out;
};

/* Copies of whole blocks, which take effect in order. */
struct cuda_copies {
    void *cache; /* [layer][block][share_bytes] */
    size_t layer_count;
    size_t block_count;
    size_t share_bytes;

    uint32_t count;
    block_id from[CUDA_MOST_COPIES];
    block_id to[CUDA_MOST_COPIES];
};

struct cuda_summarising {
    struct cuda_rows logits;
    const token_id *named;
    float *kept; /* receives a copy of the logits */
    struct logit_summary *out;
};

struct cuda_memory {
    size_t free_bytes;
    size_t total_bytes;
};

struct cuda_module {
    const char *version; /* of Sheaf */

    size_t (*count_devices)(struct error *error); /* 0 is a failure */
    struct cuda_queue *(*open)(size_t device, bool is_bf16);
    void (*close)(struct cuda_queue *queue);
    bool (*check)(struct cuda_queue *queue, struct error *error);

    /* The device's memory comes zeroed, and the host's pinned. Releasing waits for the queue, works
     * after a failure too, and accepts NULL. */
    struct cuda_memory (*measure)(struct cuda_queue *queue);
    void *(*allocate)(struct cuda_queue *queue, size_t size);
    void (*release)(struct cuda_queue *queue, void *memory);
    void *(*allocate_host)(struct cuda_queue *queue, size_t size);
    void (*release_host)(struct cuda_queue *queue, void *host);

    /* The host's side must be pinned, and left alone until a later mark has been waited for. */
    void (*upload)(struct cuda_queue *queue, void *to, const void *host, size_t size);
    void (*download)(struct cuda_queue *queue, void *host, const void *from, size_t size);
    /* Downloads at once, beside whatever is queued. */
    void (*fetch)(struct cuda_queue *queue, void *host, const void *from, size_t size);
    void (*mark)(struct cuda_queue *queue, size_t slot);
    void (*wait)(struct cuda_queue *queue, size_t slot);

    /* The one algorithm for all products with weights of this shape. The queue owns it. */
    const struct cuda_plan *(*plan)(struct cuda_queue *queue, const struct cuda_weights *weights);
    void (*multiply)(struct cuda_queue *queue, const struct cuda_product *work);

    void (*pack)(struct cuda_queue *queue, const struct cuda_packing *work);
    void (*embed)(struct cuda_queue *queue, const struct cuda_embedding *work);
    void (*rope_table)(struct cuda_queue *queue, const struct cuda_rotation *work);
    void (*normalise)(struct cuda_queue *queue, const struct cuda_normalisation *work);
    void (*select)(struct cuda_queue *queue, const struct cuda_selection *work);
    void (*end)(struct cuda_queue *queue, const struct cuda_epilogue *work);
    /* Normalises the queries and applies RoPE to them in place, and stores the keys and values. */
    void (*store)(struct cuda_queue *queue, const struct cuda_attention *work);
    void (*attend_f32)(struct cuda_queue *queue, const struct cuda_attention *work);
    void (*attend_bf16)(struct cuda_queue *queue, const struct cuda_attention *work);
    void (*copy_blocks)(struct cuda_queue *queue, const struct cuda_copies *work);
    void (*summarise)(struct cuda_queue *queue, const struct cuda_summarising *work);
};

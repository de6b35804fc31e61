/* Backends: the batched operations that a forward pass is written in.
 *
 * A backend serves one model. It owns everything that it loads or allocates, until it is closed,
 * and chooses the layout of weights and of the KV cache. Operations may run later than they are
 * called, but in order; `finish` waits for them. Only `read`, `summarise` and `read_row` give
 * memory that the host may touch. One thread at a time uses a backend, but for `read_row`.
 *
 * A device is a backend that computes apart from the host, in memory of its own. It has up to
 * PASS_SLOTS passes in flight: begin A, begin B, finish A, begin C, finish B, and so on. They use
 * the same activations and cache, so passes and block copies must take effect in the order issued.
 * Only what the host reads is kept apart for each slot. Issuing an operation should not wait.
 *
 * An operation that returns nothing keeps its failure for the next `finish` to report. After a
 * failure the backend is only closed. It may be closed with passes in flight. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/device_choice.h"
#include "base/error.h"
#include "base/isa.h"
#include "base/logit_summary.h"
#include "base/thread_pool.h"
#include "model/backend/pass.h"
#include "model/files/tensor.h"

struct backend_options {
    enum isa isa;
    struct thread_pool *threads; /* borrowed */
    struct device_choice device; /* for a device */
};

/* A linear map from `inputs` to `outputs` numbers. As a table, entry t is the weights of output t,
 * so a tied embedding and output head are one matrix. */
struct matrix;

enum matrix_layout {
    MATRIX_BY_OUTPUT, /* stored as [outputs, inputs] */
    MATRIX_BY_INPUT,  /* stored as [inputs, outputs] */
};

enum {
    MATRIX_MAX_PARTS = 3
};

/* The outputs of several tensors may be joined, so that one product gives them all. */
struct matrix_source {
    const struct tensor *parts[MATRIX_MAX_PARTS];
    size_t part_count;
    enum matrix_layout layout;
    enum tensor_type type; /* the parts' own, or TENSOR_F32 if they differ */
    size_t inputs;
    size_t outputs;

    /* If the inputs come from a norm, its gain, from `load_vector`. It tells a backend that rounds
     * them which ones are large. */
    const float *input_gains;
};

/* [rows, width] floats in the backend's memory. The operation that writes them sets `rows`. */
struct activations {
    float *data;
    size_t rows;
    size_t width;
    size_t stride;
};

/* What an operation does with its result, y. */
enum epilogue {
    EPILOGUE_STORE,    /* out = y */
    EPILOGUE_ADD,      /* out += y */
    EPILOGUE_MULTIPLY, /* out *= y */
    EPILOGUE_GELU,     /* out = gelu(y), in its tanh form */
    EPILOGUE_SILU,     /* out = y · sigmoid(y) */
    EPILOGUE_COUNT,
};

/* y = x · weights + bias */
struct linear {
    const struct matrix *weights;
    const float *bias; /* or NULL */
};

/* y = activation(x · gate) × (x · up) */
struct gated_linear {
    struct linear gate;
    struct linear up;
    enum epilogue activation;
};

/* A layer norm, or without a bias an RMS norm, which does not subtract the mean either. */
struct norm {
    const float *gain;
    const float *bias;
    float epsilon;
};

/* The layers of one group of the cache.
 * Query head h attends to key and value head h / (head_count / kv_head_count). */
struct attention_shape {
    size_t layer_count;
    size_t head_count;
    size_t kv_head_count;
    size_t head_size;
    size_t context_length;
};

struct attention {
    size_t group;      /* of the cache */
    size_t layer;      /* counted within the group */
    float scale;       /* multiplies q · k */
    size_t window;     /* how many positions a query sees, its own included; 0 for all */
    bool outputs_only; /* every row stores its keys and values, but only the outputs attend */

    /* First applied to each head of the queries and keys, in place and in this order. */
    struct norm query_norm; /* none without a gain */
    struct norm key_norm;
    const struct activations *rope_table; /* from the operation of that name, or NULL */

    /* Optional, [kv heads × head size], for a backend that rounds keys. It stores
     * (key - centre) / spread and multiplies queries by the spread, which changes no probability.
     */
    const float *key_centres;
    const float *key_spreads;
};

struct embedding {
    const struct matrix *table;
    float scale;      /* out = scale × table[token] */
    bool by_position; /* instead: out += scale × table[position] */
};

enum row_selection {
    SELECT_OUTPUTS, /* from all rows */
    SELECT_SCORED,  /* from the outputs */
};

struct backend {
    const struct backend_operations *operations;
    size_t allocated_bytes; /* without the KV cache */
};

/* One backend at one precision: a numerics class of its own. */
struct backend_kind {
    const char *name;
    const char *precision;
    uint32_t revision; /* rises with each change to its arithmetic that alters a bit of a result */
    bool is_device;
    bool rounds_keys; /* and so uses the centres and spreads of `struct attention` */
    /* What the weights of one output take in its memory; NULL if it keeps their stored width. */
    size_t (*column_bytes)(const struct matrix_source *source);
    size_t (*block_bytes)(const struct attention_shape *shape); /* of a group of the cache */
    /* Optional: what each of the host's threads needs to attend over such a group. */
    size_t (*thread_bytes)(const struct attention_shape *shape);
    struct backend *(*open)(const struct backend_options *options, struct error *error);
};

struct backend_operations {
    void (*close)(struct backend *backend);

    const struct matrix *(*load_matrix)(struct backend *backend, const struct matrix_source *source,
                                        struct error *error);
    const float *(*load_vector)(struct backend *backend, const float *values, size_t size,
                                struct error *error);
    bool (*allocate)(struct backend *backend, size_t max_rows, size_t width,
                     struct activations *out, struct error *error);

    /* The KV cache, whose groups are opened in turn, from 0. A block takes up memory from its first
     * use until it is discarded; but a device takes all `block_count` blocks at once, and is never
     * asked to discard one. */
    bool (*open_cache)(struct backend *backend, size_t group, const struct attention_shape *shape,
                       size_t block_count, struct error *error);
    void (*copy_block)(struct backend *backend, size_t group, block_id from, block_id to,
                       size_t token_count);
    void (*discard_block)(struct backend *backend, size_t group, block_id block);

    /* A pass. It must stay unchanged until its `finish` returns. */
    void (*begin)(struct backend *backend, const struct pass *pass);
    void (*embed)(struct backend *backend, const struct embedding *embedding,
                  struct activations *out);
    /* The cosines and then the sines of each row's position times `out->width` / 2 frequencies.
     * RoPE rotates dimensions i and i + head_size / 2 of a head. */
    void (*rope_table)(struct backend *backend, const float *frequencies, struct activations *out);
    /* Its epilogue is EPILOGUE_STORE or EPILOGUE_ADD. */
    void (*normalise)(struct backend *backend, const struct norm *norm, enum epilogue epilogue,
                      const struct activations *in, struct activations *out);
    void (*linear)(struct backend *backend, const struct linear *linear, enum epilogue epilogue,
                   const struct activations *in, struct activations *out);
    void (*gated_linear)(struct backend *backend, const struct gated_linear *linear,
                         const struct activations *in, struct activations *out);
    /* A row of `qkv` is all its heads' queries, then their keys, then their values. */
    void (*attend)(struct backend *backend, const struct attention *attention,
                   struct activations *qkv, struct activations *out);
    void (*select)(struct backend *backend, enum row_selection selection,
                   const struct activations *in, struct activations *out);
    /* Where the host finds these activations, with the same stride, once the pass has finished. */
    const float *(*read)(struct backend *backend, const struct activations *activations);
    /* Waits for the pass in that slot, which is the oldest in flight, and not for a later one. */
    bool (*finish)(struct backend *backend, size_t slot, struct error *error);

    /* The rest is for devices only. */

    /* How much of its memory a KV cache may take now, after any margin that it needs to run. */
    bool (*free_bytes)(struct backend *backend, size_t *out, struct error *error);
    /* The last operation of a pass, in place of reading its logits: where the host finds a summary
     * of each row, once the pass has finished. The rows stay on the device for `read_row`. */
    const struct logit_summary *(*summarise)(struct backend *backend,
                                             const struct activations *logits);
    /* One whole row of the logits of a finished pass, or NULL on failure. It does not wait for the
     * other slot's pass. Many threads may call it at once, also for the same row, though never
     * during another operation. Some jobs read every row so. */
    const float *(*read_row)(struct backend *backend, size_t slot, size_t row, struct error *error);
};

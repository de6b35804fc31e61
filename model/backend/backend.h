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

#include "base/bounds.h"
#include "base/device_choice.h"
#include "base/error.h"
#include "base/isa.h"
#include "base/logit_summary.h"
#include "base/thread_pool.h"
#include "model/backend/features.h"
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
    MATRIX_MAX_PARTS = 6
};

/* The outputs of several tensors may be joined, so that one product gives them all. */
struct matrix_source {
    const struct tensor *parts[MATRIX_MAX_PARTS];
    size_t part_count;
    enum matrix_layout layout;
    enum tensor_type type; /* the parts' own, or TENSOR_F32 if they differ or are quantised */
    size_t inputs;
    size_t outputs;

    /* If the inputs come from a norm, its gain, from `load_vector`. It tells a backend that rounds
     * them which ones are large. */
    const float *input_gains;

    /* The rest is only for FEATURE_EXPERTS. */

    bool is_exact; /* it is multiplied in float32 at every precision */

    /* If `output_step` is above 0, the one part is stored by input, and this matrix takes only its
     * outputs first_output + i × output_step. */
    size_t first_output;
    size_t output_step;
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
    EPILOGUE_STORE,      /* out = y */
    EPILOGUE_ADD,        /* out += y */
    EPILOGUE_MULTIPLY,   /* out *= y */
    EPILOGUE_GELU,       /* out = gelu(y), in its tanh form */
    EPILOGUE_SILU,       /* out = y · sigmoid(y) */
    EPILOGUE_EXACT_GELU, /* out = y · Φ(y); FEATURE_EXACT_GELU */
    EPILOGUE_COUNT,
};

/* For a map's outputs from `first_output` on: y += scale × up · (down · x). */
struct low_rank_part {
    const struct tensor *down; /* [rank, inputs]; several parts may have the same one */
    const struct tensor *up;   /* [outputs of the part, rank] */
    float scale;
    size_t first_output;
};

/* An update of a linear map. For a table, x is 1 at the entry and 0 elsewhere. */
struct low_rank;

struct low_rank_source {
    struct low_rank_part parts[MATRIX_MAX_PARTS]; /* in the order of their outputs */
    size_t part_count;
    size_t inputs;
    size_t outputs;
    enum tensor_type type; /* to hold them as: TENSOR_F32, or rounded to TENSOR_BF16 */
    size_t max_rows;       /* of the product: those of a pass, or for experts their choices */

    /* The updates of several experts may be stacked, as PEFT does it. Update e then has the rows
     * from e × rank on of `down`, and the columns e, e + count, e + 2 × count... of `up`. */
    size_t count;
};

/* What one adapter does to a linear map or a table. FEATURE_ADAPTERS */
struct adaptation {
    /* In place of the model's, or NULL; not in a gated map or an expert. They may have more outputs
     * or fewer. The map's `out` is then as wide as the widest, and a row fills only its own share.
     */
    const struct matrix *weights;
    const struct low_rank *update; /* or NULL */
};

/* y = x · weights + bias */
struct linear {
    const struct matrix *weights;
    const float *bias;                    /* or NULL */
    const struct adaptation *adaptations; /* by adapter_id, or NULL */
};

/* y = activation(x · gate) × (x · up) */
struct gated_linear {
    struct linear gate;
    struct linear up;
    enum epilogue activation;
};

enum {
    MAX_EXPERTS = 1024 /* of one layer */
};

enum router_scoring {
    ROUTER_SOFTMAX, /* over all the experts */
    ROUTER_SIGMOID,
};

/* How a row's logits, one for each expert, choose some experts and weigh them. An expert's weight
 * is its score. The highest scores are chosen, and of equal ones those with the lower ids. */
struct router {
    enum router_scoring scoring;
    size_t chosen_count;
    bool renormalises; /* the chosen weights are divided by their sum */
    float scale;       /* and then multiplied by this */

    const float *expert_scales; /* optional: and by this, which has a number for each expert */

    /* The rest is optional, and only for the sigmoid. */

    const float *choice_bias; /* added to the scores for the choice, but not for the weights */

    /* If there are groups, they are equal runs of ids. Only experts of the best groups are chosen,
     * and a group is as good as the sum of its best two. */
    size_t group_count;
    size_t chosen_group_count;
};

/* y = (activation(x · gate) × (x · up)) · down */
struct expert {
    struct linear gate;
    struct linear up;
    struct linear down;
};

/* In place of an activation: g · sigmoid(slope × g) × (u + 1), where the gate g has been cut off
 * above the limit, and u beyond ± the limit. */
struct clamped_swiglu {
    float limit; /* 0 for none of this */
    float slope;
};

/* Experts of one shape. Their gates and ups come from one call of `load_matrices`. */
struct experts {
    const struct expert *all;
    size_t count;
    enum epilogue activation;
    struct clamped_swiglu clamp;

    struct activations *inner; /* scratch, with a row for each choice of each row */
};

/* A layer norm, or without a bias an RMS norm, which does not subtract the mean either. */
struct norm {
    const float *gain;
    const float *bias;
    float epsilon;
};

/* y = factor × x, and with a cap above 0, y = cap × tanh(y / cap). */
struct scaling {
    float factor;
    float cap;
    size_t first_column; /* where x starts in a row of the input, which may be wider than y */
};

/* The angles of RoPE are a row's position times each frequency. */
struct rotary {
    const float *frequencies;
    const float *long_frequencies; /* for rows that are long, or NULL; FEATURE_LONG_ROPE */
    float scale;                   /* of the cosines and sines; FEATURE_ROPE_SCALE unless 1 */
};

/* Multiplies a query by 1 + rate × ln(1 + ⌊position / period⌋). */
struct query_growth {
    float rate; /* FEATURE_QUERY_GROWTH unless 0 */
    size_t period;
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

    /* An earlier layer has stored the keys and values, at the same `group` and `layer`. Then `qkv`
     * is only the queries of the outputs, and `outputs_only` is set. FEATURE_BORROWED_KEYS */
    bool borrows_keys;

    /* The two norms below are over all the heads together. FEATURE_WIDE_HEAD_NORMS */
    bool has_wide_norms;
    struct norm value_norm; /* of each head; none without a gain. FEATURE_VALUE_NORM */
    struct query_growth query_growth;

    /* First applied to each head of the queries and keys, in place and in this order. */
    struct norm query_norm; /* none without a gain */
    struct norm key_norm;
    const struct activations *rope_table; /* from the operation of that name, or NULL */

    /* A row of `qkv` ends with a gate for each number of the result, which is multiplied by its
     * sigmoid. FEATURE_ATTENTION_GATE */
    bool has_gate;

    /* Optional, [heads]: one more score in each softmax, with no value. FEATURE_SINKS */
    const float *sinks;

    /* Optional, [kv heads × head size], for a backend that rounds keys. It stores
     * (key - centre) / spread and multiplies queries by the spread, which changes no probability.
     */
    const float *key_centres;
    const float *key_spreads;
};

enum {
    /* A layer's part of a recurrent state starts at a multiple of so many floats. */
    STATE_ALIGNMENT = 16,
    /* The state of the delta rule has room for a multiple of so many values in a head. */
    DELTA_VALUE_MULTIPLE = 32,
};

/* A causal convolution of each channel by itself: y = Σ weights[t] × x[position - (taps - 1) + t].
 * Its state is the last taps - 1 values of x. */
struct convolution {
    size_t state_offset; /* in floats */
    size_t channels;
    size_t taps;          /* at least 2 */
    const float *weights; /* [taps][channels] */
    const float *bias;    /* or NULL */

    /* With gates a row is b, c and u; x is b × u, and the result c × y. Without, a row starts with
     * x, and the result is y · sigmoid(y). */
    bool has_gates;
};

static inline size_t convolution_state_floats(const struct convolution *convolution)
{
    return (convolution->taps - 1) * convolution->channels;
}

/* The gated delta rule (Yang, Kautz and Hatamizadeh, 2024). Value head h has a state S, of
 * [key_size, value_size], and uses query and key head h / (value_heads / key_heads). With q and k
 * scaled to length 1, each position does this:
 *
 *     S = exp(-decay_rates[h] × softplus(a + step_biases[h])) × S
 *     S = S + k (sigmoid(b) × (v - Sᵀk))ᵀ
 *     out = norm(Sᵀq / √key_size) × z · sigmoid(z) */
struct delta_rule {
    size_t state_offset; /* in floats */
    size_t key_heads;
    size_t value_heads;
    size_t key_size;
    size_t value_size;

    const float *decay_rates; /* [value_heads] */
    const float *step_biases; /* [value_heads] */
    struct norm norm;         /* of each head */
    bool tiles_heads;         /* value head h uses query and key head h % key_heads instead */
};

static inline size_t delta_rule_head_floats(const struct delta_rule *rule)
{
    return rule->key_size * size_round_up(rule->value_size, DELTA_VALUE_MULTIPLE);
}

struct embedding {
    const struct matrix *table;
    float scale;                          /* out = scale × table[token] */
    bool by_position;                     /* instead: out += scale × table[position] */
    const struct adaptation *adaptations; /* by adapter_id, or NULL */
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
    feature_set features;
    bool rounds_keys;    /* and so uses the centres and spreads of `struct attention` */
    bool rounds_updates; /* to TENSOR_BF16, which halves what a step reads of the adapters */
    /* What the weights of one output take in its memory; NULL if it keeps their stored width. */
    size_t (*column_bytes)(const struct matrix_source *source);
    /* The most that it rounds a matrix's outputs up to, or 0. It matters for small matrices. */
    size_t output_multiple;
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

    /* The recurrent states, which are float32 at every precision, and take up memory as blocks do.
     * Like `convolve` and `delta_rule`, they are only for FEATURE_RECURRENT_LAYERS. */
    bool (*open_states)(struct backend *backend, size_t state_bytes, size_t count,
                        struct error *error);
    void (*discard_state)(struct backend *backend, block_id state);

    /* A pass. It must stay unchanged until its `finish` returns. */
    void (*begin)(struct backend *backend, const struct pass *pass);
    void (*embed)(struct backend *backend, const struct embedding *embedding,
                  struct activations *out);
    /* The cosines and then the sines of each row's n = `out->width` / 2 angles. RoPE rotates
     * dimensions i and i + n of a head, which is wider than 2n only with FEATURE_PARTIAL_ROPE. */
    void (*rope_table)(struct backend *backend, const struct rotary *rotary,
                       struct activations *out);
    /* Only for the features that say so. `out` may be `in`. */
    void (*rescale)(struct backend *backend, const struct scaling *scaling, enum epilogue epilogue,
                    const struct activations *in, struct activations *out);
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
    /* It writes the first `channels` of each row, and `out` may be `in`. */
    void (*convolve)(struct backend *backend, const struct convolution *convolution,
                     const struct activations *in, struct activations *out);
    /* A row of `in` is all its heads' q, then their k, v, z, b and a. */
    void (*delta_rule)(struct backend *backend, const struct delta_rule *rule,
                       const struct activations *in, struct activations *out);
    void (*select)(struct backend *backend, enum row_selection selection,
                   const struct activations *in, struct activations *out);
    /* Where the host finds these activations, with the same stride, once the pass has finished. */
    const float *(*read)(struct backend *backend, const struct activations *activations);
    /* Waits for the pass in that slot, which is the oldest in flight, and not for a later one. */
    bool (*finish)(struct backend *backend, size_t slot, struct error *error);

    /* These three are only for FEATURE_EXPERTS. */

    /* Matrices that multiply the same rows, and so have the same inputs and gains. */
    bool (*load_matrices)(struct backend *backend, const struct matrix_source *sources,
                          size_t count, const struct matrix **out, struct error *error);
    /* A row of `routes` is the ids of the chosen experts, and then their weights. */
    void (*route)(struct backend *backend, const struct router *router,
                  const struct activations *logits, struct activations *routes);
    /* Adds each row's chosen experts' weighted outputs, in the order of their ids: onto `out` for
     * EPILOGUE_ADD, and onto zeros for EPILOGUE_STORE. */
    void (*mix_experts)(struct backend *backend, const struct experts *experts,
                        const struct activations *routes, enum epilogue epilogue,
                        const struct activations *in, struct activations *out);

    /* Only for FEATURE_ADAPTERS. It writes the source's `count` updates. */
    bool (*load_low_rank)(struct backend *backend, const struct low_rank_source *source,
                          const struct low_rank **out, struct error *error);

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

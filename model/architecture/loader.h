/* What an architecture loads through: configuration values, weights and buffers, all checked.
 *
 * The first failure is remembered, and later calls then do nothing, so an architecture lists its
 * needs without a test after each. Without a backend everything is checked and nothing is loaded.
 * If the checkpoint has no weights yet either, only the configuration is checked. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "model/backend/backend.h"
#include "model/files/adapter.h"
#include "model/files/checkpoint.h"

/* Host memory that lasts as long as a network. It starts as zeros. */
struct kept_memory {
    void **blocks;
    size_t count;
    size_t capacity;
};

void kept_memory_free(struct kept_memory *kept);

struct loader {
    const struct checkpoint *checkpoint;
    const struct backend_kind *kind;
    struct backend *backend; /* of that kind, or NULL */
    struct kept_memory *kept;

    /* The text model's part of config.json: the whole, or a wrapper's "text_config". */
    const json_t *settings;
    /* The object that values are read from: at first, that part. */
    const json_t *section;

    /* The most rows and outputs of a pass. */
    size_t max_rows;
    size_t max_outputs;

    /* Set by the architecture: what its tensors' names may start with, such as "transformer.",
     * and which group of tensors the next names belong to, such as "h.3.". */
    const char *optional_prefix;
    char scope[64];

    /* Only while a model is vetted: an object whose keys are the tensors asked for so far. */
    json_t *read_names;
    json_t *read_keys;               /* likewise, of config.json */
    const struct tensor *tied_table; /* NULL unless the head is tied */

    /* Set by the architecture; see model_shape. */
    const char *corrected_key;
    bool reads_per_layer_config; /* likewise set; otherwise that key is refused */

    /* See adapted.h. */
    struct adapter_list adapters;
    json_t *adapter_read_names; /* an array that has an object like `read_names` for each */
    size_t most_coordinates;    /* that any update so far has for a row */
    uint32_t vocabulary_sizes[MAX_ADAPTERS + 1]; /* by adapter_id */

    size_t weight_bytes; /* in memory, of all that has been asked for */
    size_t bytes_per_row;
    size_t bytes_per_output;
    feature_set missing_features; /* that the model needs and the backend lacks */
    bool failed;
    struct error *error;
};

void loader_fail(struct loader *loader, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* If the backend lacks this feature, nothing more is loaded, but the checking goes on. */
void loader_require(struct loader *loader, enum backend_feature feature);

/* After a whole architecture: fails if any required features are missing, and names them all. */
void loader_refuse_missing_features(struct loader *loader);

/* Whether the text model is part of one that also takes images or sound. */
bool loader_is_wrapped(const struct loader *loader);

/* A value of `section`, which then counts as read. NULL if it is absent or null, and after a
 * failure. */
const json_t *loader_value(struct loader *loader, const char *key);

/* The same, by type. The fallback stands in for a key that is absent or null, and after a
 * failure. A size is a whole number from 1 to `limit`. */
size_t loader_size(struct loader *loader, const char *key, size_t fallback, size_t limit);
double loader_number(struct loader *loader, const char *key, double fallback);
bool loader_flag(struct loader *loader, const char *key, bool fallback);
const char *loader_text(struct loader *loader, const char *key, const char *fallback);

/* A whole number from 0 to `limit`. */
size_t loader_count(struct loader *loader, const char *key, size_t fallback, size_t limit);

/* A number above 0. */
double loader_positive(struct loader *loader, const char *key, double fallback);

/* While a model is vetted, fails if `section` gives this key a value. */
void loader_refuse_unused(struct loader *loader, const char *key, const char *remedy);

void loader_set_scope(struct loader *loader, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Whether there is a backend, and nothing has failed or is missing. */
bool loader_is_loading(const struct loader *loader);

enum {
    LOADER_PREFIX_COUNT = 5
};

/* The scope and `name`, after one of the prefixes that a file may give them, to free(). */
char *loader_whole_name(const struct loader *loader, size_t prefix, const char *name);

/* The tensor named by the scope and `name`, unchecked; NULL if the weights have none. */
const struct tensor *loader_tensor(const struct loader *loader, const char *name);

/* The same, if it has this shape and holds floats. NULL after a failure, and without weights. */
const struct tensor *loader_checked_tensor(struct loader *loader, const char *name,
                                           const size_t *shape, size_t rank);

/* Notes that the weights may hold this tensor of the scope, which the model does not use. */
void loader_allow_unread(struct loader *loader, const char *name);

/* Notes that the configuration ties the head to the embedding `name`. */
void loader_tie_head(struct loader *loader, const char *name);

/* What a matrix multiplies. */
struct linear_inputs {
    size_t count;
    const float *gains; /* of the norm that they come from, or NULL */
};

/* The tensor named by the scope and `name`. NULL after a failure, and without a backend. */
const struct matrix *loader_matrix(struct loader *loader, const char *name,
                                   enum matrix_layout layout, struct linear_inputs inputs,
                                   size_t outputs);
const float *loader_vector(struct loader *loader, const char *name, size_t size);

/* A checked tensor that is stored by output. */
const struct matrix *loader_tensor_matrix(struct loader *loader, const struct tensor *tensor,
                                          const float *input_gains);

/* The operation `load_matrices`, for checked tensors. Without a backend it leaves `out` alone. */
void loader_matrices(struct loader *loader, const struct matrix_source *sources, size_t count,
                     const struct matrix **out);

/* A vector of one element; 0 after a failure, and without a backend. */
float loader_scalar(struct loader *loader, const char *name);

/* A stored vector with `offset` added to each element. */
const float *loader_offset_vector(struct loader *loader, const char *name, size_t size,
                                  float offset);

/* A vector that the architecture has computed. */
const float *loader_constants(struct loader *loader, const float *values, size_t size);

/* Heads that the checkpoint has in another order than adapters do: the first of each group, then
 * the second of each, and so on. They are the last of a module's outputs or inputs. */
struct tiled_heads {
    size_t group_count; /* 0 if there are none */
    size_t count;
    size_t size;
    bool are_inputs;
};

/* A module of the scope, with a "weight" stored by output and perhaps a "bias". */
struct linear_part {
    const char *module;
    size_t outputs;
    struct row_selector fused; /* which of the module's outputs these are; all if it is zeroed */
    struct tiled_heads tiled;
};

size_t linear_parts_outputs(const struct linear_part *parts, size_t count);

/* Those of its whole module. */
size_t linear_part_module_outputs(const struct linear_part *part);

/* The part's share of its module's "weight" or "bias", once `loader_linear` has loaded it. */
const struct tensor *loader_part_tensor(struct loader *loader, const struct linear_part *part,
                                        const char *name);

/* One linear map whose outputs are those of the parts, in order. */
struct linear loader_linear(struct loader *loader, const struct linear_part *parts, size_t count,
                            struct linear_inputs inputs, bool has_bias);

/* Room for a value of this width in every row of a pass, or in every output. */
struct activations loader_rows(struct loader *loader, size_t width);
struct activations loader_outputs(struct loader *loader, size_t width);

/* Room for `count` such values for every row, each in a row of its own. */
struct activations loader_rows_each(struct loader *loader, size_t count, size_t width);

/* Zeroed host memory for a part of the network. */
void *loader_keep(struct loader *loader, size_t size);

/* Gemma's per-layer embeddings, a third sublayer after the MLP. Each layer has a short vector for
 * each token, from a table and from the token's main embedding, and the stream gates it:
 *
 *     own = (table[token] + norm(projection(embedded) / √width)) / √2
 *     out = up(activation(gate(x)) × own) */
#include <math.h>

#include "model/architecture/adapted.h"
#include "model/architecture/sublayers/sublayer.h"

/* What the first layer looks up for all. */
struct lookups {
    struct activations *embedded; /* [rows, width] */
    struct activations *entries;  /* [rows, layers × own width] */
};

struct layer_embedding {
    /* Only in the first layer. */
    const struct embedding *tokens;
    struct embedding table;

    /* From the layer in which the stream drops to the outputs, `used` is those rows of `all`. */
    struct lookups all;
    struct lookups used;
    bool selects;

    struct linear projection; /* width → own width */
    struct norm norm;
    struct scaling entry; /* this layer's columns */
    struct linear gate;   /* width → own width */
    enum epilogue activation;
    struct linear up; /* own width → width */

    struct activations *own;
    struct activations *inner;
};

static void forward(const void *self, struct backend *backend, const struct activations *in,
                    enum epilogue epilogue, struct activations *out)
{
    static const struct scaling over_root_two = {.factor = (float)M_SQRT1_2};
    const struct layer_embedding *layer = self;
    const struct backend_operations *op = backend->operations;

    if (layer->tokens != NULL) {
        op->embed(backend, layer->tokens, layer->all.embedded);
        op->embed(backend, &layer->table, layer->all.entries);
    }
    if (layer->selects) {
        op->select(backend, SELECT_OUTPUTS, layer->all.embedded, layer->used.embedded);
        op->select(backend, SELECT_OUTPUTS, layer->all.entries, layer->used.entries);
    }

    op->linear(backend, &layer->projection, EPILOGUE_STORE, layer->used.embedded, layer->inner);
    op->normalise(backend, &layer->norm, EPILOGUE_STORE, layer->inner, layer->own);
    op->rescale(backend, &layer->entry, EPILOGUE_ADD, layer->used.entries, layer->own);

    op->linear(backend, &layer->gate, layer->activation, in, layer->inner);
    op->rescale(backend, &over_root_two, EPILOGUE_MULTIPLY, layer->own, layer->inner);
    op->linear(backend, &layer->up, epilogue, layer->inner, out);
}

/* Its share of the tensors that all layers have in common. */
static void load_shares(struct builder *builder, size_t index, struct layer_embedding *layer)
{
    const struct transformer_config *config = &builder->config;
    size_t own_width = config->layer_embedding_width;
    struct linear_inputs entries = {.count = config->attention.layer_count * own_width};

    builder->loader->scope[0] = '\0';
    if (index == 0) {
        layer->tokens = builder->tokens;
        layer->table.scale = (float)sqrt((double)own_width);
        layer->table.table = loader_matrix(builder->loader, "embed_tokens_per_layer.weight",
                                           MATRIX_BY_OUTPUT, entries, config->vocabulary_size);
        layer->table.adaptations = adapted_table(builder->loader, "embed_tokens_per_layer",
                                                 config->vocabulary_size, entries.count);
    }
    layer->entry = (struct scaling){.factor = 1, .first_column = index * own_width};

    struct row_selector rows = {index * own_width, own_width, entries.count};
    struct linear_part part = {"per_layer_model_projection", own_width, .fused = rows};
    struct linear_inputs embedded = {.count = config->width};
    layer->projection = adapted_linear(builder->loader, &part, 1, embedded, false);

    /* Dividing a norm's input by √width is the same as multiplying its epsilon by the width. */
    layer->norm = builder_norm(builder, "per_layer_projection_norm.weight", own_width);
    layer->norm.epsilon *= (float)config->width;
}

static void *load(struct builder *builder, const struct sublayer_place *place)
{
    const struct transformer_config *config = &builder->config;
    struct linear_inputs own = {.count = config->layer_embedding_width};
    size_t all_width = config->attention.layer_count * own.count;
    loader_require(builder->loader, FEATURE_LAYER_EMBEDDINGS);

    struct layer_embedding *layer = loader_keep(builder->loader, sizeof *layer);
    load_shares(builder, place->layer, layer);
    loader_set_scope(builder->loader, "layers.%zu.", place->layer);
    layer->gate = builder_linear(builder, "per_layer_input_gate", place->input, own.count, false);
    layer->activation = config->activation;
    layer->up = builder_linear(builder, "per_layer_projection", own, config->width, false);

    /* No other sublayer asks for these four, so they last through a pass. */
    layer->all.embedded = builder_rows(builder, "embedded", config->width);
    layer->all.entries = builder_rows(builder, "layer entries", all_width);
    layer->used = layer->all;
    layer->selects = place->layer + 1 == config->storing_layer_count;
    if (place->layer + 1 >= config->storing_layer_count) {
        layer->used.embedded = builder_rows(builder, "kept embedded", config->width);
        layer->used.entries = builder_rows(builder, "kept layer entries", all_width);
    }

    layer->own = builder_rows(builder, "own embedding", own.count);
    layer->inner = builder_rows(builder, "inner", own.count);
    return layer;
}

const struct sublayer_kind sublayer_layer_embedding = {load, forward};

#include "model/files/quantisation/compressed_tensors.h"

#include <string.h>

#include "base/memory.h"

enum {
    DEFAULT_BITS = 8
};

/* Those that are not read below are notes, or concern activations and the cache, or say which
 * modules have which scheme. The tensors show that. */
static const char *const settings_keys[] = {
    "quant_method",
    "config_groups",
    "format",
    "sparsity_config",
    "ignore",
    "kv_cache_scheme",
    "version",
    "quantization_status",
    "global_compression_ratio",
    "run_compressed",
    "dequantize",
    NULL,
};
static const char *const group_keys[] = {
    "weights", "format", "targets", "input_activations", "output_activations", NULL,
};
static const char *const weights_keys[] = {
    "type",     "num_bits", "symmetric",       "strategy",    "group_size", "block_structure",
    "actorder", "observer", "observer_kwargs", "scale_dtype", "zp_dtype",   NULL,
};

static const struct {
    const char *name;
    const char *type;
    json_int_t bits;
    const struct block_format *format;
} formats[] = {
    {"float-quantized", "float", 8, &block_format_fp8},
    {"naive-quantized", "float", 8, &block_format_fp8},
    {"int-quantized", "int", 8, &block_format_int8},
    {"naive-quantized", "int", 8, &block_format_int8},
    {"pack-quantized", "int", 4, &block_format_packed_int4},
    {"pack-quantized", "int", 8, &block_format_packed_int8},
    {"mxfp4-pack-quantized", "float", 4, &block_format_packed_fp4},
};

static bool read_format(const json_t *weights, const char *name, struct weight_scheme *scheme,
                        struct error *error)
{
    const char *type = scheme_text(weights, "type", "int");
    const json_t *given_bits = json_object_get(weights, "num_bits");
    json_int_t bits = given_bits != NULL ? json_integer_value(given_bits) : DEFAULT_BITS;

    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
        if (strcmp(name, formats[i].name) == 0 && strcmp(type, formats[i].type) == 0 &&
            bits == formats[i].bits) {
            scheme->format = formats[i].format;
            return true;
        }
    }
    return error_set(error, ERROR_BAD_INPUT,
                     "%lld-bit %.20s weights in the format \"%.100s\" are not supported", bits,
                     type, name);
}

static bool read_strategy(const json_t *weights, struct weight_scheme *scheme, struct error *error)
{
    json_int_t group_size = json_integer_value(json_object_get(weights, "group_size"));
    const char *implied = group_size > 0 ? "group" : "channel";
    const char *strategy = scheme_text(weights, "strategy", group_size != 0 ? implied : "tensor");

    if (strcmp(strategy, "tensor") == 0) {
        return true;
    }
    if (strcmp(strategy, "block") == 0) {
        return scheme_read_block(weights, "block_structure", scheme, error);
    }

    scheme->block_rows = 1;
    if (strcmp(strategy, "group") == 0) {
        scheme->block_columns = (size_t)group_size;
        return group_size > 0 || scheme_refuse(weights, "group_size", error);
    }
    return strcmp(strategy, "channel") == 0 || scheme_refuse(weights, "strategy", error);
}

static bool read_order(const json_t *weights, struct weight_scheme *scheme, struct error *error)
{
    const json_t *given = json_object_get(weights, "actorder");
    const char *order = scheme_text(weights, "actorder", "weight");
    scheme->scatters_groups =
        json_is_true(given) || strcmp(order, "group") == 0 || strcmp(order, "dynamic") == 0;

    /* These orders were only those of the calibration. */
    bool leaves_no_trace =
        json_is_false(given) || strcmp(order, "weight") == 0 || strcmp(order, "static") == 0;
    return scheme->scatters_groups || leaves_no_trace || scheme_refuse(weights, "actorder", error);
}

static bool read_symmetry(const json_t *weights, struct weight_scheme *scheme, struct error *error)
{
    scheme->is_asymmetric = json_is_false(json_object_get(weights, "symmetric"));
    return !scheme->is_asymmetric || scheme->format->meaning == CODE_INTEGER ||
           scheme_refuse(weights, "symmetric", error);
}

static bool read_group(const json_t *group, const char *default_format, struct weight_schemes *out,
                       struct error *error)
{
    if (!json_is_object(group)) {
        return error_set(error, ERROR_BAD_INPUT, "a preset in place of a scheme is not supported");
    }
    if (!scheme_check_keys(group, group_keys, error)) {
        return false;
    }

    const json_t *weights = json_object_get(group, "weights");
    if (weights == NULL || json_is_null(weights)) {
        return true;
    }

    struct weight_scheme scheme = {.rounds_to_scale_type = true};
    return read_format(weights, scheme_text(group, "format", default_format), &scheme, error) &&
           scheme_check_keys(weights, weights_keys, error) && read_order(weights, &scheme, error) &&
           read_strategy(weights, &scheme, error) && read_symmetry(weights, &scheme, error) &&
           scheme_add(out, scheme, error);
}

bool compressed_tensors_read(const json_t *settings, struct weight_schemes *out,
                             struct error *error)
{
    if (!scheme_check_keys(settings, settings_keys, error)) {
        return false;
    }

    /* A pruned model whose zeros are written out is like any other. */
    const json_t *sparsity = json_object_get(settings, "sparsity_config");
    if (strcmp(scheme_text(sparsity, "format", "dense"), "dense") != 0) {
        scheme_refuse(sparsity, "format", error);
        return error_prefix(error, "sparsity_config");
    }

    const char *format = scheme_text(settings, "format", "dense");
    json_t *groups = json_object_get(settings, "config_groups");
    const char *name = NULL;
    json_t *group = NULL;
    json_object_foreach (groups, name, group) {
        if (!read_group(group, format, out, error)) {
            return error_prefix(error, "%.100s", name);
        }
    }
    return true;
}

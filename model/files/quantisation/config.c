#include "model/files/quantisation/config.h"

#include <string.h>

#include "base/memory.h"
#include "model/files/quantisation/compressed_tensors.h"

enum {
    DEFAULT_FP8_BLOCK = 128,
    MXFP4_BLOCK = 32,
};

static const char config_key[] = "quantization_config";

/* Besides those that are read below, these say how activations are rounded, or which modules are
 * left in floats. The tensors show the latter. */
static const char *const vendor_keys[] = {
    "quant_method",       "weight_block_size", "fmt",
    "expert_dtype",       "scale_fmt",         "weight_per_tensor",
    "activation_scheme",  "act_per_tensor",    "activation_scale_ub",
    "kv_cache_scheme",    "dequantize",        "modules_to_not_convert",
    "modules_to_convert", "ignored_layers",    NULL,
};

static bool expect_text(const json_t *settings, const char *key, const char *only,
                        struct error *error)
{
    return strcmp(scheme_text(settings, key, only), only) == 0 ||
           scheme_refuse(settings, key, error);
}

static bool read_fp8(const json_t *settings, struct weight_schemes *out, struct error *error)
{
    static const char block_key[] = "weight_block_size";
    const struct weight_scheme by_tensor = {.format = &block_format_fp8};
    const struct weight_scheme by_row = {.format = &block_format_fp8, .block_rows = 1};
    struct weight_scheme by_block = {
        .format = &block_format_fp8,
        .block_rows = DEFAULT_FP8_BLOCK,
        .block_columns = DEFAULT_FP8_BLOCK,
    };

    if (!scheme_check_keys(settings, vendor_keys, error) ||
        !expect_text(settings, "fmt", "e4m3", error) ||
        !expect_text(settings, "expert_dtype", "fp8", error)) {
        return false;
    }

    const json_t *block = json_object_get(settings, block_key);
    if (block != NULL && !json_is_null(block)) {
        return scheme_read_block(settings, block_key, &by_block, error) &&
               scheme_add(out, by_block, error);
    }

    /* Without the key, transformers assumes blocks and vLLM assumes none. */
    return (block != NULL || scheme_add(out, by_block, error)) && scheme_add(out, by_row, error) &&
           scheme_add(out, by_tensor, error);
}

static bool read_mxfp4(const json_t *settings, struct weight_schemes *out, struct error *error)
{
    const struct weight_scheme scheme = {
        .format = &block_format_packed_fp4, .block_rows = 1, .block_columns = MXFP4_BLOCK};
    return scheme_check_keys(settings, vendor_keys, error) && scheme_add(out, scheme, error);
}

static const struct {
    const char *name;
    bool (*read)(const json_t *settings, struct weight_schemes *out, struct error *error);
} methods[] = {
    {"compressed-tensors", compressed_tensors_read},
    {"fbgemm_fp8", read_fp8},
    {"fp8", read_fp8},
    {"mxfp4", read_mxfp4},
};

bool quantisation_read(const json_t *config, struct quantisation *out, struct error *error)
{
    const json_t *settings = json_object_get(config, config_key);
    if (!json_is_object(settings)) {
        settings = json_object_get(json_object_get(config, "text_config"), config_key);
    }

    *out = (struct quantisation){.is_present = json_is_object(settings)};
    if (!out->is_present) {
        return true;
    }

    const char *method = scheme_text(settings, "quant_method", "unnamed");
    for (size_t i = 0; i < ARRAY_LENGTH(methods); i++) {
        if (strcmp(method, methods[i].name) == 0) {
            return methods[i].read(settings, &out->schemes, error) ||
                   error_prefix(error, "config.json: %s", config_key);
        }
    }
    return error_set(error, ERROR_BAD_INPUT,
                     "the quantisation \"%.100s\" is not supported; use the model's unquantised "
                     "weights, or a copy in GGUF, FP8, MXFP4 or compressed-tensors",
                     method);
}

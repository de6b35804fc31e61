#include "model/files/gguf/rope_parameters.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static const char factors_tensor[] = "rope_freqs.weight";
static const char short_tensor[] = "rope_factors_short.weight";
static const char long_tensor[] = "rope_factors_long.weight";

bool gguf_is_rope_tensor(const char *name)
{
    return strcmp(name, factors_tensor) == 0 || strcmp(name, short_tensor) == 0 ||
           strcmp(name, long_tensor) == 0;
}

/* Makes a list of the tensor's factors, if there is such a tensor. */
static void copy_factors(struct translation *translation, const char *tensor_name, size_t count,
                         json_t *rope, const char *name)
{
    const struct tensor *tensor = tensor_set_find(translation->tensors, tensor_name);
    if (tensor == NULL || translation->failed) {
        return;
    }
    if (tensor->element_count != count) {
        translation_fail(translation, "rope.dimension_count", "needs %zu factors, but %s has %zu",
                         count, tensor_name, tensor->element_count);
        return;
    }

    float *factors = memory_allocate(count, sizeof *factors);
    json_t *list = json_array();
    translation->failed = !tensor_read_floats(tensor, 0, count, factors, translation->error);
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(list, isfinite(factors[i]) ? json_real(factors[i]) : json_null());
    }
    json_object_set_new(rope, name, list);
    free(factors);
}

static void read_yarn(struct translation *translation, json_t *rope)
{
    static const char scale_key[] = "rope.scaling.yarn_attn_factor";
    translation_copy(translation, "rope.scaling.yarn_beta_fast", rope, "beta_fast");
    translation_copy(translation, "rope.scaling.yarn_beta_slow", rope, "beta_slow");
    translation_expect(translation, "rope.scaling.yarn_ext_factor", 1);

    /* The converter also stores vLLM's "attn_factor" here, which multiplies the usual scale. */
    translation_copy(translation, scale_key, rope, "attention_factor");
    if (translation_number(translation, scale_key, 1) < 1) {
        translation_fail(translation, scale_key, "is not supported below 1");
    }

    translation_copy(translation, "rope.scaling.yarn_log_multiplier", rope, "mscale_all_dim");
    json_object_set_new(rope, "mscale", json_real(1));
    if (translation_value(translation, "rope.scaling.yarn_truncate") != NULL) {
        bool truncates = translation_flag(translation, "rope.scaling.yarn_truncate", true);
        json_object_set_new(rope, "truncate", json_boolean(truncates));
    }
}

/* Returns transformers' name for it. */
static const char *read_scaling(struct translation *translation, json_t *rope)
{
    static const char type_key[] = "rope.scaling.type";
    const char *type = translation_text(translation, type_key, "linear");
    double old_factor = translation_number(translation, "rope.scale_linear", 0);
    double factor = translation_number(translation, "rope.scaling.factor", old_factor);

    bool is_linear = strcmp(type, "linear") == 0;
    if (strcmp(type, "none") == 0 || (is_linear && factor == 0)) {
        return "default";
    }
    if (strcmp(type, "longrope") == 0) {
        return "longrope";
    }

    json_object_set_new(rope, "factor", json_real(factor != 0 ? factor : 1));
    if (is_linear) {
        return "linear";
    }
    if (strcmp(type, "yarn") != 0) {
        translation_fail(translation, type_key, "\"%.64s\" is not supported", type);
    }
    read_yarn(translation, rope);
    return "yarn";
}

json_t *gguf_rope_parameters(struct translation *translation, size_t head_size)
{
    double base = translation_number(translation, "rope.freq_base", 10000);
    json_t *rope = json_pack("{sf}", "rope_theta", base);
    translation_copy(translation, "rope.scaling.original_context_length", rope,
                     "original_max_position_embeddings");

    /* The half keeps the share from rounding down to one dimension fewer. */
    size_t rotated = translation_count(translation, "rope.dimension_count", head_size);
    double share = rotated != head_size ? ((double)rotated + 0.5) / (double)head_size : 1;
    json_object_set_new(rope, "partial_rotary_factor", json_real(share));

    const char *type = read_scaling(translation, rope);
    copy_factors(translation, factors_tensor, rotated / 2, rope, "frequency_factors");
    copy_factors(translation, short_tensor, rotated / 2, rope, "short_factor");
    copy_factors(translation, long_tensor, rotated / 2, rope, "long_factor");

    /* Phi-3 has the tensors without the type. */
    if (json_object_get(rope, "long_factor") != NULL && json_object_get(rope, "factor") == NULL) {
        type = "longrope";
        double scale = translation_number(translation, "rope.scaling.attn_factor", 1);
        json_object_set_new(rope, "attention_factor", json_real(scale));
    }
    json_object_set_new(rope, "rope_type", json_string(type));
    return rope;
}

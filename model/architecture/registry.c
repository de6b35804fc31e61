#include "model/architecture/registry.h"

#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "model/architecture/family.h"

extern const struct architecture architecture_gpt2;
extern const struct family family_llama;
extern const struct family family_mistral;
extern const struct family family_qwen2;
extern const struct family family_qwen3;
extern const struct family family_gemma3_text;

/* clang-format off */
static const struct architecture *const architectures[] = {
    &architecture_gpt2,
    &family_llama.architecture,
    &family_mistral.architecture,
    &family_qwen2.architecture,
    &family_qwen3.architecture,
    &family_gemma3_text.architecture,
};
/* clang-format on */

const struct architecture *architecture_find(const json_t *config, struct error *error)
{
    const char *model_type = json_string_value(json_object_get(config, "model_type"));
    if (model_type == NULL) {
        error_set(error, ERROR_BAD_INPUT, "config.json has no \"model_type\"");
        return NULL;
    }

    const json_t *quantisation = json_object_get(config, "quantization_config");
    if (json_is_object(quantisation)) {
        const char *method = json_string_value(json_object_get(quantisation, "quant_method"));
        error_set(
            error, ERROR_BAD_INPUT,
            "the quantisation \"%s\" is not supported; use the model's F32, F16 or BF16 weights",
            method != NULL ? method : "unnamed");
        return NULL;
    }

    for (size_t i = 0; i < ARRAY_LENGTH(architectures); i++) {
        if (strcmp(model_type, architectures[i]->model_type) == 0) {
            return architectures[i];
        }
    }

    struct buffer known = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(architectures); i++) {
        buffer_append_format(&known, "%s%s", i > 0 ? ", " : "", architectures[i]->model_type);
    }
    error_set(error, ERROR_BAD_INPUT, "the architecture \"%s\" is not supported; Sheaf runs %s",
              model_type, known.data);
    buffer_free(&known);
    return NULL;
}

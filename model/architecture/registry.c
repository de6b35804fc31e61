#include "model/architecture/registry.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "model/architecture/family.h"
#include "model/files/quantisation/config.h"

extern const struct architecture architecture_gpt2;
extern const struct family family_llama;
extern const struct family family_mistral;
extern const struct family family_qwen2;
extern const struct family family_qwen3;
extern const struct family family_qwen3_5_text;
extern const struct family family_qwen3_5_moe_text;
extern const struct family family_qwen3_next;
extern const struct family family_lfm2;
extern const struct family family_gemma3_text;
extern const struct family family_gemma4_text;
extern const struct family family_gemma4_unified_text;
extern const struct family family_granitemoe;
extern const struct family family_qwen2_moe;
extern const struct family family_qwen3_moe;
extern const struct family family_mixtral;
extern const struct family family_glm4_moe;
extern const struct family family_gpt_oss;
extern const struct family family_ministral;
extern const struct family family_ministral3;
extern const struct family family_phi3;
extern const struct family family_smollm3;
extern const struct family family_olmo2;
extern const struct family family_olmo3;
extern const struct family family_granite;
extern const struct family family_gpt_neox;

/* clang-format off */
static const struct architecture *const architectures[] = {
    &architecture_gpt2,
    &family_llama.architecture,
    &family_mistral.architecture,
    &family_qwen2.architecture,
    &family_qwen3.architecture,
    &family_qwen3_5_text.architecture,
    &family_qwen3_5_moe_text.architecture,
    &family_qwen3_next.architecture,
    &family_lfm2.architecture,
    &family_gemma3_text.architecture,
    &family_gemma4_text.architecture,
    &family_gemma4_unified_text.architecture,
    &family_granitemoe.architecture,
    &family_qwen2_moe.architecture,
    &family_qwen3_moe.architecture,
    &family_mixtral.architecture,
    &family_glm4_moe.architecture,
    &family_gpt_oss.architecture,
    &family_ministral.architecture,
    &family_ministral3.architecture,
    &family_phi3.architecture,
    &family_smollm3.architecture,
    &family_olmo2.architecture,
    &family_olmo3.architecture,
    &family_granite.architecture,
    &family_gpt_neox.architecture,
};
/* clang-format on */

/* A model that also takes images or sound, and a text model that its "text_config" may describe.
 * The first row of a wrapper is its default. */
struct wrapper {
    const char *model_type;
    const char *text_type;
};

static const struct wrapper wrappers[] = {
    {"qwen3_5", "qwen3_5_text"},
    {"qwen3_5_moe", "qwen3_5_moe_text"},
    {"gemma3", "gemma3_text"},
    {"gemma4", "gemma4_text"},
    {"gemma4_unified", "gemma4_unified_text"},
    {"mistral3", "mistral"},
    {"mistral3", "ministral"},
    {"mistral3", "ministral3"},
};

static const char *read_type(const json_t *config)
{
    return json_string_value(json_object_get(config, "model_type"));
}

/* If the type is a wrapper's, replaces it and the settings by those of the text model. */
static bool unwrap(const char **model_type, const json_t **settings, struct error *error)
{
    const json_t *text = json_object_get(*settings, "text_config");
    const char *text_type = read_type(text);
    bool is_wrapper = false;

    for (size_t i = 0; i < ARRAY_LENGTH(wrappers); i++) {
        if (strcmp(*model_type, wrappers[i].model_type) != 0) {
            continue;
        }
        if (!json_is_object(text)) {
            return error_set(error, ERROR_BAD_INPUT, "config.json has no \"text_config\"");
        }
        if (text_type == NULL || strcmp(text_type, wrappers[i].text_type) == 0) {
            *model_type = wrappers[i].text_type;
            *settings = text;
            return true;
        }
        is_wrapper = true;
    }
    return !is_wrapper ||
           error_set(error, ERROR_BAD_INPUT, "the architecture \"%s\" is not supported in \"%s\"",
                     text_type, *model_type);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void refuse_unknown(const char *model_type, struct error *error)
{
    const char *types[ARRAY_LENGTH(architectures) + ARRAY_LENGTH(wrappers)];
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(architectures); i++) {
        types[count++] = architectures[i]->model_type;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(wrappers); i++) {
        types[count++] = wrappers[i].model_type;
    }
    qsort(types, count, sizeof *types, compare_names);

    struct buffer known = {0};
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || strcmp(types[i], types[i - 1]) != 0) {
            buffer_append_format(&known, "%s%s", i > 0 ? ", " : "", types[i]);
        }
    }
    error_set(error, ERROR_BAD_INPUT, "the architecture \"%s\" is not supported; Sheaf runs %s",
              model_type, known.data);
    buffer_free(&known);
}

const struct architecture *architecture_find(const json_t *config, const json_t **settings,
                                             struct error *error)
{
    const char *model_type = read_type(config);
    if (model_type == NULL) {
        error_set(error, ERROR_BAD_INPUT, "config.json has no \"model_type\"");
        return NULL;
    }

    *settings = config;
    struct quantisation quantisation;
    if (!unwrap(&model_type, settings, error) || !quantisation_read(config, &quantisation, error)) {
        return NULL;
    }

    for (size_t i = 0; i < ARRAY_LENGTH(architectures); i++) {
        if (strcmp(model_type, architectures[i]->model_type) == 0) {
            return architectures[i];
        }
    }
    refuse_unknown(model_type, error);
    return NULL;
}

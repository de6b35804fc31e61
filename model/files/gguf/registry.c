#include "model/files/gguf/registry.h"

#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"

extern const struct gguf_architecture gguf_gemma3;
extern const struct gguf_architecture gguf_gemma4;
extern const struct gguf_architecture gguf_glm4moe;
extern const struct gguf_architecture gguf_gpt_oss;
extern const struct gguf_architecture gguf_gpt2;
extern const struct gguf_architecture gguf_gptneox;
extern const struct gguf_architecture gguf_granite;
extern const struct gguf_architecture gguf_granitemoe;
extern const struct gguf_architecture gguf_lfm2;
extern const struct gguf_architecture gguf_llama;
extern const struct gguf_architecture gguf_mistral3;
extern const struct gguf_architecture gguf_olmo2;
extern const struct gguf_architecture gguf_phi3;
extern const struct gguf_architecture gguf_qwen2;
extern const struct gguf_architecture gguf_qwen2moe;
extern const struct gguf_architecture gguf_qwen3;
extern const struct gguf_architecture gguf_qwen35;
extern const struct gguf_architecture gguf_qwen35moe;
extern const struct gguf_architecture gguf_qwen3moe;
extern const struct gguf_architecture gguf_qwen3next;
extern const struct gguf_architecture gguf_smollm3;

static const struct gguf_architecture *const architectures[] = {
    &gguf_gemma3,   &gguf_gemma4,  &gguf_glm4moe,    &gguf_gpt_oss,  &gguf_gpt2,
    &gguf_gptneox,  &gguf_granite, &gguf_granitemoe, &gguf_lfm2,     &gguf_llama,
    &gguf_mistral3, &gguf_olmo2,   &gguf_phi3,       &gguf_qwen2,    &gguf_qwen2moe,
    &gguf_qwen3,    &gguf_qwen35,  &gguf_qwen35moe,  &gguf_qwen3moe, &gguf_qwen3next,
    &gguf_smollm3,
};

const struct gguf_architecture *gguf_registry_find(const char *name, struct error *error)
{
    for (size_t i = 0; i < ARRAY_LENGTH(architectures); i++) {
        if (strcmp(name, architectures[i]->name) == 0) {
            return architectures[i];
        }
    }

    struct buffer known = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(architectures); i++) {
        buffer_append_format(&known, "%s%s", i > 0 ? ", " : "", architectures[i]->name);
    }
    error_set(error, ERROR_BAD_INPUT,
              "the architecture \"%.64s\" is not supported; in GGUF, Sheaf runs %s", name,
              known.data);
    buffer_free(&known);
    return NULL;
}

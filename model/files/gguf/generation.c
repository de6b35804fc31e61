#include "model/files/gguf/generation.h"

#include <string.h>

#include "base/memory.h"
#include "model/files/gguf/translation.h"

enum {
    CONTROL_TOKEN = 3 /* in tokenizer.ggml.token_type */
};

static const struct {
    const char *key;
    const char *name;
} sampling_keys[] = {
    {"general.sampling.temp", "temperature"},
    {"general.sampling.top_k", "top_k"},
    {"general.sampling.top_p", "top_p"},
    {"general.sampling.min_p", "min_p"},
};

static const char *const end_keys[] = {
    "tokenizer.ggml.eos_token_id",
    "tokenizer.ggml.eot_token_id",
    "tokenizer.ggml.eom_token_id",
};

/* The converter keeps only one of a model's end tokens, so the others are known by their spelling,
 * as in llama.cpp. Those that end a turn are left to the chat template, since a base model has them
 * too. */
static const char *const end_spellings[] = {
    "<|endoftext|>", "<|end_of_text|>",  "<eos>", "<|eom_id|>", "<|return|>",
    "<|call|>",      "<|tool_response>",
};

void gguf_generation_defaults(const json_t *metadata, json_t *config)
{
    for (size_t i = 0; i < ARRAY_LENGTH(sampling_keys); i++) {
        const json_t *value = json_object_get(metadata, sampling_keys[i].key);
        if (value != NULL) {
            json_object_set_new(config, sampling_keys[i].name, translation_restore(value));
            json_object_set_new(config, "do_sample", json_true());
        }
    }

    json_t *suppressed = json_object_get(metadata, "tokenizer.ggml.suppress_tokens");
    if (suppressed != NULL) {
        json_object_set(config, "suppress_tokens", suppressed);
    }
}

static bool is_end_spelling(const char *text)
{
    for (size_t i = 0; text != NULL && i < ARRAY_LENGTH(end_spellings); i++) {
        if (strcmp(text, end_spellings[i]) == 0) {
            return true;
        }
    }
    return false;
}

static void add_once(struct token_list *list, token_id id)
{
    if (!token_list_contains(list, id)) {
        token_list_push(list, id);
    }
}

bool gguf_generation_end_ids(const json_t *metadata, struct token_list *out, struct error *error)
{
    for (size_t i = 0; i < ARRAY_LENGTH(end_keys); i++) {
        const json_t *id = json_object_get(metadata, end_keys[i]);
        if (id != NULL && !json_is_integer(id)) {
            return error_set(error, ERROR_BAD_INPUT, "%s must be a token id", end_keys[i]);
        }

        /* -1, signed or not, stands for none. */
        json_int_t value = id != NULL ? json_integer_value(id) : -1;
        if (value >= 0 && value <= INT32_MAX) {
            add_once(out, (token_id)value);
        }
    }

    const json_t *tokens = json_object_get(metadata, "tokenizer.ggml.tokens");
    const json_t *types = json_object_get(metadata, "tokenizer.ggml.token_type");
    for (size_t id = 0; id < json_array_size(tokens); id++) {
        if (json_integer_value(json_array_get(types, id)) == CONTROL_TOKEN &&
            is_end_spelling(json_string_value(json_array_get(tokens, id)))) {
            add_once(out, (token_id)id);
        }
    }
    return true;
}

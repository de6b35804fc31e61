#include "model/architecture/unread_keys.h"

#include <string.h>

#include "base/memory.h"

struct known_key {
    const char *name;
    const char *neutral; /* a JSON list of the values that change nothing; NULL for all values */
};

/* Keys that some model or program obeys. Null is always neutral. */
static const struct known_key setting_keys[] = {
    {"alibi", "[false]"},
    {"attention_multiplier", "[]"},
    {"attn_logit_softcapping", "[0]"},
    {"attn_output_gate", "[false]"},
    {"clip_qkv", "[]"},
    {"dual_chunk_attention_config", "[{}]"},
    {"embedding_multiplier", "[1]"},
    {"final_logit_softcapping", "[0]"},
    {"logit_scale", "[1]"},
    {"logits_scaling", "[1]"},
    {"num_kv_shared_layers", "[0]"},
    {"position_embedding_type", "[\"rope\", \"rotary\"]"},
    {"residual_multiplier", "[1]"},
    {"rotary_pct", "[1]"},
    {"routed_scaling_factor", "[1]"},
    {"scoring_func", "[\"softmax\"]"},
    {"swiglu_limit", "[]"},
    {"topk_method", "[\"greedy\"]"},
    {"use_bidirectional_attention", "[false]"},
    {"use_parallel_residual", "[false]"},
};

/* Among RoPE's parameters, a key that is not listed has no neutral value but null. */
static const struct known_key rope_keys[] = {
    {"attn_factor", "[1]"},
    {"extrapolation_factor", "[1]"},
    {"factor", "[1]"},
    {"llama_4_scaling_beta", "[0]"},
    {"long_mscale", "[1]"},
    {"short_mscale", "[1]"},

    /* Notes on how the model was trained. */
    {"finetuned", NULL},
    {"max_position_embeddings", NULL},
    {"original_max_position_embeddings", NULL},

    /* On text, the three axes of a position are equal. */
    {"mrope_interleaved", NULL},
    {"mrope_section", NULL},
};

static bool are_equal(const json_t *a, const json_t *b)
{
    bool are_numbers = json_is_number(a) && json_is_number(b);
    return are_numbers ? json_number_value(a) == json_number_value(b) : json_equal(a, b);
}

static bool is_neutral(const struct known_key *key, const json_t *value)
{
    if (key->neutral == NULL) {
        return true;
    }

    json_t *neutral = json_loads(key->neutral, 0, NULL);
    bool is_listed = false;
    for (size_t i = 0; i < json_array_size(neutral); i++) {
        is_listed = is_listed || are_equal(json_array_get(neutral, i), value);
    }
    json_decref(neutral);
    return is_listed;
}

static bool is_neutral_in_rope(const char *name, const json_t *value)
{
    for (size_t i = 0; i < ARRAY_LENGTH(rope_keys); i++) {
        if (strcmp(name, rope_keys[i].name) == 0) {
            return is_neutral(&rope_keys[i], value);
        }
    }
    return false;
}

static bool is_unread(const struct loader *loader, const char *name, const json_t *value)
{
    return loader->read_keys != NULL && value != NULL && !json_is_null(value) &&
           json_object_get(loader->read_keys, name) == NULL;
}

void unread_keys_refuse(struct loader *loader)
{
    for (size_t i = 0; i < ARRAY_LENGTH(setting_keys); i++) {
        const struct known_key *key = &setting_keys[i];
        const json_t *value = json_object_get(loader->settings, key->name);
        if (is_unread(loader, key->name, value) && !is_neutral(key, value)) {
            loader_fail(loader, "config.json: \"%s\" is not supported in this architecture",
                        key->name);
        }
    }
}

void unread_keys_refuse_in_rope(struct loader *loader, const json_t *parameters, const char *type)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)parameters, name, value) {
        if (is_unread(loader, name, value) && !is_neutral_in_rope(name, value)) {
            loader_fail(loader,
                        "config.json: \"%s\" is not supported in this architecture's RoPE of the "
                        "type \"%s\"",
                        name, type);
        }
    }
}

void unread_keys_expect(struct loader *loader, const char *key, const char *value)
{
    if (loader->read_keys != NULL && strcmp(loader_text(loader, key, value), value) != 0) {
        loader_fail(loader, "config.json: \"%s\" must be \"%s\" in this architecture", key, value);
    }
}

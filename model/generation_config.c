#include "model/generation_config.h"

#include "base/memory.h"
#include "model/files/origin.h"

static const char generation_file[] = "generation_config.json";

static const char *const sampling_keys[] = {
    "temperature", "top_k", "top_p", "min_p", "typical_p", "epsilon_cutoff", "eta_cutoff",
};

static json_t *read_sampling(const json_t *config)
{
    json_t *sampling = json_object();
    if (!json_is_true(json_object_get(config, "do_sample"))) {
        return sampling;
    }

    for (size_t i = 0; i < ARRAY_LENGTH(sampling_keys); i++) {
        json_t *value = json_object_get(config, sampling_keys[i]);
        /* Models that were tuned with vLLM have -1 for no top-k. */
        if (value && !json_is_null(value) && json_integer_value(value) != -1) {
            json_object_set(sampling, sampling_keys[i], value);
        }
    }
    return sampling;
}

/* The value is a number or a list of numbers. A negative one stands for no token. */
static bool read_ids(const json_t *config, const char *key, struct token_list *out,
                     struct error *error)
{
    const json_t *ids = json_object_get(config, key);
    if (!ids || json_is_null(ids)) {
        return true;
    }

    size_t count = json_is_array(ids) ? json_array_size(ids) : 1;
    for (size_t i = 0; i < count; i++) {
        const json_t *id = json_is_array(ids) ? json_array_get(ids, i) : ids;
        if (!json_is_integer(id) || json_integer_value(id) > INT32_MAX) {
            return error_set(error, ERROR_BAD_INPUT, "%s must be a token id or a list of them",
                             key);
        }
        if (json_integer_value(id) >= 0) {
            token_list_push(out, (token_id)json_integer_value(id));
        }
    }
    return true;
}

bool generation_config_read(const struct checkpoint *checkpoint, struct generation_config *out,
                            struct error *error)
{
    *out = (struct generation_config){0};
    struct origin origin = {.folder = checkpoint->folder};
    json_t *config = checkpoint->metadata == NULL && origin_has(&origin, generation_file)
                         ? origin_require_json(&origin, generation_file, 0, error)
                         : json_incref(checkpoint->config);

    out->sampling = read_sampling(config);
    token_list_append(&out->end_ids, checkpoint->eos_ids.ids, checkpoint->eos_ids.count);
    const json_t *wrapped = json_object_get(checkpoint->config, "text_config");
    bool ok = config && read_ids(checkpoint->config, "eos_token_id", &out->end_ids, error) &&
              read_ids(wrapped, "eos_token_id", &out->end_ids, error) &&
              read_ids(config, "suppress_tokens", &out->suppressed_ids, error) &&
              read_ids(config, "begin_suppress_tokens", &out->first_suppressed_ids, error);
    json_decref(config);
    return ok || error_prefix(error, "loading %s", checkpoint->name);
}

void generation_config_free(struct generation_config *config)
{
    json_decref(config->sampling);
    token_list_free(&config->end_ids);
    token_list_free(&config->suppressed_ids);
    token_list_free(&config->first_suppressed_ids);
}

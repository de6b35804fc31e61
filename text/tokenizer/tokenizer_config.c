#include "text/tokenizer/tokenizer_config.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/files/origin.h"
#include "model/files/wrapper_template.h"
#include "text/tokenizer/gguf/tokens.h"
#include "text/tokenizer/llama_class.h"

static const char config_file[] = "tokenizer_config.json";
static const char tokens_file[] = "special_tokens_map.json";
static const char model_file[] = "config.json";
static const char token_suffix[] = "_token";

/* An empty object if there is no such file. */
static json_t *read_optional(const struct origin *origin, const char *file, struct error *error)
{
    if (!origin_has(origin, file)) {
        return json_object();
    }
    /* model_max_length is often an integer of more than 64 bits. */
    size_t flags = JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL;
    return origin_require_json(origin, file, flags, error);
}

/* A token is a string, or an object with that string as its "content". */
static json_t *find_named_tokens(json_t *config)
{
    json_t *tokens = json_object();
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (config, name, value) {
        const char *suffix = strrchr(name, '_');
        json_t *text = json_is_object(value) ? json_object_get(value, "content") : value;
        if (suffix && strcmp(suffix, token_suffix) == 0 && json_is_string(text)) {
            json_object_set(tokens, name, text);
        }
    }
    return tokens;
}

/* Older models keep their special tokens in a file of their own. As in transformers, it wins,
 * unless the configuration is new enough to list the added tokens. */
static json_t *read_named_tokens(const struct origin *origin, json_t *config, struct error *error)
{
    if (json_object_get(config, "added_tokens_decoder")) {
        return find_named_tokens(config);
    }

    json_t *map = read_optional(origin, tokens_file, error);
    if (!map) {
        return NULL;
    }
    json_object_update_missing(map, config);
    json_t *tokens = find_named_tokens(map);
    json_decref(map);
    return tokens;
}

static int compare_ids(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

/* The keys of `by_id` are decimal numbers, in any order. */
static json_t *list_by_id(json_t *by_id)
{
    const char **ids = memory_allocate(json_object_size(by_id), sizeof *ids);
    size_t count = 0;
    for (void *at = json_object_iter(by_id); at; at = json_object_iter_next(by_id, at)) {
        ids[count++] = json_object_iter_key(at);
    }
    qsort((void *)ids, count, sizeof *ids, compare_ids);

    json_t *tokens = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append(tokens, json_object_get(by_id, ids[i]));
    }
    free((void *)ids);
    return tokens;
}

/* For Mistral, Phi-3 and other types of model, transformers ignores the class that they name. */
static bool read_llama_scheme(const struct origin *origin, const json_t *config, const char **out,
                              struct error *error)
{
    const char *scheme = llama_class_scheme(config);
    if (!scheme) {
        return true;
    }

    json_t *model = read_optional(origin, model_file, error);
    if (!model) {
        return false;
    }
    const char *type = json_string_value(json_object_get(model, "model_type"));
    *out = !type || strcmp(type, "llama") == 0 ? scheme : NULL;
    json_decref(model);
    return true;
}

static bool read_template(const char *folder, const json_t *config, struct tokenizer_config *out,
                          struct error *error)
{
    json_t *template = json_object_get(config, "chat_template");
    if (!template || json_is_null(template)) {
        out->chat_template_file = WRAPPER_TEMPLATE_FILE;
        return wrapper_template_read(folder, &out->chat_template, error);
    }

    out->chat_template_file = config_file;
    out->chat_template = json_incref(template);
    return true;
}

static bool read_gguf(const json_t *metadata, struct tokenizer_config *out, struct error *error)
{
    /* The template named "default" has the plain key. Without it, the list of the others' names
     * is refused, as a list without a default is. */
    static const char template_key[] = "tokenizer.chat_template";
    json_t *template = json_object_get(metadata, template_key);
    if (template == NULL) {
        template = json_object_get(metadata, "tokenizer.chat_templates");
    }
    *out = (struct tokenizer_config){
        .added_tokens = json_array(),
        .chat_template = json_incref(template),
        .chat_template_file = template_key,
    };

    struct gguf_tokens tokens;
    if (gguf_tokens_read(metadata, &tokens, error)) {
        out->named_tokens = gguf_tokens_named(&tokens, error);
    }
    return out->named_tokens != NULL;
}

bool tokenizer_config_read(const struct checkpoint *checkpoint, struct tokenizer_config *out,
                           struct error *error)
{
    if (checkpoint->metadata) {
        return read_gguf(checkpoint->metadata, out, error);
    }

    *out = (struct tokenizer_config){0};
    struct origin origin = {.folder = checkpoint->folder};
    json_t *config = read_optional(&origin, config_file, error);
    if (!config) {
        return false;
    }

    out->added_tokens = list_by_id(json_object_get(config, "added_tokens_decoder"));
    out->named_tokens = read_named_tokens(&origin, config, error);
    bool ok = out->named_tokens && read_llama_scheme(&origin, config, &out->llama_scheme, error) &&
              read_template(checkpoint->folder, config, out, error);
    json_decref(config);
    return ok;
}

void tokenizer_config_free(struct tokenizer_config *config)
{
    json_decref(config->named_tokens);
    json_decref(config->added_tokens);
    json_decref(config->chat_template);
}

#include "model/chat/chat_template.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "model/chat/jinja/jinja.h"
#include "model/files/origin.h"

static const char template_file[] = "chat_template.jinja";
static const char config_file[] = "tokenizer_config.json";
static const char tokens_file[] = "special_tokens_map.json";
static const char token_suffix[] = "_token";

struct chat_template {
    struct jinja_template *program;
    json_t *special_tokens; /* an object of strings */
};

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
static json_t *find_special_tokens(json_t *config)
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
static json_t *read_special_tokens(const struct origin *origin, json_t *config, struct error *error)
{
    if (json_object_get(config, "added_tokens_decoder")) {
        return find_special_tokens(config);
    }

    json_t *map = read_optional(origin, tokens_file, error);
    if (!map) {
        return NULL;
    }
    json_object_update_missing(map, config);
    json_t *tokens = find_special_tokens(map);
    json_decref(map);
    return tokens;
}

static struct jinja_template *compile(const char *file, const char *source, size_t size,
                                      struct error *error)
{
    struct jinja_template *program = jinja_compile(source, size, error);
    if (!program) {
        error_prefix(error, "the model's chat template, in %s, cannot be used", file);
    }
    return program;
}

static struct jinja_template *compile_file(const struct origin *origin, struct error *error)
{
    struct buffer source = {0};
    struct jinja_template *program = NULL;
    char *path = origin_require(origin, template_file, error);
    if (path && file_read(path, JINJA_SOURCE_LIMIT_BYTES, &source, error)) {
        const char *text = buffer_string(&source);
        size_t mark_size = utf8_mark_size(text, source.size);
        program = compile(template_file, text + mark_size, source.size - mark_size, error);
    }
    free(path);
    buffer_free(&source);
    return program;
}

static const json_t *find_default(const json_t *named_templates)
{
    for (size_t i = 0; i < json_array_size(named_templates); i++) {
        const json_t *entry = json_array_get(named_templates, i);
        const char *name = json_string_value(json_object_get(entry, "name"));
        if (name && strcmp(name, "default") == 0) {
            return json_object_get(entry, "template");
        }
    }
    return NULL;
}

static struct jinja_template *compile_config(const json_t *config, struct error *error)
{
    const json_t *given = json_object_get(config, "chat_template");
    if (!given || json_is_null(given)) {
        error_set(error, ERROR_BAD_INPUT,
                  "the model has no chat template, in %s or in %s; chat needs an "
                  "instruction-tuned model",
                  template_file, config_file);
        return NULL;
    }

    const json_t *source = json_is_array(given) ? find_default(given) : given;
    if (!json_is_string(source)) {
        error_set(error, ERROR_BAD_INPUT,
                  "%s: chat_template must be text, or a list with a template named \"default\"",
                  config_file);
        return NULL;
    }
    return compile(config_file, json_string_value(source), json_string_length(source), error);
}

struct chat_template *chat_template_load(const char *folder, struct error *error)
{
    struct origin origin = {.folder = folder};
    json_t *config = read_optional(&origin, config_file, error);
    if (!config) {
        return NULL;
    }

    struct chat_template *template = memory_allocate(1, sizeof *template);
    template->special_tokens = read_special_tokens(&origin, config, error);
    if (template->special_tokens) {
        template->program = origin_has(&origin, template_file) ? compile_file(&origin, error)
                                                               : compile_config(config, error);
    }
    json_decref(config);

    if (!template->program) {
        chat_template_free(template);
        return NULL;
    }
    return template;
}

void chat_template_free(struct chat_template *template)
{
    if (template) {
        jinja_free(template->program);
        json_decref(template->special_tokens);
        free(template);
    }
}

struct hash chat_template_tokens_hash(const struct chat_template *template)
{
    char *text = json_dumps(template->special_tokens, JSON_COMPACT | JSON_SORT_KEYS);
    struct hash hash = hash_bytes(text, strlen(text));
    free(text);
    return hash;
}

bool chat_template_check_kwargs(const json_t *kwargs, struct error *error)
{
    if (!json_is_object(kwargs)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "expected an object, such as {\"enable_thinking\": false}");
    }
    return !json_object_get(kwargs, "messages") ||
           error_set(error, ERROR_BAD_INPUT, "\"messages\" come from the rows, and cannot be set");
}

bool chat_template_render(const struct chat_template *template, json_t *messages, json_t *kwargs,
                          struct buffer *out, struct error *error)
{
    json_t *variables = json_deep_copy(template->special_tokens);
    json_object_set_new(variables, "add_generation_prompt", json_true());
    json_object_set_new(variables, "tools", json_null());
    json_object_set_new(variables, "documents", json_null());
    if (kwargs) {
        json_object_update(variables, kwargs);
    }
    json_object_set(variables, "messages", messages);

    enum jinja_outcome outcome = jinja_render(template->program, variables, out, error);
    json_decref(variables);
    if (outcome == JINJA_RENDERED) {
        return true;
    }

    error->code = ERROR_BAD_ROW;
    return error_prefix(error, "the model's chat template %s",
                        outcome == JINJA_RAISED ? "refuses these messages" : "failed");
}

/* An endpoint is a row of `endpoints`, with a table of the parameters that are its own. Any other
 * parameter must be one of Sheaf's settings, which have OpenAI's names and meanings where both have
 * one: temperature, top_p, n, seed, stop, the penalties, logit_bias and logprobs. */
#include "job/prompts/formats/openai.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "decoding/settings/settings.h"

enum {
    COMPLETIONS_MAX_TOKENS = 16
};

struct request {
    const json_t *body;
    json_t *settings;
    struct row_draft *draft;
};

struct parameter {
    const char *name;
    /* The value is never null. */
    bool (*take)(struct request *request, const char *name, const json_t *value,
                 struct error *error);
};

struct endpoint {
    const char *url;
    const char *input; /* the parameter that a request cannot do without */
    const struct parameter *parameters;
    size_t parameter_count;
    int default_max_tokens;
};

static void add_field(struct row_draft *draft, const char *name, const json_t *value)
{
    struct buffer json = {0};
    json_append(&json, value);
    row_draft_add_field(draft, name, &json);
    buffer_free(&json);
}

static bool keep_as_data(struct request *request, const char *name, const json_t *value,
                         struct error *error)
{
    if (!json_is_string(value)) {
        return error_set(error, ERROR_BAD_ROW, "%s: expected a string", name);
    }
    add_field(request->draft, name, value);
    return true;
}

static bool take_model(struct request *request, const char *name, const json_t *value,
                       struct error *error)
{
    if (json_is_string(value)) {
        buffer_append_string(&request->draft->request_model, json_string_value(value));
    }
    return keep_as_data(request, name, value, error);
}

static bool require_off(struct request *request, const char *name, const json_t *value,
                        struct error *error)
{
    (void)request;
    bool is_off = json_is_false(value) ||
                  (json_is_string(value) && json_string_length(value) == 0) ||
                  (json_is_array(value) && json_array_size(value) == 0);
    return is_off || error_set(error, ERROR_BAD_SETTING, "%s is not supported", name);
}

static bool take_prompt(struct request *request, const char *name, const json_t *value,
                        struct error *error)
{
    const json_t *first = json_array_get(value, 0);
    if (json_is_string(first) || json_is_array(first)) {
        if (json_array_size(value) > 1) {
            return error_set(error, ERROR_BAD_ROW,
                             "%s: a list of prompts is not supported; give each its own line",
                             name);
        }
        value = first;
    }
    add_field(request->draft, json_is_array(value) ? "prompt_token_ids" : "prompt", value);
    return true;
}

static bool take_echo(struct request *request, const char *name, const json_t *value,
                      struct error *error)
{
    if (!json_is_boolean(value)) {
        return error_set(error, ERROR_BAD_SETTING, "%s must be true or false", name);
    }

    request->draft->echoes = json_is_true(value);
    if (json_is_true(value) && json_is_number(json_object_get(request->body, "logprobs"))) {
        json_object_set_new(request->settings, "prompt_logprobs", json_true());
    }
    return true;
}

static bool take_best_of(struct request *request, const char *name, const json_t *value,
                         struct error *error)
{
    const json_t *n = json_object_get(request->body, "n");
    double wanted = json_is_number(n) ? json_number_value(n) : 1;
    return json_number_value(value) == wanted ||
           error_set(error, ERROR_BAD_SETTING, "%s is not supported unless it equals n", name);
}

static bool has_type(const json_t *format, const char *type)
{
    const char *given = json_string_value(json_object_get(format, "type"));
    return given && strcmp(given, type) == 0;
}

/* A schema is always enforced, whatever `strict` says. */
static bool take_response_format(struct request *request, const char *name, const json_t *value,
                                 struct error *error)
{
    if (has_type(value, "text")) {
        return true;
    }
    if (!has_type(value, "json_object") && !has_type(value, "json_schema")) {
        return error_set(error, ERROR_BAD_SETTING,
                         "%s needs a \"type\" of text, json_object or json_schema", name);
    }

    const json_t *other = json_object_get(request->body, "json_schema");
    if (other && !json_is_null(other)) {
        return error_set(error, ERROR_BAD_SETTING, "%s and json_schema are both given", name);
    }
    if (has_type(value, "json_object")) {
        json_object_set_new(request->settings, "json_schema", json_pack("{ss}", "type", "object"));
        return true;
    }

    json_t *schema = json_object_get(json_object_get(value, "json_schema"), "schema");
    if (!json_is_object(schema)) {
        return error_set(error, ERROR_BAD_SETTING, "%s.json_schema.schema must be an object", name);
    }
    json_object_set(request->settings, "json_schema", schema);
    return true;
}

static const struct parameter completions_parameters[] = {
    {"prompt", take_prompt},
    {"echo", take_echo},
    {"best_of", take_best_of},
    {"suffix", require_off},
    {"model", take_model},
    {"user", keep_as_data},
    {"stream", require_off},
    {"stream_options", require_off},
    {"response_format", take_response_format},
};

static bool take_field(struct request *request, const char *name, const json_t *value,
                       struct error *error)
{
    (void)error;
    add_field(request->draft, name, value);
    return true;
}

/* vLLM's parameters, which a job of format version 1 does not have. */
static bool take_chat_switch(struct request *request, const char *name, const json_t *value,
                             struct error *error)
{
    return request->draft->job.spec->is_version_1
               ? error_set(error, ERROR_BAD_SETTING, "%s needs a new job", name)
               : take_field(request, name, value, error);
}

static bool take_token_limit(struct request *request, const char *name, const json_t *value,
                             struct error *error)
{
    const json_t *older = json_object_get(request->body, "max_tokens");
    if (older && !json_is_null(older) && !json_equal(older, value)) {
        return error_set(error, ERROR_BAD_SETTING, "%s and max_tokens differ; give one", name);
    }
    json_object_set_new(request->settings, "max_tokens", json_deep_copy(value));
    return true;
}

/* In chat, `logprobs` is a switch, and `top_logprobs` is the count that Sheaf's setting holds. */
static bool take_logprobs(struct request *request, const char *name, const json_t *value,
                          struct error *error)
{
    if (!json_is_boolean(value)) {
        return error_set(error, ERROR_BAD_SETTING,
                         "%s must be true or false; the count is top_logprobs", name);
    }
    if (json_is_true(value) && !json_object_get(request->settings, "logprobs")) {
        json_object_set_new(request->settings, "logprobs", json_integer(0));
    }
    return true;
}

static bool take_top_logprobs(struct request *request, const char *name, const json_t *value,
                              struct error *error)
{
    if (json_is_true(json_object_get(request->body, "logprobs"))) {
        json_object_set_new(request->settings, "logprobs", json_deep_copy(value));
        return true;
    }
    return (json_is_number(value) && json_number_value(value) == 0) ||
           error_set(error, ERROR_BAD_SETTING, "%s needs \"logprobs\": true", name);
}

/* The value must be the one that asks for nothing but text. */
static bool require_plain(struct request *request, const char *name, const json_t *value,
                          struct error *error)
{
    (void)request;
    json_t *plain = json_pack("{ss ss s[s]}", "tool_choice", "none", "function_call", "none",
                              "modalities", "text");
    bool is_plain = json_equal(json_object_get(plain, name), value);
    json_decref(plain);
    return is_plain || error_set(error, ERROR_BAD_SETTING, "%s is not supported", name);
}

static const struct parameter chat_parameters[] = {
    {"messages", take_field},
    {"chat_template_kwargs", take_field},
    {"continue_final_message", take_chat_switch},
    {"add_generation_prompt", take_chat_switch},
    {"max_completion_tokens", take_token_limit},
    {"logprobs", take_logprobs},
    {"top_logprobs", take_top_logprobs},
    {"response_format", take_response_format},

    {"model", take_model},
    {"user", keep_as_data},
    {"safety_identifier", keep_as_data},
    {"prompt_cache_key", keep_as_data},
    {"service_tier", keep_as_data},
    {"metadata", take_field},
    {"store", take_field},
    {"parallel_tool_calls", take_field},

    {"tools", require_off},
    {"functions", require_off},
    {"tool_choice", require_plain},
    {"function_call", require_plain},
    {"modalities", require_plain},
    {"audio", require_off},
    {"prediction", require_off},
    {"reasoning_effort", require_off},
    {"verbosity", require_off},
    {"web_search_options", require_off},
    {"stream", require_off},
    {"stream_options", require_off},
};

static const struct endpoint endpoints[] = {
    {
        .url = "/v1/completions",
        .input = "prompt",
        .parameters = completions_parameters,
        .parameter_count = ARRAY_LENGTH(completions_parameters),
        .default_max_tokens = COMPLETIONS_MAX_TOKENS,
    },
    {
        .url = "/v1/chat/completions",
        .input = "messages",
        .parameters = chat_parameters,
        .parameter_count = ARRAY_LENGTH(chat_parameters),
        .default_max_tokens = SETTINGS_MAX_TOKENS,
    },
};

static const struct endpoint *find_endpoint(const char *url, struct error *error)
{
    for (size_t i = 0; url && i < ARRAY_LENGTH(endpoints); i++) {
        if (strcmp(endpoints[i].url, url) == 0) {
            return &endpoints[i];
        }
    }

    struct buffer known = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(endpoints); i++) {
        buffer_append_format(&known, "%s%s", i > 0 ? " or " : "", endpoints[i].url);
    }
    if (url) {
        error_set(error, ERROR_BAD_ROW, "the url \"%s\" is not supported; use %s", url, known.data);
    } else {
        error_set(error, ERROR_BAD_ROW, "the request has no \"url\"; use %s", known.data);
    }
    buffer_free(&known);
    return NULL;
}

static bool take_parameter(struct request *request, const struct endpoint *endpoint,
                           const char *name, json_t *value, struct error *error)
{
    for (size_t i = 0; i < endpoint->parameter_count; i++) {
        if (strcmp(endpoint->parameters[i].name, name) == 0) {
            return endpoint->parameters[i].take(request, name, value, error);
        }
    }
    if (setting_find(name)) {
        json_object_set(request->settings, name, value);
        return true;
    }

    struct suggestion suggestion = suggest_start(name);
    for (size_t i = 0; i < endpoint->parameter_count; i++) {
        suggest_offer(&suggestion, endpoint->parameters[i].name);
    }
    for (size_t i = 0; i < setting_count(); i++) {
        suggest_offer(&suggestion, setting_at(i)->name);
    }
    return suggest_fail(&suggestion, "parameter", ERROR_BAD_SETTING, error);
}

static void fail_body(struct row_draft *draft, struct error *error)
{
    error_prefix(error, "body");
    row_draft_fail(draft, error);
}

/* truncate_prompt leaves room for max_tokens, so it cannot go with no limit. */
static bool takes_default_limit(const struct endpoint *endpoint, const json_t *body,
                                const struct row_draft *draft)
{
    bool truncates =
        draft->job.truncates_prompts || json_is_string(json_object_get(body, "truncate_prompt"));
    return !draft->job.sets_max_tokens &&
           !(truncates && endpoint->default_max_tokens == SETTINGS_MAX_TOKENS);
}

static void take_body(const struct endpoint *endpoint, json_t *body, struct row_draft *draft)
{
    struct request request = {.body = body, .settings = json_object(), .draft = draft};
    if (takes_default_limit(endpoint, body, draft)) {
        json_object_set_new(request.settings, "max_tokens",
                            json_integer(endpoint->default_max_tokens));
    }

    struct error error;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (body, name, value) {
        if (!json_is_null(value) && !take_parameter(&request, endpoint, name, value, &error)) {
            fail_body(draft, &error);
        }
    }
    if (!draft->has_prompt && !draft->has_token_ids && draft->messages_json.size == 0) {
        error_set(&error, ERROR_BAD_ROW, "\"%s\" is missing", endpoint->input);
        fail_body(draft, &error);
    }

    row_draft_set_settings(draft, "body", request.settings);
    json_decref(request.settings);
}

bool openai_is_request(const json_t *line)
{
    if (json_object_get(line, "prompt") || json_object_get(line, "prompt_token_ids")) {
        return false;
    }
    bool has_url = json_object_get(line, "url") != NULL;
    if (json_object_get(line, "custom_id")) {
        return has_url || json_object_get(line, "body");
    }
    return has_url && json_is_object(json_object_get(line, "body"));
}

static bool check_envelope(const json_t *line, struct error *error)
{
    const json_t *id = json_object_get(line, "custom_id");
    if (!id || json_is_null(id)) {
        return error_set(error, ERROR_BAD_ROW, "the request has no \"custom_id\"");
    }

    const json_t *method = json_object_get(line, "method");
    if (method && !(json_is_string(method) && strcmp(json_string_value(method), "POST") == 0)) {
        return error_set(error, ERROR_BAD_ROW, "the request's \"method\" must be \"POST\"");
    }
    return json_is_object(json_object_get(line, "body")) ||
           error_set(error, ERROR_BAD_ROW, "the request's \"body\" must be an object");
}

void openai_begin(const json_t *line, struct row_draft *draft)
{
    struct error error;
    const struct endpoint *endpoint =
        find_endpoint(json_string_value(json_object_get(line, "url")), &error);

    if (endpoint && check_envelope(line, &error)) {
        draft->request_url = endpoint->url;
    } else {
        row_draft_fail(draft, &error);
    }
}

static void add_body(struct row_draft *draft, const struct buffer *json)
{
    struct error error;
    json_t *body = row_draft_parse(json, &error);
    if (body) {
        take_body(find_endpoint(draft->request_url, &error), body, draft);
    } else {
        fail_body(draft, &error);
    }
    json_decref(body);
}

void openai_add_field(struct row_draft *draft, const char *name, const struct buffer *json)
{
    if (strcmp(name, "custom_id") == 0) {
        row_draft_set_id(draft, name, json);
    } else if (strcmp(name, "body") == 0) {
        if (draft->request_url) {
            add_body(draft, json);
        }
    } else if (strcmp(name, "method") != 0 && strcmp(name, "url") != 0) {
        /* The prefix keeps these apart from the fields that the body gives. */
        char *data_name = memory_format("request.%s", name);
        row_draft_add_field(draft, data_name, json);
        free(data_name);
    }
}

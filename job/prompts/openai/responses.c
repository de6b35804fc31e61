/* /v1/responses. A request is read as the chat request that means the same. */
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "job/prompts/openai/input_items.h"
#include "job/prompts/openai/parameters.h"

static const char logprobs_inclusion[] = "message.output_text.logprobs";

static bool take_input(struct request *request, const char *name, json_t *value,
                       struct error *error)
{
    json_t *messages =
        input_items_to_messages(value, request_value(request, "instructions"), error);
    bool ok = messages && parameter_field(request, "messages", messages, error);
    json_decref(messages);
    return ok || error_prefix(error, "%s", name);
}

static bool check_instructions(struct request *request, const char *name, json_t *value,
                               struct error *error)
{
    (void)request;
    return json_is_string(value) || error_set(error, ERROR_BAD_ROW, "%s: expected a string", name);
}

/* Each member must be `taken`, null, or have the value that `usual` has for it. Takes over that. */
static bool check_members(const char *name, json_t *object, const char *taken, json_t *usual,
                          struct error *error)
{
    bool ok =
        json_is_object(object) || error_set(error, ERROR_BAD_SETTING, "%s must be an object", name);

    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (object, key, value) {
        bool is_usual = json_is_null(value) || json_equal(value, json_object_get(usual, key));
        if (ok && !is_usual && strcmp(key, taken) != 0) {
            ok = error_set(error, ERROR_BAD_SETTING, "%s.%s is not supported", name, key);
        }
    }
    json_decref(usual);
    return ok;
}

static bool take_text(struct request *request, const char *name, json_t *value, struct error *error)
{
    if (!check_members(name, value, "format", json_pack("{ss}", "verbosity", "medium"), error)) {
        return false;
    }

    json_t *format = json_object_get(value, "format");
    return !format || json_is_null(format) ||
           request_set_format(request, "text.format", format, json_object_get(format, "schema"),
                              "schema", error);
}

static bool take_reasoning(struct request *request, const char *name, json_t *value,
                           struct error *error)
{
    json_t *usual = json_pack("{ssss}", "summary", "auto", "context", "auto");
    if (!check_members(name, value, "effort", usual, error)) {
        return false;
    }

    json_t *effort = json_object_get(value, "effort");
    if (!effort || json_is_null(effort)) {
        return true;
    }
    if (request_value(request, "reasoning_effort")) {
        return error_set(error, ERROR_BAD_SETTING,
                         "reasoning.effort and reasoning_effort are both given");
    }
    return parameter_setting(request, "reasoning_effort", effort, error);
}

/* Chat keeps all of a function but its type in a member of its own. */
static json_t *nest_function(json_t *flat)
{
    json_t *function = json_object();
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (flat, key, value) {
        if (strcmp(key, "type") != 0 && !json_is_null(value)) {
            json_object_set(function, key, value);
        }
    }
    return json_pack("{ssso}", "type", "function", "function", function);
}

static bool is_function(const json_t *value)
{
    return request_has_type(value, "function") && json_is_string(json_object_get(value, "name"));
}

static bool take_tools(struct request *request, const char *name, json_t *value,
                       struct error *error)
{
    bool ok =
        json_is_array(value) || error_set(error, ERROR_BAD_SETTING, "%s must be a list", name);

    json_t *tools = json_array();
    for (size_t i = 0; ok && i < json_array_size(value); i++) {
        json_t *tool = json_array_get(value, i);
        json_array_append_new(tools, nest_function(tool));
        ok =
            is_function(tool) ||
            error_set(error, ERROR_BAD_SETTING,
                      "%s: tool %zu must be {\"type\": \"function\", \"name\": ...}; no other kind "
                      "is supported",
                      name, i + 1);
    }

    ok = ok && parameter_tools(request, name, tools, error);
    json_decref(tools);
    return ok;
}

static bool take_tool_choice(struct request *request, const char *name, json_t *value,
                             struct error *error)
{
    if (request_is_word(value, "auto") || request_is_word(value, "none") ||
        request_is_word(value, "required")) {
        return parameter_tool_choice(request, name, value, error);
    }
    if (!is_function(value)) {
        return error_set(
            error, ERROR_BAD_SETTING,
            "%s must be auto, none, required or {\"type\": \"function\", \"name\": ...}", name);
    }
    json_object_set_new(request->settings, name, nest_function(value));
    return true;
}

/* Encrypted reasoning is asked for in order to send it back. A reasoning item's text serves. */
static bool take_include(struct request *request, const char *name, json_t *value,
                         struct error *error)
{
    bool ok = json_is_array(value);
    for (size_t i = 0; ok && i < json_array_size(value); i++) {
        const json_t *wanted = json_array_get(value, i);
        if (request_is_word(wanted, logprobs_inclusion)) {
            json_object_update_missing_new(request->settings, json_pack("{si}", "logprobs", 0));
        } else {
            ok = request_is_word(wanted, "reasoning.encrypted_content");
        }
    }
    return ok || error_set(error, ERROR_BAD_SETTING,
                           "%s may list only %s and reasoning.encrypted_content", name,
                           logprobs_inclusion);
}

static bool take_top_logprobs(struct request *request, const char *name, json_t *value,
                              struct error *error)
{
    (void)name;
    bool asks_for_none = json_is_number(value) && json_number_value(value) == 0;
    return asks_for_none || parameter_setting(request, "logprobs", value, error);
}

static bool take_truncation(struct request *request, const char *name, json_t *value,
                            struct error *error)
{
    bool cuts = request_is_word(value, "auto");
    if (!cuts && !request_is_word(value, "disabled")) {
        return error_set(error, ERROR_BAD_SETTING, "%s must be auto or disabled", name);
    }
    json_object_set_new(request->settings, "truncate_prompt", json_string(cuts ? "left" : "error"));
    return true;
}

static bool require_one(struct request *request, const char *name, json_t *value,
                        struct error *error)
{
    (void)request;
    return json_number_value(value) == 1 ||
           error_set(error, ERROR_BAD_SETTING, "%s must be 1, as a response holds one answer",
                     name);
}

static void finish(struct request *request)
{
    json_object_set_new(request->settings, "n", json_integer(1));

    /* A response must have the first three, whether or not its request does. */
    static const char *const repeated_names[] = {
        "tools",        "tool_choice", "parallel_tool_calls",
        "instructions", "metadata",    "max_output_tokens",
    };
    json_t *repeated =
        json_pack("{s[] ss sb}", "tools", "tool_choice", "auto", "parallel_tool_calls", true);
    for (size_t i = 0; i < ARRAY_LENGTH(repeated_names); i++) {
        json_t *value = request_value(request, repeated_names[i]);
        if (value) {
            json_object_set(repeated, repeated_names[i], value);
        }
    }
    json_append(&request->draft->request.repeated_json, repeated);
    json_decref(repeated);
}

static const struct parameter parameters[] = {
    {"input", take_input},
    {"instructions", check_instructions},
    {"chat_template_kwargs", parameter_field},
    {"max_output_tokens", parameter_token_limit},
    {"text", take_text},
    {"reasoning", take_reasoning},
    {"tools", take_tools},
    {"tool_choice", take_tool_choice},
    {"parallel_tool_calls", parameter_parallel_tool_calls},
    {"include", take_include},
    {"top_logprobs", take_top_logprobs},
    {"truncation", take_truncation},
    {"n", require_one},

    {"model", parameter_model},
    {"user", parameter_label},
    {"safety_identifier", parameter_label},
    {"prompt_cache_key", parameter_label},
    {"prompt_cache_retention", parameter_label},
    {"prompt_cache_options", parameter_field},
    {"service_tier", parameter_label},
    {"metadata", parameter_field},
    {"store", parameter_field},

    {"previous_response_id", parameter_off},
    {"conversation", parameter_off},
    {"prompt", parameter_off},
    {"prompt_logprobs", parameter_off},
    {"background", parameter_off},
    {"context_management", parameter_off},
    {"max_tool_calls", parameter_off},
    {"moderation", parameter_off},
    {"stream", parameter_off},
    {"stream_options", parameter_off},
    {0},
};

const struct openai_endpoint openai_endpoint_responses = {
    .url = "/v1/responses",
    .input = "input",
    .parameters = parameters,
    .default_max_tokens = SETTINGS_MAX_TOKENS,
    .finish = finish,
};

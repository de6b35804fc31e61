/* /v1/chat/completions. */
#include "job/prompts/openai/parameters.h"

/* In chat, `logprobs` is a switch, and `top_logprobs` is the count that Sheaf's setting holds. */
static bool take_logprobs(struct request *request, const char *name, json_t *value,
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

static bool take_top_logprobs(struct request *request, const char *name, json_t *value,
                              struct error *error)
{
    if (json_is_true(request_value(request, "logprobs"))) {
        return parameter_setting(request, "logprobs", value, error);
    }
    return (json_is_number(value) && json_number_value(value) == 0) ||
           error_set(error, ERROR_BAD_SETTING, "%s needs \"logprobs\": true", name);
}

static bool require_none(struct request *request, const char *name, json_t *value,
                         struct error *error)
{
    (void)request;
    return request_is_word(value, "none") ||
           error_set(error, ERROR_BAD_SETTING, "%s is not supported", name);
}

static bool require_text(struct request *request, const char *name, json_t *value,
                         struct error *error)
{
    (void)request;
    return (json_array_size(value) == 1 && request_is_word(json_array_get(value, 0), "text")) ||
           error_set(error, ERROR_BAD_SETTING, "%s is not supported", name);
}

static const struct parameter parameters[] = {
    {"messages", parameter_field},
    {"chat_template_kwargs", parameter_field},
    {"continue_final_message", parameter_field},
    {"add_generation_prompt", parameter_field},
    {"max_completion_tokens", parameter_token_limit},
    {"logprobs", take_logprobs},
    {"top_logprobs", take_top_logprobs},
    {"prompt_logprobs", parameter_prompt_logprobs},
    {"response_format", parameter_response_format},
    {"tools", parameter_tools},
    {"tool_choice", parameter_tool_choice},
    {"parallel_tool_calls", parameter_parallel_tool_calls},

    {"model", parameter_model},
    {"user", parameter_label},
    {"safety_identifier", parameter_label},
    {"prompt_cache_key", parameter_label},
    {"prompt_cache_retention", parameter_label},
    {"prompt_cache_options", parameter_field},
    {"service_tier", parameter_label},
    {"metadata", parameter_field},
    {"store", parameter_field},

    {"functions", parameter_off},
    {"function_call", require_none},
    {"modalities", require_text},
    {"audio", parameter_off},
    {"prediction", parameter_off},
    {"moderation", parameter_off},
    {"verbosity", parameter_off},
    {"web_search_options", parameter_off},
    {"stream", parameter_off},
    {"stream_options", parameter_off},
    {0},
};

static const struct parameter version_1_parameters[] = {
    {"continue_final_message", parameter_needs_new_job},
    {"add_generation_prompt", parameter_needs_new_job},
    {"prompt_cache_retention", parameter_needs_new_job},
    {"prompt_cache_options", parameter_needs_new_job},
    {"prompt_logprobs", parameter_setting},
    {"tools", parameter_off},
    {"tool_choice", require_none},
    {"parallel_tool_calls", parameter_field},
    {"reasoning_effort", parameter_off},
    {0},
};

const struct openai_endpoint openai_endpoint_chat = {
    .url = "/v1/chat/completions",
    .input = "messages",
    .parameters = parameters,
    .default_max_tokens = SETTINGS_MAX_TOKENS,
    .version_1_parameters = version_1_parameters,
};

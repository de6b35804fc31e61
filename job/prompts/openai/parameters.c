#include "job/prompts/openai/parameters.h"

#include <string.h>

#include "base/json.h"

json_t *request_value(const struct request *request, const char *name)
{
    json_t *value = json_object_get(request->body, name);
    return json_is_null(value) ? NULL : value;
}

bool request_is_word(const json_t *value, const char *word)
{
    return json_is_string(value) && json_string_length(value) == strlen(word) &&
           strcmp(json_string_value(value), word) == 0;
}

bool request_has_type(const json_t *value, const char *type)
{
    return request_is_word(json_object_get(value, "type"), type);
}

/* A schema is always enforced, whatever `strict` says. */
bool request_set_format(struct request *request, const char *name, const json_t *format,
                        json_t *schema, const char *schema_place, struct error *error)
{
    if (request_has_type(format, "text")) {
        return true;
    }
    if (!request_has_type(format, "json_object") && !request_has_type(format, "json_schema")) {
        return error_set(error, ERROR_BAD_SETTING,
                         "%s needs a \"type\" of text, json_object or json_schema", name);
    }

    if (request_value(request, "json_schema")) {
        return error_set(error, ERROR_BAD_SETTING, "%s and json_schema are both given", name);
    }
    if (request_has_type(format, "json_object")) {
        json_object_set_new(request->settings, "json_schema", json_pack("{ss}", "type", "object"));
        return true;
    }

    if (!json_is_object(schema)) {
        return error_set(error, ERROR_BAD_SETTING, "%s.%s must be an object", name, schema_place);
    }
    json_object_set(request->settings, "json_schema", schema);
    return true;
}

bool parameter_field(struct request *request, const char *name, json_t *value, struct error *error)
{
    (void)error;
    struct buffer json = {0};
    json_append(&json, value);
    row_draft_add_field(request->draft, name, &json);
    buffer_free(&json);
    return true;
}

bool parameter_label(struct request *request, const char *name, json_t *value, struct error *error)
{
    if (!json_is_string(value)) {
        return error_set(error, ERROR_BAD_ROW, "%s: expected a string", name);
    }
    return parameter_field(request, name, value, error);
}

bool parameter_model(struct request *request, const char *name, json_t *value, struct error *error)
{
    if (json_is_string(value)) {
        buffer_append_string(&request->draft->request.model, json_string_value(value));
    }
    return parameter_label(request, name, value, error);
}

bool parameter_setting(struct request *request, const char *name, json_t *value,
                       struct error *error)
{
    (void)error;
    json_object_set(request->settings, name, value);
    return true;
}

static bool is_off(const json_t *value)
{
    return json_is_false(value) || request_is_word(value, "") ||
           (json_is_array(value) && json_array_size(value) == 0);
}

bool parameter_off(struct request *request, const char *name, json_t *value, struct error *error)
{
    (void)request;
    return is_off(value) || error_set(error, ERROR_BAD_SETTING, "%s is not supported", name);
}

bool parameter_needs_new_job(struct request *request, const char *name, json_t *value,
                             struct error *error)
{
    (void)request;
    (void)value;
    return error_set(error, ERROR_BAD_SETTING, "%s needs a new job", name);
}

bool parameter_token_limit(struct request *request, const char *name, json_t *value,
                           struct error *error)
{
    const json_t *older = request_value(request, "max_tokens");
    if (older && !json_equal(older, value)) {
        return error_set(error, ERROR_BAD_SETTING, "%s and max_tokens differ; give one", name);
    }
    return parameter_setting(request, "max_tokens", value, error);
}

bool parameter_response_format(struct request *request, const char *name, json_t *value,
                               struct error *error)
{
    json_t *schema = json_object_get(json_object_get(value, "json_schema"), "schema");
    return request_set_format(request, name, value, schema, "json_schema.schema", error);
}

bool parameter_prompt_logprobs(struct request *request, const char *name, json_t *value,
                               struct error *error)
{
    request->draft->request.lists_prompt_logprobs = !json_is_false(value);
    return parameter_setting(request, name, value, error);
}

static bool job_has_tools(const struct request *request)
{
    return job_spec_names(request->draft->job.spec, "tools");
}

static bool has_tools(const struct request *request)
{
    const json_t *own = request_value(request, "tools");
    return own ? !is_off(own) : job_has_tools(request);
}

bool parameter_tools(struct request *request, const char *name, json_t *value, struct error *error)
{
    return (is_off(value) && !job_has_tools(request)) ||
           parameter_setting(request, name, value, error);
}

/* Clients send these two whether or not they offer tools. Without any, no call is ever made. */
bool parameter_tool_choice(struct request *request, const char *name, json_t *value,
                           struct error *error)
{
    bool needs_no_call = request_is_word(value, "auto") || request_is_word(value, "none");
    return (needs_no_call && !has_tools(request)) || parameter_setting(request, name, value, error);
}

bool parameter_parallel_tool_calls(struct request *request, const char *name, json_t *value,
                                   struct error *error)
{
    return (json_is_boolean(value) && !has_tools(request)) ||
           parameter_setting(request, name, value, error);
}

#include "job/prompts/openai/request.h"

#include <string.h>

#include "base/memory.h"
#include "base/suggest.h"
#include "decoding/settings/settings.h"
#include "job/prompts/openai/parameters.h"
#include "job/prompts/vllm_settings.h"

static const struct openai_endpoint *const endpoints[] = {
    &openai_endpoint_completions,
    &openai_endpoint_chat,
    &openai_endpoint_responses,
};

static void refuse_url(const char *url, struct error *error)
{
    struct buffer known = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(endpoints); i++) {
        const char *separator = i + 1 < ARRAY_LENGTH(endpoints) ? ", " : " or ";
        buffer_append_format(&known, "%s%s", i > 0 ? separator : "", endpoints[i]->url);
    }

    if (url) {
        error_set(error, ERROR_BAD_ROW, "the url \"%s\" is not supported; use %s", url, known.data);
    } else {
        error_set(error, ERROR_BAD_ROW, "the request has no \"url\"; use %s", known.data);
    }
    buffer_free(&known);
}

static const struct openai_endpoint *find_endpoint(const struct job_spec *spec, const char *url,
                                                   struct error *error)
{
    for (size_t i = 0; url && i < ARRAY_LENGTH(endpoints); i++) {
        if (strcmp(endpoints[i]->url, url) != 0) {
            continue;
        }
        if (spec->is_version_1 && !endpoints[i]->version_1_parameters) {
            error_set(error, ERROR_BAD_ROW, "the url \"%s\" needs a new job", url);
            return NULL;
        }
        return endpoints[i];
    }

    refuse_url(url, error);
    return NULL;
}

const char *openai_request_find_url(const struct job_spec *spec, const char *url,
                                    struct error *error)
{
    const struct openai_endpoint *endpoint = find_endpoint(spec, url, error);
    return endpoint ? endpoint->url : NULL;
}

static const struct parameter *find_parameter(const struct parameter *table, const char *name)
{
    while (table->name && strcmp(table->name, name) != 0) {
        table++;
    }
    return table->name ? table : NULL;
}

static bool refuse_name(const struct plugin *plugin, const struct openai_endpoint *endpoint,
                        const char *name, struct error *error)
{
    struct suggestion suggestion = suggest_start(name);
    for (const struct parameter *known = endpoint->parameters; known->name; known++) {
        suggest_offer(&suggestion, known->name);
    }
    for (size_t i = 0; i < plugin_setting_count(plugin); i++) {
        suggest_offer(&suggestion, plugin_setting_at(plugin, i)->name);
    }
    return suggest_fail(&suggestion, "parameter", ERROR_BAD_SETTING, error);
}

static bool take_parameter(struct request *request, const struct openai_endpoint *endpoint,
                           const char *name, json_t *value, struct error *error)
{
    bool is_version_1 = request->draft->job.spec->is_version_1;
    const struct plugin *plugin = request->draft->job.spec->plugin;
    const struct parameter *parameter =
        is_version_1 ? find_parameter(endpoint->version_1_parameters, name) : NULL;
    if (!parameter) {
        parameter = find_parameter(endpoint->parameters, name);
    }

    if (parameter) {
        return parameter->take(request, name, value, error);
    }
    if (plugin_setting_find(plugin, name) || (!is_version_1 && vllm_settings_has(name))) {
        return parameter_setting(request, name, value, error);
    }
    return refuse_name(plugin, endpoint, name, error);
}

static void fail_body(struct row_draft *draft, struct error *error)
{
    error_prefix(error, "body");
    row_draft_fail(draft, error);
}

/* truncate_prompt leaves room for max_tokens, so it cannot go with no limit. */
static bool takes_default_limit(const struct openai_endpoint *endpoint,
                                const struct request *request)
{
    const struct row_draft_job *job = &request->draft->job;
    bool truncates = job->truncates_prompts ||
                     json_is_string(request_value(request, "truncate_prompt")) ||
                     request_is_word(request_value(request, "truncation"), "auto");
    return !job->sets_max_tokens &&
           !(truncates && endpoint->default_max_tokens == SETTINGS_MAX_TOKENS);
}

static void take_body(const struct openai_endpoint *endpoint, json_t *body, struct row_draft *draft)
{
    struct request request = {.body = body, .settings = json_object(), .draft = draft};
    if (takes_default_limit(endpoint, &request)) {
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
    if (endpoint->finish) {
        endpoint->finish(&request);
    }

    row_draft_set_settings(draft, "body", request.settings);
    json_decref(request.settings);
}

/* The `openai` package merges this member into the body before it sends a request. Programs that
 * write the arguments of such a call into a batch file do not. */
static void merge_extra_body(json_t *body)
{
    json_t *extra = json_incref(json_object_get(body, "extra_body"));
    if (json_is_object(extra)) {
        json_object_del(body, "extra_body");
        json_object_update(body, extra);
    }
    json_decref(extra);
}

void openai_request_read(struct row_draft *draft, const char *url, const struct buffer *body)
{
    struct error error;
    const struct openai_endpoint *endpoint = find_endpoint(draft->job.spec, url, &error);
    if (!endpoint) {
        row_draft_fail(draft, &error);
        return;
    }

    draft->request.url = endpoint->url;
    json_t *parsed = row_draft_parse(body, &error);
    if (!parsed) {
        fail_body(draft, &error);
        return;
    }

    if (!draft->job.spec->is_version_1) {
        merge_extra_body(parsed);
    }
    take_body(endpoint, parsed, draft);
    json_decref(parsed);
}

/* /v1/completions. */
#include "job/prompts/openai/parameters.h"

enum {
    DEFAULT_MAX_TOKENS = 16,
    MOST_PROMPTS = 2048,
};

static bool is_list_of_prompts(const json_t *value)
{
    const json_t *first = json_array_get(value, 0);
    return json_is_string(first) || json_is_array(first);
}

static bool take_prompt(struct request *request, const char *name, json_t *value,
                        struct error *error)
{
    size_t count = is_list_of_prompts(value) ? json_array_size(value) : 1;
    if (count > 1 && request->draft->job.spec->is_version_1) {
        return error_set(error, ERROR_BAD_ROW, "%s: a list of prompts needs a new job", name);
    }
    if (count > MOST_PROMPTS) {
        return error_set(error, ERROR_BAD_ROW, "%s: the list has %zu prompts, and the limit is %d",
                         name, count, MOST_PROMPTS);
    }
    if (count > 1 && !row_draft_set_prompt_list(request->draft, value, error)) {
        return error_prefix(error, "%s", name);
    }

    json_t *first = is_list_of_prompts(value) ? json_array_get(value, 0) : value;
    return parameter_field(request, json_is_array(first) ? "prompt_token_ids" : "prompt", first,
                           error);
}

static bool take_echo(struct request *request, const char *name, json_t *value, struct error *error)
{
    if (!json_is_boolean(value)) {
        return error_set(error, ERROR_BAD_SETTING, "%s must be true or false", name);
    }

    request->draft->request.echoes = json_is_true(value);
    if (json_is_true(value) && json_is_number(request_value(request, "logprobs"))) {
        json_object_set_new(request->settings, "prompt_logprobs", json_true());
    }
    return true;
}

static bool take_best_of(struct request *request, const char *name, json_t *value,
                         struct error *error)
{
    const json_t *n = request_value(request, "n");
    double wanted = json_is_number(n) ? json_number_value(n) : 1;
    return json_number_value(value) == wanted ||
           error_set(error, ERROR_BAD_SETTING, "%s is not supported unless it equals n", name);
}

/* An echoed token has as many alternatives as a generated one, or as `prompt_logprobs` asks for if
 * that is more. */
static void count_echoed_alternatives(struct request *request)
{
    json_t *count = request_value(request, "logprobs");
    const struct row_draft *draft = request->draft;
    if (!draft->request.echoes || !json_is_number(count) || draft->job.spec->is_version_1) {
        return;
    }

    json_t *own = request_value(request, "prompt_logprobs");
    if (json_is_number(own) && json_number_value(own) > json_number_value(count)) {
        json_object_set(request->settings, "prompt_logprobs", own);
    } else if (!json_is_string(own) && !request_value(request, "prompt_top_logprobs")) {
        json_object_set_new(request->settings, "prompt_logprobs", json_true());
        json_object_set(request->settings, "prompt_top_logprobs", count);
    }
}

static const struct parameter parameters[] = {
    {"prompt", take_prompt},
    {"echo", take_echo},
    {"prompt_logprobs", parameter_prompt_logprobs},
    {"best_of", take_best_of},
    {"response_format", parameter_response_format},

    {"model", parameter_model},
    {"user", parameter_label},

    {"suffix", parameter_off},
    {"stream", parameter_off},
    {"stream_options", parameter_off},
    {0},
};

static const struct parameter version_1_parameters[] = {
    {"prompt_logprobs", parameter_setting},
    {0},
};

const struct openai_endpoint openai_endpoint_completions = {
    .url = "/v1/completions",
    .input = "prompt",
    .parameters = parameters,
    .default_max_tokens = DEFAULT_MAX_TOKENS,
    .version_1_parameters = version_1_parameters,
    .finish = count_echoed_alternatives,
};

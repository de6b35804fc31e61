/* The answer of /v1/chat/completions. */
#include "results/export/fields.h"
#include "results/export/openai/logprobs.h"
#include "results/export/openai/usage.h"
#include "results/export/result_json.h"

static void put_members(struct buffer *out, const struct reply_choice *first)
{
    if (first->row->lists_prompt_logprobs) {
        logprobs_put_prompt(out, first->result);
    }
}

static void put_message(struct buffer *out, const Sheaf__Result *result)
{
    fields_put_json(out, "message", "{");
    fields_put_string(out, "role", "assistant");
    if (result->text.len == 0 && result->n_tool_calls > 0) {
        fields_put_json(out, "content", "null");
    } else {
        fields_put_bytes(out, "content", result->text);
    }
    fields_put_json(out, "refusal", "null");

    /* OpenAI's API has no such member. Clients read one of these two names. */
    if (result->has_reasoning) {
        fields_put_bytes(out, "reasoning", result->reasoning);
        fields_put_bytes(out, "reasoning_content", result->reasoning);
    }
    if (result->n_tool_calls > 0) {
        result_json_put_calls(out, result, true);
    }
    buffer_append_byte(out, '}');
}

static void put_logprobs(struct buffer *out, const Sheaf__Result *result)
{
    if (result->n_token_logprobs == 0) {
        fields_put_json(out, "logprobs", "null");
        return;
    }

    fields_put_json(out, "logprobs", "{");
    logprobs_put_answer(out, "content", result);
    fields_put_json(out, "refusal", "null");
    buffer_append_byte(out, '}');
}

static const char *finish_reason(const struct reply_choice *choice)
{
    if (reply_choice_is_cut(choice)) {
        return "length";
    }
    return choice->result->n_tool_calls > 0 ? "tool_calls" : "stop";
}

static void add_choice(struct buffer *out, const struct reply_choice *choice)
{
    fields_separate(out);
    buffer_append_byte(out, '{');
    fields_put_count(out, "index", choice->index);
    put_message(out, choice->result);
    put_logprobs(out, choice->result);
    fields_put_string(out, "finish_reason", finish_reason(choice));
    buffer_append_byte(out, '}');
}

const struct reply_shape reply_shape_chat = {
    .url = "/v1/chat/completions",
    .object = "chat.completion",
    .id_prefix = "chatcmpl-",
    .time_key = "created",
    .choices_key = "choices",
    .put_members = put_members,
    .add_choice = add_choice,
    .put_usage = usage_put_completion,
};

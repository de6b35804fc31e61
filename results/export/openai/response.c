/* The answer of /v1/responses. Its one choice is a list of items. */
#include <string.h>

#include "results/export/fields.h"
#include "results/export/openai/logprobs.h"
#include "results/export/openai/usage.h"

static const char *status_of(bool is_cut)
{
    return is_cut ? "incomplete" : "completed";
}

static void put_members(struct buffer *out, const struct reply_choice *first)
{
    bool is_cut = reply_choice_is_cut(first);
    fields_put_string(out, "status", status_of(is_cut));
    fields_put_json(out, "error", "null");
    fields_put_json(out, "incomplete_details",
                    is_cut ? "{\"reason\":\"max_output_tokens\"}" : "null");

    /* The object's members, without its braces. */
    const char *repeated = first->row->repeated_json;
    if (repeated && strlen(repeated) > strlen("{}")) {
        fields_separate(out);
        buffer_append(out, repeated + 1, strlen(repeated) - strlen("{}"));
    }
}

static void add_reasoning(struct buffer *out, const struct reply_choice *choice, bool is_cut)
{
    fields_separate(out);
    buffer_append_format(out, "{\"id\":\"rs_%s\"", choice->reply_id);
    fields_put_string(out, "type", "reasoning");
    fields_put_string(out, "status", status_of(is_cut));
    fields_put_json(out, "summary", "[]");

    fields_put_json(out, "content", "[{");
    fields_put_string(out, "type", "reasoning_text");
    fields_put_bytes(out, "text", choice->result->reasoning);
    buffer_append_string(out, "}]}");
}

static void add_message(struct buffer *out, const struct reply_choice *choice)
{
    fields_separate(out);
    buffer_append_format(out, "{\"id\":\"msg_%s\"", choice->reply_id);
    fields_put_string(out, "type", "message");
    fields_put_string(out, "status", status_of(reply_choice_is_cut(choice)));
    fields_put_string(out, "role", "assistant");

    fields_put_json(out, "content", "[{");
    fields_put_string(out, "type", "output_text");
    fields_put_bytes(out, "text", choice->result->text);
    fields_put_json(out, "annotations", "[]");
    logprobs_put_answer(out, "logprobs", choice->result);
    buffer_append_string(out, "}]}");
}

static void add_call(struct buffer *out, const struct reply_choice *choice, size_t number)
{
    const Sheaf__ToolCall *call = choice->result->tool_calls[number];
    fields_separate(out);
    buffer_append_format(out, "{\"id\":\"fc_%s_%zu\"", choice->reply_id, number);
    fields_put_string(out, "type", "function_call");
    fields_put_string(out, "status", "completed");
    fields_put_string(out, "call_id", call->id);
    fields_put_string(out, "name", call->name);
    fields_put_string(out, "arguments", call->arguments_json);
    buffer_append_byte(out, '}');
}

static void add_choice(struct buffer *out, const struct reply_choice *choice)
{
    const Sheaf__Result *result = choice->result;
    bool is_cut_in_reasoning = reply_choice_is_cut(choice) && result->has_reasoning &&
                               result->reasoning_tokens == result->completion_tokens;
    if (result->has_reasoning) {
        add_reasoning(out, choice, is_cut_in_reasoning);
    }
    if (result->text.len > 0 || (result->n_tool_calls == 0 && !is_cut_in_reasoning)) {
        add_message(out, choice);
    }
    for (size_t i = 0; i < result->n_tool_calls; i++) {
        add_call(out, choice, i);
    }
}

const struct reply_shape reply_shape_response = {
    .url = "/v1/responses",
    .object = "response",
    .id_prefix = "resp_",
    .time_key = "created_at",
    .choices_key = "output",
    .put_members = put_members,
    .add_choice = add_choice,
    .put_usage = usage_put_response,
};

#include "results/export/openai_chat_choice.h"

#include <inttypes.h>
#include <stdbool.h>

#include "base/json.h"
#include "results/export/openai_choice.h"

/* Leaves the object open. `text` is NULL where the result does not hold it. */
static void begin_token(struct buffer *out, int32_t id, const ProtobufCBinaryData *text,
                        float logprob)
{
    buffer_append_string(out, "{\"token\":");
    openai_append_token_name(out, id, text);
    buffer_append_string(out, ",\"logprob\":");
    json_append_float(out, logprob);

    if (!text) {
        buffer_append_string(out, ",\"bytes\":null");
        return;
    }
    buffer_append_string(out, ",\"bytes\":[");
    for (size_t i = 0; i < text->len; i++) {
        buffer_append_format(out, "%s%d", i > 0 ? "," : "", text->data[i]);
    }
    buffer_append_byte(out, ']');
}

static void append_position(struct buffer *out, const Sheaf__Result *result, size_t position)
{
    static const Sheaf__Alternatives none = SHEAF__ALTERNATIVES__INIT;
    const Sheaf__Alternatives *top =
        position < result->n_top_logprobs ? result->top_logprobs[position] : &none;
    const ProtobufCBinaryData *text =
        position < result->n_token_texts ? &result->token_texts[position] : NULL;

    begin_token(out, result->token_ids[position], text, result->token_logprobs[position]);
    buffer_append_string(out, ",\"top_logprobs\":[");
    for (size_t i = 0; i < top->n_ids; i++) {
        buffer_append_string(out, i > 0 ? "," : "");
        begin_token(out, top->ids[i], text ? &top->texts[i] : NULL, top->logprobs[i]);
        buffer_append_byte(out, '}');
    }
    buffer_append_string(out, "]}");
}

static void append_logprobs(struct buffer *out, const Sheaf__Result *result)
{
    if (result->n_token_logprobs == 0) {
        buffer_append_string(out, "null");
        return;
    }

    buffer_append_string(out, "{\"content\":[");
    for (size_t i = 0; i < result->n_token_logprobs && i < result->n_token_ids; i++) {
        buffer_append_string(out, i > 0 ? "," : "");
        append_position(out, result, i);
    }
    buffer_append_string(out, "],\"refusal\":null}");
}

void openai_append_chat_choice(struct buffer *out, const Sheaf__Result *result)
{
    buffer_append_format(out, "{\"index\":%" PRIu32 ",", result->sample);
    buffer_append_string(out, "\"message\":{\"role\":\"assistant\",\"content\":");
    json_append_string(out, result->text.len > 0 ? (const char *)result->text.data : "",
                       result->text.len);
    buffer_append_string(out, ",\"refusal\":null},\"logprobs\":");
    append_logprobs(out, result);

    bool stopped = result->finish_reason == SHEAF__RESULT__FINISH_REASON__FINISH_STOP;
    buffer_append_format(out, ",\"finish_reason\":\"%s\"}", stopped ? "stop" : "length");
}

#include "results/export/result_json.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/json_scan.h"
#include "base/memory.h"
#include "results/export/field_list.h"
#include "results/export/fields.h"

static const char *const finish_reasons[] = {
    [SHEAF__RESULT__FINISH_REASON__FINISH_STOP] = "stop",
    [SHEAF__RESULT__FINISH_REASON__FINISH_LENGTH] = "length",
    [SHEAF__RESULT__FINISH_REASON__FINISH_ERROR] = "error",
};

static void append_alternatives(struct buffer *out, const Sheaf__Alternatives *top)
{
    buffer_append_byte(out, '[');
    for (size_t i = 0; i < top->n_ids; i++) {
        fields_separate(out);
        buffer_append_byte(out, '{');
        fields_put_count(out, "id", (uint64_t)top->ids[i]);
        fields_put_bytes(out, "text", top->texts[i]);
        fields_put_key(out, "logprob");
        json_append_float(out, top->logprobs[i]);
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, ']');
}

static void put_alternatives(struct buffer *out, const char *key, Sheaf__Alternatives *const *tops,
                             size_t count)
{
    if (count == 0) {
        return;
    }

    fields_put_json(out, key, "[");
    for (size_t i = 0; i < count; i++) {
        fields_separate(out);
        append_alternatives(out, tops[i]);
    }
    buffer_append_byte(out, ']');
}

static void put_continuation(struct buffer *out, const Sheaf__Continuation *continuation)
{
    if (continuation->has_text) {
        fields_put_bytes(out, "continuation", continuation->text);
    } else {
        fields_put_ids(out, "continuation", continuation->token_ids, continuation->n_token_ids);
    }
}

static void put_input(struct buffer *out, const Sheaf__Result *result)
{
    if (result->model != NULL) {
        fields_put_string(out, "model", result->model);
        fields_put_string(out, "system", result->system);
    }
    if (result->has_prompt) {
        fields_put_bytes(out, "prompt", result->prompt);
    } else {
        fields_put_json(out, "prompt", "null");
    }
    if (result->n_prompt_token_ids > 0) {
        fields_put_ids(out, "prompt_token_ids", result->prompt_token_ids,
                       result->n_prompt_token_ids);
    }
    if (result->messages_json != NULL) {
        fields_put_json(out, "messages", result->messages_json);
    }
    if (result->has_negative_prompt) {
        fields_put_bytes(out, "negative_prompt", result->negative_prompt);
    }
    if (result->continuation != NULL) {
        put_continuation(out, result->continuation);
    }

    fields_put_json(out, "meta", result->meta_json == NULL ? "{}" : result->meta_json);
    fields_put_json(out, "settings", result->settings_json == NULL ? "{}" : result->settings_json);
}

static bool has_setting(const Sheaf__Result *result, const char *name)
{
    const char *settings = result->settings_json;
    return settings && strstr(settings, name) && field_list_find(settings, name).size > 0;
}

void result_json_put_calls(struct buffer *out, const Sheaf__Result *result, bool quotes_arguments)
{
    fields_put_json(out, "tool_calls", "[");
    for (size_t i = 0; i < result->n_tool_calls; i++) {
        const Sheaf__ToolCall *call = result->tool_calls[i];
        fields_separate(out);
        buffer_append_byte(out, '{');
        fields_put_string(out, "id", call->id);
        fields_put_string(out, "type", "function");
        fields_put_json(out, "function", "{");
        fields_put_string(out, "name", call->name);

        const char *arguments = call->arguments_json ? call->arguments_json : "{}";
        if (quotes_arguments) {
            fields_put_string(out, "arguments", arguments);
        } else {
            fields_put_json(out, "arguments", arguments);
        }
        buffer_append_string(out, "}}");
    }
    buffer_append_byte(out, ']');
}

static bool is_number(struct json_span token)
{
    char *end = NULL;
    (void)strtod(token.text, &end);
    return end == token.text + token.size && isdigit((unsigned char)end[-1]);
}

/* Appends the text without the spaces between its tokens, and returns whether it is JSON. */
static bool append_compact(struct buffer *out, ProtobufCBinaryData bytes)
{
    /* jansson refuses large numbers, which JSON allows, so it checks a copy with zeros for them. */
    struct buffer checked = {0};
    char *text = memory_copy(bytes.data, bytes.len);
    const char *cursor = text;
    for (struct json_span token; (token = json_next_token(&cursor)).size > 0;) {
        buffer_append(out, token.text, token.size);
        struct json_span stand_in = is_number(token) ? (struct json_span){"0", 1} : token;
        buffer_append(&checked, stand_in.text, stand_in.size);
        buffer_append_byte(&checked, ' ');
    }

    json_t *value =
        json_loadb(buffer_string(&checked), checked.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    bool is_json = value != NULL && cursor == text + bytes.len;
    json_decref(value);
    free(text);
    buffer_free(&checked);
    return is_json;
}

static void put_parsed(struct buffer *out, const Sheaf__Result *result)
{
    fields_put_key(out, "parsed");
    size_t start = out->size;
    if (result->error || result->text.len == 0 || !append_compact(out, result->text)) {
        buffer_truncate(out, start);
        buffer_append_string(out, "null");
    }
}

static void put_logprobs(struct buffer *out, const Sheaf__Result *result)
{
    fields_put_key(out, "logprob");
    if (result->error == NULL || result->has_logprob) {
        json_append_double(out, result->logprob);
    } else {
        buffer_append_string(out, "null");
    }

    if (result->n_token_logprobs > 0) {
        fields_put_floats(out, "token_logprobs", result->token_logprobs, result->n_token_logprobs);
    }
    put_alternatives(out, "top_logprobs", result->top_logprobs, result->n_top_logprobs);
    if (result->n_prompt_logprobs > 0) {
        fields_put_floats(out, "prompt_logprobs", result->prompt_logprobs,
                          result->n_prompt_logprobs);
    }
    put_alternatives(out, "prompt_top_logprobs", result->prompt_top_logprobs,
                     result->n_prompt_top_logprobs);
}

static void put_choice_probs(struct buffer *out, const Sheaf__Result *result)
{
    fields_put_json(out, "choice_probs", "{");
    for (size_t i = 0; i < result->n_choice_probs; i++) {
        const Sheaf__ChoiceProb *option = result->choice_probs[i];
        fields_separate(out);
        json_append_string(out, (const char *)option->text.data, option->text.len);
        buffer_append_byte(out, ':');
        json_append_double(out, option->probability);
    }
    buffer_append_byte(out, '}');
}

static void put_error(struct buffer *out, const Sheaf__Error *error)
{
    if (error == NULL) {
        fields_put_json(out, "error", "null");
        return;
    }

    fields_put_json(out, "error", "{");
    fields_put_string(out, "code", error->code);
    fields_put_string(out, "message", error->message);
    buffer_append_byte(out, '}');
}

static void put_provenance(struct buffer *out, const Sheaf__Provenance *provenance)
{
    fields_put_json(out, "provenance", "{");
    fields_put_string(out, "worker", provenance->worker);
    fields_put_count(out, "attempts", provenance->attempts);
    fields_put_double(out, "seconds", provenance->seconds);
    fields_put_count(out, "cached_tokens", provenance->cached_tokens);
    fields_put_count(out, "preemptions", provenance->preemptions);
    fields_put_string(out, "drafter", provenance->drafter);
    fields_put_count(out, "drafted", provenance->drafted);
    fields_put_count(out, "accepted", provenance->accepted);
    buffer_append_byte(out, '}');
}

void result_json_append(struct buffer *out, const Sheaf__Result *result)
{
    buffer_append_byte(out, '{');
    fields_put_string(out, "id", result->id);
    fields_put_count(out, "index", result->index);
    fields_put_string(out, "point", result->point);
    fields_put_count(out, "sample", result->sample);
    put_input(out, result);

    if (result->has_reasoning) {
        fields_put_bytes(out, "reasoning", result->reasoning);
    }
    fields_put_bytes(out, "text", result->text);
    if (has_setting(result, "tools")) {
        result_json_put_calls(out, result, false);
    }
    if (has_setting(result, "json_schema")) {
        put_parsed(out, result);
    }
    fields_put_ids(out, "token_ids", result->token_ids, result->n_token_ids);
    bool is_known = (size_t)result->finish_reason < ARRAY_LENGTH(finish_reasons);
    fields_put_string(out, "finish_reason",
                      is_known ? finish_reasons[result->finish_reason] : NULL);
    put_logprobs(out, result);
    if (result->has_score) {
        fields_put_double(out, "score", result->score);
    }
    if (result->n_choice_probs > 0) {
        put_choice_probs(out, result);
    }

    fields_put_count(out, "prompt_tokens", result->prompt_tokens);
    fields_put_count(out, "completion_tokens", result->completion_tokens);
    if (result->has_reasoning_tokens) {
        fields_put_count(out, "reasoning_tokens", result->reasoning_tokens);
    }
    fields_put_count(out, "truncated_tokens", result->truncated_tokens);
    put_error(out, result->error);
    if (result->provenance != NULL) {
        put_provenance(out, result->provenance);
    }
    buffer_append_byte(out, '}');
}

void result_json_append_blank(struct buffer *out)
{
    Sheaf__Error failure = SHEAF__ERROR__INIT;
    Sheaf__Result blank = SHEAF__RESULT__INIT;
    blank.error = &failure;
    result_json_append(out, &blank);
}

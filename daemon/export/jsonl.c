/* One JSON object a line, with the fields of docs/results.md. */
#include <stdint.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "daemon/export/export.h"

static const char *const finish_reasons[] = {
    [SHEAF__RESULT__FINISH_REASON__FINISH_STOP] = "stop",
    [SHEAF__RESULT__FINISH_REASON__FINISH_LENGTH] = "length",
    [SHEAF__RESULT__FINISH_REASON__FINISH_ERROR] = "error",
};

/* Token ids make up most of an export, and printf would take most of its time. */
static void append_integer(struct buffer *out, int64_t number)
{
    char digits[sizeof "-9223372036854775808"];
    size_t start = sizeof digits;

    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do {
        digits[--start] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);

    if (number < 0) {
        digits[--start] = '-';
    }
    buffer_append(out, digits + start, sizeof digits - start);
}

/* Appends a comma, unless an object or array has just begun. */
static void separate(struct buffer *out)
{
    char last = out->data[out->size - 1];
    if (last != '{' && last != '[') {
        buffer_append_byte(out, ',');
    }
}

static void put_key(struct buffer *out, const char *key)
{
    separate(out);
    buffer_append_byte(out, '"');
    buffer_append_string(out, key);
    buffer_append_string(out, "\":");
}

/* `json` goes in as it is: a whole value, or the bracket that opens one. */
static void put_json(struct buffer *out, const char *key, const char *json)
{
    put_key(out, key);
    buffer_append_string(out, json);
}

static void put_count(struct buffer *out, const char *key, uint64_t count)
{
    put_key(out, key);
    append_integer(out, (int64_t)count);
}

static void put_string(struct buffer *out, const char *key, const char *text)
{
    if (text == NULL) {
        put_json(out, key, "null");
        return;
    }
    put_key(out, key);
    json_append_string(out, text, strlen(text));
}

static void put_bytes(struct buffer *out, const char *key, ProtobufCBinaryData bytes)
{
    put_key(out, key);
    json_append_string(out, bytes.len == 0 ? "" : (const char *)bytes.data, bytes.len);
}

static void put_ids(struct buffer *out, const char *key, const int32_t *ids, size_t count)
{
    put_json(out, key, "[");
    for (size_t i = 0; i < count; i++) {
        separate(out);
        append_integer(out, ids[i]);
    }
    buffer_append_byte(out, ']');
}

static void put_floats(struct buffer *out, const char *key, const float *numbers, size_t count)
{
    put_json(out, key, "[");
    for (size_t i = 0; i < count; i++) {
        separate(out);
        json_append_float(out, numbers[i]);
    }
    buffer_append_byte(out, ']');
}

static void append_alternatives(struct buffer *out, const Sheaf__Alternatives *top)
{
    buffer_append_byte(out, '[');
    for (size_t i = 0; i < top->n_ids; i++) {
        separate(out);
        buffer_append_string(out, "{\"id\":");
        append_integer(out, top->ids[i]);
        put_bytes(out, "text", top->texts[i]);
        put_key(out, "logprob");
        json_append_float(out, top->logprobs[i]);
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, ']');
}

static void put_continuation(struct buffer *out, const Sheaf__Continuation *continuation)
{
    if (continuation->has_text) {
        put_bytes(out, "continuation", continuation->text);
    } else {
        put_ids(out, "continuation", continuation->token_ids, continuation->n_token_ids);
    }
}

static void put_input(struct buffer *out, const Sheaf__Result *result)
{
    if (result->has_prompt) {
        put_bytes(out, "prompt", result->prompt);
    } else {
        put_json(out, "prompt", "null");
    }
    if (result->n_prompt_token_ids > 0) {
        put_ids(out, "prompt_token_ids", result->prompt_token_ids, result->n_prompt_token_ids);
    }
    if (result->messages_json != NULL) {
        put_json(out, "messages", result->messages_json);
    }
    if (result->has_negative_prompt) {
        put_bytes(out, "negative_prompt", result->negative_prompt);
    }
    if (result->continuation != NULL) {
        put_continuation(out, result->continuation);
    }

    put_json(out, "meta", result->meta_json == NULL ? "{}" : result->meta_json);
    put_json(out, "settings", result->settings_json == NULL ? "{}" : result->settings_json);
}

static void put_logprobs(struct buffer *out, const Sheaf__Result *result)
{
    put_key(out, "logprob");
    if (result->error == NULL) {
        json_append_double(out, result->logprob);
    } else {
        buffer_append_string(out, "null");
    }

    if (result->n_token_logprobs > 0) {
        put_floats(out, "token_logprobs", result->token_logprobs, result->n_token_logprobs);
    }
    if (result->n_top_logprobs > 0) {
        put_json(out, "top_logprobs", "[");
        for (size_t i = 0; i < result->n_top_logprobs; i++) {
            separate(out);
            append_alternatives(out, result->top_logprobs[i]);
        }
        buffer_append_byte(out, ']');
    }
    if (result->n_prompt_logprobs > 0) {
        put_floats(out, "prompt_logprobs", result->prompt_logprobs, result->n_prompt_logprobs);
    }
}

static void put_choice_probs(struct buffer *out, const Sheaf__Result *result)
{
    put_json(out, "choice_probs", "{");
    for (size_t i = 0; i < result->n_choice_probs; i++) {
        const Sheaf__ChoiceProb *option = result->choice_probs[i];
        separate(out);
        json_append_string(out, (const char *)option->text.data, option->text.len);
        buffer_append_byte(out, ':');
        json_append_double(out, option->probability);
    }
    buffer_append_byte(out, '}');
}

static void put_error(struct buffer *out, const Sheaf__Error *error)
{
    if (error == NULL) {
        put_json(out, "error", "null");
        return;
    }

    put_json(out, "error", "{");
    put_string(out, "code", error->code);
    put_string(out, "message", error->message);
    buffer_append_byte(out, '}');
}

static void put_provenance(struct buffer *out, const Sheaf__Provenance *provenance)
{
    put_json(out, "provenance", "{");
    put_string(out, "worker", provenance->worker);
    put_count(out, "attempts", provenance->attempts);
    put_key(out, "seconds");
    json_append_double(out, provenance->seconds);
    put_count(out, "cached_tokens", provenance->cached_tokens);
    put_count(out, "preemptions", provenance->preemptions);
    put_string(out, "drafter", provenance->drafter);
    put_count(out, "drafted", provenance->drafted);
    put_count(out, "accepted", provenance->accepted);
    buffer_append_byte(out, '}');
}

static void write_result(const Sheaf__JobHeader *header, const Sheaf__Result *result,
                         struct buffer *out)
{
    (void)header;

    buffer_append_byte(out, '{');
    put_string(out, "id", result->id);
    put_count(out, "index", result->index);
    put_string(out, "point", result->point);
    put_count(out, "sample", result->sample);
    put_input(out, result);

    put_bytes(out, "text", result->text);
    put_ids(out, "token_ids", result->token_ids, result->n_token_ids);
    bool is_known = (size_t)result->finish_reason < ARRAY_LENGTH(finish_reasons);
    put_string(out, "finish_reason", is_known ? finish_reasons[result->finish_reason] : NULL);
    put_logprobs(out, result);
    if (result->has_score) {
        put_key(out, "score");
        json_append_double(out, result->score);
    }
    if (result->n_choice_probs > 0) {
        put_choice_probs(out, result);
    }

    put_count(out, "prompt_tokens", result->prompt_tokens);
    put_count(out, "completion_tokens", result->completion_tokens);
    put_count(out, "truncated_tokens", result->truncated_tokens);
    put_error(out, result->error);
    if (result->provenance != NULL) {
        put_provenance(out, result->provenance);
    }
    buffer_append_string(out, "}\n");
}

const struct export_format export_jsonl = {.name = "jsonl", .write_result = write_result};

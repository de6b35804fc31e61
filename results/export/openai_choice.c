#include "results/export/openai_choice.h"

#include <inttypes.h>
#include <stdbool.h>

#include "base/bounds.h"
#include "base/json.h"
#include "base/utf8.h"

/* The four lists of a choice's `logprobs`, each with a comma before every element. */
struct logprob_lists {
    struct buffer tokens;
    struct buffer logprobs;
    struct buffer tops;
    struct buffer offsets;

    struct buffer text; /* so far, from the start of the prompt */
    size_t offset;      /* its length in characters, once repaired */
};

static const char *text_of(ProtobufCBinaryData bytes)
{
    return bytes.len == 0 ? "" : (const char *)bytes.data;
}

static size_t count_characters(const struct buffer *text, size_t start)
{
    struct buffer repaired = {0};
    utf8_append_repaired(&repaired, buffer_string(text) + start, text->size - start);
    size_t count = utf8_count(buffer_string(&repaired), repaired.size);
    buffer_free(&repaired);
    return count;
}

/* The bytes may finish a character that began in the last three, so those are counted again. */
static void advance(struct logprob_lists *lists, ProtobufCBinaryData bytes)
{
    size_t start = lists->text.size - size_min(lists->text.size, 3);
    size_t before = count_characters(&lists->text, start);
    buffer_append(&lists->text, text_of(bytes), bytes.len);
    lists->offset += count_characters(&lists->text, start) - before;
}

/* A token that is part of a character is spelled as OpenAI does: bytes:\xe2\x80. */
static void append_token(struct buffer *out, ProtobufCBinaryData token)
{
    if (utf8_is_valid(text_of(token), token.len)) {
        json_append_string(out, text_of(token), token.len);
        return;
    }

    buffer_append_string(out, "\"bytes:");
    for (size_t i = 0; i < token.len; i++) {
        buffer_append_format(out, "\\\\x%02x", token.data[i]);
    }
    buffer_append_byte(out, '"');
}

void openai_append_token_name(struct buffer *out, int32_t id, const ProtobufCBinaryData *text)
{
    if (text) {
        append_token(out, *text);
    } else {
        buffer_append_format(out, "\"token_id:%" PRId32 "\"", id);
    }
}

static void add_token(struct logprob_lists *lists, int32_t id, const ProtobufCBinaryData *text,
                      float logprob)
{
    buffer_append_byte(&lists->tokens, ',');
    openai_append_token_name(&lists->tokens, id, text);
    buffer_append_byte(&lists->logprobs, ',');
    json_append_float(&lists->logprobs, logprob);

    if (text) {
        buffer_append_format(&lists->offsets, ",%zu", lists->offset);
        advance(lists, *text);
    }
}

/* The alternatives at one position, among which the chosen token always is. */
static void add_top(struct buffer *out, const Sheaf__Result *result, size_t position,
                    const ProtobufCBinaryData *text)
{
    static const Sheaf__Alternatives none = SHEAF__ALTERNATIVES__INIT;
    const Sheaf__Alternatives *top =
        position < result->n_top_logprobs ? result->top_logprobs[position] : &none;
    int32_t chosen = result->token_ids[position];
    bool has_chosen = false;

    buffer_append_string(out, ",{");
    for (size_t i = 0; i < top->n_ids; i++) {
        has_chosen = has_chosen || top->ids[i] == chosen;
        buffer_append_string(out, i > 0 ? "," : "");
        openai_append_token_name(out, top->ids[i], text ? &top->texts[i] : NULL);
        buffer_append_byte(out, ':');
        json_append_float(out, top->logprobs[i]);
    }
    if (!has_chosen) {
        buffer_append_string(out, top->n_ids > 0 ? "," : "");
        openai_append_token_name(out, chosen, text);
        buffer_append_byte(out, ':');
        json_append_float(out, result->token_logprobs[position]);
    }
    buffer_append_byte(out, '}');
}

/* Frees the list. */
static void append_list(struct buffer *out, const char *key, struct buffer *list)
{
    if (list->size == 0) {
        buffer_append_format(out, "\"%s\":null", key);
    } else {
        buffer_append_format(out, "\"%s\":[%s]", key, list->data + 1);
    }
    buffer_free(list);
}

static void append_logprobs(struct buffer *out, const Sheaf__Result *result)
{
    bool echoes =
        result->n_prompt_logprobs > 0 && result->n_prompt_logprobs == result->n_prompt_token_texts;
    if (!echoes && result->n_token_logprobs == 0) {
        buffer_append_string(out, "null");
        return;
    }

    struct logprob_lists lists = {0};
    if (!echoes) {
        advance(&lists, result->prompt);
    }
    for (size_t i = 0; echoes && i < result->n_prompt_logprobs; i++) {
        add_token(&lists, 0, &result->prompt_token_texts[i], result->prompt_logprobs[i]);
        buffer_append_string(&lists.tops, i == 0 ? ",null" : ",{}");
    }
    for (size_t i = 0; i < result->n_token_logprobs && i < result->n_token_ids; i++) {
        const ProtobufCBinaryData *text =
            i < result->n_token_texts ? &result->token_texts[i] : NULL;
        add_token(&lists, result->token_ids[i], text, result->token_logprobs[i]);
        add_top(&lists.tops, result, i, text);
    }

    buffer_append_byte(out, '{');
    append_list(out, "tokens", &lists.tokens);
    buffer_append_byte(out, ',');
    append_list(out, "token_logprobs", &lists.logprobs);
    buffer_append_byte(out, ',');
    append_list(out, "top_logprobs", &lists.tops);
    buffer_append_byte(out, ',');
    append_list(out, "text_offset", &lists.offsets);
    buffer_append_byte(out, '}');
    buffer_free(&lists.text);
}

/* An echo is the prompt as the model read it. */
static void append_text(struct buffer *out, const Sheaf__Result *result)
{
    struct buffer text = {0};
    for (size_t i = 0; i < result->n_prompt_token_texts; i++) {
        ProtobufCBinaryData token = result->prompt_token_texts[i];
        buffer_append(&text, text_of(token), token.len);
    }
    buffer_append(&text, text_of(result->text), result->text.len);
    json_append_string(out, buffer_string(&text), text.size);
    buffer_free(&text);
}

void openai_append_text_choice(struct buffer *out, const Sheaf__Result *result)
{
    buffer_append_format(out, "{\"index\":%" PRIu32 ",\"text\":", result->sample);
    append_text(out, result);
    buffer_append_string(out, ",\"logprobs\":");
    append_logprobs(out, result);

    bool stopped = result->finish_reason == SHEAF__RESULT__FINISH_REASON__FINISH_STOP;
    buffer_append_format(out, ",\"finish_reason\":\"%s\"}", stopped ? "stop" : "length");
}

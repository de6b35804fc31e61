#include "results/export/openai/logprobs.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/utf8.h"
#include "results/export/fields.h"

static const Sheaf__Alternatives no_alternatives = SHEAF__ALTERNATIVES__INIT;

struct scored_place logprobs_of_output(const Sheaf__Result *result, size_t position)
{
    return (struct scored_place){
        .token.id = result->token_ids[position],
        .token.text = position < result->n_token_texts ? &result->token_texts[position] : NULL,
        .token.logprob = result->token_logprobs[position],
        .top =
            position < result->n_top_logprobs ? result->top_logprobs[position] : &no_alternatives,
    };
}

struct scored_place logprobs_of_prompt(const Sheaf__Result *result, size_t position)
{
    bool has_text = position < result->n_prompt_token_texts;
    bool has_top = position < result->n_prompt_top_logprobs;
    return (struct scored_place){
        .token.id =
            position < result->n_scored_prompt_ids ? result->scored_prompt_ids[position] : 0,
        .token.text = has_text ? &result->prompt_token_texts[position] : NULL,
        .token.logprob = result->prompt_logprobs[position],
        .top = has_top ? result->prompt_top_logprobs[position] : &no_alternatives,
    };
}

struct scored_token logprobs_alternative(struct scored_place place, size_t rank)
{
    return (struct scored_token){
        .id = place.top->ids[rank],
        .text = place.token.text ? &place.top->texts[rank] : NULL,
        .logprob = place.top->logprobs[rank],
    };
}

/* A token that is part of a character is spelled as OpenAI does: bytes:\xe2\x80. */
void logprobs_append_name(struct buffer *out, struct scored_token token)
{
    if (!token.text) {
        buffer_append_format(out, "\"token_id:%" PRId32 "\"", token.id);
        return;
    }

    const char *bytes = token.text->len > 0 ? (const char *)token.text->data : "";
    if (utf8_is_valid(bytes, token.text->len)) {
        json_append_string(out, bytes, token.text->len);
        return;
    }

    buffer_append_string(out, "\"bytes:");
    for (size_t i = 0; i < token.text->len; i++) {
        buffer_append_format(out, "\\\\x%02x", token.text->data[i]);
    }
    buffer_append_byte(out, '"');
}

/* Leaves the object open. */
static void begin_token(struct buffer *out, struct scored_token token)
{
    fields_separate(out);
    buffer_append_string(out, "{\"token\":");
    logprobs_append_name(out, token);
    fields_put_key(out, "logprob");
    json_append_float(out, token.logprob);

    if (!token.text) {
        fields_put_json(out, "bytes", "null");
        return;
    }
    fields_put_json(out, "bytes", "[");
    for (size_t i = 0; i < token.text->len; i++) {
        buffer_append_format(out, "%s%d", i > 0 ? "," : "", token.text->data[i]);
    }
    buffer_append_byte(out, ']');
}

void logprobs_put_answer(struct buffer *out, const char *key, const Sheaf__Result *result)
{
    fields_put_json(out, key, "[");
    for (size_t i = result->reasoning_tokens; i < result->n_token_logprobs; i++) {
        struct scored_place place = logprobs_of_output(result, i);
        begin_token(out, place.token);

        fields_put_json(out, "top_logprobs", "[");
        for (size_t rank = 0; rank < place.top->n_ids; rank++) {
            begin_token(out, logprobs_alternative(place, rank));
            buffer_append_byte(out, '}');
        }
        buffer_append_string(out, "]}");
    }
    buffer_append_byte(out, ']');
}

/* A token's rank is known only if it is among the alternatives. */
static void put_ranked(struct buffer *out, struct scored_token token,
                       const Sheaf__Alternatives *top)
{
    size_t rank = 0;
    while (rank < top->n_ids && top->ids[rank] != token.id) {
        rank++;
    }

    fields_separate(out);
    buffer_append_format(out, "\"%" PRId32 "\":{\"logprob\":", token.id);
    json_append_float(out, token.logprob);
    if (rank < top->n_ids) {
        fields_put_count(out, "rank", rank + 1);
    } else {
        fields_put_json(out, "rank", "null");
    }
    fields_put_key(out, "decoded_token");
    logprobs_append_name(out, token);
    buffer_append_byte(out, '}');
}

/* Clients take the first member of each object for the prompt's own token. */
void logprobs_put_prompt(struct buffer *out, const Sheaf__Result *result)
{
    fields_put_json(out, "prompt_logprobs", "[null");
    for (size_t i = 1; i < result->n_scored_prompt_ids; i++) {
        struct scored_place place = logprobs_of_prompt(result, i);
        buffer_append_string(out, ",{");
        put_ranked(out, place.token, place.top);

        for (size_t rank = 0; rank < place.top->n_ids; rank++) {
            if (place.top->ids[rank] != place.token.id) {
                put_ranked(out, logprobs_alternative(place, rank), place.top);
            }
        }
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, ']');
}

/* The answer of /v1/completions. */
#include <string.h>

#include "base/bounds.h"
#include "base/json.h"
#include "base/utf8.h"
#include "results/export/fields.h"
#include "results/export/openai/logprobs.h"
#include "results/export/openai/usage.h"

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

static void add_token(struct logprob_lists *lists, struct scored_token token)
{
    buffer_append_byte(&lists->tokens, ',');
    logprobs_append_name(&lists->tokens, token);
    buffer_append_byte(&lists->logprobs, ',');
    json_append_float(&lists->logprobs, token.logprob);

    if (token.text) {
        buffer_append_format(&lists->offsets, ",%zu", lists->offset);
        advance(lists, *token.text);
    }
}

static bool are_namesakes(struct scored_token one, struct scored_token other)
{
    return one.id != other.id && one.text && other.text && one.text->len == other.text->len &&
           memcmp(text_of(*one.text), text_of(*other.text), one.text->len) == 0;
}

/* Readers keep one member of a name, and special tokens are all spelled "". So an alternative goes
 * by its id if the chosen token or a likelier one has its text. */
static struct scored_token distinct_alternative(struct scored_place place, size_t rank)
{
    struct scored_token token = logprobs_alternative(place, rank);
    bool is_taken = are_namesakes(token, place.token);
    for (size_t i = 0; i < rank && token.id != place.token.id; i++) {
        is_taken = is_taken || are_namesakes(token, logprobs_alternative(place, i));
    }
    token.text = is_taken ? NULL : token.text;
    return token;
}

static void put_top_token(struct buffer *out, struct scored_token token)
{
    fields_separate(out);
    logprobs_append_name(out, token);
    buffer_append_byte(out, ':');
    json_append_float(out, token.logprob);
}

/* The alternatives at one place, among which the chosen token always is. */
static void add_top(struct buffer *out, struct scored_place place)
{
    bool has_chosen = false;
    buffer_append_string(out, ",{");
    for (size_t rank = 0; rank < place.top->n_ids; rank++) {
        has_chosen = has_chosen || place.top->ids[rank] == place.token.id;
        put_top_token(out, distinct_alternative(place, rank));
    }
    if (!has_chosen) {
        put_top_token(out, place.token);
    }
    buffer_append_byte(out, '}');
}

/* Nothing predicts the first token. OpenAI sends nulls for it, which its own types reject; here it
 * is certain, so it adds nothing to a sum. */
static void add_prompt(struct logprob_lists *lists, const Sheaf__Result *result)
{
    for (size_t i = 0; i < result->n_prompt_logprobs; i++) {
        struct scored_place place = logprobs_of_prompt(result, i);
        place.token.logprob = i == 0 ? 0 : place.token.logprob;
        add_token(lists, place.token);

        /* Alone, a token would pass for the likeliest. */
        if (result->n_prompt_top_logprobs > 0) {
            add_top(&lists->tops, place);
        } else {
            buffer_append_string(&lists->tops, ",{}");
        }
    }
}

/* Frees the list. */
static void put_list(struct buffer *out, const char *key, struct buffer *list)
{
    fields_put_key(out, key);
    if (list->size == 0) {
        buffer_append_string(out, "null");
    } else {
        buffer_append_format(out, "[%s]", list->data + 1);
    }
    buffer_free(list);
}

static void put_logprobs(struct buffer *out, const struct reply_choice *choice)
{
    const Sheaf__Result *result = choice->result;
    bool echoes = choice->row->echo && result->n_prompt_logprobs > 0;
    if (!echoes && result->n_token_logprobs == 0) {
        fields_put_json(out, "logprobs", "null");
        return;
    }

    struct logprob_lists lists = {0};
    if (echoes) {
        add_prompt(&lists, result);
    } else {
        advance(&lists, result->prompt);
    }
    for (size_t i = 0; i < result->n_token_logprobs; i++) {
        struct scored_place place = logprobs_of_output(result, i);
        add_token(&lists, place.token);
        add_top(&lists.tops, place);
    }

    fields_put_json(out, "logprobs", "{");
    put_list(out, "tokens", &lists.tokens);
    put_list(out, "token_logprobs", &lists.logprobs);
    put_list(out, "top_logprobs", &lists.tops);
    put_list(out, "text_offset", &lists.offsets);
    buffer_append_byte(out, '}');
    buffer_free(&lists.text);
}

/* An echo is the prompt as the model read it. */
static void put_text(struct buffer *out, const struct reply_choice *choice)
{
    const Sheaf__Result *result = choice->result;
    struct buffer text = {0};
    for (size_t i = 0; choice->row->echo && i < result->n_prompt_token_texts; i++) {
        ProtobufCBinaryData token = result->prompt_token_texts[i];
        buffer_append(&text, text_of(token), token.len);
    }
    buffer_append(&text, text_of(result->text), result->text.len);

    fields_put_key(out, "text");
    json_append_string(out, buffer_string(&text), text.size);
    buffer_free(&text);
}

static void add_choice(struct buffer *out, const struct reply_choice *choice)
{
    fields_separate(out);
    buffer_append_byte(out, '{');
    fields_put_count(out, "index", choice->index);
    put_text(out, choice);
    put_logprobs(out, choice);
    fields_put_string(out, "finish_reason", reply_choice_is_cut(choice) ? "length" : "stop");

    if (choice->row->lists_prompt_logprobs) {
        logprobs_put_prompt(out, choice->result);
    }
    buffer_append_byte(out, '}');
}

const struct reply_shape reply_shape_completion = {
    .url = "/v1/completions",
    .object = "text_completion",
    .id_prefix = "cmpl-",
    .time_key = "created",
    .choices_key = "choices",
    .add_choice = add_choice,
    .put_usage = usage_put_completion,
};

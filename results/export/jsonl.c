#include "results/export/jsonl.h"

#include "base/json.h"
#include "base/memory.h"
#include "results/export/export.h"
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
    if (result->n_top_logprobs > 0) {
        fields_put_json(out, "top_logprobs", "[");
        for (size_t i = 0; i < result->n_top_logprobs; i++) {
            fields_separate(out);
            append_alternatives(out, result->top_logprobs[i]);
        }
        buffer_append_byte(out, ']');
    }
    if (result->n_prompt_logprobs > 0) {
        fields_put_floats(out, "prompt_logprobs", result->prompt_logprobs,
                          result->n_prompt_logprobs);
    }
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

void jsonl_append_result(const Sheaf__JobHeader *header, const Sheaf__Result *result,
                         struct buffer *out)
{
    (void)header;

    buffer_append_byte(out, '{');
    fields_put_string(out, "id", result->id);
    fields_put_count(out, "index", result->index);
    fields_put_string(out, "point", result->point);
    fields_put_count(out, "sample", result->sample);
    put_input(out, result);

    fields_put_bytes(out, "text", result->text);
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
    fields_put_count(out, "truncated_tokens", result->truncated_tokens);
    put_error(out, result->error);
    if (result->provenance != NULL) {
        put_provenance(out, result->provenance);
    }
    buffer_append_string(out, "}\n");
}

const struct export_format export_jsonl = {
    .name = "jsonl",
    .is_json = true,
    .has_provenance = true,
    .write_result = jsonl_append_result,
};

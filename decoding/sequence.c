#include "decoding/sequence.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    /* Enough that the text seldom has to move. */
    RESERVED_BYTES_PER_TOKEN = 8
};

void sequence_init(struct sequence *sequence, const struct sequence_plan *plan)
{
    size_t limit = plan->token_limit;
    *sequence = (struct sequence){
        .plan = plan,
        .token_logprobs = memory_allocate(limit, sizeof(float)),
        .alternatives =
            memory_allocate(limit * plan->alternative_count, sizeof(struct alternative)),
        .rule_state = memory_allocate(plan->rule_state_bytes, 1),
    };

    token_list_reserve(&sequence->history, plan->request->prompt_count + limit);
    token_list_append(&sequence->history, plan->request->prompt, plan->request->prompt_count);

    buffer_extend(&sequence->text, limit * RESERVED_BYTES_PER_TOKEN);
    buffer_truncate(&sequence->text, 0);
}

void sequence_free(struct sequence *sequence)
{
    token_list_free(&sequence->history);
    buffer_free(&sequence->text);
    free(sequence->token_logprobs);
    free(sequence->alternatives);
    free(sequence->rule_state);
    *sequence = (struct sequence){0};
}

void sequence_copy(struct sequence *to, const struct sequence *from)
{
    const struct sequence_plan *plan = from->plan;
    assert(to != from && to->plan == plan);

    to->history.count = plan->request->prompt_count;
    token_list_append(&to->history, sequence_output_ids(from), from->count);
    to->count = from->count;

    buffer_truncate(&to->text, 0);
    buffer_append(&to->text, from->text.data, from->text.size);
    to->finish_reason = from->finish_reason;

    to->logprob = from->logprob;
    memcpy(to->token_logprobs, from->token_logprobs, from->count * sizeof(float));
    memcpy(to->alternatives, from->alternatives,
           from->count * plan->alternative_count * sizeof(struct alternative));
    memcpy(to->rule_state, from->rule_state, plan->rule_state_bytes);
}

const token_id *sequence_output_ids(const struct sequence *sequence)
{
    return sequence->history.ids + sequence->plan->request->prompt_count;
}

bool sequence_is_stop_token(const struct sequence *sequence, token_id id)
{
    const struct decoder_request *request = sequence->plan->request;
    if (token_list_contains(&request->settings->stop_token_ids, id)) {
        return true;
    }
    return !request->settings->ignore_eos && token_list_contains(&request->vocabulary->eos_ids, id);
}

static void record_logprobs(struct sequence *sequence, token_id id,
                            const struct prediction *prediction)
{
    float logprob = prediction_logprob(prediction, id);
    sequence->token_logprobs[sequence->count] = logprob;
    sequence->logprob += logprob;

    size_t wanted = sequence->plan->alternative_count;
    if (wanted > 0) {
        prediction_top(prediction, wanted, sequence->alternatives + sequence->count * wanted);
    }
}

/* Cuts the text at the earliest stop string that ends after its first `old_size` bytes. */
static bool cut_at_stop_string(struct buffer *text, size_t old_size, const struct text_list *stops)
{
    size_t earliest = text->size;
    for (size_t i = 0; i < stops->count; i++) {
        const struct buffer *stop = &stops->texts[i];
        size_t from = old_size >= stop->size ? old_size - stop->size + 1 : 0;

        const char *found = memmem(text->data + from, text->size - from, stop->data, stop->size);
        if (found != NULL && (size_t)(found - text->data) < earliest) {
            earliest = (size_t)(found - text->data);
        }
    }

    bool stopped = earliest < text->size;
    buffer_truncate(text, earliest);
    return stopped;
}

/* Returns whether a stop string has appeared. */
static bool append_text(struct sequence *sequence, token_id id)
{
    const struct decoder_request *request = sequence->plan->request;
    size_t size = 0;
    const char *bytes = request->vocabulary->token_bytes(request->vocabulary, id, &size);
    if (size == 0) {
        return false;
    }

    size_t old_size = sequence->text.size;
    buffer_append(&sequence->text, bytes, size);
    if (sequence->count <= (size_t)request->settings->min_tokens) {
        return false;
    }
    return cut_at_stop_string(&sequence->text, old_size, &request->settings->stop);
}

void sequence_append(struct sequence *sequence, token_id id, const struct prediction *prediction)
{
    assert(sequence->finish_reason == FINISH_NONE && sequence->count < sequence->plan->token_limit);
    if (prediction != NULL) {
        record_logprobs(sequence, id, prediction);
    }

    token_list_push(&sequence->history, id);
    sequence->count++;

    if (sequence_is_stop_token(sequence, id) || append_text(sequence, id)) {
        sequence->finish_reason = FINISH_STOP;
    } else if (sequence->count == sequence->plan->token_limit) {
        sequence->finish_reason = FINISH_LENGTH;
    }
}

void sequence_append_given(struct sequence *sequence, token_id id,
                           const struct prediction *prediction)
{
    assert(sequence->count < sequence->plan->token_limit);
    record_logprobs(sequence, id, prediction);
    token_list_push(&sequence->history, id);
    sequence->count++;

    const struct vocabulary *vocabulary = sequence->plan->request->vocabulary;
    size_t size = 0;
    const char *bytes = vocabulary->token_bytes(vocabulary, id, &size);
    buffer_append(&sequence->text, bytes, size);
}

struct decoder_output sequence_output(const struct sequence *sequence)
{
    const struct sequence_plan *plan = sequence->plan;
    bool wants_logprobs = plan->request->settings->logprobs != SETTINGS_NO_LOGPROBS;

    return (struct decoder_output){
        .finish_reason = sequence->finish_reason,
        .ids = sequence_output_ids(sequence),
        .count = sequence->count,
        .text = buffer_string(&sequence->text),
        .text_size = sequence->text.size,
        .logprob = sequence->logprob,
        .token_logprobs = wants_logprobs ? sequence->token_logprobs : NULL,
        .alternatives = sequence->alternatives,
        .alternative_count = plan->alternative_count,
    };
}

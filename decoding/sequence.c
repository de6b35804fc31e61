#include "decoding/sequence.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "decoding/stop_strings.h"

/* Most outputs end long before their limit, so these grow as they are needed. */
static void reserve_records(struct sequence *sequence, size_t count)
{
    sequence->token_logprobs = memory_grow(sequence->token_logprobs,
                                           &sequence->token_logprob_capacity, count, sizeof(float));
    sequence->alternatives =
        memory_grow(sequence->alternatives, &sequence->alternative_capacity,
                    count * sequence->plan->alternative_count, sizeof(struct alternative));
}

void sequence_init(struct sequence *sequence, const struct sequence_plan *plan)
{
    *sequence = (struct sequence){
        .plan = plan,
        .rule_state = memory_allocate(plan->rule_state_bytes, 1),
    };
    token_list_append(&sequence->history, plan->request->prompt, plan->request->prompt_count);
    buffer_extend(&sequence->text, 0);
    reserve_records(sequence, 0);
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
    reserve_records(to, from->count);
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

const char *sequence_token_text(const struct settings *settings,
                                const struct vocabulary *vocabulary, token_id id, size_t *size)
{
    const char *bytes = vocabulary->token_bytes(vocabulary, id, size);
    if (*size > 0 || settings->skip_special_tokens) {
        return bytes;
    }
    return vocabulary->special_text(vocabulary, id, size);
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

/* Returns whether the token stops the sequence, by itself or by completing a stop string. */
static bool append_text(struct sequence *sequence, token_id id)
{
    const struct decoder_request *request = sequence->plan->request;
    bool is_stop_token = sequence_is_stop_token(sequence, id);
    size_t old_size = sequence->text.size;
    if (!is_stop_token || request->settings->include_stop_str_in_output) {
        size_t size = 0;
        const char *bytes = sequence_token_text(request->settings, request->vocabulary, id, &size);
        buffer_append(&sequence->text, bytes, size);
    }

    struct stop_search search = {
        .request = request,
        .ids = sequence_output_ids(sequence),
        .count = sequence->count,
        .text = &sequence->text,
        .old_size = old_size,
    };
    bool may_stop = sequence->count > (size_t)request->settings->min_tokens;
    return (may_stop && stop_strings_cut(&search)) || is_stop_token;
}

void sequence_append(struct sequence *sequence, token_id id, const struct prediction *prediction)
{
    assert(sequence->finish_reason == FINISH_NONE && sequence->count < sequence->plan->token_limit);
    reserve_records(sequence, sequence->count + 1);
    if (prediction != NULL) {
        record_logprobs(sequence, id, prediction);
    }

    token_list_push(&sequence->history, id);
    sequence->count++;

    if (append_text(sequence, id)) {
        sequence->finish_reason = FINISH_STOP;
    } else if (sequence->count == sequence->plan->token_limit) {
        sequence->finish_reason = FINISH_LENGTH;
    }
}

void sequence_append_given(struct sequence *sequence, token_id id,
                           const struct prediction *prediction)
{
    assert(sequence->count < sequence->plan->token_limit);
    reserve_records(sequence, sequence->count + 1);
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

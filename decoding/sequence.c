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
        .thinking = thinking_start(plan->request),
        .rule_state = memory_allocate(plan->rule_state_bytes, 1),
    };
    token_list_append(&sequence->history, plan->request->prompt, plan->request->prompt_count);
    buffer_extend(&sequence->text, 0);
    buffer_extend(&sequence->reasoning, 0);
    reserve_records(sequence, 0);
}

void sequence_free(struct sequence *sequence)
{
    token_list_free(&sequence->history);
    buffer_free(&sequence->text);
    buffer_free(&sequence->reasoning);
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
    buffer_truncate(&to->reasoning, 0);
    buffer_append(&to->reasoning, from->reasoning.data, from->reasoning.size);
    to->thinking = from->thinking;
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
    enum thinking_phase phase = sequence->thinking.phase;
    if (phase == THINKING_CLOSING ||
        (phase == THINKING_INSIDE && marker_has_token(&request->thinking->close, id))) {
        return false;
    }
    if (phase != THINKING_INSIDE && token_list_contains(&request->settings->stop_token_ids, id)) {
        return true;
    }
    return !request->settings->ignore_eos && token_list_contains(&request->vocabulary->eos_ids, id);
}

bool sequence_is_in_markers(const struct sequence *sequence)
{
    const struct decoder_request *request = sequence->plan->request;
    const struct thinking *thinking = &sequence->thinking;
    return thinking->phase == THINKING_CLOSING ||
           (thinking->phase == THINKING_OPENING && request->has_constraint &&
            thinking_needs_marker(thinking, request));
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

/* Line breaks between the thinking and the answer belong to neither. */
static bool is_gap(const struct sequence *sequence, token_id id)
{
    const struct decoder_request *request = sequence->plan->request;
    if (!sequence->thinking.has_thought || sequence->text.size > 0 || request->has_constraint) {
        return false;
    }

    size_t size = 0;
    const char *bytes = request->vocabulary->token_bytes(request->vocabulary, id, &size);
    size_t breaks = 0;
    while (breaks < size && bytes[breaks] == '\n') {
        breaks++;
    }
    return size > 0 && breaks == size;
}

static bool may_cut(const struct stop_search *search, size_t size)
{
    const struct sequence *sequence = search->context;
    return sequence->plan->may_cut(sequence->plan->judge, sequence, size);
}

/* Cuts the text at a stop string that the first `count` tokens of output have just completed. */
static bool cut_at_stop_string(struct sequence *sequence, size_t count, size_t old_size)
{
    size_t start = sequence->thinking.answer_start;
    struct stop_search search = {
        .request = sequence->plan->request,
        .ids = sequence_output_ids(sequence) + start,
        .count = count - start,
        .text = &sequence->text,
        .old_size = old_size,
        .may_cut = sequence->plan->may_cut != NULL ? may_cut : NULL,
        .context = sequence,
    };
    bool may_stop = sequence->count > (size_t)sequence->plan->request->settings->min_tokens;
    return may_stop && stop_strings_cut(&search);
}

/* Adds a token of the answer to the text, and returns whether it completed a stop string. */
static bool append_text(struct sequence *sequence, size_t position, bool is_stop_token)
{
    const struct decoder_request *request = sequence->plan->request;
    token_id id = sequence_output_ids(sequence)[position];
    if (position == sequence->thinking.answer_start && is_gap(sequence, id)) {
        sequence->thinking.answer_start++;
        return false;
    }

    size_t old_size = sequence->text.size;
    if (!is_stop_token || request->settings->include_stop_str_in_output) {
        size_t size = 0;
        const char *bytes = sequence_token_text(request->settings, request->vocabulary, id, &size);
        buffer_append(&sequence->text, bytes, size);
    }
    return cut_at_stop_string(sequence, position + 1, old_size);
}

/* Gives the last token to the thinking or the answer, and returns whether a stop string ends it. */
static bool read_last(struct sequence *sequence, bool is_stop_token)
{
    struct thinking *thinking = &sequence->thinking;
    if (thinking->phase == THINKING_ANSWER) {
        return append_text(sequence, sequence->count - 1, is_stop_token);
    }

    struct thinking_step step = {
        .request = sequence->plan->request,
        .ids = sequence_output_ids(sequence),
        .count = sequence->count,
        .is_last = is_stop_token || sequence->count == sequence->plan->token_limit,
        .reasoning = &sequence->reasoning,
        .text = &sequence->text,
    };
    thinking_read(thinking, &step);
    if (thinking->phase != THINKING_ANSWER) {
        return false;
    }

    /* The token that ended a marker may have begun the text, and tokens may have been held back. */
    bool stops = sequence->text.size > 0 && cut_at_stop_string(sequence, thinking->answer_start, 0);
    for (size_t i = thinking->answer_start; !stops && i < sequence->count; i++) {
        stops = append_text(sequence, i, is_stop_token && i + 1 == sequence->count);
    }
    return stops;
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

    bool is_stop_token = sequence_is_stop_token(sequence, id);
    if (read_last(sequence, is_stop_token) || is_stop_token) {
        sequence->finish_reason = FINISH_STOP;
    } else if (sequence->count == sequence->plan->token_limit) {
        sequence->finish_reason = FINISH_LENGTH;
    }
}

void sequence_append_from(struct sequence *sequence, const struct sequence *longer)
{
    size_t position = sequence->count;
    size_t width = sequence->plan->alternative_count;
    assert(position < longer->count);
    sequence_append(sequence, sequence_output_ids(longer)[position], NULL);

    sequence->token_logprobs[position] = longer->token_logprobs[position];
    sequence->logprob += longer->token_logprobs[position];
    memcpy(sequence->alternatives + position * width, longer->alternatives + position * width,
           width * sizeof(struct alternative));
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

void sequence_drop_answer(struct sequence *sequence)
{
    sequence->count = sequence->thinking.answer_start;
    sequence->history.count = sequence->plan->request->prompt_count + sequence->count;
    buffer_truncate(&sequence->text, 0);
    sequence->finish_reason = FINISH_LENGTH;

    sequence->logprob = 0;
    for (size_t i = 0; i < sequence->count; i++) {
        sequence->logprob += sequence->token_logprobs[i];
    }
}

void sequence_append_answer(struct sequence *sequence, const struct decoder_output *answer)
{
    size_t width = sequence->plan->alternative_count;
    reserve_records(sequence, sequence->count + answer->count);
    if (answer->token_logprobs != NULL) {
        memcpy(sequence->token_logprobs + sequence->count, answer->token_logprobs,
               answer->count * sizeof(float));
    }
    if (width > 0) {
        memcpy(sequence->alternatives + sequence->count * width, answer->alternatives,
               answer->count * width * sizeof(struct alternative));
    }

    token_list_append(&sequence->history, answer->ids, answer->count);
    sequence->count += answer->count;
    buffer_append(&sequence->text, answer->text, answer->text_size);
    sequence->logprob += answer->logprob;
    sequence->finish_reason = answer->finish_reason;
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
        .reasoning = sequence->thinking.has_thought ? buffer_string(&sequence->reasoning) : NULL,
        .reasoning_size = sequence->reasoning.size,
        .reasoning_count = sequence->thinking.answer_start,
        .logprob = sequence->logprob,
        .token_logprobs = wants_logprobs ? sequence->token_logprobs : NULL,
        .alternatives = sequence->alternatives,
        .alternative_count = plan->alternative_count,
    };
}

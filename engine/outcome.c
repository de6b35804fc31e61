#include "engine/outcome.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "base/memory.h"
#include "decoding/sequence.h"
#include "decoding/tool_calls.h"
#include "job/row.h"

/* Messages borrow what they can from the decoder; this is the memory that they need besides. */
struct scratch {
    void **blocks;
    size_t count;
    size_t capacity;
};

static void *take(struct scratch *scratch, size_t count, size_t element_bytes)
{
    scratch->blocks =
        memory_grow(scratch->blocks, &scratch->capacity, scratch->count + 1, sizeof(void *));
    scratch->blocks[scratch->count] = memory_allocate(count, element_bytes);
    return scratch->blocks[scratch->count++];
}

static void free_scratch(struct scratch *scratch)
{
    for (size_t i = 0; i < scratch->count; i++) {
        free(scratch->blocks[i]);
    }
    free(scratch->blocks);
}

static ProtobufCBinaryData spell_token(token_id id, const struct settings *settings,
                                       const struct vocabulary *vocabulary)
{
    ProtobufCBinaryData text = {0};
    text.data = (uint8_t *)sequence_token_text(settings, vocabulary, id, &text.len);
    return text;
}

static Sheaf__Alternatives *describe_alternatives(const struct alternative *best, size_t count,
                                                  const struct settings *settings,
                                                  const struct vocabulary *vocabulary,
                                                  struct scratch *scratch)
{
    Sheaf__Alternatives *message = take(scratch, 1, sizeof *message);
    sheaf__alternatives__init(message);
    message->n_ids = count;
    message->ids = take(scratch, count, sizeof *message->ids);
    message->n_texts = count;
    message->texts = take(scratch, count, sizeof *message->texts);
    message->n_logprobs = count;
    message->logprobs = take(scratch, count, sizeof *message->logprobs);

    for (size_t i = 0; i < count; i++) {
        message->texts[i] = spell_token(best[i].id, settings, vocabulary);
        message->ids[i] = best[i].id;
        message->logprobs[i] = best[i].logprob;
    }
    return message;
}

static void describe_output(Sheaf__Result *result, const struct decoder_output *output,
                            const struct settings *settings, const struct vocabulary *vocabulary,
                            struct scratch *scratch)
{
    result->finish_reason = output->finish_reason == FINISH_STOP
                                ? SHEAF__RESULT__FINISH_REASON__FINISH_STOP
                                : SHEAF__RESULT__FINISH_REASON__FINISH_LENGTH;
    result->has_text = true;
    result->text = (ProtobufCBinaryData){output->text_size, (uint8_t *)output->text};
    result->has_reasoning = output->reasoning != NULL;
    result->reasoning = (ProtobufCBinaryData){output->reasoning_size, (uint8_t *)output->reasoning};
    result->has_reasoning_tokens = output->reasoning != NULL || output->reasoning_count > 0;
    result->reasoning_tokens = (uint32_t)output->reasoning_count;
    result->n_token_ids = output->count;
    result->token_ids = (int32_t *)output->ids;
    result->completion_tokens = (uint32_t)output->count;
    result->has_logprob = true;
    result->logprob = output->logprob;
    result->has_score = output->has_score;
    result->score = output->score;

    if (output->token_logprobs != NULL) {
        result->n_token_logprobs = output->count;
        result->token_logprobs = (float *)output->token_logprobs;
    }

    size_t width = output->alternative_count;
    if (width > 0) {
        result->n_top_logprobs = output->count;
        result->top_logprobs = take(scratch, output->count, sizeof(Sheaf__Alternatives *));
        for (size_t i = 0; i < output->count; i++) {
            result->top_logprobs[i] = describe_alternatives(output->alternatives + i * width, width,
                                                            settings, vocabulary, scratch);
        }
    }
}

static void describe_choice(Sheaf__Result *result, const struct text_list *options,
                            const struct decoder_output *output, struct scratch *scratch)
{
    size_t count = output->choice_prob_count;
    Sheaf__ChoiceProb *messages = take(scratch, count, sizeof *messages);
    result->n_choice_probs = count;
    result->choice_probs = take(scratch, count, sizeof(Sheaf__ChoiceProb *));

    for (size_t i = 0; i < count; i++) {
        const struct buffer *text = &options->texts[output->choice_probs[i].index];
        sheaf__choice_prob__init(&messages[i]);
        messages[i].has_text = true;
        messages[i].text = (ProtobufCBinaryData){text->size, (uint8_t *)text->data};
        messages[i].has_probability = true;
        messages[i].probability = output->choice_probs[i].probability;
        result->choice_probs[i] = &messages[i];
    }
}

static ProtobufCBinaryData *spell_tokens(const token_id *ids, size_t count,
                                         const struct settings *settings,
                                         const struct vocabulary *vocabulary,
                                         struct scratch *scratch)
{
    ProtobufCBinaryData *texts = take(scratch, count, sizeof *texts);
    for (size_t i = 0; i < count; i++) {
        texts[i] = spell_token(ids[i], settings, vocabulary);
    }
    return texts;
}

/* OpenAI's answers show tokens as text, and results may be exported far from any tokenizer. */
static void describe_request(Sheaf__Result *result, const struct running_item *item,
                             const struct vocabulary *vocabulary, struct scratch *scratch)
{
    result->n_token_texts = result->n_token_logprobs;
    result->token_texts = spell_tokens(result->token_ids, result->n_token_texts, &item->settings,
                                       vocabulary, scratch);

    const struct token_list *prompt = &item->prompt.tokens;
    bool shows_prompt = item->row->echo || item->row->lists_prompt_logprobs;
    result->n_prompt_token_texts = shows_prompt ? prompt->count : 0;
    result->prompt_token_texts = spell_tokens(prompt->ids, result->n_prompt_token_texts,
                                              &item->settings, vocabulary, scratch);

    if (item->row->lists_prompt_logprobs || result->n_prompt_top_logprobs > 0) {
        result->n_scored_prompt_ids = prompt->count;
        result->scored_prompt_ids = prompt->ids;
    }
}

static char *take_text(struct scratch *scratch, const char *text)
{
    return memcpy(take(scratch, strlen(text) + 1, 1), text, strlen(text) + 1);
}

/* Moves the calls out of the result's text. False if the output ends inside them. */
static bool describe_calls(Sheaf__Result *result, const struct decoder_request *request,
                           const struct decoder_output *output, struct scratch *scratch)
{
    struct tool_calls calls;
    tool_calls_read(request, output, &calls);
    const struct tool_reply *reply = &calls.reply;
    result->text.data += reply->text_start;
    result->text.len = reply->text_end - reply->text_start;

    result->n_tool_calls = reply->count;
    result->tool_calls = take(scratch, reply->count, sizeof(Sheaf__ToolCall *));
    for (size_t i = 0; i < reply->count; i++) {
        Sheaf__ToolCall *call = result->tool_calls[i] = take(scratch, 1, sizeof *call);
        sheaf__tool_call__init(call);
        call->id = take(scratch, TOOL_CALL_ID_SIZE + 1, 1);
        tool_calls_id(&calls, i, call->id);
        call->name = take_text(scratch, reply->calls[i].name);
        call->arguments_json = take_text(scratch, reply->calls[i].arguments_json.data);
    }

    bool is_whole = !reply->is_cut;
    tool_calls_free(&calls);
    return is_whole;
}

static void describe_failure(Sheaf__Result *result, struct error *error, struct scratch *scratch)
{
    result->finish_reason = SHEAF__RESULT__FINISH_REASON__FINISH_ERROR;
    result->error = take(scratch, 1, sizeof *result->error);
    sheaf__error__init(result->error);
    result->error->code = (char *)error_code_name(error->code);
    result->error->message = error->message;
}

/* Marks constrained output that was cut short as failed, but keeps that output in the result. */
static void describe_incomplete(Sheaf__Result *result, const struct running_item *item,
                                struct scratch *scratch)
{
    struct error *error = take(scratch, 1, sizeof *error);
    if (result->has_reasoning && result->reasoning_tokens >= result->completion_tokens / 2) {
        error_set(error, ERROR_INCOMPLETE,
                  "the output was cut after %" PRIu32 " tokens, of which the model spent %" PRIu32
                  " on thinking; set a thinking_budget that leaves room for the answer, or raise "
                  "max_tokens",
                  result->completion_tokens, result->reasoning_tokens);
    } else if (settings_hold_calls(&item->settings) &&
               settings_constraint_count(&item->settings) == 0) {
        error_set(error, ERROR_INCOMPLETE,
                  "the output ended after %" PRIu32
                  " tokens, before its calls to tools did; raise max_tokens, or shorten the prompt",
                  result->completion_tokens);
    } else if (result->completion_tokens == item->settings.max_tokens) {
        error_set(error, ERROR_INCOMPLETE,
                  "the output was cut at max_tokens, %" PRIu32
                  "; raise max_tokens, or make the constraint allow less",
                  result->completion_tokens);
    } else {
        error_set(error, ERROR_INCOMPLETE,
                  "the output was cut at the end of the context, after %" PRIu32
                  " tokens; shorten the prompt, or make the constraint allow less",
                  result->completion_tokens);
    }
    error_prefix(error, "%s", row_place_of(item->row).text);
    describe_failure(result, error, scratch);
}

static Sheaf__Provenance describe_provenance(const struct running_item *item)
{
    Sheaf__Provenance provenance = SHEAF__PROVENANCE__INIT;
    provenance.has_seconds = true;
    provenance.seconds = (double)(clock_now_ns() - item->started_ns) * 1e-9;
    provenance.has_cached_tokens = true;
    provenance.cached_tokens = (uint32_t)size_min(item->cached_tokens, item->prompt.tokens.count);
    provenance.has_preemptions = true;
    provenance.preemptions = item->preemptions;

    if (item->state == ITEM_FINISHED) {
        struct draft_counts drafts = decoder_output_at(item->decoder, 0).drafts;
        provenance.drafter = (char *)drafts.drafter;
        provenance.has_drafted = drafts.drafter != NULL;
        provenance.drafted = (uint32_t)drafts.drafted;
        provenance.has_accepted = drafts.drafter != NULL;
        provenance.accepted = (uint32_t)drafts.accepted;
    }
    return provenance;
}

static void describe_item(Sheaf__Result *result, const struct running_item *item, uint32_t offset)
{
    sheaf__result__init(result);
    result->has_index = true;
    result->index = item->row->index;
    result->has_point_id = true;
    result->point_id = item->submitted.point_id;
    result->has_sample = true;
    result->sample = item->submitted.first_sample + offset;

    result->has_finish_reason = true;
    result->has_prompt_tokens = true;
    result->has_completion_tokens = true;
    result->has_truncated_tokens = true;
    if (item->state == ITEM_FINISHED) {
        result->prompt_tokens = (uint32_t)item->prompt.tokens.count;
        result->truncated_tokens = (uint32_t)item->prompt.truncated_tokens;
    }
}

static void describe_prompt(Sheaf__Result *result, const struct running_item *item,
                            const struct vocabulary *vocabulary, struct scratch *scratch)
{
    const struct prompt_scores *scores = decoder_prompt_scores(item->decoder);
    result->prompt_logprobs = scores->logprobs;
    result->n_prompt_logprobs = scores->logprobs != NULL ? result->prompt_tokens : 0;

    size_t width = scores->alternative_count;
    if (width == 0) {
        return;
    }
    result->n_prompt_top_logprobs = result->prompt_tokens;
    result->prompt_top_logprobs =
        take(scratch, result->prompt_tokens, sizeof(Sheaf__Alternatives *));
    for (size_t i = 0; i < result->prompt_tokens; i++) {
        result->prompt_top_logprobs[i] =
            describe_alternatives(scores->alternatives + i * width, i > 0 ? width : 0,
                                  &item->settings, vocabulary, scratch);
    }
}

/* A search that ranks its results gives sample i the output of rank i. In a job that has grown, an
 * item's samples start after those already stored. */
static void describe_sample(Sheaf__Result *result, const struct running_item *item,
                            const struct job_models *models, struct scratch *scratch)
{
    const struct vocabulary *vocabulary = models->vocabulary;
    size_t rank = settings_samples_per_item(&item->settings) > 1 ? result->sample : 0;
    size_t found = decoder_output_count(item->decoder);
    if (rank < found) {
        struct decoder_output output = decoder_output_at(item->decoder, rank);
        describe_output(result, &output, &item->settings, vocabulary, scratch);
        if (output.choice_probs != NULL) {
            describe_choice(result, &item->settings.choice, &output, scratch);
        }
        if (item->row->request_url != NULL) {
            describe_request(result, item, vocabulary, scratch);
        }

        struct decoder_request request =
            item_request(item->row, &item->settings, models, &item->prompt);
        bool ends_in_call = settings_hold_calls(&item->settings) &&
                            !describe_calls(result, &request, &output, scratch);
        if (ends_in_call || (item->must_finish && output.finish_reason == FINISH_LENGTH)) {
            describe_incomplete(result, item, scratch);
        }
        return;
    }

    struct error *error = take(scratch, 1, sizeof *error);
    error_set(error, ERROR_NO_CANDIDATES, "%s: only %zu of the search's beams finished",
              row_place_of(item->row).text, found);
    describe_failure(result, error, scratch);
}

void outcome_report(struct running_item *item, const struct job_models *models,
                    const struct engine_listener *listener)
{
    assert(item_has_ended(item));
    struct scratch scratch = {0};
    Sheaf__Provenance provenance = describe_provenance(item);
    struct engine_outcome outcome = {
        .tag = item->submitted.tag,
        .results = take(&scratch, item->submitted.sample_count, sizeof *outcome.results),
        .result_count = item->submitted.sample_count,
        .needed_bytes = item->needed_bytes,
    };

    for (uint32_t i = 0; i < outcome.result_count; i++) {
        Sheaf__Result *result = &outcome.results[i];
        describe_item(result, item, i);
        result->provenance = &provenance;

        if (item->state == ITEM_FAILED) {
            describe_failure(result, &item->error, &scratch);
        } else {
            describe_prompt(result, item, models->vocabulary, &scratch);
            describe_sample(result, item, models, &scratch);
        }
    }

    listener->finished(listener->context, &outcome);
    free_scratch(&scratch);
}

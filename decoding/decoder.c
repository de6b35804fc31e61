#include "decoding/decoder.h"

#include <assert.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "decoding/explanation.h"
#include "decoding/forethought.h"
#include "decoding/prompt_scorer.h"
#include "decoding/search/registry.h"
#include "decoding/watermark/key.h"

struct decoder {
    struct method method;
    struct prompt_scorer prompt_scorer;
    struct forethought *forethought; /* NULL unless the search needs one */
    void *search_state;              /* NULL until the search starts */
    enum decoder_state state;
};

struct hash decoder_stream(int64_t seed, const char *id, size_t id_size, uint32_t sample)
{
    struct hash stream = hash_chain_number((struct hash){0}, (uint64_t)seed);
    if (id != NULL) {
        stream = hash_chain(stream, id, id_size);
    }
    return hash_chain_number(stream, sample);
}

bool decoder_must_finish(const struct decoder_request *request)
{
    return (settings_constraint_count(request->settings) > 0 && !request->is_version_1) ||
           (settings_hold_calls(request->settings) &&
            tool_choice_forces(&request->settings->tool_choice));
}

struct decoder_demand decoder_demand_of(const struct decoder_request *request,
                                        const struct lane_model_shape shapes[LANE_MODEL_COUNT])
{
    struct decoder_demand demand = {0};
    search_for(request->settings)->add_demand(request, shapes, &demand);
    if (forethought_is_needed(request)) {
        size_t most = size_min((size_t)request->settings->max_tokens,
                               thinking_most_tokens(request->settings));
        source_add_demand(request, shapes, LANE_TARGET, 1, most, &demand);
    }
    return demand;
}

static struct sequence_plan plan_sequences(const struct method *method)
{
    const struct settings *settings = method->request.settings;
    size_t max_tokens = (size_t)settings->max_tokens;
    size_t room = source_output_limit(&method->source);
    size_t alternatives = settings->logprobs > 0 ? (size_t)settings->logprobs : 0;
    size_t vocabulary_size = method->host->shapes[LANE_TARGET].vocabulary_size;

    return (struct sequence_plan){
        .request = &method->request,
        .token_limit = size_min(max_tokens, room),
        .alternative_count = size_min(alternatives, vocabulary_size),
        .rule_state_bytes = method->chain.state_bytes,
        .may_cut = chain_may_cut,
        .judge = &method->chain,
    };
}

static bool open_method(struct method *method, struct error *error)
{
    const struct decoder_request *request = &method->request;
    size_t vocabulary_size = method->host->shapes[LANE_TARGET].vocabulary_size;
    struct rule_list rules = rule_list_for_request(request, !method->search->skips_filters);

    if (!settings_check_tokens(request->settings, vocabulary_size, error) ||
        !chain_open(&method->chain, &rules, request, error) ||
        !source_open(&method->source, request, method->host, LANE_TARGET, error)) {
        return false;
    }

    method->plan = plan_sequences(method);
    const struct buffer *watermark = &request->settings->watermark;
    return watermark->size == 0 ||
           watermark_key_load(watermark->data, &method->watermark_key, error);
}

static bool scores_prompt(const struct decoder_request *request)
{
    const struct settings *settings = request->settings;
    return settings->prompt_logprobs || (settings->max_tokens == 0 && !request->has_continuation);
}

static bool start_search(struct decoder *decoder, struct error *error)
{
    decoder->search_state = decoder->method.search->create(&decoder->method, error);
    return decoder->search_state != NULL;
}

static bool start_output(struct decoder *decoder, struct error *error)
{
    if (!forethought_is_needed(&decoder->method.request)) {
        return start_search(decoder, error);
    }
    decoder->forethought = forethought_create(&decoder->method, error);
    return decoder->forethought != NULL;
}

static bool start(struct decoder *decoder, struct error *error)
{
    struct method *method = &decoder->method;
    if (method->request.explanation != NULL) {
        source_want(&method->source, 1);
        return true;
    }
    if (scores_prompt(&method->request) && prompt_scorer_start(&decoder->prompt_scorer, method)) {
        return true;
    }
    return start_output(decoder, error);
}

struct decoder *decoder_create(const struct decoder_request *request, struct lane_host *host,
                               struct error *error)
{
    struct decoder *decoder = memory_allocate(1, sizeof *decoder);
    decoder->method.request = *request;
    decoder->method.request.holds_calls = settings_hold_calls(request->settings);
    decoder->method.request.has_constraint =
        settings_constraint_count(request->settings) > 0 || settings_hold_calls(request->settings);
    decoder->method.host = host;
    decoder->method.search = search_for(request->settings);
    decoder->method.must_finish = decoder_must_finish(request);
    decoder->state = DECODER_RUNNING;

    if (!open_method(&decoder->method, error) || !start(decoder, error)) {
        decoder_destroy(decoder);
        return NULL;
    }
    return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
    if (decoder == NULL) {
        return;
    }

    if (decoder->search_state != NULL) {
        decoder->method.search->destroy(decoder->search_state);
    }
    forethought_destroy(decoder->forethought);
    prompt_scorer_free(&decoder->prompt_scorer);
    source_close(&decoder->method.source);
    chain_close(&decoder->method.chain);
    free(decoder);
}

static enum decoder_state advance_before_search(struct decoder *decoder,
                                                struct workspace *workspace, struct error *error)
{
    struct explanation *explanation = decoder->method.request.explanation;
    enum decoder_state state = DECODER_FINISHED;
    if (explanation == NULL) {
        state = prompt_scorer_advance(&decoder->prompt_scorer, workspace, error);
    } else if (!explanation_fill(explanation, &decoder->method, workspace, error)) {
        state = DECODER_FAILED;
    }

    if (state != DECODER_FINISHED) {
        return state;
    }
    return start_output(decoder, error) ? DECODER_RUNNING : DECODER_FAILED;
}

static enum decoder_state advance_forethought(struct decoder *decoder, struct workspace *workspace,
                                              struct error *error)
{
    enum decoder_state state = forethought_advance(decoder->forethought, workspace, error);
    if (state != DECODER_FINISHED || forethought_is_cut(decoder->forethought)) {
        return state;
    }
    return start_search(decoder, error) ? DECODER_RUNNING : DECODER_FAILED;
}

static enum decoder_state advance_search(struct decoder *decoder, struct workspace *workspace,
                                         struct error *error)
{
    const struct search *search = decoder->method.search;
    enum decoder_state state = search->advance(decoder->search_state, workspace, error);
    if (state == DECODER_FINISHED && decoder->forethought != NULL) {
        struct decoder_output answer = search->output(decoder->search_state, 0);
        forethought_add_answer(decoder->forethought, &answer);
    }
    return state;
}

enum decoder_state decoder_advance(struct decoder *decoder, struct workspace *workspace,
                                   struct error *error)
{
    assert(decoder->state == DECODER_RUNNING);
    if (decoder->search_state != NULL) {
        decoder->state = advance_search(decoder, workspace, error);
    } else if (decoder->forethought != NULL) {
        decoder->state = advance_forethought(decoder, workspace, error);
    } else {
        decoder->state = advance_before_search(decoder, workspace, error);
    }
    return decoder->state;
}

size_t decoder_output_count(const struct decoder *decoder)
{
    assert(decoder->state == DECODER_FINISHED);
    const struct search *search = decoder->method.search;
    return search->output_count == NULL ? 1 : search->output_count(decoder->search_state);
}

struct decoder_output decoder_output_at(const struct decoder *decoder, size_t index)
{
    assert(index < decoder_output_count(decoder));
    if (decoder->forethought != NULL) {
        return forethought_output(decoder->forethought);
    }
    return decoder->method.search->output(decoder->search_state, index);
}

const struct prompt_scores *decoder_prompt_scores(const struct decoder *decoder)
{
    assert(decoder->state == DECODER_FINISHED);
    return &decoder->prompt_scorer.scores;
}

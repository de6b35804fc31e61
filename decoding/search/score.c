/* Scoring: nothing is chosen. The output is the request's continuation, which may be empty, and it
 * is recorded as generating it would have been, but a chunk of tokens at a time. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "decoding/search/deterministic.h"
#include "decoding/search/search.h"

struct scorer {
    struct method *method;
    struct sequence_plan plan;
    struct sequence sequence;
};

static bool is_chosen(const struct settings *settings)
{
    return settings->max_tokens == 0;
}

/* Temperature 0 is accepted, because evaluation harnesses send it with every request. */
static bool reads(const struct settings *settings, const struct setting *setting)
{
    return setting->group == SETTING_GROUP_RECORDS || strcmp(setting->name, "max_tokens") == 0 ||
           strcmp(setting->name, "truncate_prompt") == 0 || setting->group == SETTING_GROUP_TOOLS ||
           (strcmp(setting->name, "temperature") == 0 && settings->temperature == 0);
}

static void add_demand(const struct decoder_request *request,
                       const struct lane_model_shape shapes[LANE_MODEL_COUNT],
                       struct decoder_demand *demand)
{
    source_add_demand(request, shapes, LANE_TARGET, 1, request->continuation_count, demand);
}

/* The lane ends with the token before the chunk, and never needs the chunk's last. An empty chunk
 * still asks for a position, as a running decoder must. */
static void want_chunk(struct scorer *scorer)
{
    struct source *source = &scorer->method->source;
    size_t done = scorer->sequence.count;
    size_t most = source_most_wanted(source, done);
    size_t wanted = size_max(size_min(scorer->plan.token_limit - done, most), 1);

    for (size_t i = source_output_count(source); i + 1 < done + wanted; i++) {
        source_append(source, scorer->method->request.continuation[i]);
    }
    source_want(source, wanted);

    if (done < scorer->plan.token_limit) {
        source->lanes[0].lane->next_token = scorer->method->request.continuation[done + wanted - 1];
    }
}

static void *create(struct method *method, struct error *error)
{
    size_t count = method->request.continuation_count;
    size_t room = source_output_limit(&method->source);
    if (count > room) {
        error_set(error, ERROR_PROMPT_TOO_LONG,
                  "the continuation has %zu tokens, and the prompt leaves room for %zu", count,
                  room);
        return NULL;
    }

    struct scorer *scorer = memory_allocate(1, sizeof *scorer);
    scorer->method = method;
    scorer->plan = method->plan;
    scorer->plan.token_limit = count;
    sequence_init(&scorer->sequence, &scorer->plan);

    want_chunk(scorer);
    return scorer;
}

static void destroy(void *state)
{
    struct scorer *scorer = state;
    sequence_free(&scorer->sequence);
    free(scorer);
}

static enum decoder_state advance(void *state, struct workspace *workspace, struct error *error)
{
    struct scorer *scorer = state;
    struct sequence *sequence = &scorer->sequence;
    const struct method *method = scorer->method;
    const struct lane *lane = method->source.lanes[0].lane;
    size_t top_count = scorer->plan.alternative_count;

    size_t count = size_min(method->source.wanted, scorer->plan.token_limit - sequence->count);
    for (size_t row = 0; row < count; row++) {
        struct lane_position at = {method->host, lane, row};
        token_id id = method->request.continuation[sequence->count];

        struct prediction prediction;
        if (!prediction_read_token(&prediction, workspace, at, id, top_count, error)) {
            error_prefix(error, "scoring token %zu of the continuation", sequence->count + 1);
            return DECODER_FAILED;
        }
        sequence_append_given(sequence, id, &prediction);
    }

    if (sequence->count == scorer->plan.token_limit) {
        return DECODER_FINISHED;
    }
    want_chunk(scorer);
    return DECODER_RUNNING;
}

static struct decoder_output output(const void *state, size_t index)
{
    const struct scorer *scorer = state;
    assert(index == 0);

    struct decoder_output out = sequence_output(&scorer->sequence);
    bool stops = out.count > 0 && sequence_is_stop_token(&scorer->sequence, out.ids[out.count - 1]);
    out.finish_reason = stops ? FINISH_STOP : FINISH_LENGTH;
    return out;
}

const struct search search_score = {
    .name = "scoring (max_tokens 0, or a continuation)",
    .is_chosen = is_chosen,
    .reads = reads,
    .is_deterministic = deterministic_always,
    .add_demand = add_demand,
    .create = create,
    .destroy = destroy,
    .advance = advance,
    .output = output,
};

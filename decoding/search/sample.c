/* Sampling: one sequence. Greedy decoding is the case in which the temperature rule leaves a single
 * candidate.
 *
 * Each round scores the next position and those after any drafted tokens. Every token is drawn from
 * the target's own scores and the position's own noise, and the round goes on for as long as the
 * draft guessed it. So a drafter changes how many tokens a round yields, and never which. */
#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "decoding/draft/speculation.h"
#include "decoding/search/draw.h"
#include "decoding/watermark/key.h"

struct sampler {
    struct method *method;
    struct sequence sequence;
    struct speculation speculation;
    enum draft_state draft_state;
};

/* Filters are accepted even at temperature 0, because OpenAI clients send them so. */
static bool reads(const struct settings *settings, const struct setting *setting)
{
    (void)settings;
    return setting->group != SETTING_GROUP_BEAMS &&
           setting->group != SETTING_GROUP_CONTRASTIVE_SEARCH;
}

/* This is not a `needs`, with which a sweep would leave a greedy point unmarked and say nothing. */
static bool check_watermark(const struct settings *settings, struct error *error)
{
    if (settings->temperature == 0 || settings->top_k == 1) {
        return error_set(error, ERROR_BAD_SETTING,
                         "watermark has no effect with temperature 0 or top_k 1");
    }
    return watermark_key_check_name(settings->watermark.data, settings->watermark.size, error);
}

static bool check(const struct settings *settings, struct error *error)
{
    if (settings->draft_model != NULL && settings->draft_ngram > 0) {
        return error_set(error, ERROR_BAD_SETTING,
                         "draft_model and draft_ngram cannot be used together; choose one drafter");
    }
    return settings->watermark.size == 0 || check_watermark(settings, error);
}

static void add_demand(const struct decoder_request *request,
                       const struct lane_model_shape shapes[LANE_MODEL_COUNT],
                       struct decoder_demand *demand)
{
    /* The last token never enters a lane. */
    size_t output_count = (size_t)request->settings->max_tokens - 1;
    source_add_demand(request, shapes, LANE_TARGET, 1, output_count, demand);

    const struct drafter *drafter = drafter_for(request->settings);
    demand->marks_lanes = drafter != NULL;
    if (drafter != NULL && drafter->add_demand != NULL) {
        drafter->add_demand(request, shapes, output_count, demand);
    }
}

/* Once the draft is complete, asks the target to check it. */
static void follow_draft(struct sampler *sampler, enum draft_state state)
{
    sampler->draft_state = state;
    if (state == DRAFT_WAITING) {
        return;
    }

    struct source *source = &sampler->method->source;
    const struct token_list *proposals = &sampler->speculation.proposals;
    if (proposals->count > 0) {
        source_mark(source);
    } else {
        source_unmark(source);
    }

    for (size_t i = 0; i < proposals->count; i++) {
        source_append(source, proposals->ids[i]);
    }
    source_want(source, proposals->count + 1);
}

static void *create(struct method *method, struct error *error)
{
    (void)error;
    struct sampler *sampler = memory_allocate(1, sizeof *sampler);
    sampler->method = method;
    sequence_init(&sampler->sequence, &method->plan);
    speculation_init(&sampler->speculation, method);

    /* The first round has no draft: an item that ends at once never pays for one. */
    follow_draft(sampler, DRAFT_COMPLETE);
    return sampler;
}

static void destroy(void *state)
{
    struct sampler *sampler = state;
    speculation_free(&sampler->speculation);
    sequence_free(&sampler->sequence);
    free(sampler);
}

static bool draw_round(struct sampler *sampler, struct workspace *workspace, struct error *error)
{
    const struct token_list *proposals = &sampler->speculation.proposals;
    size_t accepted = 0;
    bool was_guessed = true;

    while (was_guessed && sampler->sequence.finish_reason == FINISH_NONE) {
        token_id id = 0;
        if (!draw_token(sampler->method, &sampler->method->source, accepted, &sampler->sequence,
                        workspace, &id, error)) {
            return false;
        }
        was_guessed = accepted < proposals->count && proposals->ids[accepted] == id;
        accepted += was_guessed;
    }

    speculation_settle(&sampler->speculation, accepted);
    return true;
}

static enum decoder_state advance(void *state, struct workspace *workspace, struct error *error)
{
    struct sampler *sampler = state;
    const struct sequence *sequence = &sampler->sequence;
    if (sampler->draft_state == DRAFT_WAITING) {
        follow_draft(sampler, speculation_resume(&sampler->speculation, workspace));
        return DECODER_RUNNING;
    }

    if (!draw_round(sampler, workspace, error)) {
        return DECODER_FAILED;
    }
    if (sequence->finish_reason != FINISH_NONE) {
        return DECODER_FINISHED;
    }

    /* The lanes are right up to the last token drawn, which the draft missed or did not reach. */
    source_truncate(&sampler->method->source, sequence->count - 1);
    source_append(&sampler->method->source, sequence_output_ids(sequence)[sequence->count - 1]);
    follow_draft(sampler, speculation_begin(&sampler->speculation, sequence));
    return DECODER_RUNNING;
}

static struct decoder_output output(const void *state, size_t index)
{
    const struct sampler *sampler = state;
    assert(index == 0);

    struct decoder_output result = sequence_output(&sampler->sequence);
    result.drafts = sampler->speculation.counts;
    return result;
}

const struct search search_sample = {
    .name = "sampling",
    .reads = reads,
    .check = check,
    .is_deterministic = rule_list_is_deterministic,
    .draws_each_token = true,
    .add_demand = add_demand,
    .create = create,
    .destroy = destroy,
    .advance = advance,
    .output = output,
};

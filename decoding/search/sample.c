/* Sampling: one sequence, a token at a time. Greedy decoding is the case in which the temperature
 * rule leaves a single candidate. */
#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "decoding/search/draw.h"

struct sampler {
    struct method *method;
    struct sequence sequence;
};

static bool is_chosen(const struct settings *settings)
{
    (void)settings;
    return true;
}

/* Filters are accepted even at temperature 0, because OpenAI clients send them so. */
static bool reads(const struct settings *settings, const struct setting *setting)
{
    (void)settings;
    return setting->group != SETTING_GROUP_BEAMS &&
           setting->group != SETTING_GROUP_CONTRASTIVE_SEARCH;
}

static bool is_deterministic(const struct settings *settings)
{
    return settings->temperature == 0 || settings->top_k == 1;
}

static void add_demand(const struct decoder_request *request,
                       const struct lane_model_shape shapes[LANE_MODEL_COUNT],
                       struct decoder_demand *demand)
{
    /* The last token never enters a lane. */
    size_t output_count = (size_t)request->settings->max_tokens - 1;
    source_add_demand(request, shapes, LANE_TARGET, 1, output_count, demand);
}

static void *create(struct method *method, struct error *error)
{
    (void)error;
    struct sampler *sampler = memory_allocate(1, sizeof *sampler);
    sampler->method = method;
    sequence_init(&sampler->sequence, &method->plan);

    source_want(&method->source, 1);
    return sampler;
}

static void destroy(void *state)
{
    struct sampler *sampler = state;
    sequence_free(&sampler->sequence);
    free(sampler);
}

static enum decoder_state advance(void *state, struct workspace *workspace, struct error *error)
{
    struct sampler *sampler = state;
    struct source *source = &sampler->method->source;

    token_id id = 0;
    if (!draw_token(sampler->method, source, 0, &sampler->sequence, workspace, &id, error)) {
        return DECODER_FAILED;
    }
    if (sampler->sequence.finish_reason != FINISH_NONE) {
        return DECODER_FINISHED;
    }

    source_append(source, id);
    source_want(source, 1);
    return DECODER_RUNNING;
}

static size_t output_count(const void *state)
{
    (void)state;
    return 1;
}

static struct decoder_output output(const void *state, size_t index)
{
    const struct sampler *sampler = state;
    assert(index == 0);
    return sequence_output(&sampler->sequence);
}

const struct search search_sample = {
    .name = "sampling",
    .is_chosen = is_chosen,
    .reads = reads,
    .is_deterministic = is_deterministic,
    .add_demand = add_demand,
    .create = create,
    .destroy = destroy,
    .advance = advance,
    .output_count = output_count,
    .output = output,
};

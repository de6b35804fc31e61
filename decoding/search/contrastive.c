/* Contrastive search (Su et al., 2022): of the top_k likeliest tokens, take the one that best
 * trades its probability against the likeness of its hidden state to an earlier one.
 *
 * Each candidate runs in a fork, which gives both its hidden state and the logits after it, so a
 * token takes one step. Before that, the prompt is fed in pieces to collect its hidden states. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/exact.h"
#include "base/memory.h"
#include "decoding/search/deterministic.h"
#include "decoding/search/search.h"

enum {
    MOST_CANDIDATES = SETTINGS_MAX_BEAMS
};

struct contrastive {
    struct method *method;
    struct sequence sequence;

    /* The hidden state of each position so far, scaled to length 1. */
    float *directions; /* [prompt_count + token_limit][hidden_size] */
    size_t direction_count;
    size_t direction_bytes;
    size_t hidden_size;

    /* Source i holds the sequence and then candidate i. Until there are any, the first holds as
     * much of the prompt as has been fed. */
    struct source sources[MOST_CANDIDATES];
    struct alternative candidates[MOST_CANDIDATES];
    size_t candidate_count;

    /* What the candidates came from. It reads a copy, since a lane's logits last for one step. */
    struct prediction prediction;
    float *logits;
};

static bool is_chosen(const struct settings *settings)
{
    return settings->penalty_alpha > 0;
}

static bool reads(const struct settings *settings, const struct setting *setting)
{
    return setting->group == SETTING_GROUP_CONTRASTIVE_SEARCH ||
           strcmp(setting->name, "top_k") == 0 || deterministic_reads(settings, setting);
}

static bool check(const struct settings *settings, struct error *error)
{
    if (settings->top_k < 2 || settings->top_k > MOST_CANDIDATES) {
        return error_set(error, ERROR_BAD_SETTING,
                         "penalty_alpha needs a top_k from 2 to %d, not %" PRId64, MOST_CANDIDATES,
                         settings->top_k);
    }
    return true;
}

static void add_demand(const struct decoder_request *request,
                       const struct lane_model_shape shapes[LANE_MODEL_COUNT],
                       struct decoder_demand *demand)
{
    const struct settings *settings = request->settings;
    source_add_demand(request, shapes, LANE_TARGET, (size_t)settings->top_k,
                      (size_t)settings->max_tokens, demand);
}

static struct lane *main_lane(const struct source *source)
{
    return source->lanes[0].lane;
}

/* Asks for the hidden states of the next piece of the prompt and, with the last, for scores. */
static void feed_prompt(struct contrastive *search)
{
    const struct decoder_request *request = &search->method->request;
    struct lane *lane = main_lane(&search->sources[0]);
    size_t fed = lane->tokens.count;
    size_t most = lane_most_wanted(&search->method->host->shapes[LANE_TARGET], fed + 1);
    size_t count = size_min(request->prompt_count - fed, most);

    token_list_append(&lane->tokens, request->prompt + fed, count);
    lane->wanted_hidden = count;
    if (lane->tokens.count == request->prompt_count) {
        source_want(&search->sources[0], 1);
    }
}

static void *create(struct method *method, struct error *error)
{
    const struct lane_model_shape *shape = &method->host->shapes[LANE_TARGET];
    size_t positions = method->request.prompt_count + method->plan.token_limit;
    size_t direction_bytes = positions * shape->hidden_size * sizeof(float);
    float *directions = memory_map(direction_bytes, error);
    if (directions == NULL) {
        return NULL;
    }

    struct contrastive *search = memory_allocate(1, sizeof *search);
    search->method = method;
    search->directions = directions;
    search->direction_bytes = direction_bytes;
    search->hidden_size = shape->hidden_size;
    search->logits = memory_allocate(shape->vocabulary_size, sizeof *search->logits);
    sequence_init(&search->sequence, &method->plan);

    search->sources[0] = method->source;
    method->source = (struct source){0};
    method->host->truncate(method->host, main_lane(&search->sources[0]),
                           method->prompt_hidden_count);
    feed_prompt(search);
    return search;
}

static void destroy(void *state)
{
    struct contrastive *search = state;
    for (size_t i = 0; i < MOST_CANDIDATES; i++) {
        source_close(&search->sources[i]);
    }

    sequence_free(&search->sequence);
    free(search->logits);
    memory_unmap(search->directions, search->direction_bytes);
    free(search);
}

/* 0 for a zero vector, which is then like no other. */
static float inverse_length(const struct score_kernels *kernels, const float *vector, size_t size)
{
    float square = kernels->dot(vector, vector, size);
    return square > 0 ? 1 / sqrtf(square) : 0;
}

static void remember(struct contrastive *search, const struct score_kernels *kernels,
                     const float *hidden)
{
    float *direction = search->directions + search->direction_count++ * search->hidden_size;
    float scale = inverse_length(kernels, hidden, search->hidden_size);
    for (size_t i = 0; i < search->hidden_size; i++) {
        direction[i] = hidden[i] * scale;
    }
}

static void remember_prompt(struct contrastive *search, const struct score_kernels *kernels)
{
    const struct method *method = search->method;
    while (search->direction_count < method->prompt_hidden_count) {
        remember(search, kernels,
                 method->prompt_hidden + search->direction_count * search->hidden_size);
    }

    const struct lane *lane = main_lane(&search->sources[0]);
    size_t count = lane->tokens.count - search->direction_count;
    for (size_t i = 0; i < count; i++) {
        remember(search, kernels, lane->hidden + i * lane->hidden_stride);
    }
}

/* For each candidate, the largest cosine between its hidden state and an earlier one. */
static void measure_likeness(const struct contrastive *search, const struct score_kernels *kernels,
                             float *likeness)
{
    size_t size = search->hidden_size;
    for (size_t i = 0; i < search->candidate_count; i++) {
        likeness[i] = -INFINITY;
    }

    /* The directions outgrow the cache, so each is read once, for all the candidates. */
    for (size_t position = 0; position < search->direction_count; position++) {
        const float *direction = search->directions + position * size;
        for (size_t i = 0; i < search->candidate_count; i++) {
            float product = kernels->dot(direction, main_lane(&search->sources[i])->hidden, size);
            likeness[i] = product > likeness[i] ? product : likeness[i];
        }
    }

    for (size_t i = 0; i < search->candidate_count; i++) {
        likeness[i] *= inverse_length(kernels, main_lane(&search->sources[i])->hidden, size);
    }
}

static bool choose(const struct contrastive *search, const struct score_kernels *kernels,
                   size_t *out, struct error *error)
{
    float likeness[MOST_CANDIDATES];
    measure_likeness(search, kernels, likeness);

    const struct alternative *candidates = search->candidates;
    double alpha = search->method->request.settings->penalty_alpha;
    double best = -INFINITY;
    *out = 0;

    for (size_t i = 0; i < search->candidate_count; i++) {
        double value = (1 - alpha) * exact_exp(candidates[i].logprob) - alpha * likeness[i];
        if (!isfinite(value)) {
            return error_set(error, ERROR_BAD_LOGITS,
                             "the model's hidden states hold NaN or infinity");
        }
        if (value > best || (value == best && candidates[i].id < candidates[*out].id)) {
            best = value;
            *out = i;
        }
    }
    return true;
}

/* Adds the best candidate to the sequence, and keeps only its source, as the first. */
static bool accept_best(struct contrastive *search, const struct score_kernels *kernels,
                        struct error *error)
{
    size_t chosen = 0;
    if (!choose(search, kernels, &chosen, error)) {
        return false;
    }

    token_id id = search->candidates[chosen].id;
    chain_accept(&search->method->chain, &search->sequence, NULL, id);
    sequence_append(&search->sequence, id, &search->prediction);
    chain_finish(&search->method->chain, &search->sequence);
    remember(search, kernels, main_lane(&search->sources[chosen])->hidden);

    struct source kept = search->sources[chosen];
    search->sources[chosen] = (struct source){0};
    for (size_t i = 0; i < search->candidate_count; i++) {
        source_close(&search->sources[i]);
    }
    search->sources[0] = kept;
    return true;
}

/* Finds the candidates that follow the first source, and gives each a source of its own. */
static bool propose(struct contrastive *search, struct workspace *workspace, struct error *error)
{
    const struct method *method = search->method;
    struct prediction *prediction = &search->prediction;
    struct candidates set;
    if (!source_score(&search->sources[0], 0, workspace, &set, prediction, error) ||
        !chain_apply(&method->chain, &search->sequence, &set, error)) {
        return false;
    }

    memcpy(search->logits, prediction->logits, prediction->count * sizeof *search->logits);
    prediction->logits = search->logits;

    candidates_normalise(&set);
    search->candidate_count =
        candidates_top(&set, (size_t)method->request.settings->top_k, search->candidates);

    for (size_t i = 1; i < search->candidate_count; i++) {
        source_fork(&search->sources[i], &search->sources[0]);
    }
    for (size_t i = 0; i < search->candidate_count; i++) {
        source_append(&search->sources[i], search->candidates[i].id);
        source_want(&search->sources[i], 1);
        main_lane(&search->sources[i])->wanted_hidden = 1;
    }
    return true;
}

static enum decoder_state fail(const struct contrastive *search, struct error *error)
{
    error_prefix(error, "generating token %zu", search->sequence.count + 1);
    return DECODER_FAILED;
}

static enum decoder_state advance(void *state, struct workspace *workspace, struct error *error)
{
    struct contrastive *search = state;
    size_t prompt_count = search->method->request.prompt_count;

    if (search->direction_count < prompt_count) {
        remember_prompt(search, workspace->kernels);
    } else if (!accept_best(search, workspace->kernels, error)) {
        return fail(search, error);
    }

    if (search->direction_count < prompt_count) {
        feed_prompt(search);
        return DECODER_RUNNING;
    }
    if (search->sequence.finish_reason != FINISH_NONE) {
        return DECODER_FINISHED;
    }
    return propose(search, workspace, error) ? DECODER_RUNNING : fail(search, error);
}

static struct decoder_output output(const void *state, size_t index)
{
    (void)index;
    const struct contrastive *search = state;
    return sequence_output(&search->sequence);
}

const struct search search_contrastive = {
    .name = "contrastive search",
    .is_chosen = is_chosen,
    .reads = reads,
    .check = check,
    .is_deterministic = deterministic_always,
    .skips_filters = true,
    .reads_prompt_hidden = true,
    .add_demand = add_demand,
    .create = create,
    .destroy = destroy,
    .advance = advance,
    .output = output,
};

#include "decoding/source/source.h"

#include <assert.h>
#include <math.h>

#include "base/bounds.h"
#include "base/memory.h"

extern const struct source_stage stage_plain;
extern const struct source_stage stage_guidance;
extern const struct source_stage stage_contrast;

/* In the order applied. */
static const struct source_stage *const registry[] = {
    &stage_plain,
    &stage_guidance,
    &stage_contrast,
};

static_assert(ARRAY_LENGTH(registry) <= SOURCE_MAX_LANES, "a source must hold every stage");

static enum lane_model model_of(const struct source_stage *stage, enum lane_model main_model)
{
    return stage->model == LANE_TARGET ? main_model : stage->model;
}

static bool has_token(const struct source *source, const struct lane *lane, token_id id)
{
    return (size_t)id < source->host->shapes[lane->model].vocabulary_size;
}

static bool check_ids(const struct source *source, const struct source_lane *entry,
                      struct error *error)
{
    const struct lane *lane = entry->lane;
    for (size_t i = 0; i < lane->tokens.count; i++) {
        if (!has_token(source, lane, lane->tokens.ids[i])) {
            return error_set(error, ERROR_BAD_TOKEN,
                             "the %s has the token id %d, outside its model's vocabulary of %zu",
                             entry->stage->name, lane->tokens.ids[i],
                             source->host->shapes[lane->model].vocabulary_size);
        }
    }
    return true;
}

static bool open_lane(struct source *source, const struct source_stage *stage,
                      const struct decoder_request *request, enum lane_model model,
                      struct error *error)
{
    struct lane *lane = source->host->open(source->host, model);
    struct source_lane *entry = &source->lanes[source->lane_count++];
    *entry = (struct source_lane){.stage = stage, .lane = lane};
    stage->write_prompt(request, &lane->tokens);
    if (!check_ids(source, entry, error)) {
        return false;
    }

    size_t count = lane->tokens.count;
    size_t context = source->host->shapes[model].context_length;
    assert(count > 0);
    if (count > context || (count == context && request->settings->max_tokens > 0)) {
        return error_set(error, ERROR_PROMPT_TOO_LONG,
                         "the %s has %zu tokens, which leaves no room in a context of %zu",
                         stage->name, count, context);
    }

    entry->prompt_count = count;
    token_list_reserve(&lane->tokens,
                       size_min(count + (size_t)request->settings->max_tokens, context));
    return true;
}

bool source_open(struct source *source, const struct decoder_request *request,
                 struct lane_host *host, enum lane_model model, struct error *error)
{
    *source = (struct source){.settings = request->settings, .host = host};

    for (size_t i = 0; i < ARRAY_LENGTH(registry); i++) {
        const struct source_stage *stage = registry[i];
        if (stage->is_active(request->settings) &&
            !open_lane(source, stage, request, model_of(stage, model), error)) {
            source_close(source);
            return false;
        }
    }
    return true;
}

void source_close(struct source *source)
{
    for (size_t i = 0; i < source->lane_count; i++) {
        source->host->release(source->host, source->lanes[i].lane);
    }
    *source = (struct source){0};
}

void source_fork(struct source *to, const struct source *from)
{
    *to = *from;
    to->wanted = 0;
    for (size_t i = 0; i < from->lane_count; i++) {
        to->lanes[i].lane = from->host->fork(from->host, from->lanes[i].lane);
    }
}

size_t source_output_count(const struct source *source)
{
    return source->lanes[0].lane->tokens.count - source->lanes[0].prompt_count;
}

size_t source_output_limit(const struct source *source)
{
    size_t limit = SIZE_MAX;
    for (size_t i = 0; i < source->lane_count; i++) {
        const struct source_lane *entry = &source->lanes[i];
        size_t context = source->host->shapes[entry->lane->model].context_length;
        limit = size_min(limit, context - entry->prompt_count);
    }
    return limit;
}

void source_append(struct source *source, token_id id)
{
    assert(source_output_count(source) < source_output_limit(source));
    for (size_t i = 0; i < source->lane_count; i++) {
        struct lane *lane = source->lanes[i].lane;
        token_list_push(&lane->tokens, has_token(source, lane, id) ? id : 0);
    }
}

void source_mark(struct source *source)
{
    for (size_t i = 0; i < source->lane_count; i++) {
        source->lanes[i].lane->mark = source->lanes[i].lane->tokens.count;
    }
}

void source_unmark(struct source *source)
{
    for (size_t i = 0; i < source->lane_count; i++) {
        source->lanes[i].lane->mark = 0;
    }
}

void source_truncate(struct source *source, size_t output_count)
{
    assert(output_count <= source_output_count(source));
    for (size_t i = 0; i < source->lane_count; i++) {
        const struct source_lane *entry = &source->lanes[i];
        source->host->truncate(source->host, entry->lane, entry->prompt_count + output_count);
    }
}

void source_absorb_output(struct source *source)
{
    for (size_t i = 0; i < source->lane_count; i++) {
        source->lanes[i].prompt_count = source->lanes[i].lane->tokens.count;
    }
}

size_t source_most_wanted(const struct source *source, size_t output_count)
{
    size_t most = LANE_MAX_WANTED;
    for (size_t i = 0; i < source->lane_count; i++) {
        const struct source_lane *entry = &source->lanes[i];
        const struct lane_model_shape *shape = &source->host->shapes[entry->lane->model];
        most = size_min(most, lane_most_wanted(shape, entry->prompt_count + output_count));
    }
    return most;
}

void source_want(struct source *source, size_t positions)
{
    assert(positions <= LANE_MAX_WANTED && positions <= source_output_count(source) + 1);
    source->wanted = positions;
    for (size_t i = 0; i < source->lane_count; i++) {
        source->lanes[i].lane->wanted_logits = positions;
    }
}

bool source_score(const struct source *source, size_t position, struct workspace *workspace,
                  struct candidates *set, struct prediction *prediction, struct error *error)
{
    assert(position < source->wanted);
    const struct lane_model_shape *shapes = source->host->shapes;

    /* Models of one tokenizer may be padded differently; only ids that all have can be chosen. */
    *set =
        (struct candidates){.workspace = workspace, .count = shapes[LANE_TARGET].vocabulary_size};
    for (size_t i = 0; i < source->lane_count; i++) {
        set->count = size_min(set->count, shapes[source->lanes[i].lane->model].vocabulary_size);
    }

    for (size_t i = 0; i < source->lane_count; i++) {
        struct lane_position at = {source->host, source->lanes[i].lane, position};
        struct prediction own;
        if (!prediction_read_row(&own, workspace, at, error)) {
            return false;
        }
        if (i == 0) {
            *prediction = own;
        }

        source->lanes[i].stage->apply(source->settings, &own, set);
        if (!isfinite(set->best)) {
            return error_set(error, ERROR_BAD_LOGITS, "the scores after the %s are not finite",
                             source->lanes[i].stage->name);
        }
    }
    return true;
}

bool source_read_summary(const struct source *source, size_t position, size_t top_count,
                         const struct workspace *workspace, struct prediction *prediction)
{
    assert(position < source->wanted);
    struct lane_position at = {source->host, source->lanes[0].lane, position};

    return source->lane_count == 1 &&
           prediction_read_summary(prediction, workspace, at, top_count) &&
           prediction->count <= source->host->shapes[LANE_TARGET].vocabulary_size;
}

bool source_needs_normalising(const struct source *source)
{
    const struct source_stage *last = source->lanes[source->lane_count - 1].stage;
    return last->sums_as_is == NULL || !last->sums_as_is(source->settings);
}

void source_add_demand(const struct decoder_request *request,
                       const struct lane_model_shape shapes[LANE_MODEL_COUNT],
                       enum lane_model model, size_t copies, size_t output_count,
                       struct decoder_demand *demand)
{
    for (size_t i = 0; i < ARRAY_LENGTH(registry); i++) {
        const struct source_stage *stage = registry[i];
        if (!stage->is_active(request->settings)) {
            continue;
        }

        struct token_list prompt = {0};
        stage->write_prompt(request, &prompt);

        enum lane_model own = model_of(stage, model);
        size_t positions = size_min(prompt.count + output_count, shapes[own].context_length);
        demand->lanes[own] += copies;
        demand->positions[own] += copies * positions;
        demand->repeated[own] += (copies - 1) * size_min(prompt.count, positions);
        token_list_free(&prompt);
    }
}

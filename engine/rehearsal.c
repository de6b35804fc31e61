#include "engine/rehearsal.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "decoding/decoder.h"
#include "engine/item.h"
#include "engine/station.h"
#include "grammar/matcher_pool.h"
#include "job/plan.h"
#include "job/render/render.h"
#include "text/tokenizer/escape.h"

struct rehearsal {
    const Sheaf__JobHeader *header;
    struct job_plan *plan;
    struct job_models *models;
    struct matcher_pool *matchers; /* of those models' vocabulary */

    /* Bytes of KV cache, as if nothing were shared. */
    size_t largest_item_bytes;
    size_t largest_sequence_bytes;
    double total_bytes;
};

/* A host whose lanes hold tokens, and are never computed. */

static struct lane *open_lane(struct lane_host *host, enum lane_model model)
{
    (void)host;
    struct lane *lane = memory_allocate(1, sizeof *lane);
    lane->model = model;
    return lane;
}

static struct lane *fork_lane(struct lane_host *host, const struct lane *lane)
{
    struct lane *copy = open_lane(host, lane->model);
    token_list_append(&copy->tokens, lane->tokens.ids, lane->tokens.count);
    return copy;
}

static void truncate_lane(struct lane_host *host, struct lane *lane, size_t count)
{
    (void)host;
    lane->tokens.count = count;
}

static void release_lane(struct lane_host *host, struct lane *lane)
{
    (void)host;
    token_list_free(&lane->tokens);
    free(lane);
}

struct rehearsal *rehearsal_open(const Sheaf__JobHeader *header, struct error *error)
{
    struct rehearsal *rehearsal = memory_allocate(1, sizeof *rehearsal);
    rehearsal->header = header;
    rehearsal->plan = job_plan_create(header, error);
    if (!rehearsal->plan || !rehearsal_refresh(rehearsal, error)) {
        rehearsal_close(rehearsal);
        return NULL;
    }
    return rehearsal;
}

void rehearsal_close(struct rehearsal *rehearsal)
{
    if (rehearsal) {
        matcher_pool_free(rehearsal->matchers);
        job_models_close(rehearsal->models);
        job_plan_free(rehearsal->plan);
        free(rehearsal);
    }
}

static size_t row_name_count(const Sheaf__Seal *seal)
{
    size_t count = 0;
    for (size_t i = 0; i < seal->n_models; i++) {
        count += seal->models[i]->n_row_names;
    }
    return count;
}

bool rehearsal_refresh(struct rehearsal *rehearsal, struct error *error)
{
    const Sheaf__Seal *seal = rehearsal->header->seal;
    if (rehearsal->models && row_name_count(rehearsal->models->seal) == row_name_count(seal)) {
        return true;
    }

    matcher_pool_free(rehearsal->matchers);
    rehearsal->matchers = NULL;
    job_models_close(rehearsal->models);
    rehearsal->models = job_models_inspect(seal, NULL, error);
    if (!rehearsal->models) {
        return false;
    }

    const struct job_models *models = rehearsal->models;
    rehearsal->matchers = matcher_pool_create(
        models->vocabulary, models->models[JOB_TARGET_MODEL].shape.vocabulary_size);
    return true;
}

/* The models that play an item's parts. */
struct stand_in {
    struct lane_host host;
    size_t block_bytes[LANE_MODEL_COUNT];
};

static struct stand_in cast_parts(const struct job_models *models, const Sheaf__Row *row,
                                  const struct settings *settings)
{
    struct stand_in cast = {.host = {.open = open_lane,
                                     .fork = fork_lane,
                                     .truncate = truncate_lane,
                                     .release = release_lane}};

    for (enum lane_model part = 0; part < LANE_MODEL_COUNT; part++) {
        size_t position = 0;
        if (job_models_find(models, row, settings, part, &position)) {
            const struct model_shape *shape = &models->models[position].shape;
            cast.host.shapes[part] = lane_set_shape_of(shape);
            cast.block_bytes[part] = shape->block_bytes;
        }
    }
    return cast;
}

static void count_cache(struct rehearsal *rehearsal, const struct stand_in *cast,
                        const struct decoder_request *request, uint32_t item_count)
{
    struct decoder_demand demand = decoder_demand(request, cast->host.shapes);
    size_t bytes = 0;
    for (enum lane_model part = 0; part < LANE_MODEL_COUNT; part++) {
        bytes += item_demanded_blocks(&demand, part) * cast->block_bytes[part];
    }

    size_t sequence_bytes = size_divide_up(bytes, size_max(demand.lanes[LANE_TARGET], 1));
    rehearsal->largest_item_bytes = size_max(rehearsal->largest_item_bytes, bytes);
    rehearsal->largest_sequence_bytes = size_max(rehearsal->largest_sequence_bytes, sequence_bytes);
    rehearsal->total_bytes += (double)bytes * item_count;
}

static struct rehearsed_item describe(const struct decoder_request *request, size_t context_length)
{
    const struct settings *settings = request->settings;
    size_t room = context_length - request->prompt_count;
    return (struct rehearsed_item){
        .prompt_tokens = request->prompt_count,
        .most_output_tokens =
            size_min((size_t)settings->max_tokens, room) + request->continuation_count,
        .records_per_token =
            settings->logprobs == SETTINGS_NO_LOGPROBS ? 0 : (size_t)settings->logprobs + 1,
        .has_prompt_logprobs = settings->prompt_logprobs,
    };
}

bool rehearsal_try(struct rehearsal *rehearsal, const Sheaf__Row *row, uint32_t point_id,
                   uint32_t item_count, struct rehearsed_item *out, struct error *error)
{
    struct settings settings;
    if (!job_plan_settings(rehearsal->plan, point_id, row, &settings, error)) {
        return false;
    }

    struct rendered_prompt prompt = {0};
    bool ok = render_row(rehearsal->models, row, &settings, &prompt, error);
    if (ok) {
        struct stand_in cast = cast_parts(rehearsal->models, row, &settings);
        struct decoder_request request = item_request(row, &settings, rehearsal->models, &prompt);
        request.matchers = rehearsal->matchers;
        struct decoder *decoder = decoder_create(&request, &cast.host, error);
        ok = decoder || error_prefix(error, "line %" PRIu64, row->line);
        decoder_destroy(decoder);

        if (ok) {
            count_cache(rehearsal, &cast, &request, item_count);
            *out = describe(&request, cast.host.shapes[LANE_TARGET].context_length);
        }
    }

    rendered_prompt_free(&prompt);
    settings_free(&settings);
    return ok;
}

static size_t count_plain_spellings(const struct tokenizer *tokenizer,
                                    const struct rehearsed_prompt *prompt)
{
    /* Generated text leaves out the special tokens, so what it spells is plain. */
    struct buffer text = {0};
    for (size_t i = 0; i < prompt->tokens.count; i++) {
        size_t size = 0;
        const char *bytes = tokenizer_token_bytes(tokenizer, prompt->tokens.ids[i], &size);
        buffer_append(&text, bytes, size);
    }

    size_t count = escape_count_special_tokens(tokenizer, text.data, text.size);
    buffer_free(&text);
    return count;
}

bool rehearsal_render(const struct rehearsal *rehearsal, const Sheaf__Row *row, uint32_t point_id,
                      struct rehearsed_prompt *out, struct error *error)
{
    struct settings settings;
    struct rendered_prompt prompt = {0};
    bool ok = job_plan_settings(rehearsal->plan, point_id, row, &settings, error) &&
              render_row(rehearsal->models, row, &settings, &prompt, error);
    token_list_append(&out->tokens, prompt.tokens.ids, prompt.tokens.count);
    token_list_append(&out->tokens, prompt.continuation.ids, prompt.continuation.count);

    const struct tokenizer *tokenizer = rehearsal->models->tokenizer;
    struct buffer bytes = {0};
    tokenizer_decode(tokenizer, out->tokens.ids, out->tokens.count, &bytes);
    utf8_append_repaired(&out->text, buffer_string(&bytes), bytes.size);
    out->plain_spellings = count_plain_spellings(tokenizer, out);

    buffer_free(&bytes);
    rendered_prompt_free(&prompt);
    settings_free(&settings);
    return ok;
}

struct memory_need rehearsal_memory(const struct rehearsal *rehearsal, size_t max_batch)
{
    struct batching batching = stations_batching(max_batch, false);
    size_t batch = batching.max_lanes;
    size_t fixed_bytes = stations_estimate_bytes(rehearsal->models, batching);

    size_t busiest =
        size_max(batch * rehearsal->largest_sequence_bytes, rehearsal->largest_item_bytes);
    return (struct memory_need){
        .least_bytes = fixed_bytes + rehearsal->largest_item_bytes,
        .full_batch_bytes = fixed_bytes + (size_t)fmin((double)busiest, rehearsal->total_bytes),
    };
}

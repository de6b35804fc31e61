#include "engine/dry_run.h"

#include <math.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "decoding/decoder.h"
#include "engine/item.h"
#include "engine/model_set.h"
#include "job/plan.h"
#include "job/render/render.h"
#include "job/row.h"
#include "text/tokenizer/escape.h"

struct engine_dry_run {
    const Sheaf__JobHeader *header;
    struct batching batching;
    struct job_plan *plan;
    struct job_models *models;
    struct variant_context *variants;

    /* Bytes of KV cache and recurrent states, as if nothing were shared. */
    size_t largest_item_bytes;
    size_t largest_sequence_bytes; /* after its prompt */
    size_t largest_chunk_bytes;    /* what it takes beyond that, while a prompt is computed */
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

struct engine_dry_run *engine_dry_run_open(const Sheaf__JobHeader *header, size_t max_batch,
                                           struct error *error)
{
    struct engine_dry_run *dry_run = memory_allocate(1, sizeof *dry_run);
    dry_run->header = header;
    dry_run->batching = model_set_batching(max_batch, false);
    dry_run->plan = job_plan_create(header, error);
    if (!dry_run->plan || !engine_dry_run_refresh(dry_run, error)) {
        engine_dry_run_close(dry_run);
        return NULL;
    }
    return dry_run;
}

void engine_dry_run_close(struct engine_dry_run *dry_run)
{
    if (dry_run) {
        variant_contexts_free(dry_run->variants);
        job_models_close(dry_run->models);
        job_plan_free(dry_run->plan);
        free(dry_run);
    }
}

bool engine_dry_run_refresh(struct engine_dry_run *dry_run, struct error *error)
{
    const Sheaf__Seal *seal = dry_run->header->seal;
    if (job_models_are_current(dry_run->models, seal)) {
        return true;
    }

    variant_contexts_free(dry_run->variants);
    dry_run->variants = NULL;
    if (!job_models_refresh(&dry_run->models, seal, error)) {
        return false;
    }

    dry_run->variants = variant_contexts_create(dry_run->models);
    return true;
}

/* The shapes of an item's models, by role. */
struct dry_host {
    struct lane_host host;
    struct cache_shape caches[LANE_MODEL_COUNT];
};

static struct dry_host create_host(const struct job_models *models, const Sheaf__Row *row,
                                   const struct settings *settings)
{
    struct dry_host dry = {.host = {.open = open_lane,
                                    .fork = fork_lane,
                                    .truncate = truncate_lane,
                                    .release = release_lane}};

    for (enum lane_model role = 0; role < LANE_MODEL_COUNT; role++) {
        struct model_choice choice;
        if (job_models_find(models, row, settings, role, &choice)) {
            const struct model_shape *shape = &models->models[choice.model].shape;
            dry.host.shapes[role] = lane_set_shape_of(shape, choice.adapter);
            dry.caches[role] = shape->cache;
        }
    }
    return dry;
}

static size_t demanded_bytes(const struct dry_host *dry, const struct decoder_demand *demand,
                             size_t max_rows)
{
    size_t bytes = 0;
    for (enum lane_model role = 0; role < LANE_MODEL_COUNT; role++) {
        for (size_t i = 0; i < dry->caches[role].group_count; i++) {
            const struct cache_group *group = &dry->caches[role].groups[i];
            bytes += item_demanded_blocks(demand, role, group, max_rows) * group->block_bytes;
        }
    }
    return bytes;
}

static void count_cache(struct engine_dry_run *dry_run, const struct dry_host *dry,
                        const struct decoder_request *request, uint32_t item_count)
{
    struct decoder_demand demand = decoder_demand_of(request, dry->host.shapes);
    struct state_demand states = {0};
    for (enum lane_model role = 0; role < LANE_MODEL_COUNT; role++) {
        item_add_state_demand(&demand, role, &dry->caches[role], &states);
    }

    size_t bytes = demanded_bytes(dry, &demand, dry_run->batching.max_rows) + states.most_bytes;
    size_t steady_bytes = demanded_bytes(dry, &demand, 0) + states.usual_bytes;

    size_t sequence_bytes = size_divide_up(steady_bytes, size_max(demand.lanes[LANE_TARGET], 1));
    dry_run->largest_chunk_bytes = size_max(dry_run->largest_chunk_bytes, bytes - steady_bytes);
    dry_run->largest_item_bytes = size_max(dry_run->largest_item_bytes, bytes);
    dry_run->largest_sequence_bytes = size_max(dry_run->largest_sequence_bytes, sequence_bytes);
    dry_run->total_bytes += (double)bytes * item_count;
}

static struct dry_run_item describe(const struct decoder_request *request, size_t context_length)
{
    const struct settings *settings = request->settings;
    size_t room = context_length - request->prompt_count;
    return (struct dry_run_item){
        .prompt_tokens = request->prompt_count,
        .most_output_tokens =
            size_min((size_t)settings->max_tokens, room) + request->continuation_count,
        .records_per_token =
            settings->logprobs == SETTINGS_NO_LOGPROBS ? 0 : (size_t)settings->logprobs + 1,
        .records_per_prompt_token =
            settings->prompt_logprobs ? (size_t)settings->prompt_top_logprobs + 1 : 0,
    };
}

bool engine_dry_run_try(struct engine_dry_run *dry_run, const Sheaf__Row *row, uint32_t point_id,
                        uint32_t item_count, struct dry_run_item *out, struct error *error)
{
    struct settings settings;
    if (!job_plan_settings(dry_run->plan, point_id, row, &settings, error)) {
        return false;
    }

    const struct variant_context *variant =
        &dry_run->variants[job_plan_variant(dry_run->plan, point_id)];
    Sheaf__Row seen = job_plan_row(dry_run->plan, point_id, row);
    struct rendered_prompt prompt = {0};
    bool ok = render_row(variant->models, &seen, &settings, &prompt, error);
    if (ok) {
        struct dry_host dry = create_host(variant->models, row, &settings);
        struct decoder_request request = item_request(row, &settings, variant->models, &prompt);
        request.matchers = variant->matchers;
        request.call_matchers = variant->call_matchers;
        struct decoder *decoder = decoder_create(&request, &dry.host, error);
        ok = decoder || error_prefix(error, "%s", row_place_of(row).text);
        decoder_destroy(decoder);

        if (ok) {
            count_cache(dry_run, &dry, &request, item_count);
            *out = describe(&request, dry.host.shapes[LANE_TARGET].context_length);
        }
    }

    rendered_prompt_free(&prompt);
    settings_free(&settings);
    return ok;
}

static size_t count_plain_spellings(const struct tokenizer *tokenizer,
                                    const struct dry_run_prompt *prompt)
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

bool engine_dry_run_render(const struct engine_dry_run *dry_run, const Sheaf__Row *row,
                           uint32_t point_id, struct dry_run_prompt *out, struct error *error)
{
    const struct job_models *models =
        dry_run->variants[job_plan_variant(dry_run->plan, point_id)].models;
    Sheaf__Row seen = job_plan_row(dry_run->plan, point_id, row);
    struct settings settings;
    struct rendered_prompt prompt = {0};
    bool ok = job_plan_settings(dry_run->plan, point_id, row, &settings, error) &&
              render_row(models, &seen, &settings, &prompt, error);
    token_list_append(&out->tokens, prompt.tokens.ids, prompt.tokens.count);
    token_list_append(&out->tokens, prompt.continuation.ids, prompt.continuation.count);

    const struct tokenizer *tokenizer = models->tokenizer;
    struct buffer bytes = {0};
    tokenizer_decode(tokenizer, out->tokens.ids, out->tokens.count, &bytes);
    utf8_append_repaired(&out->text, buffer_string(&bytes), bytes.size);
    out->plain_spellings = count_plain_spellings(tokenizer, out);

    buffer_free(&bytes);
    rendered_prompt_free(&prompt);
    settings_free(&settings);
    return ok;
}

struct memory_need engine_dry_run_memory(const struct engine_dry_run *dry_run, size_t threads)
{
    size_t fixed_bytes = model_set_estimate_bytes(dry_run->models, dry_run->batching, threads);
    size_t batch_bytes = dry_run->batching.max_lanes * dry_run->largest_sequence_bytes +
                         dry_run->largest_chunk_bytes;

    size_t busiest = size_max(batch_bytes, dry_run->largest_item_bytes);
    return (struct memory_need){
        .least_bytes = fixed_bytes + dry_run->largest_item_bytes,
        .full_batch_bytes = fixed_bytes + (size_t)fmin((double)busiest, dry_run->total_bytes),
    };
}

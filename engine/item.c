#include "engine/item.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "base/memory.h"
#include "engine/window.h"
#include "job/format.h"
#include "job/row.h"

static Sheaf__Row *copy_row(const Sheaf__Row *row)
{
    uint8_t *packed = memory_allocate(sheaf__row__get_packed_size(row), 1);
    Sheaf__Row *copy = sheaf__row__unpack(NULL, sheaf__row__pack(row, packed), packed);
    assert(copy != NULL);
    free(packed);
    return copy;
}

struct running_item *item_create(const struct engine_item *submitted)
{
    struct running_item *item = memory_allocate(1, sizeof *item);
    item->row = copy_row(submitted->row);
    item->submitted = *submitted;
    item->submitted.row = item->row;
    return item;
}

void item_destroy(struct running_item *item)
{
    decoder_destroy(item->decoder);
    lane_set_free(&item->lanes);
    rendered_prompt_free(&item->prompt);
    settings_free(&item->settings);
    sheaf__row__free_unpacked(item->row, NULL);
    free(item);
}

static bool name_line(struct running_item *item)
{
    return error_prefix(&item->error, "%s", row_place_of(item->row).text);
}

static struct hash noise_stream(const struct running_item *item)
{
    const char *id = row_overrides(item->row, "seed") ? NULL : item->row->id;
    return decoder_stream(item->settings.seed, id, id != NULL ? strlen(id) : 0,
                          item->submitted.first_sample);
}

static bool assign_models(struct running_item *item, const struct item_context *context)
{
    lane_set_init(&item->lanes, context->model_set);
    item->lanes.cache_scope = item->row->cache_scope;

    for (enum lane_model role = 0; role < LANE_MODEL_COUNT; role++) {
        struct model_choice choice;
        if (job_models_find(item->models, item->row, &item->settings, role, &choice)) {
            size_t position = item->models->models[choice.model].position;
            lane_set_assign(&item->lanes, role, &context->model_set->all[position], choice.adapter);
        } else if (model_roles_name(&item->settings, role) != NULL) {
            return error_set(&item->error, ERROR_BAD_SETTING, "%s is not among the job's models",
                             model_roles_setting(role));
        }
    }
    return true;
}

struct decoder_request item_request(const Sheaf__Row *row, const struct settings *settings,
                                    const struct job_models *models,
                                    const struct rendered_prompt *prompt)
{
    return (struct decoder_request){
        .settings = settings,
        .vocabulary = models->vocabulary,
        .prompt = prompt->tokens.ids,
        .prompt_count = prompt->tokens.count,
        .negative_prompt = prompt->negative.ids,
        .negative_prompt_count = prompt->negative.count,
        .has_continuation = row->continuation != NULL,
        .continuation = prompt->continuation.ids,
        .continuation_count = prompt->continuation.count,
        .thinking = prompt->reply_start == REPLY_ANSWERS ? NULL : models->thinking,
        .starts_thinking = prompt->reply_start == REPLY_IS_THINKING,
        .options_take_space = prompt->options_take_space,
        .tool_syntax = models->tools.syntax,
        .marked_vocabulary = models->marked_vocabulary,
        .is_version_1 = job_is_version_1(models->seal),
    };
}

void item_add_state_demand(const struct decoder_demand *demand, enum lane_model model,
                           const struct cache_shape *cache, struct state_demand *total)
{
    size_t lanes = demand->lanes[model];
    size_t state_bytes = cache_shape_state_bytes(cache);
    total->usual_bytes += state_list_usual_count(lanes, demand->marks_lanes) * state_bytes;
    total->most_bytes += state_list_most_count(lanes, demand->marks_lanes) * state_bytes;
}

static void count_states(struct running_item *item)
{
    for (enum lane_model model = 0; model < LANE_MODEL_COUNT; model++) {
        const struct loaded_model *loaded = item->lanes.models[model];
        if (loaded != NULL) {
            const struct cache_shape *cache = &model_shape(loaded->model)->cache;
            item_add_state_demand(&item->demand, model, cache, &item->states);
        }
    }
}

static bool make_decoder(struct running_item *item, const struct item_context *context)
{
    struct error *error = &item->error;
    if (item->submitted.point_id >= job_plan_point_count(context->plan)) {
        return error_set(error, ERROR_SYSTEM, "the job has no point %u", item->submitted.point_id);
    }

    uint32_t point_id = item->submitted.point_id;
    const struct variant_context *variant =
        &context->variants[job_plan_variant(context->plan, point_id)];
    item->models = variant->models;
    if (!job_plan_settings(context->plan, point_id, item->row, &item->settings, error) ||
        !render_row(item->models, item->row, &item->settings, &item->prompt, error)) {
        return false;
    }

    if (!assign_models(item, context)) {
        return name_line(item);
    }

    struct decoder_request request =
        item_request(item->row, &item->settings, item->models, &item->prompt);
    request.matchers = variant->matchers;
    request.call_matchers = variant->call_matchers;
    request.stream = noise_stream(item);
    request.explanation = item->submitted.explanation;

    item->must_finish = decoder_must_finish(&request);
    item->demand = decoder_demand_of(&request, item->lanes.host.shapes);
    count_states(item);
    item->decoder = decoder_create(&request, &item->lanes.host, error);
    return item->decoder != NULL || name_line(item);
}

void item_start(struct running_item *item, const struct item_context *context)
{
    item->started_ns = clock_now_ns();
    item->models = context->variants[0].models;
    item->state = make_decoder(item, context) ? ITEM_STARTED : ITEM_FAILED;
}

size_t item_demanded_blocks(const struct decoder_demand *demand, enum lane_model model,
                            const struct cache_group *group, size_t max_rows)
{
    /* Each lane may end in a block that it hardly uses. One that shares a prompt may also begin
     * with a copy of the prompt's last block. */
    size_t lanes = demand->lanes[model];
    size_t apart = demand->positions[model] / KV_BLOCK_TOKENS + lanes;
    size_t distinct = demand->positions[model] - demand->repeated[model];
    size_t whole = size_min(apart, distinct / KV_BLOCK_TOKENS + 2 * lanes);
    return size_min(whole, window_most_blocks(group, lanes, max_rows));
}

/* By how much the budget must rise from nothing, for the item's lanes on one model. */
static size_t price_bytes(const struct running_item *item, enum lane_model model)
{
    const struct model_set *models = item->lanes.model_set;
    const struct cache_shape *cache = &model_shape(item->lanes.models[model]->model)->cache;

    size_t bytes = 0;
    size_t most_blocks = 0;
    for (size_t i = 0; i < cache->group_count; i++) {
        const struct cache_group *group = &cache->groups[i];
        size_t blocks =
            item_demanded_blocks(&item->demand, model, group, models->batching.max_rows);
        bytes += blocks * group->block_bytes;
        most_blocks = size_max(most_blocks, blocks);
    }
    return models->is_on_device ? most_blocks * models->budget.set_bytes : bytes;
}

void item_fail_for_memory(struct running_item *item)
{
    item->needed_bytes = item->lanes.model_set->fixed_bytes + item->states.most_bytes;
    for (enum lane_model model = 0; model < LANE_MODEL_COUNT; model++) {
        if (item->demand.lanes[model] > 0) {
            item->needed_bytes += price_bytes(item, model);
        }
    }

    item->state = ITEM_FAILED;
    error_set(&item->error, ERROR_OUT_OF_MEMORY, "the item does not fit in this worker");
}

void item_advance(struct running_item *item, struct workspace *workspace)
{
    lane_set_deliver(&item->lanes);
    item->has_decoded = true;

    enum decoder_state state = decoder_advance(item->decoder, workspace, &item->error);
    if (state == DECODER_FINISHED) {
        item->state = ITEM_FINISHED;
    } else if (state == DECODER_FAILED) {
        item->state = ITEM_FAILED;
        name_line(item);
    }
}

bool item_has_ended(const struct running_item *item)
{
    return item->state == ITEM_FINISHED || item->state == ITEM_FAILED;
}

#include "job/update/inputs.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "job/format.h"
#include "job/models/model_roles.h"
#include "job/plugin/sealed_plugin.h"
#include "job/render/chat.h"
#include "job/render/render.h"
#include "job/row.h"
#include "job/variant.h"
#include "proto/framing.h"

struct row_points {
    const Sheaf__JobHeader *header;
    struct job_plan *plan;

    /* They serve for every row with this hash of its kind and overrides. */
    struct point_inputs *inputs; /* [points] */
    struct hash overrides;
};

static struct hash add_text(struct hash hash, const char *text)
{
    return text ? hash_chain(hash, text, strlen(text)) : hash_chain_number(hash, 0);
}

static struct hash add_message(struct hash hash, const ProtobufCMessage *message)
{
    struct buffer packed = {0};
    framing_append(&packed, message);
    hash = hash_chain(hash, buffer_string(&packed), packed.size);
    buffer_free(&packed);
    return hash;
}

static struct hash hash_seal(const Sheaf__Seal *seal)
{
    struct hash hash = add_message((struct hash){0}, &seal->numerics->base);
    hash = add_text(hash, seal->models[JOB_TARGET_MODEL]->fingerprint);
    hash = add_text(hash, sealed_model_followed_fingerprint(seal));
    hash = hash_chain_number(hash, seal->parses_special_tokens != 0);
    if (job_is_version_1(seal)) {
        return hash;
    }

    /* The defaults that are settings count with each point's. */
    Sheaf__Defaults tokens = *seal->defaults;
    tokens.sampling_json = tokens.choice_json = NULL;
    tokens.open_ended_json = tokens.mirostat_json = NULL;
    return add_message(hash, &tokens.base);
}

bool inputs_share_seal(const Sheaf__Seal *was, const Sheaf__Seal *now, bool is_conversation)
{
    return hash_equal(hash_seal(was), hash_seal(now)) && !job_chat_tokens_change(was, now) &&
           (!is_conversation || !job_chat_template_change(was, now));
}

static struct hash hash_models(const Sheaf__Seal *seal)
{
    struct hash hash = {0};
    for (size_t i = 0; i < seal->n_models; i++) {
        hash = add_text(hash, seal->models[i]->fingerprint);
    }
    for (size_t i = 0; i < seal->n_adapters; i++) {
        hash = add_text(hash, seal->adapters[i]->fingerprint);
    }
    return hash;
}

bool inputs_have_same_seal(const Sheaf__Seal *was, const Sheaf__Seal *now)
{
    bool is_same = was->n_variants == now->n_variants &&
                   strcmp(was->rows_hash, now->rows_hash) == 0 &&
                   strcmp(sealed_plugin_hash(was), sealed_plugin_hash(now)) == 0;
    for (size_t i = 0; is_same && i < variant_count(was); i++) {
        const Sheaf__Seal *before = variant_at(was, i);
        const Sheaf__Seal *after = variant_at(now, i);
        is_same = inputs_share_seal(before, after, true) &&
                  hash_equal(hash_models(before), hash_models(after));
    }
    return is_same;
}

struct hash inputs_hash_row(const Sheaf__Row *row)
{
    Sheaf__Row input = *row;
    input.id = input.settings_json = input.meta_json = input.repeated_json = NULL;
    input.prompt_count = input.prompt_number = 0;
    return hash_chain(row_hash(&input), row->field_bounds,
                      row->n_field_bounds * sizeof *row->field_bounds);
}

struct row_points *row_points_create(const Sheaf__JobHeader *header, struct error *error)
{
    struct job_plan *plan = job_plan_create(header, error);
    if (!plan) {
        return NULL;
    }

    struct row_points *points = memory_allocate(1, sizeof *points);
    points->header = header;
    points->plan = plan;
    points->inputs = memory_allocate(header->n_points, sizeof *points->inputs);
    return points;
}

void row_points_free(struct row_points *points)
{
    if (!points) {
        return;
    }
    for (size_t i = 0; i < job_plan_point_count(points->plan); i++) {
        settings_free(&points->inputs[i].settings);
    }
    free(points->inputs);
    job_plan_free(points->plan);
    free(points);
}

static void name_models_by_contents(const Sheaf__Seal *seal, const Sheaf__Row *row,
                                    const struct settings *settings, json_t *values)
{
    for (enum lane_model role = 0; role < LANE_MODEL_COUNT; role++) {
        const char *setting = model_roles_setting(role);
        if (json_object_get(values, setting)) {
            struct model_mention mention = {model_roles_name(settings, role),
                                            row_overrides(row, setting)};
            const Sheaf__SealedModel *model = model_roles_sealed(seal, mention);
            json_object_set_new(values, setting, json_string(model ? model->fingerprint : ""));
        }
    }
}

static void describe(const struct row_points *points, uint32_t point_id, const Sheaf__Row *row,
                     struct point_inputs *out)
{
    struct error ignored;
    settings_free(&out->settings);
    *out = (struct point_inputs){
        .variant = job_plan_variant(points->plan, point_id),
        .is_conversation = job_plan_is_conversation(points->plan, point_id, row),
    };

    const Sheaf__Seal *seal = variant_at(points->header->seal, out->variant);
    out->can_run = job_plan_settings(points->plan, point_id, row, &out->settings, &ignored) &&
                   render_check_adapter(seal, row, &out->settings, &ignored);
    if (!out->can_run) {
        return;
    }

    /* At the limit, text that may yet have become a marker of thinking is taken for the answer. */
    const Sheaf__Defaults *defaults = seal->defaults;
    out->untouched_tokens = out->settings.max_tokens - (defaults && defaults->thinking ? 1 : 0);

    /* The limit also cuts the texts that power sampling tries and turns down. */
    if (out->settings.power_alpha > 0) {
        out->untouched_tokens = 0;
    }

    bool is_random = !settings_are_deterministic(&out->settings);
    out->reads_id = is_random && !row_overrides(row, "seed");

    json_t *values = job_plan_effective_settings(&out->settings);
    name_models_by_contents(seal, row, &out->settings, values);
    json_object_del(values, "max_tokens");
    json_object_del(values, "truncate_prompt");
    if (!is_random) {
        json_object_del(values, "seed");
    }

    /* A row's own negative prompt is data, in which special tokens stay text. */
    char *text = json_to_text(values);
    out->method = hash_chain_number(hash_bytes(text, strlen(text)), out->reads_id);
    out->method = hash_chain_number(out->method, row_overrides(row, "negative_prompt"));
    if (plugin_is_on(&out->settings)) {
        out->method = add_text(out->method, sealed_plugin_hash(points->header->seal));
    }
    free(text);
    json_decref(values);
}

const struct point_inputs *row_points_of(struct row_points *points, const Sheaf__Row *row)
{
    struct hash overrides = add_text((struct hash){0}, row->settings_json);
    const Sheaf__JobHeader *header = points->header;
    size_t unlike_points = job_has_variants(header) ? header->n_points : 1;
    for (uint32_t id = 0; id < unlike_points; id++) {
        overrides = hash_chain_number(overrides, job_plan_row_kind(points->plan, id, row));
        overrides = hash_chain_number(overrides, job_plan_is_conversation(points->plan, id, row));
        overrides =
            hash_chain_number(overrides, variant_row_fault(row, header->points[id]) != NULL);
    }
    overrides = hash_chain_number(overrides, row->has_negative_prompt != 0);

    if (!hash_equal(overrides, points->overrides)) {
        points->overrides = overrides;
        for (uint32_t id = 0; id < job_plan_point_count(points->plan); id++) {
            describe(points, id, row, &points->inputs[id]);
        }
    }
    return points->inputs;
}

#include "job/plan.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/memory.h"
#include "job/defaults.h"
#include "job/format.h"
#include "job/models/model_roles.h"
#include "job/plugin/sealed_plugin.h"
#include "job/points/point.h"
#include "job/render/conversation.h"
#include "job/row.h"
#include "job/variant.h"
#include "proto/framing.h"

enum {
    TYPICAL_REPLY_TOKENS = 256
};

/* What a row comes to at a point. */
struct row_plan {
    struct job_work work;
    char *result_settings;
};

struct planned_point {
    Sheaf__Point *source;
    const Sheaf__Seal *seal; /* its variant */
    struct settings given;   /* without the job's defaults, which depend on the row */
    struct settings scoring; /* what is left of them for a row with a continuation */
    json_t *swept;           /* NULL without a sweep */

    /* For the rows that override nothing, which are most. */
    struct row_plan usual[ROW_KIND_COUNT];
};

struct job_plan {
    Sheaf__Seal *seal;
    struct plugin *plugin; /* or NULL */
    struct planned_point *points;
    size_t point_count;
};

json_t *job_plan_effective_settings(const struct settings *settings)
{
    json_t *changed = settings_changed_json(settings);
    json_object_del(changed, "n");
    for (size_t i = 0; i < setting_count(); i++) {
        if (setting_at(i)->group == SETTING_GROUP_SPECULATION) {
            json_object_del(changed, setting_at(i)->name);
        }
    }
    return changed;
}

void job_plan_shorten_settings(json_t *settings)
{
    const json_t *options = json_object_get(settings, "choice");
    if (json_array_size(options) <= SETTINGS_SHORT_CHOICE) {
        return;
    }

    char *text = json_to_text(options);
    json_t *summary = json_sprintf("%zu options, hash %016" PRIx64, json_array_size(options),
                                   hash_bytes(text, strlen(text)).low);
    json_object_set_new(settings, "choice", summary);
    free(text);
}

static char *describe_for_result(const struct settings *settings)
{
    json_t *changed = job_plan_effective_settings(settings);
    job_plan_shorten_settings(changed);
    for (enum lane_model role = 0; role < LANE_MODEL_COUNT; role++) {
        const char *name = model_roles_name(settings, role);
        if (name && role != LANE_DRAFT) {
            json_object_set_new(changed, model_roles_setting(role),
                                json_string(model_roles_label(name)));
        }
    }

    char *text = json_to_text(changed);
    json_decref(changed);
    return text;
}

static bool shapes_prompt(const struct setting *setting)
{
    return setting->group == SETTING_GROUP_TOOLS || strcmp(setting->name, "truncate_prompt") == 0 ||
           strcmp(setting->name, "reasoning_effort") == 0;
}

/* A file may mix scored and generated rows, and what steers generation is for the latter alone. */
static void reduce_to_scoring(const struct settings *settings, struct settings *out)
{
    json_t *resolved = settings_resolved_json(settings);
    json_t *kept = json_pack("{si}", "max_tokens", 0);
    for (size_t i = 0; i < plugin_setting_count(settings->plugin); i++) {
        const struct setting *setting = plugin_setting_at(settings->plugin, i);
        if (setting->group == SETTING_GROUP_RECORDS || setting->group == SETTING_GROUP_ADAPTER ||
            shapes_prompt(setting)) {
            json_object_set(kept, setting->name, json_object_get(resolved, setting->name));
        }
    }

    struct error error;
    settings_init_with(out, settings->plugin);
    bool applied = settings_apply(out, kept, &error);
    assert(applied);

    json_decref(kept);
    json_decref(resolved);
}

/* The point's settings with those of the overrides that are valid, and the defaults. The other
 * overrides are reported when the row's items fail. Returns whether max_tokens was named. */
static bool merge_valid(const struct planned_point *point, enum row_kind kind, json_t *overrides,
                        struct settings *out)
{
    settings_copy(out, kind == ROW_SCORED ? &point->scoring : &point->given);

    struct error ignored;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (overrides, name, value) {
        settings_set(out, name, value, &ignored);
    }

    bool names_limit = settings_is_given(out, setting_index("max_tokens"));
    defaults_apply(point->seal->defaults, kind == ROW_CONVERSATION, out, NULL, &ignored);
    return names_limit;
}

static struct job_work find_work(const struct planned_point *point, enum row_kind kind,
                                 json_t *overrides)
{
    if (kind == ROW_SCORED) {
        return (struct job_work){.item_count = 1, .samples_per_item = 1};
    }

    struct error ignored;
    struct settings settings;
    bool names_limit = merge_valid(point, kind, overrides, &settings);
    bool is_valid = !overrides || settings_check(&settings, &ignored);
    uint32_t samples_per_item = is_valid ? (uint32_t)settings_samples_per_item(&settings) : 1;

    size_t limit = (size_t)settings.max_tokens;
    bool may_end_early = !names_limit || limit == SETTINGS_MAX_TOKENS;
    struct job_work work = {
        .item_count = (uint32_t)settings.n / samples_per_item,
        .samples_per_item = samples_per_item,
        .likely_tokens = (uint32_t)(may_end_early ? size_min(limit, TYPICAL_REPLY_TOKENS) : limit),
    };
    settings_free(&settings);
    return work;
}

static char *find_result_settings(const struct planned_point *point, enum row_kind kind,
                                  json_t *overrides)
{
    struct settings settings;
    merge_valid(point, kind, overrides, &settings);
    char *text = describe_for_result(&settings);
    settings_free(&settings);
    return text;
}

static bool plan_point(const struct job_plan *plan, const Sheaf__Point *source,
                       struct planned_point *point, struct error *error)
{
    struct settings checked;
    bool ok = point_settings(plan->seal, source, &checked, error) &&
              point_given_settings(source, plan->plugin, &point->given, error);
    settings_free(&checked);
    if (!ok) {
        return false;
    }

    point->source = framing_copy(&source->base);
    point->seal = variant_at(plan->seal, source->variant);
    reduce_to_scoring(&point->given, &point->scoring);
    point->swept = source->swept_json ? json_loads(source->swept_json, JSON_ALLOW_NUL, NULL) : NULL;
    for (enum row_kind kind = 0; kind < ROW_KIND_COUNT; kind++) {
        point->usual[kind].work = find_work(point, kind, NULL);
        point->usual[kind].result_settings = find_result_settings(point, kind, NULL);
    }
    return true;
}

struct job_plan *job_plan_create(const Sheaf__JobHeader *header, struct error *error)
{
    if (header->n_points == 0 || !header->seal) {
        error_set(error, ERROR_BAD_INPUT, "the job's header has no points, or no seal");
        return NULL;
    }

    struct job_plan *plan = memory_allocate(1, sizeof *plan);
    plan->seal = framing_copy(&header->seal->base);
    plan->point_count = header->n_points;
    plan->points = memory_allocate(plan->point_count, sizeof *plan->points);

    bool ok = sealed_plugin_describe(plan->seal->plugin, &plan->plugin, error);
    for (size_t i = 0; ok && i < plan->point_count; i++) {
        ok = plan_point(plan, header->points[i], &plan->points[i], error);
    }
    if (!ok) {
        job_plan_free(plan);
        return NULL;
    }
    return plan;
}

bool job_plan_load_plugin(struct job_plan *plan, const char *place, struct error *error)
{
    return !plan->plugin || sealed_plugin_load(plan->seal->plugin, place, plan->plugin, error);
}

void job_plan_free(struct job_plan *plan)
{
    if (!plan) {
        return;
    }
    for (size_t i = 0; i < plan->point_count; i++) {
        settings_free(&plan->points[i].given);
        settings_free(&plan->points[i].scoring);
        for (enum row_kind kind = 0; kind < ROW_KIND_COUNT; kind++) {
            free(plan->points[i].usual[kind].result_settings);
        }
        json_decref(plan->points[i].swept);
        sheaf__point__free_unpacked(plan->points[i].source, NULL);
    }
    free(plan->points);
    plugin_release(plan->plugin);
    sheaf__seal__free_unpacked(plan->seal, NULL);
    free(plan);
}

size_t job_plan_point_count(const struct job_plan *plan)
{
    return plan->point_count;
}

static const struct planned_point *point_at(const struct job_plan *plan, uint32_t point_id)
{
    assert(point_id < plan->point_count);
    return &plan->points[point_id];
}

size_t job_plan_variant(const struct job_plan *plan, uint32_t point_id)
{
    return point_at(plan, point_id)->source->variant;
}

Sheaf__Row job_plan_row(const struct job_plan *plan, uint32_t point_id, const Sheaf__Row *row)
{
    return variant_row(row, point_at(plan, point_id)->source);
}

Sheaf__Row job_plan_lone_row(const struct job_plan *plan, uint32_t point_id, const Sheaf__Row *row)
{
    Sheaf__Row seen = job_plan_row(plan, point_id, row);
    for (size_t i = 0; i < row->n_prompts; i++) {
        if (row->prompts[i]->template_hash == point_at(plan, point_id)->source->template_hash) {
            seen.prompts = &row->prompts[i];
            seen.n_prompts = 1;
        }
    }
    return seen;
}

bool job_plan_is_conversation(const struct job_plan *plan, uint32_t point_id, const Sheaf__Row *row)
{
    Sheaf__Row seen = job_plan_row(plan, point_id, row);
    return conversation_is_row(point_at(plan, point_id)->seal, &seen);
}

enum row_kind job_plan_row_kind(const struct job_plan *plan, uint32_t point_id,
                                const Sheaf__Row *row)
{
    if (row->continuation) {
        return ROW_SCORED;
    }
    return job_plan_is_conversation(plan, point_id, row) ? ROW_CONVERSATION : ROW_RAW;
}

static bool check_for_row(const struct job_plan *plan, const struct settings *settings,
                          const Sheaf__Row *row, struct error *error)
{
    if (row->continuation && settings->max_tokens != 0) {
        return error_set(error, ERROR_BAD_SETTING, "max_tokens has no effect with a continuation");
    }
    return (job_is_version_1(plan->seal) || settings_check_one_search(settings, error)) &&
           settings_check(settings, error);
}

const char *job_plan_clash(const struct job_plan *plan, uint32_t point_id, const Sheaf__Row *row)
{
    const char *setting = NULL;
    json_t *value = NULL;
    json_t *swept = point_at(plan, point_id)->swept;
    json_object_foreach (swept, setting, value) {
        bool is_field = row->has_negative_prompt && strcmp(setting, "negative_prompt") == 0;
        if (is_field || row_overrides(row, setting)) {
            return setting;
        }
    }
    return NULL;
}

static bool apply_overrides(const Sheaf__Row *row, struct settings *out, struct error *error)
{
    if (!row->settings_json) {
        return true;
    }

    json_t *overrides = row_settings(row);
    bool ok = overrides ? settings_apply(out, overrides, error)
                        : error_set(error, ERROR_BAD_ROW, "invalid JSON");
    json_decref(overrides);
    return ok;
}

bool job_plan_settings(const struct job_plan *plan, uint32_t point_id, const Sheaf__Row *row,
                       struct settings *out, struct error *error)
{
    const struct planned_point *point = point_at(plan, point_id);
    const char *fault = variant_row_fault(row, point->source);
    if (fault) {
        *out = (struct settings){0};
        return error_set(error, ERROR_BAD_ROW, "%s: %s", row_place_of(row).text, fault);
    }

    const char *clash = job_plan_clash(plan, point_id, row);
    if (clash) {
        *out = (struct settings){0};
        return error_set(error, ERROR_BAD_SETTING,
                         "%s: the job sweeps %s, so a row cannot have its own",
                         row_place_of(row).text, clash);
    }

    enum row_kind kind = job_plan_row_kind(plan, point_id, row);
    bool is_conversation = kind == ROW_CONVERSATION;
    settings_copy(out, kind == ROW_SCORED ? &point->scoring : &point->given);

    /* The point itself was checked with the defaults for the job's usual kind of row. */
    bool is_checked = !row->settings_json && is_conversation == point_is_for_chat(point->seal);
    if (apply_overrides(row, out, error) &&
        defaults_apply(point->seal->defaults, is_conversation, out, NULL, error) &&
        (is_checked || check_for_row(plan, out, row, error))) {
        return true;
    }

    settings_free(out);
    *out = (struct settings){0};
    return error_prefix(error, "%s: settings", row_place_of(row).text);
}

struct job_work job_plan_work(const struct job_plan *plan, uint32_t point_id, const Sheaf__Row *row)
{
    const struct planned_point *point = point_at(plan, point_id);
    enum row_kind kind = job_plan_row_kind(plan, point_id, row);
    json_t *overrides = row_settings(row);
    struct job_work work = overrides ? find_work(point, kind, overrides) : point->usual[kind].work;
    json_decref(overrides);
    return work;
}

char *job_plan_result_settings(const struct job_plan *plan, uint32_t point_id,
                               const Sheaf__Row *row)
{
    const struct planned_point *point = point_at(plan, point_id);
    enum row_kind kind = job_plan_row_kind(plan, point_id, row);
    json_t *overrides = row_settings(row);
    char *text = overrides ? find_result_settings(point, kind, overrides)
                           : memory_copy_string(point->usual[kind].result_settings);
    json_decref(overrides);
    return text;
}

#include "job/plan.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "job/models/cast.h"
#include "job/points/point.h"
#include "job/row.h"

enum {
    TYPICAL_UNLIMITED_TOKENS = 256
};

struct planned_point {
    struct settings settings;
    struct settings scoring; /* what is left of them for a row with a continuation */
    char *result_settings;   /* for the rows that override nothing, which are most */
    json_t *swept;           /* NULL without a sweep */
};

struct job_plan {
    struct planned_point *points;
    size_t point_count;
};

static char *describe_for_result(const struct settings *settings)
{
    json_t *changed = settings_changed_json(settings);
    json_object_del(changed, "n");
    for (size_t i = 0; i < setting_count(); i++) {
        if (setting_at(i)->group == SETTING_GROUP_SPECULATION) {
            json_object_del(changed, setting_at(i)->name);
        }
    }

    const char *amateur = cast_name(settings, LANE_AMATEUR);
    if (amateur) {
        json_object_set_new(changed, cast_setting(LANE_AMATEUR), json_string(cast_label(amateur)));
    }

    char *text = json_to_text(changed);
    json_decref(changed);
    return text;
}

/* A file may mix scored and generated rows, and what steers generation is for the latter alone. */
static void reduce_to_scoring(const struct settings *settings, struct settings *out)
{
    json_t *resolved = settings_resolved_json(settings);
    json_t *kept = json_pack("{si}", "max_tokens", 0);
    for (size_t i = 0; i < setting_count(); i++) {
        const struct setting *setting = setting_at(i);
        if (setting->group == SETTING_GROUP_RECORDS ||
            strcmp(setting->name, "truncate_prompt") == 0) {
            json_object_set(kept, setting->name, json_object_get(resolved, setting->name));
        }
    }

    struct error error;
    settings_init(out);
    bool applied = settings_apply(out, kept, &error);
    assert(applied);

    json_decref(kept);
    json_decref(resolved);
}

struct job_plan *job_plan_create(const Sheaf__JobHeader *header, struct error *error)
{
    if (header->n_points == 0) {
        error_set(error, ERROR_BAD_INPUT, "the job's header has no points");
        return NULL;
    }

    struct job_plan *plan = memory_allocate(1, sizeof *plan);
    plan->point_count = header->n_points;
    plan->points = memory_allocate(plan->point_count, sizeof *plan->points);

    for (size_t i = 0; i < plan->point_count; i++) {
        struct planned_point *point = &plan->points[i];
        if (!point_settings(header->points[i], &point->settings, error)) {
            job_plan_free(plan);
            return NULL;
        }
        reduce_to_scoring(&point->settings, &point->scoring);
        point->result_settings = describe_for_result(&point->settings);

        const char *swept = header->points[i]->swept_json;
        point->swept = swept ? json_loads(swept, JSON_ALLOW_NUL, NULL) : NULL;
    }
    return plan;
}

void job_plan_free(struct job_plan *plan)
{
    if (!plan) {
        return;
    }
    for (size_t i = 0; i < plan->point_count; i++) {
        settings_free(&plan->points[i].settings);
        settings_free(&plan->points[i].scoring);
        free(plan->points[i].result_settings);
        json_decref(plan->points[i].swept);
    }
    free(plan->points);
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

static const struct settings *before_overrides(const struct planned_point *point,
                                               const Sheaf__Row *row)
{
    return row->continuation ? &point->scoring : &point->settings;
}

static bool check_for_row(const struct settings *settings, const Sheaf__Row *row,
                          struct error *error)
{
    if (row->continuation && settings->max_tokens != 0) {
        return error_set(error, ERROR_BAD_SETTING, "max_tokens has no effect with a continuation");
    }
    return settings_check(settings, error);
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

bool job_plan_settings(const struct job_plan *plan, uint32_t point_id, const Sheaf__Row *row,
                       struct settings *out, struct error *error)
{
    const char *clash = job_plan_clash(plan, point_id, row);
    if (clash) {
        *out = (struct settings){0};
        return error_set(error, ERROR_BAD_SETTING,
                         "line %" PRIu64 ": the job sweeps %s, so a row cannot have its own",
                         row->line, clash);
    }

    settings_copy(out, before_overrides(point_at(plan, point_id), row));
    if (!row->settings_json) {
        return true;
    }

    json_t *overrides = row_settings(row);
    bool ok = overrides ? settings_apply(out, overrides, error) && check_for_row(out, row, error)
                        : error_set(error, ERROR_BAD_ROW, "invalid JSON");
    json_decref(overrides);
    if (ok) {
        return true;
    }

    settings_free(out);
    *out = (struct settings){0};
    return error_prefix(error, "line %" PRIu64 ": settings", row->line);
}

/* The point's settings with those of the row's overrides that are valid. The others are reported
 * when the row's items fail. */
static void merge_valid_overrides(const struct planned_point *point, const Sheaf__Row *row,
                                  struct settings *out)
{
    settings_copy(out, before_overrides(point, row));

    struct error ignored;
    json_t *overrides = row_settings(row);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (overrides, name, value) {
        settings_set(out, name, value, &ignored);
    }
    json_decref(overrides);
}

static struct job_work work_of(const struct settings *settings, bool passed_check)
{
    uint32_t samples_per_item = passed_check ? (uint32_t)settings_samples_per_item(settings) : 1;
    bool is_unlimited = settings->max_tokens == SETTINGS_MAX_TOKENS;
    return (struct job_work){
        .item_count = (uint32_t)settings->n / samples_per_item,
        .samples_per_item = samples_per_item,
        .likely_tokens = is_unlimited ? TYPICAL_UNLIMITED_TOKENS : (uint32_t)settings->max_tokens,
    };
}

struct job_work job_plan_work(const struct job_plan *plan, uint32_t point_id, const Sheaf__Row *row)
{
    const struct planned_point *point = point_at(plan, point_id);
    if (row->continuation) {
        return (struct job_work){.item_count = 1, .samples_per_item = 1};
    }
    if (!row->settings_json) {
        return work_of(&point->settings, true);
    }

    struct error ignored;
    struct settings merged;
    merge_valid_overrides(point, row, &merged);
    struct job_work work = work_of(&merged, settings_check(&merged, &ignored));
    settings_free(&merged);
    return work;
}

char *job_plan_result_settings(const struct job_plan *plan, uint32_t point_id,
                               const Sheaf__Row *row)
{
    const struct planned_point *point = point_at(plan, point_id);
    if (!row->settings_json && !row->continuation) {
        return memory_copy_string(point->result_settings);
    }

    struct settings merged;
    merge_valid_overrides(point, row, &merged);
    char *text = describe_for_result(&merged);
    settings_free(&merged);
    return text;
}

#include "job/plan.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/memory.h"
#include "job/point.h"
#include "job/row.h"

struct planned_point {
    struct settings settings;
    char *result_settings; /* for the rows that override nothing, which are most */
};

struct job_plan {
    struct planned_point *points;
    size_t point_count;
};

static char *describe_for_result(const struct settings *settings)
{
    json_t *changed = settings_changed_json(settings);
    json_object_del(changed, "n");
    char *text = json_to_text(changed);
    json_decref(changed);
    return text;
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
        point->result_settings = describe_for_result(&point->settings);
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
        free(plan->points[i].result_settings);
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

bool job_plan_settings(const struct job_plan *plan, uint32_t point_id, const Sheaf__Row *row,
                       struct settings *out, struct error *error)
{
    settings_copy(out, &point_at(plan, point_id)->settings);
    if (!row->settings_json) {
        return true;
    }

    json_t *overrides = row_settings(row);
    bool ok = overrides ? settings_apply(out, overrides, error) && settings_check(out, error)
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
    settings_copy(out, &point->settings);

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
    return (struct job_work){
        .item_count = (uint32_t)settings->n / samples_per_item,
        .samples_per_item = samples_per_item,
    };
}

struct job_work job_plan_work(const struct job_plan *plan, uint32_t point_id, const Sheaf__Row *row)
{
    const struct planned_point *point = point_at(plan, point_id);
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
    if (!row->settings_json) {
        return memory_copy_string(point->result_settings);
    }

    struct settings merged;
    merge_valid_overrides(point, row, &merged);
    char *text = describe_for_result(&merged);
    settings_free(&merged);
    return text;
}

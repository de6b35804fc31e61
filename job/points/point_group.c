#include "job/points/point_group.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "decoding/settings/settings.h"
#include "job/points/point_name.h"
#include "job/points/sweep_value.h"
#include "job/points/swept_key.h"

/* Counted before equal combinations are merged. */
enum {
    SWEEP_MAX_POINTS = 4096
};

/* A `path` below is a key of the spec's `places`, such as "sweep.points.0.grid". */

static json_t *place_of(const struct job_spec *spec, const char *path, const char *key)
{
    char *whole = key ? memory_format("%s.%s", path, key) : memory_copy_string(path);
    json_t *place = json_object_get(spec->places, whole);
    free(whole);
    return place;
}

static bool blame(const json_t *place, struct error *error)
{
    return place && error_prefix(error, "%s", json_string_value(place));
}

static bool refuse(const json_t *place, const char *message, struct error *error)
{
    error_set(error, ERROR_BAD_INPUT, "%s", message);
    return blame(place, error);
}

bool point_group_blame(const struct point_group *group, const char *setting, struct error *error)
{
    const json_t *place = json_object_get(group->places, setting);
    return blame(place ? place : json_object_get(group->places, ""), error);
}

static void note_place(struct point_group *group, const char *setting, json_t *place)
{
    json_object_del(group->places, setting);
    json_object_set(group->places, setting, place);
}

/* A new value, spelled as Sheaf writes it. */
static json_t *normalize(const struct point_group *group, const char *setting, json_t *value,
                         struct error *error)
{
    if (sweep_varies_key(setting) || json_object_get(group->variables, setting)) {
        return swept_key_normalize(setting, value, error);
    }
    if (job_spec_is_key(setting)) {
        error_set(error, ERROR_BAD_INPUT, "%s belongs to the whole job, and cannot vary", setting);
        return NULL;
    }

    struct settings scratch;
    settings_init_with(&scratch, group->plugin);
    json_t *normal = NULL;
    if (settings_set(&scratch, setting, sweep_is_off(value) ? json_null() : value, error)) {
        json_t *resolved = settings_resolved_json(&scratch);
        normal = json_incref(json_object_get(resolved, setting));
        json_decref(resolved);
    }
    settings_free(&scratch);
    return normal;
}

static bool fill_axis(const struct point_group *group, const char *setting, const json_t *values,
                      json_t *axis, struct error *error)
{
    if (json_array_size(values) == 0) {
        return error_set(error, ERROR_BAD_INPUT,
                         "%s in a grid needs a list of one value or more, as in [1, 2]", setting);
    }

    json_t *seen = json_object();
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(values); i++) {
        json_t *value = normalize(group, setting, json_array_get(values, i), error);
        ok = value != NULL;
        if (ok) {
            char *text = json_to_text(value);
            ok = !json_object_get(seen, text) ||
                 error_set(error, ERROR_BAD_INPUT, "%s has the value %s twice", setting, text);
            json_object_set_new(seen, text, json_null());
            json_array_append_new(axis, value);
            free(text);
        }
    }
    json_decref(seen);
    return ok;
}

/* `other` is where the setting also has a value or an axis. */
static bool refuse_twice(const char *setting, const char *giver, const json_t *other,
                         struct error *error)
{
    return error_set(error, ERROR_BAD_INPUT,
                     "%s is swept, but %s gives it too%s%s%s; keep it in one place", setting, giver,
                     other ? " (" : "", other ? json_string_value(other) : "", other ? ")" : "");
}

/* `point` is NULL when the job names none. */
static bool add_axis(struct point_group *group, const json_t *point, const char *setting,
                     json_t *given, struct error *error)
{
    bool is_taken = json_object_get(point, setting) || json_object_get(group->axes, setting);
    if (is_taken && strcmp(setting, "name") != 0) {
        char *giver = memory_format("the point %s", group->name);
        refuse_twice(setting, giver, json_object_get(group->places, setting), error);
        free(giver);
        return false;
    }

    json_t *axis = json_array();
    json_object_set_new(group->axes, setting, axis);
    json_object_del(group->fixed, setting);

    json_t *values = sweep_axis_values(setting, given);
    bool ok = fill_axis(group, setting, values, axis, error);
    json_decref(values);
    return ok;
}

/* Adds the grid that `level` may have: the point itself, or the sweep at `path`. */
static bool add_grid(const struct job_spec *spec, struct point_group *group, const json_t *point,
                     const json_t *level, const char *path, struct error *error)
{
    json_t *grid = json_object_get(level, "grid");
    if (grid && !json_is_object(grid)) {
        return refuse(place_of(spec, path, "grid"),
                      "a grid is a group of lists, as in  grid = { seed = [1, 2]; };", error);
    }

    char *grid_path = memory_format("%s.grid", path);
    bool ok = true;
    const char *setting = NULL;
    json_t *values = NULL;
    json_object_foreach (grid, setting, values) {
        json_t *place = place_of(spec, grid_path, setting);
        bool job_gives_it = json_object_get(spec->settings, setting) ||
                            (sweep_varies_key(setting) && json_object_get(spec->keys, setting));
        if (ok && level != point && job_gives_it) {
            refuse_twice(setting, "the job", place_of(spec, setting, NULL), error);
            ok = blame(place, error);
        }
        ok = ok && (add_axis(group, point, setting, values, error) || blame(place, error));
        note_place(group, setting, place);
    }
    free(grid_path);
    return ok;
}

static bool add_own_settings(const struct job_spec *spec, struct point_group *group, json_t *point,
                             const char *path, struct error *error)
{
    const char *setting = NULL;
    json_t *given = NULL;
    json_object_foreach (point, setting, given) {
        if (strcmp(setting, "name") == 0 || strcmp(setting, "grid") == 0) {
            continue;
        }

        note_place(group, setting, place_of(spec, path, setting));
        json_t *value = normalize(group, setting, given, error);
        if (!value) {
            error_prefix(error, "point %s", group->name);
            return point_group_blame(group, setting, error);
        }
        json_object_set_new(group->fixed, setting, value);
    }
    return true;
}

static bool read_name(struct point_groups *list, size_t index, const json_t *point,
                      struct error *error)
{
    const json_t *name = json_object_get(point, "name");
    if (!json_is_string(name)) {
        return error_set(
            error, ERROR_BAD_INPUT,
            "a point is a group with a name, as in  { name = \"beam\"; num_beams = 4; }");
    }
    if (!point_name_check(name, error)) {
        return false;
    }

    list->groups[index].name = json_string_value(name);
    for (size_t i = 0; i < index; i++) {
        if (strcmp(list->groups[i].name, json_string_value(name)) == 0) {
            return error_set(error, ERROR_BAD_INPUT, "two points are called %s",
                             json_string_value(name));
        }
    }
    return true;
}

static bool read_point(const struct job_spec *spec, struct point_groups *list, size_t index,
                       json_t *point, struct error *error)
{
    struct point_group *group = &list->groups[index];
    char *path = memory_format("sweep.points.%zu", index);
    note_place(group, "", place_of(spec, path, NULL));

    bool ok = (read_name(list, index, point, error) || point_group_blame(group, "", error)) &&
              add_own_settings(spec, group, point, path, error) &&
              add_grid(spec, group, point, point, path, error);
    free(path);
    return ok;
}

static bool check_form(const struct job_spec *spec, json_t *sweep, struct error *error)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (sweep, key, value) {
        if (strcmp(key, "points") == 0 && json_array_size(value) == 0) {
            return refuse(place_of(spec, "sweep", key),
                          "points is a list of groups, as in  points = ( { name = \"a\"; } );",
                          error);
        }
        if (strcmp(key, "points") != 0 && strcmp(key, "grid") != 0) {
            struct suggestion suggestion = suggest_start(key);
            suggest_offer(&suggestion, "points");
            suggest_offer(&suggestion, "grid");
            suggest_fail(&suggestion, "key", ERROR_BAD_INPUT, error);
            error_prefix(error, "a sweep has only points and grid");
            return blame(place_of(spec, "sweep", key), error);
        }
    }
    return true;
}

/* A double, as the product may pass any integer. */
static double grid_size(const json_t *level)
{
    double size = 1;
    const char *setting = NULL;
    json_t *values = NULL;
    json_t *grid = json_object_get(level, "grid");
    json_object_foreach (grid, setting, values) {
        size *= (double)size_max(json_array_size(values) + json_object_size(values), 1);
    }
    return size;
}

static bool check_size(const struct job_spec *spec, const json_t *sweep, struct error *error)
{
    const json_t *points = json_object_get(sweep, "points");
    double size = points ? 0 : 1;
    for (size_t i = 0; i < json_array_size(points); i++) {
        size += grid_size(json_array_get(points, i));
    }
    size *= grid_size(sweep);

    if (size > SWEEP_MAX_POINTS) {
        error_set(error, ERROR_BAD_INPUT,
                  "the sweep has %.15g points, and the limit is %d; split it into several jobs",
                  size, SWEEP_MAX_POINTS);
        return blame(place_of(spec, "sweep", NULL), error);
    }
    return true;
}

static struct point_group begin_group(const struct job_spec *spec, const json_t *variables)
{
    struct point_group group = {
        .fixed = json_copy(spec->settings),
        .axes = json_object(),
        .variables = variables,
        .places = json_object(),
        .plugin = spec->plugin,
    };

    const char *setting = NULL;
    json_t *value = NULL;
    json_object_foreach (spec->settings, setting, value) {
        note_place(&group, setting, place_of(spec, setting, NULL));
    }
    return group;
}

static bool varies_template(const struct point_group *group, json_t *values)
{
    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach (values, name, unused) {
        if (strcmp(name, "template") == 0 || json_object_get(group->variables, name)) {
            return true;
        }
    }
    return false;
}

bool point_groups_read(const struct job_spec *spec, struct point_groups *out, struct error *error)
{
    *out = (struct point_groups){0};
    json_t *sweep = json_object_get(spec->keys, "sweep");
    if (!check_form(spec, sweep, error) || !check_size(spec, sweep, error)) {
        return false;
    }

    const json_t *points = json_object_get(sweep, "points");
    out->variables = swept_key_variables(spec);
    out->count = points ? json_array_size(points) : 1;
    out->groups = memory_allocate(out->count, sizeof *out->groups);

    for (size_t i = 0; i < out->count; i++) {
        json_t *point = json_array_get(points, i);
        out->groups[i] = begin_group(spec, out->variables);
        if ((point && !read_point(spec, out, i, point, error)) ||
            !add_grid(spec, &out->groups[i], point, sweep, "sweep", error)) {
            return false;
        }
        out->varies_template |= varies_template(&out->groups[i], out->groups[i].fixed) ||
                                varies_template(&out->groups[i], out->groups[i].axes);
    }
    return true;
}

void point_groups_free(struct point_groups *list)
{
    for (size_t i = 0; i < list->count; i++) {
        json_decref(list->groups[i].fixed);
        json_decref(list->groups[i].axes);
        json_decref(list->groups[i].places);
    }
    free(list->groups);
    json_decref(list->variables);
}

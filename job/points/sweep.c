#include "job/points/sweep.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/json.h"
#include "base/memory.h"
#include "job/defaults.h"
#include "job/models/model_roles.h"
#include "job/points/point.h"
#include "job/points/point_group.h"
#include "job/points/point_name.h"

/* Of all points' settings as JSON, since every worker is sent them. */
enum {
    SWEEP_MAX_BYTES = 32 << 20
};

struct expansion {
    Sheaf__JobHeader *header;
    size_t capacity;
    size_t bytes;
    json_t *ids; /* by name */

    /* Of the current group: the settings that some point uses, and for those that some point
     * leaves out, the first such point's name. */
    const struct point_group *group;
    json_t *used;
    json_t *left_out;
};

/* One value from each axis. */
struct combination {
    json_t *given;
    json_t *swept;
    struct settings settings;
};

static size_t combination_count(const struct point_group *group)
{
    size_t count = 1;
    const char *setting = NULL;
    json_t *values = NULL;
    json_object_foreach (group->axes, setting, values) {
        count *= json_array_size(values);
    }
    return count;
}

static struct combination combine(const struct point_group *group, size_t number)
{
    struct combination out = {.given = json_copy(group->fixed), .swept = json_object()};
    size_t period = combination_count(group);

    const char *setting = NULL;
    json_t *values = NULL;
    json_object_foreach (group->axes, setting, values) {
        period /= json_array_size(values);
        json_t *value = json_array_get(values, number / period);
        number %= period;

        json_object_set(out.given, setting, value);
        if (model_roles_is_setting(setting) && json_is_string(value)) {
            json_object_set_new(out.swept, setting,
                                json_string(point_name_of_model(json_string_value(value), values)));
        } else {
            json_object_set(out.swept, setting, value);
        }
    }
    settings_init_with(&out.settings, group->plugin);
    return out;
}

static void leave_out(struct combination *combination, const char *setting)
{
    struct error ignored;
    settings_set(&combination->settings, setting, json_null(), &ignored);
    json_object_del(combination->given, setting);
    json_object_del(combination->swept, setting);
}

/* Returns a new object of the values that it left out, other than defaults. The table lists a
 * setting after those that it needs, so one pass is enough. */
static json_t *leave_out_idle(struct expansion *expansion, struct combination *combination)
{
    json_t *changed = settings_changed_json(&combination->settings);
    json_t *idle = json_object();

    for (size_t i = 0; i < plugin_setting_count(expansion->group->plugin); i++) {
        const struct setting *setting = plugin_setting_at(expansion->group->plugin, i);
        if (!setting->needs) {
            continue;
        }
        if (settings_meet_needs(&combination->settings, setting)) {
            json_object_set_new(expansion->used, setting->name, json_null());
        } else {
            json_object_set(idle, setting->name, json_object_get(changed, setting->name));
            leave_out(combination, setting->name);
        }
    }
    json_decref(changed);
    return idle;
}

/* Adds the job's defaults, drops what cannot matter, and returns the point's name, to free(). */
static char *simplify(struct expansion *expansion, struct combination *combination)
{
    const struct point_group *group = expansion->group;
    json_t *idle =
        json_object_size(group->axes) > 0 ? leave_out_idle(expansion, combination) : NULL;

    /* Defaults that cannot be read are reported by point_settings. */
    struct error ignored;
    const Sheaf__Seal *seal = expansion->header->seal;
    defaults_apply(seal->defaults, point_is_for_chat(seal), &combination->settings, NULL, &ignored);

    if (json_object_get(combination->swept, "seed") &&
        settings_are_deterministic(&combination->settings)) {
        leave_out(combination, "seed");
    }

    char *name = point_name_make(group->name, combination->swept);
    const char *setting = NULL;
    json_t *value = NULL;
    json_object_foreach (idle, setting, value) {
        if (!json_object_get(expansion->left_out, setting)) {
            json_object_set_new(expansion->left_out, setting, json_string(name));
        }
    }
    json_decref(idle);
    return name;
}

/* An error about settings begins with the name of the one at fault. */
static bool blame(const struct point_group *group, const char *point_name, struct error *error)
{
    char *setting = memory_copy(error->message, strcspn(error->message, " "));
    if (group->name || json_object_size(group->axes) > 0) {
        error_prefix(error, "point %s", point_name);
    }
    point_group_blame(group, setting, error);
    free(setting);
    return false;
}

static bool check_same_name(const Sheaf__Point *earlier, const Sheaf__Point *point,
                            struct error *error)
{
    return strcmp(earlier->resolved_settings_json, point->resolved_settings_json) == 0 ||
           error_set(error, ERROR_BAD_INPUT,
                     "another point has this name too; use named points instead of a grid");
}

static bool add_point(struct expansion *expansion, const struct combination *combination,
                      const char *name, struct error *error)
{
    Sheaf__JobHeader *header = expansion->header;
    const struct point_group *group = expansion->group;
    Sheaf__Point *point =
        point_create((uint32_t)header->n_points, name, combination->given, &combination->settings);

    const json_t *earlier = json_object_get(expansion->ids, name);
    if (earlier) {
        bool is_same = check_same_name(header->points[json_integer_value(earlier)], point, error);
        sheaf__point__free_unpacked(point, NULL);
        return is_same;
    }

    point->group = group->name ? memory_copy_string(group->name) : NULL;
    if (group->name || json_object_size(group->axes) > 0) {
        point->swept_json = json_to_text(combination->swept);
    }
    json_object_set_new(expansion->ids, name, json_integer(point->id));
    header->points = memory_grow(header->points, &expansion->capacity, header->n_points + 1,
                                 sizeof(Sheaf__Point *));
    header->points[header->n_points++] = point;

    expansion->bytes += sheaf__point__get_packed_size(point);
    return expansion->bytes <= SWEEP_MAX_BYTES ||
           error_set(error, ERROR_BAD_INPUT,
                     "the points' settings pass the limit of %d MiB; split the sweep into several "
                     "jobs",
                     SWEEP_MAX_BYTES / MEGABYTE);
}

static bool add_combination(struct expansion *expansion, size_t number, struct error *error)
{
    struct combination combination = combine(expansion->group, number);
    bool ok = settings_apply(&combination.settings, combination.given, error);
    if (ok) {
        char *name = simplify(expansion, &combination);
        ok = (settings_check_one_search(&combination.settings, error) &&
              settings_check(&combination.settings, error) &&
              add_point(expansion, &combination, name, error)) ||
             blame(expansion->group, name, error);
        free(name);
    }

    settings_free(&combination.settings);
    json_decref(combination.swept);
    json_decref(combination.given);
    return ok;
}

/* A setting may be left out of some of a group's points, but not of all. */
static bool check_left_out(const struct expansion *expansion, struct error *error)
{
    const char *setting = NULL;
    json_t *point_name = NULL;
    json_object_foreach (expansion->left_out, setting, point_name) {
        if (!json_object_get(expansion->used, setting)) {
            error_set(error, ERROR_BAD_SETTING, "%s has no effect without %s", setting,
                      plugin_setting_find(expansion->group->plugin, setting)->needs->text);
            return blame(expansion->group, json_string_value(point_name), error);
        }
    }
    return true;
}

static bool add_group(struct expansion *expansion, const struct point_group *group,
                      struct error *error)
{
    expansion->group = group;
    json_object_clear(expansion->used);
    json_object_clear(expansion->left_out);

    size_t count = combination_count(group);
    for (size_t number = 0; number < count; number++) {
        if (!add_combination(expansion, number, error)) {
            return false;
        }
    }
    return check_left_out(expansion, error);
}

bool sweep_add_points(const struct job_spec *spec, Sheaf__JobHeader *header, struct error *error)
{
    struct expansion expansion = {
        .header = header, .ids = json_object(), .used = json_object(), .left_out = json_object()};

    struct point_groups list;
    bool ok = point_groups_read(spec, &list, error);
    for (size_t i = 0; ok && i < list.count; i++) {
        ok = add_group(&expansion, &list.groups[i], error);
    }

    point_groups_free(&list);
    json_decref(expansion.left_out);
    json_decref(expansion.used);
    json_decref(expansion.ids);
    return ok;
}

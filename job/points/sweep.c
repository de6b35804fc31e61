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
#include "job/points/variation.h"
#include "job/variant.h"

/* Of all points' settings as JSON, since every worker is sent them. */
enum {
    SWEEP_MAX_BYTES = 32 << 20
};

struct expansion {
    const struct job_spec *spec;
    const struct point_groups *list;
    const struct variation *variation;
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

/* A point while it is being made. */
struct draft {
    struct combination values;
    uint32_t variant;
    const Sheaf__Seal *seal; /* that variant */
    struct settings settings;
};

static void leave_out(struct draft *draft, const char *setting)
{
    struct error ignored;
    settings_set(&draft->settings, setting, json_null(), &ignored);
    json_object_del(draft->values.given, setting);
    json_object_del(draft->values.swept, setting);
}

/* Returns a new object of the values that it left out, other than defaults. The table lists a
 * setting after those that it needs, so one pass is enough. */
static json_t *leave_out_idle(struct expansion *expansion, struct draft *draft)
{
    json_t *changed = settings_changed_json(&draft->settings);
    json_t *idle = json_object();

    for (size_t i = 0; i < plugin_setting_count(expansion->group->plugin); i++) {
        const struct setting *setting = plugin_setting_at(expansion->group->plugin, i);
        if (!setting->needs) {
            continue;
        }
        if (settings_meet_needs(&draft->settings, setting)) {
            json_object_set_new(expansion->used, setting->name, json_null());
        } else {
            json_object_set(idle, setting->name, json_object_get(changed, setting->name));
            leave_out(draft, setting->name);
        }
    }
    json_decref(changed);
    return idle;
}

/* Adds the job's defaults, drops what cannot matter, and returns the point's name, to free(). */
static char *simplify(struct expansion *expansion, struct draft *draft)
{
    const struct point_group *group = expansion->group;
    json_t *idle = json_object_size(group->axes) > 0 ? leave_out_idle(expansion, draft) : NULL;

    /* Defaults that cannot be read are reported by point_settings. */
    struct error ignored;
    const Sheaf__Seal *seal = draft->seal;
    defaults_apply(seal->defaults, point_is_for_chat(seal), &draft->settings, NULL, &ignored);

    if (json_object_get(draft->values.swept, "seed") &&
        settings_are_deterministic(&draft->settings)) {
        leave_out(draft, "seed");
    }

    char *name = point_name_make(group->name, draft->values.swept);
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
    bool is_same = strcmp(earlier->resolved_settings_json, point->resolved_settings_json) == 0 &&
                   earlier->variant == point->variant &&
                   earlier->template_hash == point->template_hash;
    return is_same ||
           error_set(error, ERROR_BAD_INPUT,
                     "another point has this name too; use named points instead of a grid");
}

static bool add_point(struct expansion *expansion, const struct draft *draft, const char *name,
                      struct error *error)
{
    Sheaf__JobHeader *header = expansion->header;
    const struct point_group *group = expansion->group;
    Sheaf__Point *point =
        point_create((uint32_t)header->n_points, name, draft->values.given, &draft->settings);
    point->has_variant = variation_is_present(expansion->variation);
    point->variant = draft->variant;
    if (draft->values.template_text) {
        point->template_text = memory_copy_string(draft->values.template_text);
        point->has_template_hash = true;
        point->template_hash = variant_template_hash(point->template_text);
    }

    const json_t *earlier = json_object_get(expansion->ids, name);
    if (earlier) {
        bool is_same = check_same_name(header->points[json_integer_value(earlier)], point, error);
        sheaf__point__free_unpacked(point, NULL);
        return is_same;
    }

    point->group = group->name ? memory_copy_string(group->name) : NULL;
    if (group->name || json_object_size(group->axes) > 0) {
        point->swept_json = json_to_text(draft->values.swept);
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

/* A point has the adapter that `model` names, unless it gives another. That follows the job's
 * settings, since their order counts in a daemon's job ids. */
static void add_own_adapter(const struct expansion *expansion, struct draft *draft)
{
    json_t *given = json_copy(expansion->spec->settings);
    json_object_set_new(given, model_roles_setting(LANE_TARGET),
                        json_string_nocheck(sealed_model_of_job(draft->seal)->name));

    const char *setting = NULL;
    json_t *values = NULL;
    json_object_foreach (expansion->group->axes, setting, values) {
        json_object_del(given, setting);
    }
    json_object_update_new(given, draft->values.given);
    draft->values.given = given;
}

static struct draft begin_draft(const struct expansion *expansion, size_t number)
{
    struct draft draft = {
        .values = combination_at(expansion->spec, expansion->list, expansion->group, number)};
    draft.variant = (uint32_t)variation_find(expansion->variation, draft.values.keys);
    draft.seal = variant_at(expansion->header->seal, draft.variant);
    settings_init_with(&draft.settings, expansion->group->plugin);
    if (draft.seal->model_is_adapter) {
        add_own_adapter(expansion, &draft);
    }
    return draft;
}

static bool add_combination(struct expansion *expansion, size_t number, struct error *error)
{
    struct draft draft = begin_draft(expansion, number);
    bool ok = settings_apply(&draft.settings, draft.values.given, error);
    if (ok) {
        char *name = simplify(expansion, &draft);
        ok =
            (settings_check_one_search(&draft.settings, error) &&
             settings_check(&draft.settings, error) && add_point(expansion, &draft, name, error)) ||
            blame(expansion->group, name, error);
        free(name);
    }

    settings_free(&draft.settings);
    combination_free(&draft.values);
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

bool sweep_add_points(const struct job_spec *spec, const struct variation *variation,
                      Sheaf__JobHeader *header, struct error *error)
{
    struct point_groups list;
    struct expansion expansion = {
        .spec = spec,
        .list = &list,
        .variation = variation,
        .header = header,
        .ids = json_object(),
        .used = json_object(),
        .left_out = json_object(),
    };
    for (size_t i = 0; i < header->seal->n_variants; i++) {
        expansion.bytes += sheaf__seal__get_packed_size(header->seal->variants[i]);
    }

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

/* Settings stand at two levels of a sweep: in the sweep itself, and in each of its points. */
#include "job/points/sweep_value.h"

#include <string.h>

#include "job/models/model_roles.h"

static bool level_names(const json_t *level, const char *setting)
{
    return json_object_get(level, setting) ||
           json_object_get(json_object_get(level, "grid"), setting);
}

bool sweep_names(const json_t *sweep, const char *setting)
{
    const json_t *points = json_object_get(sweep, "points");
    for (size_t i = 0; i < json_array_size(points); i++) {
        if (level_names(json_array_get(points, i), setting)) {
            return true;
        }
    }
    return level_names(sweep, setting);
}

bool sweep_is_off(const json_t *value)
{
    return json_string_length(value) == strlen("off") &&
           strcmp(json_string_value(value), "off") == 0;
}

static void list_model(const char *setting, json_t *value, json_t *names)
{
    bool is_model = strcmp(setting, "model") == 0 || model_roles_location(setting, value);
    if (json_string_length(value) > 0 && is_model && !sweep_is_off(value)) {
        json_array_append(names, value);
    }
}

static void list_models_of(const json_t *level, const char *setting, json_t *names)
{
    list_model(setting, json_object_get(level, setting), names);

    const json_t *axis = json_object_get(json_object_get(level, "grid"), setting);
    for (size_t i = 0; i < json_array_size(axis); i++) {
        list_model(setting, json_array_get(axis, i), names);
    }
}

static void list_models(const json_t *level, json_t *names)
{
    list_models_of(level, "model", names);
    for (enum lane_model role = 0; role < LANE_MODEL_COUNT; role++) {
        list_models_of(level, model_roles_setting(role), names);
    }
}

json_t *sweep_model_names(const json_t *sweep)
{
    json_t *names = json_array();
    const json_t *points = json_object_get(sweep, "points");
    for (size_t i = 0; i < json_array_size(points); i++) {
        list_models(json_array_get(points, i), names);
    }
    list_models(sweep, names);
    return names;
}

bool sweep_key_has_texts(const char *name)
{
    return strcmp(name, "template") == 0 || strcmp(name, "system") == 0;
}

bool sweep_varies_key(const char *name)
{
    return sweep_key_has_texts(name) || strcmp(name, "model") == 0 || strcmp(name, "chat") == 0 ||
           strcmp(name, "chat_template_kwargs") == 0;
}

json_t *sweep_text_of(json_t *value)
{
    json_t *text =
        json_object_size(value) == 1 ? json_object_iter_value(json_object_iter(value)) : value;
    return json_is_string(text) ? text : NULL;
}

json_t *sweep_axis_values(const char *name, json_t *axis)
{
    if (!json_is_object(axis) || !sweep_key_has_texts(name)) {
        return json_incref(axis);
    }

    json_t *values = json_array();
    const char *label = NULL;
    json_t *text = NULL;
    json_object_foreach (axis, label, text) {
        json_array_append_new(values, json_pack("{sO}", label, text));
    }
    return values;
}

struct mapping {
    const char *key;
    sweep_value_mapper *map;
    const void *context;
};

static json_t *map_value(const struct mapping *mapping, json_t *value, struct error *error)
{
    return sweep_is_off(value) ? json_incref(value)
                               : mapping->map(mapping->context, mapping->key, value, error);
}

/* Jansson's setters fail when they are given NULL. */
static bool map_level(const struct mapping *mapping, json_t *level, struct error *error)
{
    const char *key = mapping->key;
    json_t *own = json_object_get(level, key);
    bool ok = !own || json_object_set_new(level, key, map_value(mapping, own, error)) == 0;

    json_t *grid = json_object_get(level, "grid");
    json_t *values = sweep_axis_values(key, json_object_get(grid, key));
    for (size_t i = 0; ok && i < json_array_size(values); i++) {
        json_t *value = map_value(mapping, json_array_get(values, i), error);
        ok = json_array_set_new(values, i, value) == 0;
    }
    json_object_set_new(grid, key, values);
    return ok;
}

bool sweep_map_values(json_t *sweep, const char *key, sweep_value_mapper *map, const void *context,
                      struct error *error)
{
    struct mapping mapping = {key, map, context};
    const json_t *points = json_object_get(sweep, "points");
    for (size_t i = 0; i < json_array_size(points); i++) {
        if (!map_level(&mapping, json_array_get(points, i), error)) {
            return false;
        }
    }
    return map_level(&mapping, sweep, error);
}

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
    if (json_string_length(value) > 0 && model_roles_location(setting, value) &&
        !sweep_is_off(value)) {
        json_array_append(names, value);
    }
}

static void list_models(const json_t *level, json_t *names)
{
    for (enum lane_model role = 0; role < LANE_MODEL_COUNT; role++) {
        const char *setting = model_roles_setting(role);
        list_model(setting, json_object_get(level, setting), names);

        const json_t *axis = json_object_get(json_object_get(level, "grid"), setting);
        for (size_t i = 0; i < json_array_size(axis); i++) {
            list_model(setting, json_array_get(axis, i), names);
        }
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

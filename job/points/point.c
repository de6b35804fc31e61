#include "job/points/point.h"

#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "job/defaults.h"
#include "job/plugin/sealed_plugin.h"

Sheaf__Point *point_create(uint32_t id, const char *name, const json_t *given,
                           const struct settings *settings)
{
    Sheaf__Point *point = memory_allocate(1, sizeof *point);
    sheaf__point__init(point);
    point->has_id = true;
    point->id = id;
    point->name = memory_copy_string(name);
    point->settings_json = json_to_text(given);

    /* A daemon's job ids are hashes of points, so this is recorded only where it is set. */
    json_t *resolved = settings_resolved_json(settings);
    if (!settings->adapter) {
        json_object_del(resolved, "adapter");
    }
    point->resolved_settings_json = json_to_text(resolved);
    json_decref(resolved);

    const char *rules[SETTINGS_MAX_RULES];
    point->n_rules = settings_rule_names(settings, rules);
    point->rules = memory_allocate(point->n_rules, sizeof *point->rules);
    for (size_t i = 0; i < point->n_rules; i++) {
        point->rules[i] = memory_copy_string(rules[i]);
    }
    return point;
}

bool point_is_for_chat(const Sheaf__Seal *seal)
{
    return seal->chat && seal->chat->wraps_prompts;
}

bool point_given_settings(const Sheaf__Point *point, struct plugin *plugin, struct settings *out,
                          struct error *error)
{
    settings_init_with(out, plugin);
    if (!point->name) {
        return error_set(error, ERROR_BAD_INPUT, "a point of the job has no name");
    }

    const char *text = point->settings_json ? point->settings_json : "{}";
    json_t *given = json_parse(text, strlen(text), JSON_ALLOW_NUL, error);
    bool ok = given && settings_apply(out, given, error);
    json_decref(given);
    return ok || error_prefix(error, "point %s", point->name);
}

bool point_settings(const Sheaf__Seal *seal, const Sheaf__Point *point, struct settings *out,
                    struct error *error)
{
    struct plugin *plugin = NULL;
    *out = (struct settings){0};
    bool is_read = sealed_plugin_describe(seal->plugin, &plugin, error) &&
                   point_given_settings(point, plugin, out, error);
    plugin_release(plugin);
    if (!is_read) {
        return false;
    }
    bool ok = defaults_apply(seal->defaults, point_is_for_chat(seal), out, NULL, error) &&
              settings_check(out, error);
    return ok || error_prefix(error, "point %s", point->name);
}

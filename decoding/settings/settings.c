/* Moving values between flags, JSON and `struct settings`. */
#include "decoding/settings/settings.h"

#include <assert.h>

#include "base/suggest.h"

static void *field_of(struct settings *settings, const struct setting *setting)
{
    return (char *)settings + setting->offset;
}

static json_t *value_of(const struct settings *settings, const struct setting *setting)
{
    return setting->type->write(setting, (const char *)settings + setting->offset);
}

/* Takes over a value that is known to be valid. */
static void store(struct settings *settings, const struct setting *setting, json_t *value)
{
    struct error error;
    bool valid = setting->type->read(setting, value, field_of(settings, setting), &error);
    assert(valid);
    json_decref(value);
}

static void clear_field(struct settings *settings, const struct setting *setting)
{
    if (setting->type->clear != NULL) {
        setting->type->clear(field_of(settings, setting));
    }
}

static void restore_baseline(struct settings *settings, const struct setting *setting)
{
    if (setting->baseline == NULL) {
        clear_field(settings, setting);
    } else {
        store(settings, setting, setting->type->parse(setting->baseline));
    }
}

static json_t *baseline_of(const struct setting *setting)
{
    struct settings defaults = {0};
    restore_baseline(&defaults, setting);
    json_t *baseline = value_of(&defaults, setting);
    clear_field(&defaults, setting);
    return baseline;
}

/* Values are compared as JSON, so that no type needs a comparison of its own. */
static bool differs_from_baseline(const struct settings *settings, const struct setting *setting)
{
    json_t *baseline = baseline_of(setting);
    json_t *value = value_of(settings, setting);

    bool differs = !json_equal(value, baseline);
    json_decref(value);
    json_decref(baseline);
    return differs;
}

void settings_init_with(struct settings *settings, struct plugin *plugin)
{
    *settings = (struct settings){.plugin = plugin_retain(plugin)};
    for (size_t i = 0; i < plugin_setting_count(plugin); i++) {
        restore_baseline(settings, plugin_setting_at(plugin, i));
    }
}

void settings_init(struct settings *settings)
{
    settings_init_with(settings, NULL);
}

void settings_copy(struct settings *to, const struct settings *from)
{
    settings_init_with(to, from->plugin);
    for (size_t i = 0; i < plugin_setting_count(from->plugin); i++) {
        const struct setting *setting = plugin_setting_at(from->plugin, i);
        json_t *value = settings_is_given(from, i) ? value_of(from, setting) : json_null();

        /* A setting may be given and yet have no value, as with the adapter "none". */
        if (!json_is_null(value)) {
            store(to, setting, value);
        }
    }
    to->given = from->given;
    to->changed = from->changed;
}

void settings_free(struct settings *settings)
{
    for (size_t i = 0; i < setting_count(); i++) {
        clear_field(settings, setting_at(i));
    }
    plugin_release(settings->plugin);
    settings->plugin = NULL;
}

static bool refuse_name(const struct plugin *plugin, const char *name, struct error *error)
{
    struct suggestion suggestion = suggest_start(name);
    for (size_t i = 0; i < plugin_setting_count(plugin); i++) {
        suggest_offer(&suggestion, plugin_setting_at(plugin, i)->name);
    }
    return suggest_fail(&suggestion, "setting", ERROR_BAD_SETTING, error);
}

bool settings_set(struct settings *settings, const char *name, const json_t *value,
                  struct error *error)
{
    size_t index = plugin_setting_index(settings->plugin, name);
    if (index == plugin_setting_count(settings->plugin)) {
        return refuse_name(settings->plugin, name, error);
    }

    const struct setting *setting = plugin_setting_at(settings->plugin, index);
    bool is_given = !json_is_null(value);
    if (!is_given) {
        restore_baseline(settings, setting);
    } else if (!setting->type->read(setting, value, field_of(settings, setting), error)) {
        return false;
    }

    setting_bits_put(&settings->given, index, is_given);
    setting_bits_put(&settings->changed, index, differs_from_baseline(settings, setting));
    return true;
}

bool settings_is_given(const struct settings *settings, size_t index)
{
    return index < plugin_setting_count(settings->plugin) &&
           setting_bits_get(&settings->given, index);
}

bool settings_is_changed(const struct settings *settings, const char *name)
{
    size_t index = plugin_setting_index(settings->plugin, name);
    assert(index < plugin_setting_count(settings->plugin));
    return setting_bits_get(&settings->changed, index);
}

bool settings_meet_needs(const struct settings *settings, const struct setting *setting)
{
    const struct setting_condition *needs = setting->needs;
    if (needs == NULL) {
        return true;
    }
    return (needs->changed == NULL || settings_is_changed(settings, needs->changed)) &&
           (needs->holds == NULL || needs->holds(settings));
}

size_t settings_constraint_count(const struct settings *settings)
{
    size_t count = 0;
    for (size_t i = 0; i < setting_count(); i++) {
        count += setting_bits_get(&settings->changed, i) &&
                 setting_at(i)->group == SETTING_GROUP_CONSTRAINTS;
    }
    return count;
}

json_t *settings_tools(const struct settings *settings)
{
    const struct buffer *tools = &settings->tools;
    return tools->size > 0 ? json_loadb(tools->data, tools->size, JSON_ALLOW_NUL, NULL) : NULL;
}

bool settings_hold_calls(const struct settings *settings)
{
    bool has_other_grammar =
        settings->tool_choice.kind == TOOL_CHOICE_NONE && settings_constraint_count(settings) > 0;
    return settings->tools.size > 0 && settings->max_tokens > 0 && !has_other_grammar;
}

bool settings_apply(struct settings *settings, const json_t *object, struct error *error)
{
    if (!json_is_object(object)) {
        return error_set(error, ERROR_BAD_SETTING,
                         "settings must be an object of names and values");
    }

    /* Jansson iterates only over objects that are not const, but changes nothing. */
    json_t *members = (json_t *)object;
    for (void *at = json_object_iter(members); at != NULL;
         at = json_object_iter_next(members, at)) {
        if (!settings_set(settings, json_object_iter_key(at), json_object_iter_value(at), error)) {
            return false;
        }
    }
    return true;
}

/* A new list of the earlier elements, if there are any, and then this one, which it takes over. */
static json_t *list_with(json_t *earlier, json_t *element)
{
    json_t *list = json_array();
    if (json_is_array(earlier)) {
        json_array_extend(list, earlier);
    }
    json_array_append_new(list, element);
    return list;
}

bool setting_parse_flag(const struct setting *setting, const char *text, json_t *object,
                        struct error *error)
{
    assert(text != NULL || setting_is_switch(setting));
    json_t *value = setting->type->parse(text == NULL ? "true" : text);
    if (value == NULL) {
        return error_set(error, ERROR_BAD_SETTING, "%s must be valid UTF-8", setting->name);
    }
    if (setting_is_list(setting)) {
        value = list_with(json_object_get(object, setting->name), value);
    }

    struct settings scratch = {0};
    bool valid = setting_names_file(setting, value) ||
                 setting->type->read(setting, value, field_of(&scratch, setting), error);
    if (valid) {
        json_object_set(object, setting->name, value);
    }

    settings_free(&scratch);
    json_decref(value);
    return valid;
}

json_t *settings_changed_json(const struct settings *settings)
{
    json_t *object = json_object();
    for (size_t i = 0; i < plugin_setting_count(settings->plugin); i++) {
        if (setting_bits_get(&settings->changed, i)) {
            json_object_set_new(object, plugin_setting_at(settings->plugin, i)->name,
                                value_of(settings, plugin_setting_at(settings->plugin, i)));
        }
    }
    return object;
}

json_t *settings_resolved_json(const struct settings *settings)
{
    json_t *object = json_object();
    for (size_t i = 0; i < plugin_setting_count(settings->plugin); i++) {
        json_object_set_new(object, plugin_setting_at(settings->plugin, i)->name,
                            value_of(settings, plugin_setting_at(settings->plugin, i)));
    }
    return object;
}

/* Moving values between flags, JSON and `struct settings`. */
#include "decoding/settings/settings.h"

#include <assert.h>

#include "base/suggest.h"
#include "decoding/settings/types/type.h"

static void *field_of(struct settings *settings, const struct setting *setting)
{
    return (char *)settings + setting->offset;
}

static uint64_t bit_of(size_t index)
{
    assert(index < setting_count());
    return UINT64_C(1) << index;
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

static void restore_default(struct settings *settings, const struct setting *setting)
{
    if (setting->fallback == NULL) {
        setting->type->clear(field_of(settings, setting));
    } else {
        store(settings, setting, setting->type->parse(setting->fallback));
    }
}

void settings_init(struct settings *settings)
{
    *settings = (struct settings){0};
    for (size_t i = 0; i < setting_count(); i++) {
        restore_default(settings, setting_at(i));
    }
}

void settings_copy(struct settings *to, const struct settings *from)
{
    settings_init(to);
    for (size_t i = 0; i < setting_count(); i++) {
        const struct setting *setting = setting_at(i);
        if ((from->given & bit_of(i)) != 0) {
            store(to, setting, value_of(from, setting));
        }
    }
    to->given = from->given;
}

void settings_free(struct settings *settings)
{
    for (size_t i = 0; i < setting_count(); i++) {
        const struct setting *setting = setting_at(i);
        if (setting->type->clear != NULL) {
            setting->type->clear(field_of(settings, setting));
        }
    }
}

static bool refuse_name(const char *name, struct error *error)
{
    struct suggestion suggestion = suggest_start(name);
    for (size_t i = 0; i < setting_count(); i++) {
        suggest_offer(&suggestion, setting_at(i)->name);
    }
    return suggest_fail(&suggestion, "setting", ERROR_BAD_SETTING, error);
}

bool settings_set(struct settings *settings, const char *name, const json_t *value,
                  struct error *error)
{
    const struct setting *setting = setting_find(name);
    if (setting == NULL) {
        return refuse_name(name, error);
    }

    if (json_is_null(value)) {
        restore_default(settings, setting);
        settings->given &= ~bit_of(setting_index(name));
        return true;
    }
    if (!setting->type->read(setting, value, field_of(settings, setting), error)) {
        return false;
    }

    settings->given |= bit_of(setting_index(name));
    return true;
}

bool settings_is_given(const struct settings *settings, size_t index)
{
    return index < setting_count() && (settings->given & bit_of(index)) != 0;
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

    struct settings trial = {0};
    bool valid =
        setting_names_file(setting, value) || settings_set(&trial, setting->name, value, error);
    if (valid) {
        json_object_set(object, setting->name, value);
    }

    settings_free(&trial);
    json_decref(value);
    return valid;
}

json_t *settings_changed_json(const struct settings *settings)
{
    json_t *object = json_object();
    struct settings defaults = {0};

    for (size_t i = 0; i < setting_count(); i++) {
        const struct setting *setting = setting_at(i);
        if ((settings->given & bit_of(i)) == 0) {
            continue;
        }

        restore_default(&defaults, setting);
        json_t *usual = value_of(&defaults, setting);
        json_t *value = value_of(settings, setting);
        if (!json_equal(value, usual)) {
            json_object_set(object, setting->name, value);
        }
        json_decref(usual);
        json_decref(value);
    }

    settings_free(&defaults);
    return object;
}

json_t *settings_resolved_json(const struct settings *settings)
{
    json_t *object = json_object();
    for (size_t i = 0; i < setting_count(); i++) {
        json_object_set_new(object, setting_at(i)->name, value_of(settings, setting_at(i)));
    }
    return object;
}

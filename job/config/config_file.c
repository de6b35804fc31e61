#include "job/config/config_file.h"

#include <stdlib.h>
#include <string.h>

#include <libconfig.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "job/config/config_text.h"
#include "job/path.h"

enum {
    FILE_LIMIT_BYTES = 256 << 10
};

static json_t *convert(const config_setting_t *setting, struct error *error);

static json_t *convert_members(const config_setting_t *setting, struct error *error)
{
    bool is_group = config_setting_is_group(setting);
    json_t *members = is_group ? json_object() : json_array();

    for (int i = 0; i < config_setting_length(setting); i++) {
        const config_setting_t *member = config_setting_get_elem(setting, (unsigned)i);
        json_t *value = convert(member, error);
        if (!value) {
            json_decref(members);
            return NULL;
        }
        if (is_group) {
            json_object_set_new(members, config_setting_name(member), value);
        } else {
            json_array_append_new(members, value);
        }
    }
    return members;
}

static json_t *or_fail(json_t *value, const char *cause, struct error *error)
{
    if (!value) {
        error_set(error, ERROR_BAD_INPUT, "%s", cause);
    }
    return value;
}

/* Each value keeps its own type, so that 1.9 is never taken for the integer 1. */
static json_t *convert(const config_setting_t *setting, struct error *error)
{
    switch (config_setting_type(setting)) {
    case CONFIG_TYPE_BOOL:
        return json_boolean(config_setting_get_bool(setting));
    case CONFIG_TYPE_INT:
    case CONFIG_TYPE_INT64:
        return json_integer(config_setting_get_int64(setting));
    case CONFIG_TYPE_FLOAT:
        return or_fail(json_real(config_setting_get_float(setting)), "the number is too large",
                       error);
    case CONFIG_TYPE_STRING:
        return or_fail(json_string(config_setting_get_string(setting)),
                       "the text is not valid UTF-8; save the file as UTF-8", error);
    default:
        return convert_members(setting, error);
    }
}

static void list_places(const char *file, const config_setting_t *setting, const char *path,
                        json_t *places)
{
    struct buffer place = {0};
    utf8_append_repaired(&place, file, strlen(file));
    buffer_append_format(&place, ":%u", config_setting_source_line(setting));
    json_object_set_new(places, path, json_string(place.data));
    buffer_free(&place);

    for (int i = 0; i < config_setting_length(setting); i++) {
        const config_setting_t *member = config_setting_get_elem(setting, (unsigned)i);
        const char *name = config_setting_name(member);
        if (name || config_setting_is_group(member)) {
            char *inner =
                name ? memory_format("%s.%s", path, name) : memory_format("%s.%d", path, i);
            list_places(file, member, inner, places);
            free(inner);
        }
    }
}

static bool visit_key(const char *path, const config_setting_t *setting,
                      const struct config_visitor *visitor, struct error *error)
{
    char *folder = path_folder_of(path);
    json_t *value = convert(setting, error);
    struct config_entry entry = {config_setting_name(setting), value, folder,
                                 config_setting_source_line(setting), json_object()};
    list_places(path, setting, entry.key, entry.places);
    bool ok = value && visitor->visit(visitor->context, &entry, error);
    json_decref(entry.places);
    json_decref(value);
    free(folder);
    return ok || error_prefix(error, "%s:%u", path, entry.line);
}

static bool visit_keys(const char *path, const config_t *config,
                       const struct config_visitor *visitor, struct error *error)
{
    const config_setting_t *root = config_root_setting(config);
    const config_setting_t *first =
        visitor->first_key ? config_setting_get_member(root, visitor->first_key) : NULL;

    bool ok = !first || visit_key(path, first, visitor, error);
    for (int i = 0; ok && i < config_setting_length(root); i++) {
        const config_setting_t *setting = config_setting_get_elem(root, (unsigned)i);
        ok = setting == first || visit_key(path, setting, visitor, error);
    }
    return ok;
}

static bool parse(const char *path, const char *text, const char *hint, config_t *config,
                  struct error *error)
{
    if (config_read_string(config, text)) {
        return true;
    }

    const char *cause = config_error_text(config);
    bool needs_hint = strcmp(cause, "syntax error") == 0;
    return error_set(error, ERROR_BAD_INPUT, "%s:%d: %s%s%s", path, config_error_line(config),
                     cause, needs_hint ? "; " : "", needs_hint ? hint : "");
}

bool config_file_read(const char *path, const struct config_visitor *visitor, struct error *error)
{
    struct buffer text = {0};
    struct buffer prepared = {0};
    config_t config;
    config_init(&config);

    bool ok = file_read(path, FILE_LIMIT_BYTES, &text, error) &&
              config_text_prepare(path, buffer_string(&text), text.size, &prepared, error) &&
              parse(path, buffer_string(&prepared), visitor->syntax_hint, &config, error) &&
              visit_keys(path, &config, visitor, error);

    config_destroy(&config);
    buffer_free(&prepared);
    buffer_free(&text);
    return ok;
}

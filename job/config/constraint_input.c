#include "job/config/constraint_input.h"

#include <stdlib.h>
#include <string.h>

#include "job/config/file_value.h"
#include "job/path.h"
#include "job/points/sweep_value.h"

static bool compiles(const char *name, const json_t *value, struct error *error)
{
    struct settings scratch = {0};
    bool ok = settings_set(&scratch, name, value, error) &&
              (settings_check_constraint(&scratch, error) || error_prefix(error, "%s", name));
    settings_free(&scratch);
    return ok;
}

bool constraint_input_explain(const struct setting *setting, const char *text, const char *folder,
                              struct error *error)
{
    json_t *marked = json_sprintf("@%s", text);
    if (setting_names_file(setting, marked) && path_is_file(text, folder)) {
        error_set(error, ERROR_BAD_SETTING, "%s: to read that file, write @%s", setting->name,
                  text);
    }
    json_decref(marked);
    return false;
}

/* Where @ is only a character, `@labels.txt` beside such a file was still meant to read it. */
static bool check_names_no_file(const struct setting *setting, const json_t *value,
                                const char *folder, struct error *error)
{
    const json_t *only = json_array_size(value) == 1 ? json_array_get(value, 0) : value;
    const char *text = json_string_value(only);
    if (!text || text[0] != '@' || setting_names_file(setting, only)) {
        return true;
    }

    const char *remedy = strcmp(setting->name, "choice") == 0 ? ", or name it in choice_file" : "";
    return !path_is_file(text + 1, folder) ||
           error_set(error, ERROR_BAD_SETTING,
                     "%s does not read a file; in place of %s, give what it holds%s", setting->name,
                     text, remedy);
}

static bool is_compiled(const struct setting *setting)
{
    return setting && (setting->group == SETTING_GROUP_CONSTRAINTS || setting->type->takes_file);
}

static bool check_setting(const char *name, json_t *value, const char *folder, struct error *error)
{
    (void)folder;
    return !is_compiled(setting_find(name)) || compiles(name, value, error);
}

static bool resolve_setting(const char *name, json_t *value, const char *folder,
                            struct error *error)
{
    const struct setting *setting = setting_find(name);
    if (setting && !check_names_no_file(setting, value, folder, error)) {
        return false;
    }
    if (!is_compiled(setting)) {
        return true;
    }
    if (!setting_names_file(setting, value)) {
        const char *given = json_string_value(value);
        return compiles(name, value, error) ||
               (given && constraint_input_explain(setting, given, folder, error));
    }

    char *path = path_resolve(json_string_value(value) + 1, folder);
    struct buffer text = {0};
    bool ok = file_value_read(path, NULL, SETTINGS_MAX_CONSTRAINT_BYTES, &text, error) ||
              error_prefix(error, "%s", name);
    if (ok) {
        json_string_setn(value, text.data, text.size);
        ok = compiles(name, value, error) || error_prefix(error, "%s", path);
    }

    buffer_free(&text);
    free(path);
    return ok;
}

typedef bool setting_visitor(const char *name, json_t *value, const char *folder,
                             struct error *error);

/* `level` is the sweep, or one of its points. */
static bool visit_level(setting_visitor *visit, json_t *level, const char *folder,
                        struct error *error)
{
    bool ok = true;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (level, name, value) {
        ok = ok && (sweep_is_off(value) || visit(name, value, folder, error));
    }

    json_t *grid = json_object_get(level, "grid");
    json_object_foreach (grid, name, value) {
        for (size_t i = 0; ok && i < json_array_size(value); i++) {
            json_t *swept = json_array_get(value, i);
            ok = sweep_is_off(swept) || visit(name, swept, folder, error);
        }
    }
    return ok;
}

static bool visit_key(setting_visitor *visit, const char *key, json_t *value, const char *folder,
                      struct error *error)
{
    if (strcmp(key, "sweep") != 0) {
        return visit(key, value, folder, error);
    }

    const json_t *points = json_object_get(value, "points");
    for (size_t i = 0; i < json_array_size(points); i++) {
        if (!visit_level(visit, json_array_get(points, i), folder, error)) {
            return false;
        }
    }
    return visit_level(visit, value, folder, error);
}

bool constraint_input_resolve(const char *key, json_t *value, const char *folder,
                              struct error *error)
{
    return visit_key(resolve_setting, key, value, folder, error);
}

bool constraint_input_check(const char *key, json_t *value, struct error *error)
{
    return visit_key(check_setting, key, value, NULL, error);
}

#include "cli/flags/sweep_flag.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "cli/flag.h"
#include "decoding/settings/settings.h"
#include "job/config/constraint_input.h"
#include "job/config/file_value.h"
#include "job/points/sweep_value.h"

/* Each parse_* returns the new value at `*at`, and moves past it. */

static json_t *parse_json(const char **at, struct error *error)
{
    json_error_t cause;
    size_t flags = JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES;
    json_t *value = json_loads(*at, flags, &cause);
    if (value && ((*at)[cause.position] == ',' || (*at)[cause.position] == '\0')) {
        *at += cause.position;
        return value;
    }

    error_set(error, ERROR_BAD_INPUT, "a value that starts with %c must be JSON: %s", **at,
              value ? "a comma should follow it" : cause.text);
    json_decref(value);
    return NULL;
}

/* The size of a pattern, up to its first comma outside a count, a class or a group. */
static size_t pattern_size(const char *text)
{
    size_t size = 0;
    size_t depth = 0;
    bool is_in_class = false;
    for (; text[size] && (text[size] != ',' || depth > 0 || is_in_class); size++) {
        char byte = text[size];
        if (byte == '\\' && text[size + 1]) {
            size++;
        } else if (is_in_class || byte == '[') {
            is_in_class = byte != ']';
        } else if (byte == '(' || byte == '{') {
            depth++;
        } else if ((byte == ')' || byte == '}') && depth > 0) {
            depth--;
        }
    }
    return size;
}

static bool is_pattern(const char *name)
{
    return strcmp(name, "regex") == 0;
}

static json_t *parse_plain(const struct plugin *plugin, const char *name, const char **at,
                           struct error *error)
{
    size_t size = is_pattern(name) ? pattern_size(*at) : strcspn(*at, ",");
    if (size == 0) {
        error_set(error, ERROR_BAD_INPUT, "a value is empty; write off for the default");
        return NULL;
    }
    char *text = memory_copy(*at, size);
    *at += size;

    /* What is wrong with a name is said when the sweep is checked. */
    const struct setting *setting = plugin_setting_find(plugin, name);
    json_t *value = json_string(text);
    if (!value) {
        error_set(error, ERROR_BAD_INPUT, "a value is not valid UTF-8");
    } else if (strcmp(name, "chat") == 0 &&
               (strcmp(text, "true") == 0 || strcmp(text, "false") == 0)) {
        json_decref(value);
        value = json_boolean(strcmp(text, "true") == 0);
    } else if (setting && !sweep_is_off(value)) {
        json_t *parsed = json_object();
        json_decref(value);
        setting_parse_flag(setting, text, parsed, error);
        value = json_incref(json_object_get(parsed, name));
        json_decref(parsed);
    }
    free(text);
    return value;
}

/* Texts hold commas and braces, so they come as one JSON list or object, or else each quoted. */
static bool parse_texts(const char *name, const char *text, json_t *values)
{
    json_t *whole = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    json_t *list = sweep_axis_values(name, whole);
    json_array_extend(values, list);
    json_decref(list);
    json_decref(whole);
    return json_array_size(values) > 0;
}

/* A comma would split any other text without a word. */
static bool check_plain_text(const char *at, bool is_alone, struct error *error)
{
    size_t size = strcspn(at, ",");
    bool is_off = size == strlen("off") && strncmp(at, "off", size) == 0;
    return is_alone || is_off || *at == '@' || *at == '"' ||
           error_set(error, ERROR_BAD_INPUT,
                     "a text may hold commas, so give each as @FILE or in double quotes, or all "
                     "as a JSON list: '[\"first\", \"second\"]'");
}

static bool parse_values(const struct plugin *plugin, const char *name, const char *at,
                         json_t *values, struct error *error)
{
    bool has_texts = sweep_key_has_texts(name);
    if (has_texts && parse_texts(name, at, values)) {
        return true;
    }

    bool is_alone = !strchr(at, ',') && *at != '[';
    do {
        at += strspn(at, " ");
        if (has_texts && !check_plain_text(at, is_alone, error)) {
            return false;
        }

        bool is_json =
            *at == '"' || (!is_pattern(name) && !has_texts && (*at == '[' || *at == '{'));
        json_t *value = is_json ? parse_json(&at, error) : parse_plain(plugin, name, &at, error);
        if (!value) {
            return false;
        }
        json_array_append_new(values, value);
    } while (*at++ == ',');
    return true;
}

static bool add_axis(const struct plugin *plugin, const char *name, const char *text, json_t *axes,
                     struct error *error)
{
    if (json_object_get(axes, name)) {
        return error_set(error, ERROR_BAD_INPUT, "it is given twice; list all values in one flag");
    }

    json_t *values = json_array();
    if (json_object_set_new(axes, name, values) != 0) {
        return error_set(error, ERROR_BAD_INPUT, "the name is not valid UTF-8");
    }
    return parse_values(plugin, name, text, values, error);
}

bool sweep_flag_parse(const struct plugin *plugin, const char *text, json_t *axes,
                      struct error *error)
{
    size_t size = strcspn(text, "=");
    if (size == 0 || text[size] != '=') {
        return error_set(error, ERROR_BAD_INPUT,
                         "--sweep takes a setting and its values, as in --sweep top_p=0.9,0.95");
    }

    char *name = memory_copy(text, size);
    flag_respell(name, '-', '_');

    bool ok = add_axis(plugin, name, text + size + 1, axes, error) ||
              error_prefix(error, "--sweep %s", name);
    free(name);
    return ok;
}

static bool resolve_axis(const char *name, json_t *values, struct error *error)
{
    json_t *sweep = json_pack("{s{sO}}", "grid", name, values);
    bool ok = file_value_resolve("sweep", sweep, NULL, error) &&
              constraint_input_resolve("sweep", sweep, NULL, error);
    json_decref(sweep);
    return ok;
}

bool sweep_flag_apply(json_t *axes, json_t *values, struct job_spec *spec, struct error *error)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_t *grid = json_object_get(json_object_get(spec->keys, "sweep"), "grid");
    json_object_foreach (grid, name, value) {
        json_t *only = json_object_get(values, name);
        if (only && !json_object_get(axes, name)) {
            json_object_set_new(axes, name, json_pack("[O]", only));
            json_object_del(values, name);
        }
    }

    if (json_object_get(axes, "template")) {
        job_spec_unset(spec, "prompt_field");
        job_spec_unset(spec, "messages_field");
    }
    json_object_foreach (axes, name, value) {
        if (sweep_varies_key(name) && json_object_get(values, name)) {
            return error_set(error, ERROR_BAD_INPUT,
                             "--sweep %s: a flag gives it too; keep it in one place", name);
        }
        if (!resolve_axis(name, value, error) ||
            !job_spec_set_axis(spec, name, value, "--sweep", error)) {
            return error_prefix(error, "--sweep %s", name);
        }
    }
    return true;
}

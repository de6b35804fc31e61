/* The types of the settings `tools` and `tool_choice`. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "decoding/settings/types/type.h"

static const char *const choice_words[] = {
    [TOOL_CHOICE_AUTO] = "auto", [TOOL_CHOICE_NONE] = "none", [TOOL_CHOICE_REQUIRED] = "required"};

/* The list is kept as text, as a schema is, because the order of its keys counts. */
static bool keep_tools(const struct setting *setting, const json_t *tools, void *field,
                       struct error *error)
{
    if (!tool_list_check(tools, error)) {
        return error_prefix(error, "%s", setting->name);
    }

    char *text = json_to_text(tools);
    json_t *value = json_string_nocheck(json_array_size(tools) > 0 ? text : "");
    bool ok = setting_type_text.read(setting, value, field, error);
    json_decref(value);
    free(text);
    return ok;
}

static bool read_tools(const struct setting *setting, const json_t *value, void *field,
                       struct error *error)
{
    if (!json_is_string(value)) {
        return keep_tools(setting, value, field, error);
    }

    size_t size = json_string_length(value);
    if (size == 0 || (double)size > setting->highest || setting_names_file(setting, value)) {
        return setting_type_document.read(setting, value, field, error);
    }

    size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES;
    json_t *tools = json_parse(json_string_value(value), size, flags, error);
    if (tools == NULL) {
        error->code = ERROR_BAD_SETTING;
        return error_prefix(error, "%s", setting->name);
    }

    bool ok = keep_tools(setting, tools, field, error);
    json_decref(tools);
    return ok;
}

static json_t *write_tools(const struct setting *setting, const void *field)
{
    return setting_type_text.write(setting, field);
}

static void clear_tools(void *field)
{
    setting_type_text.clear(field);
}

const struct setting_type setting_type_tools = {
    .name = "tools",
    .parse = json_string,
    .read = read_tools,
    .write = write_tools,
    .clear = clear_tools,
    .takes_file = true,
};

static void clear_choice(void *field)
{
    struct tool_choice *choice = field;
    free(choice->name);
    *choice = (struct tool_choice){0};
}

static json_t *parse_choice(const char *text)
{
    json_t *object = text[0] == '{' ? json_loads(text, 0, NULL) : NULL;
    return object ? object : json_string(text);
}

static bool read_choice(const struct setting *setting, const json_t *value, void *field,
                        struct error *error)
{
    const char *name = json_is_string(value) ? json_string_value(value) : tool_name(value);
    if (name == NULL || name[0] == '\0' || name[tool_name_size(name)] != '\0') {
        return setting_refuse(setting, "auto, none, required or one function", value, error);
    }

    struct tool_choice *choice = field;
    clear_choice(choice);
    for (size_t i = 0; json_is_string(value) && i < ARRAY_LENGTH(choice_words); i++) {
        if (strcmp(name, choice_words[i]) == 0) {
            choice->kind = (enum tool_choice_kind)i;
            return true;
        }
    }
    *choice = (struct tool_choice){TOOL_CHOICE_NAMED, memory_copy_string(name)};
    return true;
}

static json_t *write_choice(const struct setting *setting, const void *field)
{
    (void)setting;
    const struct tool_choice *choice = field;
    if (choice->kind == TOOL_CHOICE_NAMED) {
        return json_pack("{ss s{ss}}", "type", "function", "function", "name", choice->name);
    }
    return json_string(choice_words[choice->kind]);
}

const struct setting_type setting_type_tool_choice = {
    .name = "tool_choice",
    .parse = parse_choice,
    .read = read_choice,
    .write = write_choice,
    .clear = clear_choice,
};

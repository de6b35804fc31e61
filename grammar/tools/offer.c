#include "grammar/tools/offer.h"

#include <ctype.h>
#include <string.h>

enum {
    MAX_TOOLS = 1024,
    MAX_NAME_BYTES = 256,
    LAST_UTF8_BYTE = 0xF4,
};

static bool is_in_name(unsigned char byte)
{
    if (byte >= 0x80) {
        return byte <= LAST_UTF8_BYTE;
    }
    return isalnum(byte) || byte == '_' || byte == '-' || byte == '.' || byte == '/';
}

size_t tool_name_size(const char *text)
{
    size_t size = 0;
    while (is_in_name((unsigned char)text[size])) {
        size++;
    }
    return size;
}

static const json_t *function_of(const json_t *tool)
{
    const json_t *function = json_object_get(tool, "function");
    return function ? function : tool;
}

const char *tool_name(const json_t *tool)
{
    return json_string_value(json_object_get(function_of(tool), "name"));
}

json_t *tool_parameters(const json_t *tool)
{
    const json_t *schema = json_object_get(function_of(tool), "parameters");
    return json_object_size(schema) > 0 ? json_deep_copy(schema) : json_pack("{s{}}", "properties");
}

const json_t *tool_list_find(const json_t *tools, const char *name)
{
    for (size_t i = 0; i < json_array_size(tools); i++) {
        const json_t *tool = json_array_get(tools, i);
        if (strcmp(tool_name(tool), name) == 0) {
            return tool;
        }
    }
    return NULL;
}

static bool check_tool(const json_t *tools, const json_t *tool, struct error *error)
{
    const char *type = json_string_value(json_object_get(tool, "type"));
    if (type && strcmp(type, "function") != 0) {
        return error_set(error, ERROR_BAD_SETTING, "its type is \"%s\", and must be \"function\"",
                         type);
    }

    const char *name = tool_name(tool);
    if (!name) {
        return error_set(error, ERROR_BAD_SETTING,
                         "expected {\"type\": \"function\", \"function\": {\"name\": ...}}");
    }
    size_t size = json_string_length(json_object_get(function_of(tool), "name"));
    if (size == 0 || size > MAX_NAME_BYTES || tool_name_size(name) != size) {
        return error_set(error, ERROR_BAD_SETTING,
                         "a name is 1 to %d bytes of letters, digits and _-./, not \"%s\"",
                         MAX_NAME_BYTES, name);
    }
    if (tool_list_find(tools, name) != tool) {
        return error_set(error, ERROR_BAD_SETTING, "an earlier tool is also named %s", name);
    }

    const json_t *schema = json_object_get(function_of(tool), "parameters");
    if (json_object_get(tool, "input_schema")) {
        return error_set(error, ERROR_BAD_SETTING, "give its input_schema as \"parameters\"");
    }
    return !schema || json_is_null(schema) || json_is_object(schema) ||
           error_set(error, ERROR_BAD_SETTING, "parameters must be a JSON Schema, as an object");
}

bool tool_list_check(const json_t *tools, struct error *error)
{
    if (!json_is_array(tools) || json_array_size(tools) > MAX_TOOLS) {
        return error_set(error, ERROR_BAD_SETTING, "expected a list of up to %d functions",
                         MAX_TOOLS);
    }
    for (size_t i = 0; i < json_array_size(tools); i++) {
        if (!check_tool(tools, json_array_get(tools, i), error)) {
            return error_prefix(error, "tool %zu", i);
        }
    }
    return true;
}

#include "job/prompts/row_field.h"

#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"

static const char *const optional_fields[] = {
    "continuation",
    "settings",
    "negative_prompt",
    "chat_template_kwargs",
    "continue_final_message",
    "add_generation_prompt",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
};

bool row_field_is_optional(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(optional_fields); i++) {
        if (strcmp(optional_fields[i], name) == 0) {
            return true;
        }
    }
    return false;
}

bool row_field_check_optional(const char *name, struct error *error)
{
    if (row_field_is_optional(name)) {
        return true;
    }

    struct buffer known = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(optional_fields); i++) {
        buffer_append_format(&known, "%s%s", i > 0 ? ", " : "", optional_fields[i]);
    }
    error_set(error, ERROR_BAD_INPUT, "\"%s\" is not one of %s", name, known.data);
    buffer_free(&known);
    return false;
}

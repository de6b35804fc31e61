/* A row's fields tools, tool_choice and parallel_tool_calls. They are data in every row, and in a
 * conversation they are also its settings of those names. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"

/* Zero-initialised is empty. */
struct row_tool_fields {
    struct buffer json[3]; /* each one's value; empty if the row lacks it */
};

/* Takes a data field of any name, and returns whether it is one of these. */
bool row_tool_fields_note(struct row_tool_fields *fields, const char *name,
                          const struct buffer *json);

/* Adds them to an object of settings, which starts as the text `settings_json`, and may be empty.
 * `*out` is NULL if there is nothing to add. */
bool row_tool_fields_merge(const struct row_tool_fields *fields, const struct buffer *settings_json,
                           json_t **out, struct error *error);

void row_tool_fields_free(struct row_tool_fields *fields);

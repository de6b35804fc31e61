/* Reading a call's arguments, in any format's notation, as JSON. */
#pragma once

#include "base/buffer.h"
#include "grammar/tools/syntax.h"

/* Reads from `*cursor`, in marked text that ends with NUL, and moves past the arguments. Appends an
 * object without spaces, whose numbers keep their digits. False if they are cut short. It relies on
 * the reply's grammar to keep them well-formed. */
bool arguments_read(const struct tool_syntax *syntax, const json_t *tool, const char **cursor,
                    struct buffer *out);

/* Moves past `text` if that comes next. */
bool arguments_skip(const char **cursor, const char *text);

void arguments_skip_space(const char **cursor);

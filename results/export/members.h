/* Walks the members of a JSON object as stretches of its text, so that numbers keep their digits
 * and nothing is allocated. The text must be valid JSON. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

/* A value as it is written, with any quotes or brackets. */
struct json_span {
    const char *text;
    size_t size;
};

struct member {
    struct json_span name;
    struct json_span value;
};

/* `*cursor` starts at the object's opening brace. False when no member is left. */
bool member_next(const char **cursor, struct member *out);

/* Appends the text that a JSON string stands for. */
void json_span_append_text(struct buffer *out, struct json_span string);

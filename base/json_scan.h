/* Walks JSON text in place, so that numbers keep their digits and nothing is allocated. The text
 * ends with a NUL. Nothing here checks that it is valid. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

/* A token or a value as it is written, with any quotes or brackets. */
struct json_span {
    const char *text;
    size_t size;
};

struct json_member {
    struct json_span name;
    struct json_span value;
};

struct json_span json_span_of(const struct buffer *json);

/* Whether it is written exactly so. */
bool json_span_is(struct json_span span, const char *text);

/* The quote that closes the string at `opening`, or else the end of the text. */
const char *json_string_end(const char *opening);

/* Takes the next string, number, word or other byte. Its size is 0 at the end of the text. */
struct json_span json_next_token(const char **cursor);

/* For a valid object, at whose opening brace `*cursor` starts. False when no member is left. */
bool json_next_member(const char **cursor, struct json_member *out);

/* Likewise for a valid array. */
bool json_next_element(const char **cursor, struct json_span *out);

/* Appends the text that a valid JSON string stands for. */
void json_span_append_text(struct buffer *out, struct json_span string);

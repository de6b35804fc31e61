/* Reading and writing JSON, over jansson. Release values with json_decref. */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include "base/buffer.h"
#include "base/error.h"

/* Parses one document, skipping a byte order mark. `flags` are jansson's decoding flags, such as
 * JSON_DECODE_ANY, JSON_ALLOW_NUL or JSON_REJECT_DUPLICATES. A failure is ERROR_BAD_INPUT, and its
 * message gives the column, and also the line when that is not the first. */
json_t *json_parse(const char *text, size_t size, size_t flags, struct error *error);

/* The same for a document that must be an object. */
json_t *json_parse_object(const char *text, size_t size, size_t flags, struct error *error);

/* Parses a file that must hold an object. Errors name the path. */
json_t *json_read_file(const char *path, size_t limit_bytes, size_t flags, struct error *error);

/* Appends any value without spaces, keys in the order that they were set. */
void json_append(struct buffer *out, const json_t *value);

/* What json_append writes, as a string to free(). */
char *json_to_text(const json_t *value) __attribute__((returns_nonnull));

/* Appends JSON text with U+0085, U+2028 and U+2029 as escapes, since some readers end a line at
 * them. This is for output only: what is stored or hashed keeps those characters as they are. */
void json_append_for_output(struct buffer *out, const char *json, size_t size);

/* Appends a quoted string. The bytes may hold NUL; ill-formed UTF-8 becomes U+FFFD. */
void json_append_string(struct buffer *out, const char *bytes, size_t size);

/* Append a number with the fewest digits that read back as the same double or float: 0.7, 1.0,
 * 1e-07. JSON has no NaN or infinity, so those become null. */
void json_append_double(struct buffer *out, double number);
void json_append_float(struct buffer *out, float number);

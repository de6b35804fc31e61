/* Writes the fields of a JSON object straight into a buffer, with no tree between. The caller
 * appends the first opening brace, and every closing bracket. Keys are not escaped. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <protobuf-c/protobuf-c.h>

#include "base/buffer.h"

/* Appends a comma, unless an object or array has just begun. */
void fields_separate(struct buffer *out);

/* The caller appends the value. */
void fields_put_key(struct buffer *out, const char *key);

/* `json` goes in as it is: a whole value, or the bracket that opens one. */
void fields_put_json(struct buffer *out, const char *key, const char *json);

/* NULL is null. */
void fields_put_string(struct buffer *out, const char *key, const char *text);

void fields_put_bytes(struct buffer *out, const char *key, ProtobufCBinaryData bytes);
void fields_put_count(struct buffer *out, const char *key, uint64_t count);
void fields_put_double(struct buffer *out, const char *key, double number);
void fields_put_ids(struct buffer *out, const char *key, const int32_t *ids, size_t count);
void fields_put_floats(struct buffer *out, const char *key, const float *numbers, size_t count);

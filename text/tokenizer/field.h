/* Typed fields of the objects in tokenizer.json. A field that is absent or null leaves `*out` as it
 * was; one of another type is an error that names it. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"
#include "text/tokenizer/pieces.h"

bool field_flag(const json_t *object, const char *key, bool *out, struct error *error);

/* The bytes belong to `object`, and have a NUL after them. */
bool field_text(const json_t *object, const char *key, struct piece *out, struct error *error);

/* As field_text, but the field must be present and hold exactly one character. */
bool field_character(const json_t *object, const char *key, struct piece *out, struct error *error);

/* This field must be present. NULL on failure. */
json_t *field_list(const json_t *object, const char *key, struct error *error);

/* The "type" of a component, which must be present. NULL on failure. */
const char *field_type(const json_t *component, struct error *error);

/* The bytes of a JSON string. */
struct piece field_piece(const json_t *string);

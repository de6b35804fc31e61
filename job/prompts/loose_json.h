/* JSON as Python and JavaScript write it. Beyond the standard, it may hold NaN, Infinity and
 * -Infinity, and a string that was cut inside an emoji has the escape of half a surrogate pair.
 *
 * Each span is whole tokens of a text that ends with a NUL. It need not be valid otherwise. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/json_scan.h"

bool loose_json_is_strict(struct json_span json);

/* ERROR_BAD_ROW, naming the first thing in it that is not standard. */
bool loose_json_check(struct json_span json, struct error *error);

/* Appends it with null for NaN and the infinities, and U+FFFD for half a pair. */
void loose_json_append_strict(struct buffer *out, struct json_span json);

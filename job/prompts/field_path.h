/* A path names a field, or a value inside one: title, doc.title, choices[0], choices.0, turns[-1].
 * A name may itself hold dots or brackets, so in each object the longest name that fits is taken.
 *
 * Values are JSON text, which may be loose; see loose_json.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

/* Whether the path is the first `size` bytes of `name`, alone or with further steps. */
bool field_path_starts_with(const char *path, const char *name, size_t size);

/* Replaces a value by the one inside it that `steps` name, such as ".title" or "[0].text". Text is
 * entered as the JSON that it holds, since a table can nest in no other way.
 *
 * Returns the steps that could not be taken from the value that is left: "" on success. */
const char *field_path_follow(struct buffer *value, const char *steps);

/* If the value is text that holds a JSON object or array, replaces it by that. */
void field_path_open_text(struct buffer *value);

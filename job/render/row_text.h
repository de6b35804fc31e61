/* Which parts of a row's text are data, in which a special token's spelling stays text.
 *
 * A mask has a byte for each of a text's, 0 where it is not data. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "job/models/models.h"
#include "row.pb-c.h"
#include "text/tokenizer/escape.h"

/* Whether the text begins as one that the chat template has rendered. */
bool row_text_is_rendered(const Sheaf__Seal *seal, const char *text, size_t size);

/* Whether text that a row gives for the model to read as it is, outside any template, is data. It
 * is not if it is rendered, or begins with a special token: its author wrote the model's own form.
 */
bool row_text_is_raw_data(const struct job_models *models, const char *text, size_t size);

/* False for a job in which no text is data. */
bool row_text_has_data(const Sheaf__Seal *seal);

/* Fills `mask` for a text of `size` bytes. If `fields` is a row whose prompt was made of its
 * fields, they are the data, and otherwise all of it is. `fields` may be NULL. */
void row_text_mask(const Sheaf__Row *fields, size_t size, struct buffer *mask);

/* A new copy of a value, with all of its strings escaped. */
json_t *row_text_escape_json(const struct tokenizer *tokenizer, enum escape_level level,
                             json_t *value);

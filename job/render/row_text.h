/* Which parts of a row's text are data. Where data spells a special token, it is encoded as plain
 * text, so that a row cannot end its turn or pose as another speaker.
 *
 * A mask has a byte for each byte of a text, 0 where that is not data. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "row.pb-c.h"
#include "sheaf.pb-c.h"
#include "text/tokenizer/escape.h"

/* Whether the text begins as one that the chat template has rendered. */
bool row_text_is_rendered(const Sheaf__Seal *seal, const char *text, size_t size);

/* For text outside any template. It is not data if it is rendered or begins with a special token,
 * since its author then wrote the model's own format on purpose. */
bool row_text_is_raw_data(const Sheaf__Seal *seal, const struct tokenizer *tokenizer,
                          const char *text, size_t size);

/* False for a job in which no text is data. */
bool row_text_has_data(const Sheaf__Seal *seal);

/* Fills `mask` for a text of `size` bytes. If `fields` is a row whose prompt was made of its
 * fields, they are the data, and otherwise all of it is. `fields` may be NULL. */
void row_text_mask(const Sheaf__Row *fields, size_t size, struct buffer *mask);

/* A new copy of a value, with all of its strings escaped. */
json_t *row_text_escape_json(const struct tokenizer *tokenizer, enum escape_level level,
                             json_t *value);

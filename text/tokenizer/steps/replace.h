/* Replacing the matches of a pattern. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "text/tokenizer/pattern.h"

/* Appends the text, with `content` in the place of each match. */
bool replace_matches(const struct pattern *pattern, struct piece content, struct piece text,
                     struct buffer *out, struct error *error);

/* Numbers as text writes them: 7, -0.5, .5, 2,5, 1,234.50, 2e-3, 3/4 and -$5. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "results/report/words.h"

/* Appends the text's last number, in one spelling for each value; false if it has none. */
bool number_append_last(struct buffer *out, struct text text);

/* Whether the trimmed text is one number, and nothing else. */
bool number_is_all_of(struct text text);

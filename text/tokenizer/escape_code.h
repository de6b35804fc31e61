/* How an escaped character is written: a mark, and then its code point in six digits of base 16,
 * all of them Unicode noncharacters. escape.h says which characters are escaped, and why. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

enum {
    ESCAPE_MARK = 0xFDEF
};

void escape_append(struct buffer *out, int32_t character);

bool escape_is_in(const char *text, size_t size);

/* Appends valid UTF-8 with each escape turned back into its character. */
void escape_undo(const char *text, size_t size, struct buffer *out);

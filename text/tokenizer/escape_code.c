#include "text/tokenizer/escape_code.h"

#include <string.h>
#include <utf8proc.h>

#include "base/utf8.h"

enum {
    ZERO_DIGIT = 0xFDD0,
    DIGIT_COUNT = 6,
    DIGIT_BITS = 4,
    BASE = 1 << DIGIT_BITS,
};

static const char mark_bytes[] = "\xEF\xB7\xAF";

void escape_append(struct buffer *out, int32_t character)
{
    utf8_append_character(out, ESCAPE_MARK);
    for (int place = DIGIT_COUNT - 1; place >= 0; place--) {
        utf8_append_character(out, ZERO_DIGIT + (character >> (place * DIGIT_BITS)) % BASE);
    }
}

bool escape_is_in(const char *text, size_t size)
{
    return memmem(text, size, mark_bytes, strlen(mark_bytes)) != NULL;
}

/* Reads the digits after a mark. A mark that lacks them stands for itself. */
static int32_t read_digits(const char *text, size_t size, size_t *offset)
{
    size_t end = *offset;
    int32_t character = 0;
    for (int i = 0; i < DIGIT_COUNT; i++) {
        int32_t digit = end < size ? utf8_next(text, &end) - ZERO_DIGIT : -1;
        if (digit < 0 || digit >= BASE) {
            return ESCAPE_MARK;
        }
        character = character * BASE + digit;
    }
    if (!utf8proc_codepoint_valid(character)) {
        return ESCAPE_MARK;
    }
    *offset = end;
    return character;
}

void escape_undo(const char *text, size_t size, struct buffer *out)
{
    for (size_t offset = 0; offset < size;) {
        int32_t character = utf8_next(text, &offset);
        if (character == ESCAPE_MARK) {
            character = read_digits(text, size, &offset);
        }
        utf8_append_character(out, character);
    }
}

#include "text/tokenizer/escape.h"

#include <string.h>
#include <utf8proc.h>

#include "base/utf8.h"

/* An escape is the mark, and then the character's code point in six digits of base 16. */
enum {
    MARK = 0xFDEF,
    ZERO_DIGIT = 0xFDD0,
    DIGIT_COUNT = 6,
    DIGIT_BITS = 4,
    BASE = 1 << DIGIT_BITS,
};

static const char mark_bytes[] = "\xEF\xB7\xAF";

static void append_escape(struct buffer *out, int32_t character)
{
    utf8_append_character(out, MARK);
    for (int place = DIGIT_COUNT - 1; place >= 0; place--) {
        utf8_append_character(out, ZERO_DIGIT + (character >> (place * DIGIT_BITS)) % BASE);
    }
}

static bool has_data(const char *is_data, size_t start, size_t size)
{
    for (size_t i = start; i < start + size; i++) {
        if (!is_data || is_data[i]) {
            return true;
        }
    }
    return false;
}

/* How many bytes here must be free of data to stay as they are. */
static size_t guarded_size(const struct tokenizer *tokenizer, enum escape_level level,
                           const char *text, size_t size)
{
    if (!tokenizer_starts_special_token(tokenizer, text[0])) {
        return 0;
    }

    size_t token_size = tokenizer_special_token_at(tokenizer, text, size).size;
    if (token_size > 0 || level == ESCAPE_TOKENS) {
        return token_size;
    }
    /* Templates look for ordinary added tokens, such as </think>. */
    return tokenizer_added_token_at(tokenizer, text, size).size > 0 ? 0 : 1;
}

void escape_text(const struct tokenizer *tokenizer, enum escape_level level, const char *text,
                 size_t size, const char *is_data, struct buffer *out)
{
    size_t copied = 0;
    for (size_t end = 0; level != ESCAPE_NOTHING && end < size;) {
        size_t start = end;
        int32_t character = utf8_next(text, &end);
        size_t guarded = guarded_size(tokenizer, level, text + start, size - start);

        if (character == MARK || has_data(is_data, start, guarded)) {
            buffer_append(out, text + copied, start - copied);
            append_escape(out, character);
            copied = end;
        }
    }
    buffer_append(out, text + copied, size - copied);
}

size_t escape_count_special_tokens(const struct tokenizer *tokenizer, const char *text, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++) {
        count += tokenizer_special_token_at(tokenizer, text + i, size - i).size > 0;
    }
    return count;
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
            return MARK;
        }
        character = character * BASE + digit;
    }
    if (!utf8proc_codepoint_valid(character)) {
        return MARK;
    }
    *offset = end;
    return character;
}

void escape_undo(const char *text, size_t size, struct buffer *out)
{
    for (size_t offset = 0; offset < size;) {
        int32_t character = utf8_next(text, &offset);
        if (character == MARK) {
            character = read_digits(text, size, &offset);
        }
        utf8_append_character(out, character);
    }
}

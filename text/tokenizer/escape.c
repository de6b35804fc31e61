#include "text/tokenizer/escape.h"

#include "base/utf8.h"

static bool has_data(const char *is_data, size_t start, size_t size)
{
    for (size_t i = start; i < start + size; i++) {
        if (!is_data || is_data[i]) {
            return true;
        }
    }
    return false;
}

/* How many bytes here could spell a special token. If any of them is data, the first is escaped. */
static size_t spelling_size(const struct tokenizer *tokenizer, enum escape_level level,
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
        size_t spelling = spelling_size(tokenizer, level, text + start, size - start);

        if (character == ESCAPE_MARK || has_data(is_data, start, spelling)) {
            buffer_append(out, text + copied, start - copied);
            escape_append(out, character);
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

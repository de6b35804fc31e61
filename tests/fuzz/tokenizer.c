/* The input's first line is a tokenizer.json, and the rest is a text to encode and decode. */
#include "text/tokenizer/tokenizer.h"

#include <string.h>

#include "base/utf8.h"
#include "tests/fuzz/support/harness.h"

static void encode_and_decode(const struct tokenizer *tokenizer, const char *text, size_t size)
{
    struct error error;
    struct token_list tokens = {0};
    bool encoded = tokenizer_encode_framed(tokenizer, text, size, &tokens, &error);
    assert(encoded ? utf8_valid_prefix(text, size) == size : tokens.count == 0);
    tokenizer_encode_continuation(tokenizer, text, size, &tokens, &error);

    struct buffer decoded = {0};
    tokenizer_decode(tokenizer, tokens.ids, tokens.count, &decoded);
    for (size_t i = 0; i < tokens.count; i++) {
        assert((size_t)tokens.ids[i] < tokenizer_size(tokenizer));

        size_t token_size = 0;
        const char *token = tokenizer_token_bytes(tokenizer, tokens.ids[i], &token_size);
        buffer_append(&decoded, token, token_size);
    }
    buffer_free(&decoded);
    token_list_free(&tokens);
}

bool fuzz_input(const char *bytes, size_t size, struct error *error)
{
    const char *line_end = memchr(bytes, '\n', size);
    size_t file_bytes = line_end ? (size_t)(line_end + 1 - bytes) : size;
    fuzz_write("input", bytes, file_bytes);

    struct tokenizer *tokenizer = tokenizer_load("input", NULL, error);
    if (!tokenizer) {
        return false;
    }
    encode_and_decode(tokenizer, bytes + file_bytes, size - file_bytes);
    tokenizer_free(tokenizer);
    return true;
}

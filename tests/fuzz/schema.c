/* The input is a JSON Schema. Whatever is generated under it must be JSON. */
#include "grammar/schema/schema.h"

#include <jansson.h>

#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/walk.h"

static bool is_json(const struct buffer *text)
{
    json_error_t flaw;
    size_t flags = JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL;
    json_t *value = json_loadb(buffer_string(text), text->size, flags, &flaw);
    json_decref(value);

    /* These two are limits of jansson, not of JSON. */
    return value || json_error_code(&flaw) == json_error_numeric_overflow ||
           json_error_code(&flaw) == json_error_null_byte_in_key;
}

bool fuzz_input(const char *bytes, size_t size, struct error *error)
{
    struct grammar *grammar = schema_compile(bytes, size, error);
    if (!grammar) {
        return false;
    }

    struct buffer text = {0};
    bool is_whole = walk_grammar(grammar, &text);
    assert(!is_whole || is_json(&text));

    buffer_free(&text);
    grammar_free(grammar);
    return true;
}

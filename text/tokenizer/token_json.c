#include "text/tokenizer/token_json.h"

static bool read_ids(const json_t *list, size_t id_count, struct token_list *out,
                     struct error *error)
{
    if (!json_is_array(list)) {
        return error_set(error, ERROR_BAD_INPUT, "expected a JSON array of ids, such as [15, 9]");
    }

    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *value = json_array_get(list, i);
        json_int_t id = json_integer_value(value);
        if (!json_is_integer(value) || id < 0 || (size_t)id >= id_count) {
            return error_set(error, ERROR_BAD_TOKEN,
                             "element %zu is not a token id, a whole number from 0 to %zu", i + 1,
                             id_count - 1);
        }
        token_list_push(out, (token_id)id);
    }
    return true;
}

bool token_json_decode(const struct tokenizer *tokenizer, const json_t *list, struct buffer *out,
                       struct error *error)
{
    struct token_list tokens = {0};
    bool ok = read_ids(list, tokenizer_size(tokenizer), &tokens, error);
    if (ok) {
        tokenizer_decode(tokenizer, tokens.ids, tokens.count, out);
    }
    token_list_free(&tokens);
    return ok;
}

#include "job/render/row_text.h"

#include <string.h>

#include "base/bounds.h"
#include "job/format.h"

bool row_text_is_rendered(const Sheaf__Seal *seal, const char *text, size_t size)
{
    const Sheaf__Defaults *defaults = seal->defaults;
    for (size_t i = 0; defaults && i < defaults->n_rendered_openings; i++) {
        const char *opening = defaults->rendered_openings[i];
        if (size > 0 && size >= strlen(opening) && memcmp(text, opening, strlen(opening)) == 0) {
            return true;
        }
    }
    return false;
}

bool row_text_has_data(const Sheaf__Seal *seal)
{
    return !job_is_version_1(seal) && !seal->parses_special_tokens;
}

bool row_text_is_raw_data(const Sheaf__Seal *seal, const struct tokenizer *tokenizer,
                          const char *text, size_t size)
{
    return !row_text_is_rendered(seal, text, size) &&
           tokenizer_special_token_at(tokenizer, text, size).size == 0;
}

void row_text_mask(const Sheaf__Row *fields, size_t size, struct buffer *mask)
{
    size_t bound_count = fields ? fields->n_field_bounds : 0;
    char *is_data = buffer_extend(mask, size);
    memset(is_data, bound_count == 0, size);

    for (size_t i = 0; i + 1 < bound_count; i += 2) {
        size_t end = size_min(fields->field_bounds[i + 1], size);
        size_t start = size_min(fields->field_bounds[i], end);
        memset(is_data + start, 1, end - start);
    }
}

static json_t *escape_string(const struct tokenizer *tokenizer, enum escape_level level,
                             const char *text, size_t size)
{
    struct buffer escaped = {0};
    escape_text(tokenizer, level, text, size, NULL, &escaped);
    json_t *string = json_stringn_nocheck(buffer_string(&escaped), escaped.size);
    buffer_free(&escaped);
    return string;
}

/* The depth is bounded by that of jansson's parser. */
json_t *row_text_escape_json(const struct tokenizer *tokenizer, enum escape_level level,
                             json_t *value)
{
    if (json_is_string(value)) {
        return escape_string(tokenizer, level, json_string_value(value), json_string_length(value));
    }
    if (!json_is_array(value) && !json_is_object(value)) {
        return json_incref(value);
    }

    json_t *copy = json_is_array(value) ? json_array() : json_object();
    for (size_t i = 0; i < json_array_size(value); i++) {
        json_array_append_new(copy,
                              row_text_escape_json(tokenizer, level, json_array_get(value, i)));
    }

    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach (value, name, member) {
        json_t *key = escape_string(tokenizer, level, name, strlen(name));
        json_object_set_new(copy, json_string_value(key),
                            row_text_escape_json(tokenizer, level, member));
        json_decref(key);
    }
    return copy;
}

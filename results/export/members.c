#include "results/export/members.h"

#include <assert.h>
#include <string.h>

#include <jansson.h>

static const char *skip_string(const char *at)
{
    at += 1 + strcspn(at + 1, "\"\\");
    while (*at == '\\') {
        at += 2 + strcspn(at + 2, "\"\\");
    }
    assert(*at == '"');
    return at + 1;
}

static const char *skip_value(const char *at)
{
    size_t depth = 0;
    while (depth > 0 || !strchr(",} \t", *at)) {
        assert(*at != '\0');
        depth += *at == '{' || *at == '[';
        depth -= *at == '}' || *at == ']';
        at = *at == '"' ? skip_string(at) : at + 1;
    }
    return at;
}

bool member_next(const char **cursor, struct member *out)
{
    const char *name = *cursor + strspn(*cursor, "{, \t");
    if (*name != '"') {
        return false;
    }

    const char *name_end = skip_string(name);
    const char *value = name_end + strspn(name_end, ": \t");
    *cursor = skip_value(value);
    out->name = (struct json_span){name, (size_t)(name_end - name)};
    out->value = (struct json_span){value, (size_t)(*cursor - value)};
    return true;
}

void json_span_append_text(struct buffer *out, struct json_span string)
{
    if (!memchr(string.text, '\\', string.size)) {
        buffer_append(out, string.text + 1, string.size - 2);
        return;
    }

    json_t *text = json_loadb(string.text, string.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    assert(text != NULL);
    buffer_append(out, json_string_value(text), json_string_length(text));
    json_decref(text);
}

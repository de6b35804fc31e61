#include "base/json_scan.h"

#include <assert.h>
#include <ctype.h>
#include <jansson.h>
#include <string.h>

struct json_span json_span_of(const struct buffer *json)
{
    return (struct json_span){buffer_string(json), json->size};
}

bool json_span_is(struct json_span span, const char *text)
{
    return span.text[0] == text[0] && span.size == strlen(text) &&
           memcmp(span.text, text, span.size) == 0;
}

const char *json_string_end(const char *opening)
{
    const char *end = opening + 1 + strcspn(opening + 1, "\"\\");
    while (*end == '\\') {
        end += end[1] != '\0' ? 2 : 1;
        end += strcspn(end, "\"\\");
    }
    return end;
}

struct json_span json_next_token(const char **cursor)
{
    const char *start = *cursor + strspn(*cursor, " \t\r\n");
    const char *word = start + (*start == '-'); /* as in -Infinity */
    if (isalpha((unsigned char)*word)) {
        while (isalpha((unsigned char)*word)) {
            word++;
        }
        *cursor = word;
    } else if (*start == '-' || isdigit((unsigned char)*start)) {
        *cursor = start + strspn(start, "0123456789+-.eE");
    } else {
        const char *last = *start == '"' ? json_string_end(start) : start;
        *cursor = last + (*last != '\0');
    }
    return (struct json_span){start, (size_t)(*cursor - start)};
}

static struct json_span next_value(const char **cursor)
{
    const char *start = json_next_token(cursor).text;
    for (int depth = *start == '{' || *start == '['; depth > 0;) {
        char first = *json_next_token(cursor).text;
        assert(first != '\0');
        depth += (first == '{' || first == '[') - (first == '}' || first == ']');
    }
    return (struct json_span){start, (size_t)(*cursor - start)};
}

bool json_next_member(const char **cursor, struct json_member *out)
{
    *cursor += strspn(*cursor, "{, \t\r\n");
    if (**cursor != '"') {
        return false;
    }

    out->name = json_next_token(cursor);
    json_next_token(cursor); /* the colon */
    out->value = next_value(cursor);
    return true;
}

bool json_next_element(const char **cursor, struct json_span *out)
{
    char before = *json_next_token(cursor).text;
    if (before == ']' || (*cursor)[strspn(*cursor, " \t\r\n")] == ']') {
        return false;
    }
    *out = next_value(cursor);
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

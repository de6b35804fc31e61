#include "job/prompts/field_path.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include <jansson.h>

#include "base/json_scan.h"
#include "job/prompts/loose_json.h"

static bool ends_step(char byte)
{
    return byte == '\0' || byte == '.' || byte == '[';
}

bool field_path_starts_with(const char *path, const char *name, size_t size)
{
    return strnlen(path, size) == size && memcmp(path, name, size) == 0 && ends_step(path[size]);
}

void field_path_open_text(struct buffer *value)
{
    struct json_span string = json_span_of(value);
    if (string.text[0] != '"' || !loose_json_is_strict(string)) {
        return;
    }

    struct buffer text = {0};
    json_span_append_text(&text, string);
    json_t *parsed =
        json_loadb(buffer_string(&text), text.size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    if (parsed) {
        buffer_truncate(value, 0);
        buffer_append_string(value, text.data + strspn(text.data, " \t\r\n"));
    }
    json_decref(parsed);
    buffer_free(&text);
}

/* Each find_* takes one step, and returns the rest; NULL if the step leads nowhere. */

static const char *find_member(const char *object, const char *steps, struct json_span *out)
{
    if (steps[0] != '.') {
        return NULL;
    }

    const char *path = steps + 1;
    const char *rest = NULL;
    struct buffer name = {0};
    struct json_member member;
    while (json_next_member(&object, &member)) {
        if (!loose_json_is_strict(member.name)) {
            continue;
        }
        buffer_truncate(&name, 0);
        json_span_append_text(&name, member.name);
        if (field_path_starts_with(path, buffer_string(&name), name.size) &&
            (!rest || path + name.size > rest)) {
            rest = path + name.size;
            *out = member.value;
        }
    }
    buffer_free(&name);
    return rest;
}

static long count_elements(const char *array)
{
    long count = 0;
    struct json_span element;
    while (json_next_element(&array, &element)) {
        count++;
    }
    return count;
}

static const char *find_element(const char *array, const char *steps, struct json_span *out)
{
    const char *number = steps + 1;
    if (!isdigit((unsigned char)number[number[0] == '-'])) {
        return NULL;
    }

    char *rest = NULL;
    long index = strtol(number, &rest, 10);
    if (steps[0] == '[') {
        if (*rest != ']') {
            return NULL;
        }
        rest++;
    }
    if (index < 0) {
        index += count_elements(array);
    }

    for (long i = 0; i <= index && json_next_element(&array, out); i++) {
        if (i == index && ends_step(*rest)) {
            return rest;
        }
    }
    return NULL;
}

const char *field_path_follow(struct buffer *value, const char *steps)
{
    while (*steps) {
        field_path_open_text(value);

        struct json_span inner = {0};
        const char *rest = NULL;
        if (value->data[0] == '{') {
            rest = find_member(value->data, steps, &inner);
        } else if (value->data[0] == '[') {
            rest = find_element(value->data, steps, &inner);
        }
        if (!rest) {
            break;
        }

        struct buffer outer = *value;
        *value = (struct buffer){0};
        buffer_append(value, inner.text, inner.size);
        buffer_free(&outer);
        steps = rest;
    }
    return steps;
}

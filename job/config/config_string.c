#include "job/config/config_string.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <jansson.h>

#include "base/json_scan.h"
#include "base/memory.h"

enum {
    UNICODE_ESCAPE_SIZE = sizeof "\\uFFFF" - 1,
};

static bool is_byte_escape(const char *escape)
{
    return (escape[1] == 'x' || escape[1] == 'X') &&
           strspn(escape + 2, "0123456789abcdefABCDEF") >= 2;
}

/* As in JSON, where a character past U+FFFF is a pair of escapes. NULL if it is neither. */
static json_t *read_unicode_escape(const char *escape, size_t *size)
{
    json_t *character = NULL;
    for (size_t count = 1; !character && count <= 2; count++) {
        *size = count * UNICODE_ESCAPE_SIZE;
        char *quoted = memory_format("\"%.*s\"", (int)*size, escape);
        character = json_loads(quoted, JSON_DECODE_ANY, NULL);
        free(quoted);
    }
    return character;
}

static bool copy_unicode_escape(const char **at, struct buffer *out, struct error *error)
{
    size_t size = 0;
    json_t *character = read_unicode_escape(*at, &size);
    if (!character) {
        return error_set(error, ERROR_BAD_INPUT,
                         "\\u needs the four hexadecimal digits of a character other than NUL, as "
                         "in \\u00e9; for a backslash, write \\\\");
    }

    for (const char *byte = json_string_value(character); *byte; byte++) {
        buffer_append_format(out, "\\x%02X", (uint8_t)*byte);
    }
    json_decref(character);
    *at += size;
    return true;
}

static bool copy_escape(const char **at, bool keeps_unknown, struct buffer *out,
                        struct error *error)
{
    const char *escape = *at;
    if (is_byte_escape(escape) && strncmp(escape + 2, "00", 2) == 0) {
        return error_set(error, ERROR_BAD_INPUT, "text in this file cannot hold \\x00");
    }
    if (is_byte_escape(escape) || strchr("nrtf\"\\", escape[1])) {
        buffer_append(out, escape, 2);
        *at += 2;
        return true;
    }

    if (keeps_unknown) {
        buffer_append_string(out, "\\\\");
        (*at)++;
        return true;
    }
    if (escape[1] == 'u') {
        return copy_unicode_escape(at, out, error);
    }

    int shown = escape[1] > ' ' && escape[1] <= '~' ? 2 : 1;
    return error_set(error, ERROR_BAD_INPUT, "%.*s is not an escape; for a backslash, write \\\\",
                     shown, escape);
}

bool config_string_copy(const char **at, bool keeps_unknown, struct buffer *out,
                        struct error *error)
{
    const char *end = json_string_end(*at);
    if (*end == '\0') {
        return error_set(error, ERROR_BAD_INPUT, "this text has no closing quote");
    }

    while (*at <= end) {
        if (**at != '\\') {
            buffer_append_byte(out, **at);
            (*at)++;
        } else if (!copy_escape(at, keeps_unknown, out, error)) {
            return false;
        }
    }
    return true;
}

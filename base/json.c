#include "base/json.h"

#include <assert.h>
#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/utf8.h"

enum {
    NUMBER_TEXT_BYTES = 32
};

json_t *json_parse(const char *text, size_t size, size_t flags, struct error *error)
{
    size_t mark_size = utf8_mark_size(text, size);
    json_error_t failure;
    json_t *value = json_loadb(text + mark_size, size - mark_size, flags, &failure);
    if (value != NULL) {
        return value;
    }

    if (json_error_code(&failure) == json_error_stack_overflow) {
        error_set(error, ERROR_BAD_INPUT, "the JSON is nested more than %d deep",
                  JSON_PARSER_MAX_DEPTH);
    } else if (failure.line > 1) {
        error_set(error, ERROR_BAD_INPUT, "invalid JSON at line %d, column %d: %s", failure.line,
                  failure.column, failure.text);
    } else {
        error_set(error, ERROR_BAD_INPUT, "invalid JSON at column %d: %s", failure.column,
                  failure.text);
    }
    return NULL;
}

json_t *json_parse_object(const char *text, size_t size, size_t flags, struct error *error)
{
    json_t *value = json_parse(text, size, flags, error);
    if (value != NULL && !json_is_object(value)) {
        error_set(error, ERROR_BAD_INPUT, "expected a JSON object");
        json_decref(value);
        return NULL;
    }
    return value;
}

json_t *json_read_file(const char *path, size_t limit_bytes, size_t flags, struct error *error)
{
    struct buffer text = {0};
    if (!file_read(path, limit_bytes, &text, error)) {
        buffer_free(&text);
        return NULL;
    }

    json_t *object = json_parse_object(buffer_string(&text), text.size, flags, error);
    if (object == NULL) {
        error_prefix(error, "%s", path);
    }
    buffer_free(&text);
    return object;
}

static void append_escape(struct buffer *out, char byte)
{
    static const char special[] = "\"\\\b\f\n\r\t";
    static const char letters[] = "\"\\bfnrt";

    const char *found = memchr(special, byte, sizeof special - 1);
    if (found != NULL) {
        buffer_append_byte(out, '\\');
        buffer_append_byte(out, letters[found - special]);
    } else {
        buffer_append_format(out, "\\u%04x", (unsigned)byte);
    }
}

void json_append_string(struct buffer *out, const char *bytes, size_t size)
{
    buffer_append_byte(out, '"');

    /* Only ASCII is escaped, so a cut before an escape never falls inside a character. */
    size_t done = 0;
    for (size_t i = 0; i < size; i++) {
        if ((unsigned char)bytes[i] < ' ' || bytes[i] == '"' || bytes[i] == '\\') {
            utf8_append_repaired(out, bytes + done, i - done);
            append_escape(out, bytes[i]);
            done = i + 1;
        }
    }
    if (done < size) {
        utf8_append_repaired(out, bytes + done, size - done);
    }

    buffer_append_byte(out, '"');
}

/* Rounding to FLT_DIG or DBL_DIG digits recovers any decimal that short, and %g drops its trailing
 * zeros, so the search for the fewest digits can start there. */
static void append_real(struct buffer *out, double number, bool is_float)
{
    if (!isfinite(number)) {
        buffer_append_string(out, "null");
        return;
    }

    char text[NUMBER_TEXT_BYTES];
    for (int digits = is_float ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        int length = snprintf(text, sizeof text, "%.*g", digits, number);
        assert(length < NUMBER_TEXT_BYTES);
        double read_back = is_float ? strtof(text, NULL) : strtod(text, NULL);
        if (read_back == number) {
            break;
        }
    }

    buffer_append_string(out, text);
    if (strpbrk(text, ".e") == NULL) {
        buffer_append_string(out, ".0");
    }
}

void json_append_double(struct buffer *out, double number)
{
    append_real(out, number, false);
}

void json_append_float(struct buffer *out, float number)
{
    append_real(out, number, true);
}

static void append_array(struct buffer *out, const json_t *array)
{
    buffer_append_byte(out, '[');
    for (size_t i = 0; i < json_array_size(array); i++) {
        if (i > 0) {
            buffer_append_byte(out, ',');
        }
        json_append(out, json_array_get(array, i));
    }
    buffer_append_byte(out, ']');
}

static void append_object(struct buffer *out, const json_t *value)
{
    /* jansson's iterators only read, but are not declared const. */
    json_t *object = (json_t *)value;
    void *first = json_object_iter(object);

    buffer_append_byte(out, '{');
    for (void *entry = first; entry != NULL; entry = json_object_iter_next(object, entry)) {
        if (entry != first) {
            buffer_append_byte(out, ',');
        }
        const char *key = json_object_iter_key(entry);
        json_append_string(out, key, strlen(key));
        buffer_append_byte(out, ':');
        json_append(out, json_object_iter_value(entry));
    }
    buffer_append_byte(out, '}');
}

void json_append(struct buffer *out, const json_t *value)
{
    switch (json_typeof(value)) {
    case JSON_OBJECT:
        append_object(out, value);
        break;
    case JSON_ARRAY:
        append_array(out, value);
        break;
    case JSON_STRING:
        json_append_string(out, json_string_value(value), json_string_length(value));
        break;
    case JSON_INTEGER:
        buffer_append_format(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        break;
    case JSON_REAL:
        json_append_double(out, json_real_value(value));
        break;
    case JSON_TRUE:
        buffer_append_string(out, "true");
        break;
    case JSON_FALSE:
        buffer_append_string(out, "false");
        break;
    case JSON_NULL:
        buffer_append_string(out, "null");
        break;
    }
}

char *json_to_text(const json_t *value)
{
    struct buffer text = {0};
    json_append(&text, value);
    return buffer_take(&text);
}

/* Outside a string JSON is ASCII, so these bytes need no parsing to be found. */
void json_append_for_output(struct buffer *out, const char *json, size_t size)
{
    static const struct {
        const char *bytes;
        const char *escape;
    } line_breaks[] = {
        {"\xC2\x85", "\\u0085"},
        {"\xE2\x80\xA8", "\\u2028"},
        {"\xE2\x80\xA9", "\\u2029"},
    };

    size_t done = 0;
    for (size_t at = 0; at < size; at++) {
        if (json[at] != '\xC2' && json[at] != '\xE2') {
            continue;
        }
        for (size_t i = 0; i < ARRAY_LENGTH(line_breaks); i++) {
            size_t length = strlen(line_breaks[i].bytes);
            if (length <= size - at && memcmp(json + at, line_breaks[i].bytes, length) == 0) {
                buffer_append(out, json + done, at - done);
                buffer_append_string(out, line_breaks[i].escape);
                done = at + length;
            }
        }
    }
    buffer_append(out, json + done, size - done);
}

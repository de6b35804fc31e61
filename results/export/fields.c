#include "results/export/fields.h"

#include <string.h>

#include "base/json.h"

/* Token ids make up most of an export, and printf would take most of its time. */
static void append_integer(struct buffer *out, int64_t number)
{
    char digits[sizeof "-9223372036854775808"];
    size_t start = sizeof digits;

    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do {
        digits[--start] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);

    if (number < 0) {
        digits[--start] = '-';
    }
    buffer_append(out, digits + start, sizeof digits - start);
}

void fields_separate(struct buffer *out)
{
    char last = out->data[out->size - 1];
    if (last != '{' && last != '[') {
        buffer_append_byte(out, ',');
    }
}

void fields_put_key(struct buffer *out, const char *key)
{
    fields_separate(out);
    buffer_append_byte(out, '"');
    buffer_append_string(out, key);
    buffer_append_string(out, "\":");
}

void fields_put_json(struct buffer *out, const char *key, const char *json)
{
    fields_put_key(out, key);
    buffer_append_string(out, json);
}

void fields_put_count(struct buffer *out, const char *key, uint64_t count)
{
    fields_put_key(out, key);
    append_integer(out, (int64_t)count);
}

void fields_put_string(struct buffer *out, const char *key, const char *text)
{
    if (text == NULL) {
        fields_put_json(out, key, "null");
        return;
    }
    fields_put_key(out, key);
    json_append_string(out, text, strlen(text));
}

void fields_put_bytes(struct buffer *out, const char *key, ProtobufCBinaryData bytes)
{
    fields_put_key(out, key);
    json_append_string(out, bytes.len == 0 ? "" : (const char *)bytes.data, bytes.len);
}

void fields_put_ids(struct buffer *out, const char *key, const int32_t *ids, size_t count)
{
    fields_put_json(out, key, "[");
    for (size_t i = 0; i < count; i++) {
        fields_separate(out);
        append_integer(out, ids[i]);
    }
    buffer_append_byte(out, ']');
}

void fields_put_floats(struct buffer *out, const char *key, const float *numbers, size_t count)
{
    fields_put_json(out, key, "[");
    for (size_t i = 0; i < count; i++) {
        fields_separate(out);
        json_append_float(out, numbers[i]);
    }
    buffer_append_byte(out, ']');
}

void fields_put_double(struct buffer *out, const char *key, double number)
{
    fields_put_key(out, key);
    json_append_double(out, number);
}

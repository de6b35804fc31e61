#include "job/prompts/files/partitions.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/utf8.h"

static const char null_value[] = "__HIVE_DEFAULT_PARTITION__";

/* Writers escape bytes as URLs do. Returns valid UTF-8, to free(). */
static char *unescape(const char *start, const char *end)
{
    struct buffer bytes = {0};
    for (const char *at = start; at < end; at++) {
        bool is_escape = *at == '%' && end - at > 2 && isxdigit((unsigned char)at[1]) &&
                         isxdigit((unsigned char)at[2]) && strncmp(at, "%00", 3) != 0;
        if (is_escape) {
            char digits[] = {at[1], at[2], '\0'};
            buffer_append_byte(&bytes, (char)strtol(digits, NULL, 16));
            at += 2;
        } else {
            buffer_append_byte(&bytes, *at);
        }
    }

    struct buffer text = {0};
    utf8_append_repaired(&text, buffer_string(&bytes), bytes.size);
    buffer_free(&bytes);
    return buffer_take(&text);
}

json_t *partitions_of_path(const char *path)
{
    json_t *fields = json_object();
    for (const char *slash; (slash = strchr(path, '/')); path = slash + strspn(slash, "/")) {
        const char *equals = memchr(path, '=', (size_t)(slash - path));
        if (!equals || equals == path) {
            continue;
        }

        char *name = unescape(path, equals);
        char *value = unescape(equals + 1, slash);
        bool is_null = strcmp(value, null_value) == 0;
        json_object_set_new(fields, name, is_null ? json_null() : json_string(value));
        free(name);
        free(value);
    }
    return fields;
}

/* Not 007 or +7, whose spelling a number would lose. */
static bool is_plain_integer(const char *text)
{
    char spelling[sizeof "-9223372036854775808"];
    snprintf(spelling, sizeof spelling, "%lld", strtoll(text, NULL, 10));
    return strcmp(spelling, text) == 0;
}

void partitions_convert_integers(json_t *all)
{
    const char *name = NULL;
    json_t *value = NULL;

    json_t *text_fields = json_object();
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_object_foreach (json_array_get(all, i), name, value) {
            if (json_is_string(value) && !is_plain_integer(json_string_value(value))) {
                json_object_set_new(text_fields, name, json_null());
            }
        }
    }

    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *fields = json_array_get(all, i);
        json_object_foreach (fields, name, value) {
            if (json_is_string(value) && !json_object_get(text_fields, name)) {
                json_int_t number = strtoll(json_string_value(value), NULL, 10);
                json_object_set_new(fields, name, json_integer(number));
            }
        }
    }
    json_decref(text_fields);
}

const char *partitions_type(const json_t *value)
{
    if (json_is_null(value)) {
        return "\"NULL\"";
    }
    return json_is_integer(value) ? "BIGINT" : "VARCHAR";
}

#include "job/points/point_name.h"

#include <ctype.h>
#include <string.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "job/models/model_roles.h"
#include "job/points/sweep_value.h"

enum {
    GROUP_LIMIT_BYTES = 64,

    /* A longer value is shown by its start and a hash. */
    VALUE_LIMIT_BYTES = 64,
    VALUE_START_BYTES = 40,
    VALUE_HASH_DIGITS = 8,

    TEXT_WORDS_BYTES = 20,
    TEXT_HASH_DIGITS = 6,
};

bool point_name_check(const json_t *name, struct error *error)
{
    const char *text = json_string_value(name);
    size_t size = json_string_length(name);

    bool is_plain = size > 0 && size <= GROUP_LIMIT_BYTES;
    for (size_t i = 0; is_plain && i < size; i++) {
        is_plain = !iscntrl((unsigned char)text[i]) && text[i] != ',' && text[i] != '=';
    }
    return is_plain || error_set(error, ERROR_BAD_INPUT,
                                 "a point's name must have 1 to %d bytes, and no comma, equals "
                                 "sign or control character",
                                 GROUP_LIMIT_BYTES);
}

static bool needs_quotes(const json_t *value)
{
    const char *text = json_string_value(value);
    for (size_t i = 0; i < json_string_length(value); i++) {
        if (!isalnum((unsigned char)text[i]) && (text[i] == '\0' || !strchr("._-/@", text[i]))) {
            return true;
        }
    }
    return sweep_is_off(value);
}

static bool is_empty(const json_t *value)
{
    return !json_is_number(value) && !json_is_boolean(value) && json_string_length(value) == 0 &&
           json_array_size(value) == 0 && json_object_size(value) == 0;
}

static void spell(struct buffer *out, const json_t *value)
{
    if (json_array_size(value) == 1 && !json_is_array(json_array_get(value, 0))) {
        value = json_array_get(value, 0);
    }

    if (is_empty(value)) {
        buffer_append_string(out, "off");
    } else if (json_is_string(value) && !needs_quotes(value)) {
        buffer_append_string(out, json_string_value(value));
    } else {
        json_append(out, value);
    }

    if (json_is_real(value) && out->size > 2 && strcmp(out->data + out->size - 2, ".0") == 0) {
        buffer_truncate(out, out->size - 2);
    }
}

static void append_value(struct buffer *name, const json_t *value)
{
    struct buffer text = {0};
    spell(&text, value);

    if (text.size <= VALUE_LIMIT_BYTES) {
        buffer_append(name, text.data, text.size);
    } else {
        struct hash_text hash = hash_format(hash_bytes(text.data, text.size));
        buffer_append(name, text.data, utf8_valid_prefix(text.data, VALUE_START_BYTES));
        buffer_append_format(name, "...%.*s", VALUE_HASH_DIGITS, hash.digits);
    }
    buffer_free(&text);
}

static bool ends_with_parts(const char *path, const char *parts)
{
    size_t path_size = strlen(path);
    size_t size = strlen(parts);
    return path[0] == '/' && path_size > size && path[path_size - size - 1] == '/' &&
           strcmp(path + path_size - size, parts) == 0;
}

const char *point_name_of_model(const char *name, const json_t *axis)
{
    const char *label = model_roles_label(name);
    for (size_t i = 0; i < json_array_size(axis); i++) {
        const char *other = json_string_value(json_array_get(axis, i));
        if (!other || strcmp(other, name) == 0) {
            continue;
        }

        while (label > name && ends_with_parts(other, label)) {
            const char *slash = memrchr(name, '/', (size_t)(label - 1 - name));
            label = slash ? slash + 1 : name;
        }
    }
    return label;
}

json_t *point_name_of_text(const json_t *text)
{
    const char *bytes = json_string_value(text);
    size_t size = json_string_length(text);
    if (size <= TEXT_WORDS_BYTES && (!needs_quotes(text) || sweep_is_off(text))) {
        return json_string(bytes);
    }

    struct buffer words = {0};
    for (size_t i = 0; i < size && words.size < TEXT_WORDS_BYTES; i++) {
        if (isalnum((unsigned char)bytes[i])) {
            buffer_append_byte(&words, bytes[i]);
        } else if (i > 0 && isalnum((unsigned char)bytes[i - 1])) {
            buffer_append_byte(&words, '-');
        }
    }

    bool needs_dash = words.size > 0 && words.data[words.size - 1] != '-';
    json_t *name = json_sprintf("%s%s%.*s", buffer_string(&words), needs_dash ? "-" : "",
                                TEXT_HASH_DIGITS, hash_format(hash_bytes(bytes, size)).digits);
    buffer_free(&words);
    return name;
}

char *point_name_make(const char *group, json_t *swept)
{
    if (json_object_size(swept) == 0) {
        return memory_copy_string(group ? group : "default");
    }

    struct buffer name = {0};
    buffer_append_string(&name, group ? group : "");

    const char *setting = NULL;
    json_t *value = NULL;
    json_object_foreach (swept, setting, value) {
        buffer_append_format(&name, "%s%s=", name.size > 0 ? "," : "", setting);
        append_value(&name, value);
    }
    return buffer_take(&name);
}

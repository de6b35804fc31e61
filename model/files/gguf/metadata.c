#include "model/files/gguf/metadata.h"

#include <inttypes.h>
#include <math.h>

enum {
    KEY_LIMIT = 1 << 16,
    /* In all arrays together. Gemma's vocabulary and merges have about a third as many. */
    ELEMENT_LIMIT = 1 << 22,
};

/* The numbers are the format's. */
enum value_type {
    VALUE_U8,
    VALUE_I8,
    VALUE_U16,
    VALUE_I16,
    VALUE_U32,
    VALUE_I32,
    VALUE_F32,
    VALUE_BOOL,
    VALUE_STRING,
    VALUE_ARRAY,
    VALUE_U64,
    VALUE_I64,
    VALUE_F64,
    VALUE_TYPE_COUNT,
};

/* Of a string or an array, the least. */
static const size_t value_bytes[VALUE_TYPE_COUNT] = {
    [VALUE_U8] = 1,  [VALUE_I8] = 1,  [VALUE_U16] = 2,  [VALUE_I16] = 2,    [VALUE_U32] = 4,
    [VALUE_I32] = 4, [VALUE_F32] = 4, [VALUE_BOOL] = 1, [VALUE_STRING] = 8, [VALUE_ARRAY] = 12,
    [VALUE_U64] = 8, [VALUE_I64] = 8, [VALUE_F64] = 8,
};

struct parser {
    struct gguf_reader *reader;
    struct buffer text;
    uint64_t element_count;
};

static json_t *make_real(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

static json_t *read_number(struct gguf_reader *reader, enum value_type type)
{
    union {
        uint64_t bits;
        float f32;
        double f64;
    } value = {0};
    if (!gguf_reader_bytes(reader, value_bytes[type], &value)) {
        return NULL;
    }

    switch (type) {
    case VALUE_BOOL:
        return json_boolean(value.bits != 0);
    case VALUE_F32:
        return make_real(value.f32);
    case VALUE_F64:
        return make_real(value.f64);
    case VALUE_I8:
        return json_integer((int8_t)value.bits);
    case VALUE_I16:
        return json_integer((int16_t)value.bits);
    case VALUE_I32:
        return json_integer((int32_t)value.bits);
    case VALUE_U64:
        return value.bits > INT64_MAX ? json_real((double)value.bits)
                                      : json_integer((json_int_t)value.bits);
    default:
        return json_integer((json_int_t)value.bits);
    }
}

static json_t *read_element(struct parser *parser, enum value_type type)
{
    if (type != VALUE_STRING) {
        return read_number(parser->reader, type);
    }
    return gguf_reader_string(parser->reader, &parser->text)
               ? json_stringn_nocheck(buffer_string(&parser->text), parser->text.size)
               : NULL;
}

static bool read_type(struct gguf_reader *reader, enum value_type *out)
{
    uint32_t type = 0;
    if (!gguf_reader_bytes(reader, sizeof type, &type)) {
        return false;
    }
    if (type >= VALUE_TYPE_COUNT) {
        return error_set(reader->error, ERROR_BAD_INPUT, "damaged: no value has the type %" PRIu32,
                         type);
    }
    *out = (enum value_type)type;
    return true;
}

static json_t *read_array(struct parser *parser)
{
    struct gguf_reader *reader = parser->reader;
    enum value_type type = VALUE_U8;
    uint64_t count = 0;
    if (!read_type(reader, &type) || !gguf_reader_bytes(reader, sizeof count, &count) ||
        !gguf_reader_has_room(reader, count, value_bytes[type])) {
        return NULL;
    }
    if (type == VALUE_ARRAY) {
        error_set(reader->error, ERROR_BAD_INPUT, "arrays of arrays are not read");
        return NULL;
    }

    parser->element_count += count;
    if (parser->element_count > ELEMENT_LIMIT) {
        error_set(reader->error, ERROR_BAD_INPUT,
                  "too large: the header's arrays have over %d elements", ELEMENT_LIMIT);
        return NULL;
    }

    json_t *array = json_array();
    for (uint64_t i = 0; i < count; i++) {
        if (json_array_append_new(array, read_element(parser, type)) != 0) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}

static bool read_value(struct parser *parser, const char *key, json_t *metadata)
{
    if (json_object_get(metadata, key) != NULL) {
        return error_set(parser->reader->error, ERROR_BAD_INPUT, "the key is given twice");
    }

    enum value_type type = VALUE_U8;
    if (!read_type(parser->reader, &type)) {
        return false;
    }
    json_t *value = type == VALUE_ARRAY ? read_array(parser) : read_element(parser, type);
    return json_object_set_new(metadata, key, value) == 0;
}

json_t *gguf_metadata_read(struct gguf_reader *reader, uint64_t count)
{
    struct parser parser = {.reader = reader};
    struct buffer key = {0};
    json_t *metadata = json_object();

    bool ok =
        count <= KEY_LIMIT || error_set(reader->error, ERROR_BAD_INPUT,
                                        "damaged or too large: it has over %d keys", KEY_LIMIT);
    for (uint64_t i = 0; ok && i < count; i++) {
        ok = gguf_reader_name(reader, &key) && (read_value(&parser, key.data, metadata) ||
                                                error_prefix(reader->error, "%s", key.data));
    }

    buffer_free(&key);
    buffer_free(&parser.text);
    if (!ok) {
        json_decref(metadata);
        return NULL;
    }
    return metadata;
}

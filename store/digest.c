#include "store/digest.h"

#include <stdint.h>
#include <string.h>

static void append_message(struct buffer *out, const ProtobufCMessage *message);

/* The size of a field's value, or of one element of it, in a C struct. */
static size_t width_bytes(ProtobufCType type)
{
    switch (type) {
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(uint64_t);
    default:
        return sizeof(uint32_t);
    }
}

static bool is_number(ProtobufCType type)
{
    return type != PROTOBUF_C_TYPE_STRING && type != PROTOBUF_C_TYPE_BYTES &&
           type != PROTOBUF_C_TYPE_MESSAGE;
}

/* Leaves room for the length of what follows, and returns where that starts. */
static size_t open_length(struct buffer *out)
{
    buffer_extend(out, sizeof(uint32_t));
    return out->size;
}

static void close_length(struct buffer *out, size_t start)
{
    uint32_t length = (uint32_t)(out->size - start);
    memcpy(out->data + start - sizeof length, &length, sizeof length);
}

/* Appends nothing for zero, or for an absent string or message. */
static void append_value(struct buffer *out, ProtobufCType type, const void *value)
{
    static const uint64_t zero = 0;

    if (memcmp(value, &zero, is_number(type) ? width_bytes(type) : sizeof(void *)) == 0) {
        return;
    }

    if (type == PROTOBUF_C_TYPE_STRING) {
        buffer_append_string(out, *(const char *const *)value);
    } else if (type == PROTOBUF_C_TYPE_BYTES) {
        const ProtobufCBinaryData *bytes = value;
        buffer_append(out, bytes->data, bytes->len);
    } else if (type == PROTOBUF_C_TYPE_MESSAGE) {
        append_message(out, *(const ProtobufCMessage *const *)value);
    } else {
        buffer_append(out, value, width_bytes(type));
    }
}

static void append_list(struct buffer *out, ProtobufCType type, const char *elements, size_t count)
{
    if (count > 0 && is_number(type)) {
        buffer_append(out, elements, count * width_bytes(type));
        return;
    }

    for (size_t i = 0; i < count; i++) {
        size_t start = open_length(out);
        append_value(out, type, elements + i * width_bytes(type));
        close_length(out, start);
    }
}

/* Most fields of most messages are absent, which this finds without writing anything. */
static bool is_present(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    const void *quantifier = (const char *)message + field->quantifier_offset;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        return *(const size_t *)quantifier > 0;
    }
    return field->quantifier_offset == 0
               ? *(const void *const *)((const char *)message + field->offset) != NULL
               : *(const protobuf_c_boolean *)quantifier;
}

static void append_field(struct buffer *out, const ProtobufCMessage *message,
                         const ProtobufCFieldDescriptor *field)
{
    const void *value = (const char *)message + field->offset;
    const void *quantifier = (const char *)message + field->quantifier_offset;

    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        append_list(out, field->type, *(const char *const *)value, *(const size_t *)quantifier);
    } else {
        append_value(out, field->type, value);
    }
}

/* A descriptor lists its fields by number. */
static void append_message(struct buffer *out, const ProtobufCMessage *message)
{
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        if (!is_present(message, field)) {
            continue;
        }

        size_t before = out->size;
        memcpy(buffer_extend(out, sizeof field->id + sizeof(uint32_t)), &field->id,
               sizeof field->id);
        size_t start = out->size;
        append_field(out, message, field);
        close_length(out, start);

        if (out->size == start) {
            buffer_truncate(out, before);
        }
    }
}

struct hash digest_result(const Sheaf__Result *result, struct buffer *scratch)
{
    /* A point's id depends on when the job gained that point; its name does not. */
    Sheaf__Result covered = *result;
    covered.has_point_id = false;
    covered.provenance = NULL;

    /* A stored result gains these when its job begins to sweep more than settings. */
    covered.model = NULL;
    covered.system = NULL;
    covered.has_row_details = false;
    covered.has_checksum = false;

    buffer_truncate(scratch, 0);
    append_message(scratch, &covered.base);
    return hash_bytes(scratch->data, scratch->size);
}

/* Mutates an exchange one field at a time, since a change of raw bytes mostly breaks the lengths
 * around it, and gets no further than unpacking. */
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "proto/framing.h"
#include "tests/fuzz/support/exchange.h"
#include "tests/fuzz/support/mutator.h"

static void mutate_message(ProtobufCMessage *message, unsigned *seed);

/* Replaces the bytes, and leaves a NUL after them. */
static void mutate_bytes(ProtobufCBinaryData *value)
{
    size_t room = value->len + GROWTH_BYTES;
    uint8_t *bytes = memory_allocate(room + 1, 1);
    if (value->len > 0) {
        memcpy(bytes, value->data, value->len);
    }
    free(value->data);

    *value = (ProtobufCBinaryData){LLVMFuzzerMutate(bytes, value->len, room), bytes};
    bytes[value->len] = '\0';
}

static void mutate_string(char **text)
{
    ProtobufCBinaryData value = {*text ? strlen(*text) : 0, (uint8_t *)*text};
    mutate_bytes(&value);
    *text = (char *)value.data;
}

static void mutate_number(uint8_t *number, size_t size, unsigned *seed)
{
    static const uint64_t edges[] = {0, 1, 2, INT32_MAX, UINT32_MAX, INT64_MAX, UINT64_MAX};

    if (below(2, seed) == 0) {
        LLVMFuzzerMutate(number, size, size);
    } else {
        memcpy(number, &edges[below(ARRAY_LENGTH(edges), seed)], size);
    }
}

static size_t value_bytes(ProtobufCType type)
{
    switch (type) {
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(uint64_t);
    default:
        return sizeof(uint32_t);
    }
}

static void mutate_inner(const ProtobufCFieldDescriptor *field, ProtobufCMessage **inner,
                         unsigned *seed)
{
    if (!*inner) {
        const ProtobufCMessageDescriptor *type = field->descriptor;
        *inner = memory_allocate(1, type->sizeof_message);
        protobuf_c_message_init(type, *inner);
    }
    mutate_message(*inner, seed);
}

static void mutate_value(const ProtobufCFieldDescriptor *field, void *value, unsigned *seed)
{
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        mutate_inner(field, value, seed);
    } else if (field->type == PROTOBUF_C_TYPE_STRING) {
        mutate_string(value);
    } else if (field->type == PROTOBUF_C_TYPE_BYTES) {
        mutate_bytes(value);
    } else {
        mutate_number(value, value_bytes(field->type), seed);
    }
}

static void *member(ProtobufCMessage *message, unsigned offset)
{
    return (char *)message + offset;
}

static void mutate_element(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                           unsigned *seed)
{
    char **array = member(message, field->offset);
    size_t *count = member(message, field->quantifier_offset);
    size_t size = value_bytes(field->type);

    if (*count == 0 || below(RARELY, seed) == 0) {
        size_t capacity = *count;
        *array = memory_grow(*array, &capacity, *count + 1, size);
        void *added = memset(*array + (*count)++ * size, 0, size);
        mutate_value(field, added, seed);
    } else {
        mutate_value(field, *array + below(*count, seed) * size, seed);
    }
}

static void drop_pointer(const ProtobufCFieldDescriptor *field, void **value)
{
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        protobuf_c_message_free_unpacked(*value, NULL);
    } else {
        free(*value);
    }
    *value = NULL;
}

/* Any but a member of a oneof that is not the present one. */
static const ProtobufCFieldDescriptor *choose_field(ProtobufCMessage *message, unsigned *seed)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    for (;;) {
        const ProtobufCFieldDescriptor *field = &type->fields[below(type->n_fields, seed)];
        const uint32_t *present = member(message, field->quantifier_offset);
        if (!(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) || *present == field->id) {
            return field;
        }
    }
}

static void mutate_message(ProtobufCMessage *message, unsigned *seed)
{
    if (message->descriptor->n_fields == 0) {
        return;
    }

    /* Most of a message lies in its inner ones, so they are chosen more often. */
    const ProtobufCFieldDescriptor *field = choose_field(message, seed);
    for (int i = 0; i < 3 && field->type != PROTOBUF_C_TYPE_MESSAGE; i++) {
        field = choose_field(message, seed);
    }

    void *value = member(message, field->offset);
    bool is_kept = below(RARELY, seed) > 0;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        mutate_element(message, field, seed);
    } else if (field->type != PROTOBUF_C_TYPE_MESSAGE && field->type != PROTOBUF_C_TYPE_STRING) {
        *(protobuf_c_boolean *)member(message, field->quantifier_offset) = is_kept;
        mutate_value(field, value, seed);
    } else if (is_kept) {
        mutate_value(field, value, seed);
    } else {
        drop_pointer(field, value);
    }
}

static void append_mutant(struct buffer *out, struct exchange_message message, unsigned *seed)
{
    Sheaf__Envelope *envelope = sheaf__envelope__unpack(NULL, message.size, message.bytes);
    if (!envelope) {
        return;
    }

    struct buffer packed = {0};
    mutate_message(&envelope->base, seed);
    framing_append(&packed, &envelope->base);
    exchange_append(
        out, (struct exchange_message){message.sender, (const uint8_t *)packed.data, packed.size});
    buffer_free(&packed);
    wire_free(envelope);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    if (size == 0 || below(RARELY, &seed) == 0) {
        return LLVMFuzzerMutate(data, size, max_size);
    }

    /* The message that holds a byte chosen at random is changed, or followed by a changed copy. */
    const uint8_t *chosen = data + below(size, &seed);
    struct buffer out = {0};
    struct exchange exchange = exchange_open(data, size);
    struct exchange_message message;
    for (const uint8_t *from = data; exchange_next(&exchange, &message); from = exchange.at) {
        bool is_chosen = from <= chosen && chosen < exchange.at;
        if (!is_chosen || below(RARELY, &seed) == 0) {
            exchange_append(&out, message);
        }
        if (is_chosen) {
            append_mutant(&out, message, &seed);
        }
    }

    size = size_min(out.size, max_size);
    memcpy(data, buffer_string(&out), size);
    buffer_free(&out);
    return size;
}

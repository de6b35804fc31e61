#include "proto/framing.h"

#include <assert.h>

enum {
    VARINT_BITS = 7,
    VARINT_MORE = 1 << VARINT_BITS,
};

void framing_append(struct buffer *out, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    protobuf_c_message_pack(message, (uint8_t *)buffer_extend(out, size));
}

void framing_append_length(struct buffer *out, size_t length)
{
    while (length >= VARINT_MORE) {
        buffer_append_byte(out, (char)(length | VARINT_MORE));
        length >>= VARINT_BITS;
    }
    buffer_append_byte(out, (char)length);
}

bool framing_read_length(FILE *stream, uint64_t *length)
{
    *length = 0;
    for (unsigned shift = 0; shift < 64; shift += VARINT_BITS) {
        int byte = getc(stream);
        if (byte == EOF) {
            return false;
        }
        *length |= (uint64_t)(byte % VARINT_MORE) << shift;
        if (byte < VARINT_MORE) {
            return true;
        }
    }
    return false;
}

void *framing_copy(const ProtobufCMessage *message)
{
    struct buffer packed = {0};
    framing_append(&packed, message);

    ProtobufCMessage *copy = protobuf_c_message_unpack(message->descriptor, NULL, packed.size,
                                                       (const uint8_t *)packed.data);
    assert(copy != NULL);
    buffer_free(&packed);
    return copy;
}

#include "tests/fuzz/support/exchange.h"

#include "base/bounds.h"
#include "tests/fuzz/support/harness.h"

enum {
    VARINT_BITS = 7,
    VARINT_MORE = 1 << VARINT_BITS,
    LENGTH_BITS = 3 * VARINT_BITS,
    PAUSE_MS = 1,
};

struct exchange exchange_open(const void *bytes, size_t size)
{
    return (struct exchange){bytes, (const uint8_t *)bytes + size};
}

bool exchange_next(struct exchange *exchange, struct exchange_message *out)
{
    if (exchange->at == exchange->end) {
        return false;
    }
    out->sender = *exchange->at++;

    size_t size = 0;
    for (int shift = 0; shift < LENGTH_BITS && exchange->at < exchange->end; shift += VARINT_BITS) {
        uint8_t byte = *exchange->at++;
        size |= (size_t)(byte % VARINT_MORE) << shift;
        if (byte < VARINT_MORE) {
            break;
        }
    }

    out->bytes = exchange->at;
    out->size = size_min(size, (size_t)(exchange->end - exchange->at));
    exchange->at += out->size;
    return true;
}

void exchange_append(struct buffer *out, struct exchange_message message)
{
    buffer_append(out, &message.sender, 1);

    size_t rest = message.size;
    for (; rest >= VARINT_MORE; rest /= VARINT_MORE) {
        buffer_append_byte(out, (char)(rest % VARINT_MORE + VARINT_MORE));
    }
    buffer_append_byte(out, (char)rest);
    buffer_append(out, message.bytes, message.size);
}

Sheaf__Envelope *exchange_check_sent(const void *bytes, size_t size)
{
    struct error error;
    Sheaf__Envelope *envelope = sheaf__envelope__unpack(NULL, size, bytes);
    assert(envelope);

    /* Only a peer of another version is sent that signal, so this one does not read it. */
    if (envelope->body_case != SHEAF__ENVELOPE__BODY_OTHER_VERSION) {
        wire_free(envelope);
        envelope = wire_unpack(bytes, size, &error);
        fuzz_require(envelope, &error);
    }
    return envelope;
}

void exchange_pause(struct pollfd *others, size_t other_count)
{
    for (size_t i = 0; i < other_count; i++) {
        others[i].events = POLLIN;
    }
    poll(others, other_count, PAUSE_MS);
}

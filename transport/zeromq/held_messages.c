#include "transport/zeromq/held_messages.h"

#include "transport/zeromq/socket.h"

bool held_messages_add(struct held_messages *held, const void *bytes, size_t size)
{
    if (held->count == HELD_MESSAGES) {
        return false;
    }
    buffer_append(&held->messages[held->count++], bytes, size);
    return true;
}

void held_messages_send(struct held_messages *held, void *socket)
{
    for (size_t i = 0; i < held->count; i++) {
        socket_send(socket, held->messages[i].data, held->messages[i].size, 0);
    }
    held_messages_free(held);
}

void held_messages_free(struct held_messages *held)
{
    while (held->count > 0) {
        buffer_free(&held->messages[--held->count]);
    }
}

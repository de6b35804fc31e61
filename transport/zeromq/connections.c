#include "transport/zeromq/connections.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/memory.h"

static bool is_open(const struct connections *connections, int descriptor)
{
    return descriptor >= 0 && (size_t)descriptor < connections->size &&
           connections->by_descriptor[descriptor].is_open;
}

void connections_open(struct connections *connections, int descriptor)
{
    connections_close(connections, descriptor);

    size_t needed = (size_t)descriptor + 1;
    connections->by_descriptor = memory_grow(connections->by_descriptor, &connections->capacity,
                                             needed, sizeof *connections->by_descriptor);
    while (connections->size < needed) {
        connections->by_descriptor[connections->size++] = (struct connection){0};
    }

    struct connection *connection = &connections->by_descriptor[descriptor];
    connection->is_open = connection->is_new = true;
    connection->delivered_bytes = 0;
    connections->open_count++;
}

void connections_close(struct connections *connections, int descriptor)
{
    if (is_open(connections, descriptor)) {
        connections->by_descriptor[descriptor].is_open = false;
        connections->open_count--;
    }
}

int connections_take_new(struct connections *connections)
{
    for (int descriptor = 0; (size_t)descriptor < connections->size; descriptor++) {
        struct connection *connection = &connections->by_descriptor[descriptor];
        if (connection->is_open && connection->is_new) {
            connection->is_new = false;
            return descriptor;
        }
    }
    return -1;
}

void connections_admit(struct connections *connections, int descriptor, struct account_name user,
                       uint64_t next_handshake)
{
    struct connection *connection = &connections->by_descriptor[descriptor];
    if (connection->admitted_since == 0 || strcmp(connection->user.text, user.text) != 0) {
        connection->user = user;
        connection->admitted_since = next_handshake;
    }
}

void connections_refuse(struct connections *connections, int descriptor)
{
    struct connection *connection = &connections->by_descriptor[descriptor];
    connection->admitted_since = 0;

    /* A newer connection under the same number gets its own verdict. */
    if (!connection->is_new) {
        connections_cut(connections, descriptor);
    }
}

const struct account_name *connections_user(const struct connections *connections, int descriptor,
                                            uint64_t handshake)
{
    if (descriptor < 0 || (size_t)descriptor >= connections->size) {
        return NULL;
    }
    const struct connection *connection = &connections->by_descriptor[descriptor];
    uint64_t since = connection->admitted_since;
    return since != 0 && handshake >= since ? &connection->user : NULL;
}

void connections_deliver(struct connections *connections, int descriptor, uint64_t size)
{
    if (is_open(connections, descriptor)) {
        connections->by_descriptor[descriptor].delivered_bytes += size;
    }
}

/* The number may just have passed to a newer connection. Cutting that one costs a reconnection. */
void connections_cut(struct connections *connections, int descriptor)
{
    if (is_open(connections, descriptor)) {
        shutdown(descriptor, SHUT_RDWR);
        connections_close(connections, descriptor);
    }
}

/* 0 for an ipc connection, which its file's permissions guard instead. */
static uint64_t held_bytes(const struct connections *connections, int descriptor)
{
    struct tcp_info info = {0};
    socklen_t size = sizeof info;
    int unread_bytes = 0;

    if (!is_open(connections, descriptor) ||
        getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size) != 0 ||
        ioctl(descriptor, FIONREAD, &unread_bytes) != 0) {
        return 0;
    }

    uint64_t elsewhere =
        (uint64_t)unread_bytes + connections->by_descriptor[descriptor].delivered_bytes;
    return info.tcpi_bytes_received > elsewhere ? info.tcpi_bytes_received - elsewhere : 0;
}

/* The connection that holds most if all are over the limit, or else -1. */
static int find_largest(const struct connections *connections, uint64_t limit_bytes)
{
    uint64_t total_bytes = 0;
    uint64_t most_bytes = 0;
    int largest = -1;

    for (int descriptor = 0; (size_t)descriptor < connections->size; descriptor++) {
        uint64_t held = held_bytes(connections, descriptor);
        total_bytes += held;
        if (held > most_bytes) {
            most_bytes = held;
            largest = descriptor;
        }
    }
    return total_bytes > limit_bytes ? largest : -1;
}

size_t connections_enforce(struct connections *connections, uint64_t limit_bytes)
{
    size_t count = 0;
    for (int largest; (largest = find_largest(connections, limit_bytes)) >= 0; count++) {
        connections_cut(connections, largest);
    }
    return count;
}

void connections_free(struct connections *connections)
{
    free(connections->by_descriptor);
    *connections = (struct connections){0};
}

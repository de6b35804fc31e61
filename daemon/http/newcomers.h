/* The connections that have not yet shown a token. Each has a deadline, since a client that sends a
 * byte now and then is never idle, and could otherwise keep its place for ever. Thread-safe. */
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

struct newcomers {
    pthread_mutex_t lock;
    struct newcomer *items;
    size_t count;
    size_t capacity;
};

void newcomers_init(struct newcomers *newcomers);
void newcomers_free(struct newcomers *newcomers);

void newcomers_add(struct newcomers *newcomers, int socket_fd, uint64_t deadline_ms);

/* At the latest before the socket is closed. Does nothing to one that is not listed. */
void newcomers_remove(struct newcomers *newcomers, int socket_fd);

/* Shuts down the sockets whose time is up, so that their threads close them. */
void newcomers_expire(struct newcomers *newcomers, uint64_t now_ms);

#include "daemon/http/newcomers.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "base/memory.h"

struct newcomer {
    int socket_fd;
    uint64_t deadline_ms;
};

void newcomers_init(struct newcomers *newcomers)
{
    *newcomers = (struct newcomers){0};
    pthread_mutex_init(&newcomers->lock, NULL);
}

void newcomers_free(struct newcomers *newcomers)
{
    pthread_mutex_destroy(&newcomers->lock);
    free(newcomers->items);
}

void newcomers_add(struct newcomers *newcomers, int socket_fd, uint64_t deadline_ms)
{
    pthread_mutex_lock(&newcomers->lock);
    newcomers->items = memory_grow(newcomers->items, &newcomers->capacity, newcomers->count + 1,
                                   sizeof *newcomers->items);
    newcomers->items[newcomers->count++] = (struct newcomer){socket_fd, deadline_ms};
    pthread_mutex_unlock(&newcomers->lock);
}

void newcomers_remove(struct newcomers *newcomers, int socket_fd)
{
    pthread_mutex_lock(&newcomers->lock);
    for (size_t i = newcomers->count; i > 0; i--) {
        if (newcomers->items[i - 1].socket_fd == socket_fd) {
            newcomers->items[i - 1] = newcomers->items[--newcomers->count];
        }
    }
    pthread_mutex_unlock(&newcomers->lock);
}

void newcomers_expire(struct newcomers *newcomers, uint64_t now_ms)
{
    pthread_mutex_lock(&newcomers->lock);
    for (size_t i = newcomers->count; i > 0; i--) {
        if (now_ms >= newcomers->items[i - 1].deadline_ms) {
            shutdown(newcomers->items[i - 1].socket_fd, SHUT_RDWR);
            newcomers->items[i - 1] = newcomers->items[--newcomers->count];
        }
    }
    pthread_mutex_unlock(&newcomers->lock);
}

/* Keeps each owner within a rate of requests, and within what may be under way at once. The caller
 * supplies the time. Thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* What a request holds until it has been answered. */
struct http_load {
    size_t requests;
    size_t uploads;
    size_t body_bytes; /* in memory */
};

struct limiter;

/* An owner may use a minute's requests at once, and earns them back evenly. */
struct limiter *limiter_create(size_t requests_per_minute);

/* Accepts NULL. */
void limiter_destroy(struct limiter *limiter);

/* Returns 0 if it took the load. Otherwise `why` names the limit, and it returns how many seconds
 * the client should wait. */
unsigned limiter_enter(struct limiter *limiter, const char *owner, struct http_load load,
                       uint64_t now_ms, struct error *why);

void limiter_leave(struct limiter *limiter, const char *owner, struct http_load load);

/* Waits until the owner's bodies that are being parsed leave room for this one. */
void limiter_begin_parsing(struct limiter *limiter, const char *owner, size_t body_bytes);
void limiter_end_parsing(struct limiter *limiter, const char *owner, size_t body_bytes);

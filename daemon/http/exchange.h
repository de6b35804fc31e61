/* One request and its answer. Each has a thread to itself, which may wait for a disk or the loop.
 * The first answer that is given stands. */
#pragma once

#include <microhttpd.h>
#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"
#include "daemon/http/site.h"
#include "daemon/service/caller.h"

struct http_exchange {
    const struct http_site *site;
    struct MHD_Connection *connection;
    struct caller caller;    /* zeroed for a public route */
    const char *path;        /* without the query */
    char *name;              /* what the route's * stands for; NULL without one */
    uint64_t declared_bytes; /* of the body; 0 if it comes in chunks */
    struct buffer body;      /* unless the route has a stream */
    void *stream_state;

    unsigned status; /* 0 until there is an answer */
    struct MHD_Response *response;
};

/* A parameter of the URL; NULL if it is absent. */
const char *http_query(const struct http_exchange *exchange, const char *name);

/* The body as a new object. If it is none, the request is refused and this is NULL. `flags` are
 * jansson's. */
json_t *http_body_object(struct http_exchange *exchange, size_t flags);

/* Frees the body, so that the owner's other bodies may be parsed. A route that is about to wait
 * for long calls it first. */
void http_release_body(struct http_exchange *exchange);

/* Whether the client has closed its connection, so that nobody waits for the answer. It may be
 * called on any thread until the route returns. */
bool http_client_has_left(const struct http_exchange *exchange);

#define HTTP_JSON "application/json"

/* Copies the bytes. */
void http_answer(struct http_exchange *exchange, unsigned status, const char *type,
                 const void *bytes, size_t size);

/* With the status 200. It takes over the value. */
void http_answer_json(struct http_exchange *exchange, json_t *value);

/* With the status 200. It takes over the descriptor. */
void http_answer_file(struct http_exchange *exchange, int descriptor, uint64_t size_bytes);

/* After an answer. */
void http_add_header(struct http_exchange *exchange, const char *name, const char *value);

/* These answer with an error in OpenAI's form, and return false. */
bool http_refuse(struct http_exchange *exchange, unsigned status, const char *code,
                 const char *format, ...) __attribute__((format(printf, 4, 5)));

/* 429, with Retry-After. */
bool http_refuse_for_now(struct http_exchange *exchange, unsigned wait_seconds, const char *format,
                         ...) __attribute__((format(printf, 3, 4)));

/* 400 if the input is at fault. Otherwise 503, and the cause, which may name paths, is logged. */
bool http_fail(struct http_exchange *exchange, const struct error *error);

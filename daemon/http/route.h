/* One thing that the server answers. A route is one `const` descriptor, and a row in routes.c. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "daemon/http/exchange.h"

/* For a body that is too large to hold. `begin` and `take` answer only to refuse the request. */
struct http_stream {
    void (*begin)(struct http_exchange *exchange);
    void (*take)(struct http_exchange *exchange, const char *bytes, size_t size);
    void (*release)(struct http_exchange *exchange); /* after `begin`, however the request ends */
};

struct http_route {
    const char *method;
    const char *path; /* one * in it stands for any text */
    bool is_public;   /* it needs no token */

    size_t body_limit_bytes;          /* 0 if it takes no body */
    const struct http_stream *stream; /* in place of that */

    /* Once the whole body has come. It must answer. */
    void (*answer)(struct http_exchange *exchange);
};

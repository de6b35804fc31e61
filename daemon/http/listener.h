/* Starting libmicrohttpd on an address, for the API and for the metrics alike. */
#pragma once

#include <microhttpd.h>
#include <stdbool.h>

#include "base/error.h"
#include "transport/endpoint.h"

/* Reads the HOST:PORT that a flag, such as "--metrics", was given. */
bool http_listener_parse(const char *flag, const char *address, struct endpoint *out,
                         struct error *error);

struct http_listener_options {
    unsigned flags;                     /* libmicrohttpd's, besides those for threads and IPv6 */
    const struct MHD_OptionItem *items; /* up to an MHD_OPTION_END */
    MHD_AccessHandlerCallback handle;
    void *context;
};

/* Serves from threads that take no signals. `endpoint` becomes the address and port as bound. */
struct MHD_Daemon *http_listener_start(const struct http_listener_options *options,
                                       struct endpoint *endpoint, struct error *error);

/* What bounds the HTTP server. docs/limits.md lists them all. */
#pragma once

#include <stddef.h>

enum {
    HTTP_MOST_CONNECTIONS = 1024,
    HTTP_IDLE_SECONDS = 30,
    HTTP_ANONYMOUS_SECONDS = 10, /* for a new connection to show a token */
    HTTP_HEADER_BYTES = 64 << 10,
    HTTP_SMALL_BODY_BYTES = 256 << 10, /* of a request with neither a file nor prompts */

    /* For each owner. */
    HTTP_REQUESTS_AT_ONCE = 512,
    HTTP_UPLOADS_AT_ONCE = 8,
    HTTP_HELD_BODY_BYTES = 128 << 20,
    HTTP_PARSED_BODY_BYTES = 4 << 20, /* at once, as JSON values can take 150 times their text */
    HTTP_MOST_FILES = 10000,
    HTTP_MOST_OPEN_BATCHES = 1000,
    HTTP_MOST_ENDED_BATCHES = 10000, /* older ones are forgotten */
};

/* Those that flags set. */
struct http_limits {
    size_t requests_per_minute; /* of each owner */
    size_t file_bytes;
    size_t owner_bytes;    /* of all an owner's files */
    size_t reserved_bytes; /* of the disk, which uploads leave free */
};
